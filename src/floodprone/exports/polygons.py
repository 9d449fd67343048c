"""Classes and flood extents as polygons, a block of the map at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from floodprone.compute.arrays import Array, FloatArray
from floodprone.compute.cores import spread_in_turns
from floodprone.exports.despeckling import despeckle
from floodprone.exports.tracing import Outlines, trace
from floodprone.geo.crs import WGS84, near_longitude, transform
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.maps.classes import NO_CLASS
from floodprone.maps.styles import Swatches

BLOCK_CELLS = 2048
_BATCH_CORNERS = 200_000
# About a millimetre.
_DEGREE_DECIMALS = 8


@dataclass(frozen=True)
class PolygonLayer:
    """`classify` gives a window's uint8 classes, which grade `values`. Only those in `style` are drawn."""

    name: str
    values: Raster
    classify: Callable[[Window, FloatArray], Array]
    style: Swatches


@dataclass(frozen=True)
class ClassPolygons:
    geometries: Array
    classes: Array
    areas_km2: FloatArray


@dataclass(frozen=True)
class _TracedBlock:
    window: Window
    outlines: Outlines
    areas_km2: FloatArray
    cells: int
    changed_cells: int


class Polygoniser:
    """Keeps account of what it has given: polygons, and the cells whose class is not the raster's."""

    def __init__(self, layer: PolygonLayer, min_cells: int, blocks_at_once: int) -> None:
        self.layer, self.min_cells, self.grid = layer, min_cells, layer.values.grid
        self._blocks_at_once = blocks_at_once
        self.polygons = self.cells = self.changed_cells = 0

    def batches(self, in_degrees: bool) -> Iterator[ClassPolygons]:
        for block in spread_in_turns(self._traced, _blocks(self.grid), self._blocks_at_once):
            self.polygons += len(block.areas_km2)
            self.cells += block.cells
            self.changed_cells += block.changed_cells
            yield from self._of_block(block, in_degrees)

    def _traced(self, window: Window) -> _TracedBlock:
        values = self.layer.values.read(window)
        exact = self.layer.classify(window, values)
        classes = despeckle(exact, values, self.min_cells)
        drawn, codes = np.full(256, NO_CLASS, np.uint8), list(self.layer.style.entries)
        drawn[codes] = codes
        outlines = trace(drawn[classes])
        cell_km2 = np.repeat(self.grid.cell_area_m2(window) / 1e6, window.width)
        areas_km2 = np.asarray(np.bincount(outlines.patches.ravel(), cell_km2)[1:], np.float64)
        cells, changed = int(np.count_nonzero(exact != NO_CLASS)), int(np.count_nonzero(exact != classes))
        return _TracedBlock(window, outlines, areas_km2, cells, changed)

    def _of_block(self, block: _TracedBlock, in_degrees: bool) -> Iterator[ClassPolygons]:
        window, outlines, areas_km2 = block.window, block.outlines, block.areas_km2
        first_corners = outlines.rings[outlines.polygons[:-1]]
        starts = np.unique(first_corners // _BATCH_CORNERS, return_index=True)[1]
        for start, stop in pairwise([*starts, len(areas_km2)]):
            polygons = outlines.polygons[start : stop + 1]
            rings = outlines.rings[polygons[0] : polygons[-1] + 1]
            points = self._points(outlines.corners[rings[0] : rings[-1]], window, in_degrees)
            offsets = rings - rings[0], polygons - polygons[0]
            geometries = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, offsets)
            yield ClassPolygons(geometries, outlines.classes[start:stop], areas_km2[start:stop])

    def _points(self, corners: Array, window: Window, in_degrees: bool) -> FloatArray:
        grid = self.grid
        x = grid.west + (corners[:, 1] + window.column) * grid.x_step
        y = grid.north - (corners[:, 0] + window.row) * grid.y_step
        if not in_degrees:
            return np.column_stack([x, y])
        middle = transform(*grid.centres(np.array([grid.width // 2])), grid.crs, WGS84)[0]
        longitudes, latitudes = transform(x, y, grid.crs, WGS84)
        longitudes = near_longitude(longitudes, float(near_longitude(middle, 0)[0]))
        return np.column_stack([longitudes, latitudes]).round(_DEGREE_DECIMALS)


def _blocks(grid: Grid) -> list[Window]:
    """Of even size, since a thin block at the edge would cut specks off its neighbours' patches."""
    rows, columns = (
        np.linspace(0, side, -(-side // BLOCK_CELLS) + 1).astype(int).tolist() for side in grid.shape
    )
    return [
        Window(top, left, bottom - top, right - left)
        for top, bottom in pairwise(rows)
        for left, right in pairwise(columns)
    ]
