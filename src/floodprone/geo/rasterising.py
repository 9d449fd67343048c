"""Geometries as cells, one window at a time, with the same result in any window."""

import numpy as np

from floodprone.compute.arrays import Array, FloatArray, IntArray
from floodprone.geo.grid import Grid, Window
from floodprone.geo.positions import in_cells
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster

_FAR_CELLS = 2.0**40


def simple_parts(geometries: Array) -> tuple[Array, IntArray]:
    """Single points, lines and polygons, each with the position of the geometry that it is from."""
    import shapely

    parts, owners = np.asarray(geometries, object), np.arange(len(geometries))
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts, parents = shapely.get_parts(parts, return_index=True)
        owners = owners[parents]
    filled = ~(shapely.is_empty(parts) | shapely.is_missing(parts))
    return parts[filled], owners[filled]


class Shapes:
    """Geometries in a grid's CRS. Where they overlap, the later one has the cell.

    A polygon takes the cells whose centres it holds, a point the cell that it is in, and a line an
    unbroken chain of cells.
    """

    def __init__(self, geometries: Array, grid: Grid) -> None:
        import shapely

        self.grid = grid
        parts, owners = simple_parts(geometries)
        dimensions = shapely.get_dimensions(parts)
        self._trace_polygons(parts[dimensions == 2], owners[dimensions == 2])
        lines = shapely.clip_by_rect(parts[dimensions == 1], *grid.part(grid.whole.grown(1)).bounds)
        lines = shapely.segmentize(lines, 0.7 * min(grid.x_step, grid.y_step))
        xy, index = shapely.get_coordinates(
            np.concatenate([parts[dimensions == 0], lines]), return_index=True
        )
        cells, inside = grid.locate(xy[:, 0], xy[:, 1])
        order = np.argsort(cells[inside], kind="stable")
        self._cells = cells[inside][order]
        owners = np.concatenate([owners[dimensions == 0], owners[dimensions == 1]])
        self._cell_owners = owners[index[inside][order]]

    def _in_cells(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        rows, columns = in_cells(self.grid, x, y)
        return np.clip(rows, -_FAR_CELLS, _FAR_CELLS), np.clip(columns, -_FAR_CELLS, _FAR_CELLS)

    def _trace_polygons(self, polygons: Array, owners: IntArray) -> None:
        import shapely

        rings, polygon_of = shapely.get_rings(polygons, return_index=True)
        self._rows, self._columns = self._in_cells(*shapely.get_coordinates(rings).T)
        self._ring_starts = np.concatenate(
            [[0], np.cumsum(shapely.get_num_coordinates(rings), dtype=np.int64)]
        )
        self._first_rings = np.searchsorted(polygon_of, np.arange(len(polygons) + 1))
        west, south, east, north = shapely.bounds(polygons).T
        (top, left), (bottom, right) = self._in_cells(west, north), self._in_cells(east, south)
        self._boxes = np.floor(np.column_stack([top, bottom + 1, left, right + 1])).astype(np.int64)
        self._polygon_owners = owners.astype(np.int64)

    def owners(self, window: Window) -> IntArray:
        """The position of the geometry that has each cell, or -1; int32."""
        out = np.full(window.shape, -1, np.int32)
        (rows, columns), (top, bottom, left, right) = window.slices, self._boxes.T
        near = (top < rows.stop) & (bottom > rows.start) & (left < columns.stop) & (right > columns.start)
        if near.any():
            from floodprone.geo.scanning import fill_polygons

            rings = self._rows, self._columns, self._ring_starts, self._first_rings, self._boxes
            fill_polygons(*rings, np.flatnonzero(near), self._polygon_owners, window.row, window.column, out)
        band = slice(
            *np.searchsorted(self._cells, [rows.start * self.grid.width, rows.stop * self.grid.width])
        )
        row, column = np.divmod(self._cells[band], self.grid.width)
        here = (column >= columns.start) & (column < columns.stop)
        cells = row[here] - window.row, column[here] - window.column
        np.maximum.at(out, cells, self._cell_owners[band][here].astype(np.int32))
        return out

    def paint(self, window: Window, out: Array, values: Array | float) -> None:
        """Write one value, or each geometry's own, into the window's cells that the geometries take."""
        owners = self.owners(window)
        taken = owners >= 0
        out[taken] = np.asarray(values)[owners[taken]] if np.ndim(values) else values


def rasterise(
    geometries: Array, grid: Grid, values: Array | float = 1, fill: float = 0, dtype: str = "uint8"
) -> Raster:
    shapes = Shapes(geometries, grid)

    def paint(window: Window) -> Array:
        out = np.full(window.shape, fill, dtype)
        shapes.paint(window, out, values)
        return out

    return build_raster(grid, dtype, paint)
