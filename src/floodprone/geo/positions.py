"""Where points lie in cells and in ground metres, on a grid or beyond it."""

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, FloatArray, IntArray
from floodprone.errors import InputError
from floodprone.geo.crs import parse_crs, transform
from floodprone.geo.grid import Grid, Window

# A strip's tiles share one sweep of their rows. This many bound a task's memory on any grid.
STRIP_TILES = 24


def strips(grid: Grid) -> list[Window]:
    """Runs of whole tiles along each row of tiles, in the order of `grid.tiles()`."""
    across = grid.tile_counts[1]
    width = -(-across // -(-across // STRIP_TILES)) * grid.tile
    return [
        Window(row, column, grid.tile, width).overlap(grid.whole)
        for row in range(0, grid.height, grid.tile)
        for column in range(0, grid.width, width)
    ]


def in_cells(grid: Grid, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Fractional rows and columns, from the grid's north-west corner."""
    return (grid.north - y) / grid.y_step, (x - grid.west) / grid.x_step


def locate_points(
    grid: Grid, x: FloatArray, y: FloatArray, crs: str | None, name: str
) -> tuple[IntArray, BoolArray]:
    """As `Grid.locate`, for points in a `crs` as the user typed it, or in the grid's own."""
    if not crs:
        return grid.locate(x, y)
    if not grid.crs:
        raise InputError(f"{name}: the map has no CRS, so use its own coordinates, with no `crs`.")
    return grid.locate(*transform(x, y, parse_crs(crs, name), grid.crs))


def holds(window: Window, rows: Array, columns: Array) -> BoolArray:
    down, across = window.slices
    return (rows >= down.start) & (rows < down.stop) & (columns >= across.start) & (columns < across.stop)


def southings_m(grid: Grid, rows: Array) -> FloatArray:
    """Ground metres from the grid's top edge down to whole or fractional rows."""
    heights = grid.cell_size_m()[1]
    if heights.min() == heights.max():
        return np.asarray(rows * heights[0])
    on_grid = np.clip(rows, 0, grid.height - 1).astype(np.intp)
    return np.asarray((heights.cumsum() - heights)[on_grid] + (rows - on_grid) * heights[on_grid])


def ground_m(grid: Grid, x: FloatArray, y: FloatArray) -> FloatArray:
    """Shape (n, 2): metres east of the grid's middle meridian, and south of its top edge."""
    rows, columns = in_cells(grid, x, y)
    widths = grid.cell_size_m()[0][np.clip(rows, 0, grid.height - 1).astype(np.intp)]
    return np.column_stack([(columns - grid.width / 2) * widths, southings_m(grid, rows)])


def metres_beyond(grid: Grid, x: FloatArray, y: FloatArray) -> FloatArray:
    """How far each point is from the grid; 0 on it."""
    west, south, east, north = grid.bounds
    nearest = ground_m(grid, np.clip(x, west, east), np.clip(y, south, north))
    return np.asarray(np.hypot(*(ground_m(grid, x, y) - nearest).T))
