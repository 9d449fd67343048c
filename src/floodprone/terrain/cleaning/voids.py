"""Gaps in a DEM that water must cross: dropouts, and lakes and rivers that the survey left blank.

Nodata is the land's outside only where it is wide and reaches the grid's edge. Any other gap is bridged with
heights from around it, so that it does not swallow the water that reaches it.
"""

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, FloatArray
from floodprone.compute.cores import spread
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import TileShelf, build_raster, count_cells, tile_at
from floodprone.store.blobs import Stored
from floodprone.terrain.cleaning.regions import beside, box_around, find_regions

# A gap up to twice this wide may be a river, even where it runs on to the edge.
_REACH_M = 150.0
_LEAST_REACH, _MOST_REACH = 2, 100
# Between two high banks a river is no higher than just up- and downstream, though a gap on a hillside is.
_ALONG_CELLS, _DEEPEST_CUT_M = 24, 3.0


def bridge_voids(elevation: Raster) -> tuple[Raster, int]:
    """The heights with such gaps bridged, and how many cells those are."""
    grid = elevation.grid
    if not count_cells(elevation, np.isnan):
        return elevation, 0
    reach = int(np.clip(round(_REACH_M / grid.mean_cell_m()), _LEAST_REACH, _MOST_REACH))
    outside = _outside(elevation, reach)
    gaps = find_regions(grid, lambda w: np.isnan(tile_at(elevation, w)) & (tile_at(outside, w) == 0))
    sizes, opening = gaps.cells(), gaps.cells(lambda w: beside(outside.read(w.grown(1)) == 1)) > 0
    # A short gap that opens to the outside is only a notch in the land's outline.
    bridged = np.where(opening, sizes > 2 * (2 * reach + 1) ** 2, sizes > 0)
    if not bridged.any():
        return elevation, 0
    lowest = gaps.reduce(np.fmin, np.array(np.nan, np.float32), lambda w: _lowest_neighbour(elevation, w))

    shelf = TileShelf()

    def bridge(tile: tuple[Window, Stored[Array]]) -> Stored[Array]:
        window, untouched = tile
        if not (chosen := gaps.marked(bridged, window)).any():
            return untouched
        box = box_around(chosen)
        place = Window(window.row + box.row, window.column + box.column, *box.shape)
        wide = place.grown(reach + _ALONG_CELLS + 1)
        near = _grown_inwards(elevation.read(wide), reach)[place.within(wide).slices][chosen[box.slices]]
        heights = np.array(untouched.get())
        # Far from any shore, a gap is most often a lake, which lies at its lowest one.
        heights[chosen] = np.where(np.isnan(near), lowest[gaps.tile(window)[chosen]], near)
        return shelf.put(heights)

    tiles = spread(bridge, zip(grid.tiles(), elevation.tiles.get(), strict=True))
    return Raster.from_tiles(grid, "float32", tiles), int(sizes[bridged].sum())


def _outside(elevation: Raster, reach: int) -> Raster:
    """uint8, with 1 where a square of nodata can slide in from beyond the grid."""
    grid, side = elevation.grid, 2 * reach + 1

    def wide(window: Window) -> BoolArray:
        if not np.isnan(tile_at(elevation, window)).any():
            return np.zeros(window.shape, bool)
        void = np.isnan(elevation.read(window.grown(2 * reach)))
        if np.count_nonzero(void) < side * side:
            return np.zeros(window.shape, bool)
        return ~whole_squares(~whole_squares(void, side), side)

    def on_edge(window: Window) -> BoolArray:
        rows, columns = np.ogrid[window.slices]
        return np.asarray(np.isin(rows, (0, grid.height - 1)) | np.isin(columns, (0, grid.width - 1)))

    regions = find_regions(grid, wide)
    reaches_edge = regions.cells(on_edge) > 0
    return build_raster(grid, "uint8", lambda window: regions.marked(reaches_edge, window).view(np.uint8))


def whole_squares(marked: BoolArray, side: int) -> BoolArray:
    """For each square that fits in the array, by its top left cell, whether all of it is marked."""
    covered = 1
    while covered < side:
        step = min(covered, side - covered)
        marked = marked[step:] & marked[:-step]
        marked = marked[:, step:] & marked[:, :-step]
        covered += step
    return marked


def _lowest_neighbour(elevation: Raster, window: Window) -> FloatArray:
    around = elevation.read(window.grown(1))
    rows = np.fmin(np.fmin(around[:-2], around[1:-1]), around[2:])
    return np.asarray(np.fmin(np.fmin(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:]))


def _grown_inwards(heights: FloatArray, rings: int) -> FloatArray:
    """In place, ring by ring, each void takes the lowest height beside it, as a river lies below its banks.

    A lone dropout takes the mean.
    """
    width, flat = heights.shape[1], heights.reshape(-1)
    steps = np.array([-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1])
    waiting = np.pad(np.isnan(heights[1:-1, 1:-1]), 1)
    ring = np.flatnonzero(waiting & np.pad(beside(~np.isnan(heights)), 1))
    grown = []
    for _ in range(rings):
        grown.append(ring)
        around = ring[:, None] + steps
        known = flat[around]
        lone = np.isnan(known).sum(axis=1) < 2
        flat[ring] = np.where(lone, np.nanmean(known, axis=1), np.nanmin(known, axis=1))
        waiting.flat[ring] = False
        ring = np.unique(around[waiting.flat[around]])
    cells = np.concatenate(grown)
    floor, levels = flat[cells] - np.float32(_DEEPEST_CUT_M), np.full(flat.shape, np.inf, np.float32)
    levels[cells] = flat[cells]
    for _ in range(_ALONG_CELLS):
        levels[cells] = np.minimum(levels[cells], levels[cells[:, None] + steps].min(axis=1))
    flat[cells] = np.maximum(levels[cells], floor)
    return heights
