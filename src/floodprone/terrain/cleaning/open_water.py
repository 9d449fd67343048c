"""Sea and lakes that a DEM shows as if they were ground."""

from enum import IntEnum

import numpy as np

from floodprone.compute.arrays import Array, BoolArray
from floodprone.compute.cores import spread
from floodprone.geo import crs
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, count_cells, tile_at
from floodprone.terrain.cleaning.regions import Marks, beside, find_regions


class OpenWater(IntEnum):
    SEA_FLOOR = 1
    LAKE = 2
    SHEET_OF_ZEROS = 3  # sea, fill or very low ground


# Polders and deltas lie above this. Dry land lies below it only in the basins listed.
_LOWEST_LAND_M = -15.0
# West, south, east and north, in degrees.
_DEEP_BASINS = {
    "Jordan and Dead Sea": (35.0, 30.3, 35.8, 33.1),
    "Caspian": (44.0, 36.0, 59.5, 50.5),
    "Western Desert of Egypt and Libya": (23.5, 28.0, 31.2, 30.6),
    "Sabkhat Ghuzayyil": (19.0, 29.3, 20.5, 30.2),
    "Chotts Melrhir and Gharsa": (5.5, 33.0, 8.3, 34.8),
    "Sebkha Tah": (-13.2, 27.3, -12.6, 27.9),
    "Danakil and Assal": (39.8, 11.4, 42.6, 15.0),
    "Turpan": (88.0, 42.2, 90.5, 43.2),
    "Death Valley and Salton": (-117.2, 32.2, -115.0, 36.9),
    "Enriquillo": (-72.0, 18.2, -71.2, 18.7),
    "Bayóvar": (-80.9, -6.3, -80.4, -5.8),
    "Patagonia": (-69.0, -49.9, -63.5, -38.3),
    "Kati Thanda": (136.5, -29.6, 138.0, -27.7),
}
_SMALLEST_LAKE_M2, _SMALLEST_LAKE_CELLS = 100_000, 100


def find_open_water(elevation: Raster, lowest: float, sheet_of_zeros: bool) -> Raster | None:
    """uint8 of `OpenWater`, with 0 for land; None if it is all land."""
    found = {
        OpenWater.LAKE: _lakes(elevation),
        OpenWater.SEA_FLOOR: _sea_floor(elevation) if lowest < _LOWEST_LAND_M else None,
        OpenWater.SHEET_OF_ZEROS: (lambda window: tile_at(elevation, window) == 0)
        if sheet_of_zeros
        else None,
    }
    kinds = {kind: marks for kind, marks in found.items() if marks}

    def paint(window: Window) -> Array:
        codes = np.zeros(window.shape, np.uint8)
        for kind, marks in kinds.items():
            codes[marks(window)] = kind
        return codes

    return build_raster(elevation.grid, "uint8", paint) if kinds else None


def _may_lie_deep(grid: Grid) -> bool:
    if crs.is_local(grid.crs):
        return True
    x, y = crs.transform(np.array(grid.bounds[::2]), np.array(grid.bounds[1::2]), grid.crs, crs.WGS84)
    return any(
        x.min() < east and x.max() > west and y.min() < north and y.max() > south
        for west, south, east, north in _DEEP_BASINS.values()
    )


def _sea_floor(elevation: Raster) -> Marks | None:
    """Ground below 0 that reaches the DEM's edge, and much of which is deeper than land can be."""
    if _may_lie_deep(elevation.grid) or not count_cells(elevation, lambda tile: tile > 0):
        return None
    if count_cells(elevation, lambda tile: tile < _LOWEST_LAND_M) < _SMALLEST_LAKE_CELLS:
        return None
    regions = find_regions(elevation.grid, lambda window: tile_at(elevation, window) < 0)
    deep = regions.cells(lambda window: tile_at(elevation, window) < _LOWEST_LAND_M)
    sea = (deep >= _SMALLEST_LAKE_CELLS) & (deep > regions.cells() / 5)
    sea &= regions.cells(lambda window: beside(np.isnan(elevation.read(window.grown(1)))), sea) > 0
    return (lambda window: regions.marked(sea, window)) if sea.any() else None


def _lakes(elevation: Raster) -> Marks | None:
    """Wide, exactly level sheets, in a DEM whose other heights are neither rounded nor filled."""
    grid = elevation.grid
    least = max(_SMALLEST_LAKE_CELLS, _SMALLEST_LAKE_M2 / grid.cell_area_m2().mean())
    if not any((np.floor(tile) < tile).any() for _, tile in elevation.each_tile()):
        return None
    if count_cells(elevation, lambda tile: tile[:, 1:] == tile[:, :-1]) < least / 2:
        return None

    def level(window: Window) -> BoolArray:
        around = elevation.read(window.grown(1))
        middle = around[1:-1, 1:-1]
        across = (middle == around[1:-1, :-2]) & (middle == around[1:-1, 2:])
        return np.asarray(across & (middle == around[:-2, 1:-1]) & (middle == around[2:, 1:-1]))

    def roughness(window: Window) -> list[int]:
        """Of the cells on sloping ground: how many, those tied with a neighbour, and the pits."""
        around = elevation.read(window.grown(1))
        middle, (height, width) = around[1:-1, 1:-1], window.shape
        lower, tied = np.ones(window.shape, bool), middle == around[1:-1, 2:]
        for row, column in set(np.ndindex(3, 3)) - {(1, 1)}:
            lower &= middle < around[row : row + height, column : column + width]
        sloping = ~np.isnan(middle) & ~beside(level(window.grown(1)))
        return [int(np.count_nonzero(cells)) for cells in (sloping, sloping & tied, lower)]

    # Rounded heights tie on slopes too, and a filled DEM has no pits.
    sloping, tied, pits = np.sum(spread(roughness, grid.tiles()), axis=0)
    if tied > sloping / 100 or pits <= sloping / 10_000:
        return None
    flats = find_regions(grid, level)
    heights = flats.reduce(np.fmin, np.array(np.nan, np.float32), lambda window: tile_at(elevation, window))
    lakes = (flats.cells() >= least) & (heights != 0)
    if not lakes.any():
        return None
    # A DEM that was resampled from whole metres keeps its terraces, at many heights.
    if np.count_nonzero(heights % 1 == 0) > 10 * np.count_nonzero(lakes):
        lakes &= heights % 1 != 0
    cores = build_raster(grid, "uint8", lambda window: flats.marked(lakes, window).view(np.uint8))

    def with_shores(window: Window) -> BoolArray:
        near = beside(cores.read(window.grown(1)) == 1)
        return near & np.isin(tile_at(elevation, window), heights[lakes])

    return with_shores if lakes.any() else None
