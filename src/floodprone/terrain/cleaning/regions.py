"""Connected regions of marked cells, found tile by tile. Cells that share a corner are connected."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, IntArray, kernel
from floodprone.compute.cores import spread
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import TileShelf, tile_at
from floodprone.store.blobs import Stored

Marks = Callable[[Window], BoolArray]


@dataclass(frozen=True)
class Regions:
    """Regions count from 1, and 0 is all unmarked cells. `parts` numbers their pieces within each tile."""

    parts: Raster
    of_part: dict[tuple[int, int], IntArray]
    count: int

    def tile(self, window: Window) -> IntArray:
        return self.of_part[window.row, window.column][tile_at(self.parts, window)]

    def marked(self, chosen: BoolArray, window: Window) -> BoolArray:
        """Which of a tile's cells lie in a `chosen` region."""
        of_part = chosen[self.of_part[window.row, window.column]]
        return of_part[tile_at(self.parts, window)] if of_part.any() else np.zeros(window.shape, bool)

    def reduce(self, operation: np.ufunc, start: Array, values: Callable[[Window], Array]) -> Array:
        """`operation` over each region's `values`, indexed by region."""
        totals = np.full(self.count + 1, start)
        for window in self.parts.grid.tiles():
            if len(regions := self.of_part[window.row, window.column]) > 1:
                parts = tile_at(self.parts, window)
                inside = parts > 0
                operation.at(totals, regions[parts[inside]], values(window)[inside].astype(totals.dtype))
        return totals

    def cells(self, marks: Marks | None = None, among: BoolArray | None = None) -> IntArray:
        """How many cells each region has, or how many are marked. Only those `among` are sure to count."""
        totals = np.zeros(self.count + 1, np.int64)
        for window in self.parts.grid.tiles():
            regions = self.of_part[window.row, window.column]
            if len(regions) > 1 and (among is None or among[regions].any()):
                parts = tile_at(self.parts, window)
                counted = (parts > 0) & marks(window) if marks else parts > 0
                np.add.at(totals, regions, np.bincount(parts[counted], minlength=len(regions)))
        return totals


def find_regions(grid: Grid, marks: Marks) -> Regions:
    shelf, windows = TileShelf(), grid.tiles()

    def label(window: Window) -> tuple[Stored[Array], int]:
        marked = marks(window)
        if not marked.any() or marked.all():
            return Stored(np.broadcast_to(np.int32(marked[0, 0]), window.shape)), int(marked[0, 0])
        parts, box = np.zeros(window.shape, np.int32), box_around(marked).slices
        parts[box], count = numbered_parts(marked[box])
        return shelf.put(parts), count

    tiles, counts = zip(*spread(label, windows), strict=True)
    parts, firsts = Raster.from_tiles(grid, "int32", tiles), np.cumsum([0, *counts])
    joined = _joined(parts, firsts) if len(windows) > 1 else np.arange(firsts[-1] + 1)
    of_part = {
        (window.row, window.column): np.append(0, joined[first + 1 : first + 1 + count])
        for window, first, count in zip(windows, firsts, counts, strict=False)
    }
    return Regions(parts, of_part, int(joined.max()))


def numbered_parts(marked: BoolArray) -> tuple[IntArray, int]:
    """As SciPy's `ndimage.label` with all eight neighbours, whose import would slow a small run by 6%."""
    parts = np.ascontiguousarray(np.pad(-marked.astype(np.int32), 1))
    count = _number(parts.reshape(-1), parts.shape[1], np.empty(np.count_nonzero(marked), np.int64))
    return parts[1:-1, 1:-1], count


@kernel
def _number(parts: IntArray, width: int, waiting: IntArray) -> int:
    """Replace each -1 by the number of its part. The grid's border must be 0."""
    count = 0
    for start in range(len(parts)):
        if parts[start] < 0:
            count += 1
            parts[start], waiting[0], left = count, start, 1
            while left:
                left -= 1
                cell = waiting[left]
                for middle in (cell - width, cell + width, cell):
                    for other in range(middle - 1, middle + 2):
                        if parts[other] < 0:
                            parts[other], waiting[left] = count, other
                            left += 1
    return count


def _joined(parts: Raster, firsts: IntArray) -> IntArray:
    """The region of every part, when the parts of all tiles are numbered in one run from 1."""
    grid = parts.grid

    def numbered(line: Window) -> IntArray:
        rows, columns = np.ogrid[line.slices]
        own = parts.read(line)
        return np.where(own > 0, own + firsts[grid.tile_of(rows * grid.width + columns)], 0).ravel()

    seams = [
        (Window(row - 1, 0, 1, grid.width), Window(row, 0, 1, grid.width))
        for row in range(grid.tile, grid.height, grid.tile)
    ] + [
        (Window(0, column - 1, grid.height, 1), Window(0, column, grid.height, 1))
        for column in range(grid.tile, grid.width, grid.tile)
    ]
    pairs = []
    for seam in seams:
        before, after = map(numbered, seam)
        for ends in ((before, after), (before[1:], after[:-1]), (before[:-1], after[1:])):
            pairs.append(np.array(ends)[:, (ends[0] > 0) & (ends[1] > 0)])
    first, second = np.concatenate(pairs, axis=1)
    if not len(first):
        return np.arange(firsts[-1] + 1)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(firsts[-1] + 1,) * 2)
    return np.asarray(connected_components(links, directed=False)[1])


def box_around(marked: BoolArray) -> Window:
    rows, columns = (np.flatnonzero(marked.any(axis=axis)).tolist() for axis in (1, 0))
    return Window(rows[0], columns[0], rows[-1] - rows[0] + 1, columns[-1] - columns[0] + 1)


def beside(marked: BoolArray) -> BoolArray:
    """For a window grown by one cell, whether each of its own cells is marked or has a marked neighbour."""
    rows = marked[:-2] | marked[1:-1] | marked[2:]
    return rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]
