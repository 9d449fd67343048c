"""The cells through which tiles meet.

A tile's *rim* is its own outermost cells, and its *ring* the cells just outside it. Every ring
cell is on the rim of another tile or off the grid, so a join needs a node for each rim cell only.
"""

import numpy as np

from floodprone.compute.arrays import IntArray
from floodprone.geo.grid import Grid, Window
from floodprone.geo.positions import holds

OFF_GRID = -1


def border(shape: tuple[int, ...], inset: int = 0) -> IntArray:
    """Flat positions, rising, of the rectangle's outline that lies `inset` cells inside an array."""
    height, width = shape
    rows, columns = np.arange(inset, height - inset) * width, np.arange(inset, width - inset)
    if min(len(rows), len(columns)) <= 2:
        return np.add.outer(rows, columns).ravel()
    sides = np.add.outer(rows[1:-1], columns[[0, -1]]).ravel()
    return np.concatenate([rows[0] + columns, sides, rows[-1] + columns])


def cell_ids(grid: Grid, window: Window, positions: IntArray) -> IntArray:
    """The ids of the cells at flat positions of a window, or OFF_GRID."""
    rows, columns = np.divmod(positions.astype(np.int64), window.width)
    rows, columns = rows + window.row, columns + window.column
    return np.where(holds(grid.whole, rows, columns), rows * grid.width + columns, OFF_GRID)


class Seams:
    """Numbers the rim cells of all tiles from 1. Node 0 stands for everything off the grid."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self.on_row, self.on_column = (_at_tile_edge(length, grid.tile) for length in grid.shape)
        per_row = np.where(self.on_row, grid.width, self.on_column.sum())
        self._first_in_row = 1 + per_row.cumsum() - per_row
        self._column_rank = self.on_column.cumsum() - 1
        self.count = 1 + int(per_row.sum())

    def nodes(self, cells: IntArray) -> IntArray:
        """The node of each rim cell's id, or of OFF_GRID."""
        rows, columns = np.divmod(cells, self._grid.width)
        nodes = self._first_in_row[rows] + np.where(self.on_row[rows], columns, self._column_rank[columns])
        return np.where(cells == OFF_GRID, 0, nodes)

    def outline(self, window: Window) -> IntArray:
        """The nodes of a window's `border`: a tile's rim, or its ring if grown by one."""
        return self.nodes(cell_ids(self._grid, window, border(window.shape)))


def _at_tile_edge(length: int, tile: int) -> np.ndarray:
    edge = np.zeros(length, np.bool_)
    edge[::tile] = edge[tile - 1 :: tile] = edge[-1] = True
    return edge
