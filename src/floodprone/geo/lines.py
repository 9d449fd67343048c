"""Lines cut at the edges of cells, so that every metre belongs to exactly one cell."""

from dataclasses import dataclass

import numpy as np
import shapely

from floodprone.compute.arrays import Array, FloatArray, IntArray, kernel, rows_of
from floodprone.geo.grid import Grid, Window
from floodprone.geo.positions import holds, in_cells


@dataclass(frozen=True)
class Pieces:
    """The cell of each piece, which may be beyond the grid; its amount; and its geometry's position."""

    rows: IntArray
    columns: IntArray
    amounts: FloatArray
    owners: IntArray

    def within(self, window: Window) -> "Pieces":
        return rows_of(self, holds(window, self.rows, self.columns))


def cut_lines(lines: Array, grid: Grid, window: Window) -> Pieces:
    """The pieces of single lines or rings inside `window`. Their amounts are ground metres."""
    points, owners = shapely.get_coordinates(lines, return_index=True)
    rows, columns = in_cells(grid, points[:, 0], points[:, 1])
    starts = np.flatnonzero(owners[1:] == owners[:-1])
    box = np.array(
        [window.row, window.row + window.height, window.column, window.column + window.width], float
    )
    spans = (
        np.abs(np.diff(np.floor(np.clip(along, low, high))))[starts].sum()
        for along, low, high in ((rows, *box[:2]), (columns, *box[2:]))
    )
    room = int(sum(spans)) + 3 * len(starts)
    cells, lengths = np.empty((3, room), np.int32), np.empty(room)
    count = _cut(rows, columns, starts, box, *grid.cell_size_m(), cells, lengths)
    return Pieces(cells[0, :count], cells[1, :count], lengths[:count], owners[cells[2, :count]])


def place_points(points: Array, grid: Grid, window: Window) -> Pieces:
    """The points inside `window`, each with an amount of 1."""
    rows, columns = np.floor(in_cells(grid, shapely.get_x(points), shapely.get_y(points)))
    kept = np.flatnonzero(holds(window, rows, columns))
    return Pieces(rows[kept].astype(np.int32), columns[kept].astype(np.int32), np.ones(len(kept)), kept)


@kernel
def _cut(
    rows: FloatArray,
    columns: FloatArray,
    starts: IntArray,
    box: FloatArray,
    widths: FloatArray,
    heights: FloatArray,
    cells: IntArray,
    lengths: FloatArray,
) -> int:
    """Walk each segment from one cell edge to the next (Amanatides & Woo 1987)."""
    count = 0
    for start in starts:
        y, x = rows[start], columns[start]
        dy, dx = rows[start + 1] - y, columns[start + 1] - x
        at, end = 0.0, 1.0 if dy != 0 or dx != 0 else 0.0
        for origin, step, low, high in ((y, dy, box[0], box[1]), (x, dx, box[2], box[3])):
            if step != 0:
                one, other = (low - origin) / step, (high - origin) / step
                at, end = max(at, min(one, other)), min(end, max(one, other))
            elif not low <= origin < high:
                end = 0.0
        edge_y, edge_x = np.floor(y + at * dy) + (dy > 0), np.floor(x + at * dx) + (dx > 0)
        while at < end and count < len(lengths):
            to_row = (edge_y - y) / dy if dy != 0 else np.inf
            to_column = (edge_x - x) / dx if dx != 0 else np.inf
            until = min(to_row, to_column, end)
            row, column = edge_y - (dy > 0), edge_x - (dx > 0)
            if until > at and box[0] <= row < box[1] and box[2] <= column < box[3]:
                sized = min(max(int(row), 0), len(widths) - 1)
                cells[0, count], cells[1, count], cells[2, count] = row, column, start
                lengths[count] = (until - at) * np.sqrt(
                    (dy * heights[sized]) ** 2 + (dx * widths[sized]) ** 2
                )
                count += 1
            if to_row <= until:
                edge_y += 1.0 if dy > 0 else -1.0
            if to_column <= until:
                edge_x += 1.0 if dx > 0 else -1.0
            at = max(at, until)
    return count
