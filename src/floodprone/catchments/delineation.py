"""Catchments from flow directions: one for each reach of stream between confluences."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from floodprone.catchments.zones import NO_ZONE
from floodprone.compute.arrays import Array, FloatArray, IntArray
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.hydrology import d8
from floodprone.hydrology.seams import cell_ids

USUAL_STREAM_AREA_KM2 = 10.0
# Of the stream area. Less is a short reach between two close confluences, or a sliver along the DEM's edge.
SMALLEST_SHARE = 0.1
_STREAM_AREAS_IN_A_SMALL_GRID = 500
_FEWEST_CELLS = 25


@dataclass(frozen=True)
class Mouths:
    """The last cell of each reach, the cell `below` it (itself at an outlet), and all that it drains."""

    cells: IntArray
    below: IntArray
    area_m2: FloatArray


def default_stream_area_km2(grid: Grid) -> float:
    """The usual area, or less where that would give too few catchments to learn from."""
    cell_km2 = float(grid.cell_area_m2().mean()) / 1e6
    area = min(USUAL_STREAM_AREA_KM2, cell_km2 * grid.size / _STREAM_AREAS_IN_A_SMALL_GRID)
    return float(f"{max(area, cell_km2 * _FEWEST_CELLS):.2g}")


def find_mouths(direction: Raster, area: Raster, stream_m2: float, tile: Window) -> Mouths:
    window = tile.grown(2)
    codes, area_m2 = direction.read(window).ravel(), area.read(window).ravel()
    own = np.zeros(window.shape, np.bool_)
    own[2:-2, 2:-2] = True
    cells = np.flatnonzero(own.ravel() & (area_m2 >= stream_m2 * SMALLEST_SHARE))
    offset = d8.offsets(window.width)
    below = cells + offset[codes[cells]]
    donors = [(below - offset[code], code) for code in d8.CODES]
    streams_joining = sum((codes[donor] == code) & (area_m2[donor] >= stream_m2) for donor, code in donors)
    last = (below == cells) | ((area_m2[cells] >= stream_m2) & (streams_joining > 1))
    mouths, grid = cells[last], direction.grid
    return Mouths(
        cell_ids(grid, window, mouths),
        cell_ids(grid, window, below[last]),
        area_m2[mouths].astype(np.float64),
    )


def mark_mouths(grid: Grid, tile: Window, cells: IntArray, numbers: IntArray) -> tuple[Array, Array]:
    """A tile that is 1 at the mouths, and one that holds their numbers."""
    rows, columns = np.divmod(cells, grid.width)
    parts = np.full(tile.shape, NO_ZONE, np.int32)
    parts[rows - tile.row, columns - tile.column] = numbers
    return (parts != NO_ZONE).view(np.uint8), parts


def merge_small_reaches(mouths: Mouths, downstream: IntArray, stream_m2: float) -> IntArray:
    """Each reach's catchment number, once those with little ground have joined the one `downstream`."""
    reaches = np.arange(len(downstream))
    inland = downstream != reaches
    own_m2 = mouths.area_m2 - np.bincount(downstream[inland], mouths.area_m2[inland], len(reaches))
    rising, owner = np.argsort(mouths.area_m2, kind="stable"), reaches.copy()
    for reach in rising[inland[rising]]:
        if own_m2[reach] < stream_m2 * SMALLEST_SHARE:
            owner[reach] = downstream[reach]
            own_m2[owner[reach]] += own_m2[reach]
    while (owner[owner] != owner).any():
        owner = owner[owner]
    # A small reach at an outlet has nothing below it, so it takes in the largest reach above it.
    for reach in rising[(inland & (owner == reaches))[rising]][::-1]:
        if own_m2[below := owner[downstream[reach]]] < stream_m2 * SMALLEST_SHARE:
            owner[owner == reach] = below
            own_m2[below] += own_m2[reach]
    return np.unique(owner, return_inverse=True)[1].astype(np.int32)


def trace_tile(zones: IntArray, tile: Window) -> list[tuple[int, str]]:
    """Each patch of a catchment as hex WKB, in whole columns and rows so that tiles meet exactly."""
    import shapely
    from affine import Affine
    from rasterio.features import shapes

    patches = shapes(zones, zones != NO_ZONE, transform=Affine.translation(tile.column, tile.row))
    return [(int(zone), shapely.geometry.shape(patch).wkb_hex) for patch, zone in patches]


def join_outlines(grid: Grid, traced: list[list[tuple[int, str]]]) -> list[str]:
    """One outline for each catchment, as hex WKB in the grid's CRS."""
    import shapely

    patches = defaultdict(list)
    for tile in traced:
        for zone, patch in tile:
            patches[zone].append(patch)
    corner, step = np.array([grid.west, grid.north]), np.array([grid.x_step, -grid.y_step])

    def outline(zone: int) -> str:
        whole = shapely.union_all(shapely.make_valid(shapely.from_wkb(patches[zone])))
        # Seams leave vertices on straight sides. A ring that starts at a corner loses them all.
        whole = shapely.normalize(shapely.simplify(shapely.normalize(whole), 0, preserve_topology=False))
        return str(shapely.transform(whole, lambda points: corner + points * step).wkb_hex)

    return [outline(zone) for zone in range(len(patches))]
