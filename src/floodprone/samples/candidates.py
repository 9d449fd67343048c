"""The cells of a tile that can still be drawn."""

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, IntArray, kernel
from floodprone.compute.splitmix import STEP, mix
from floodprone.geo.grid import Window
from floodprone.samples.drawing import salt_of

_mix = kernel(mix)


def candidates(
    tile: Array, window: Window, grid_width: int, is_wanted: BoolArray, seed: int, highest_key: np.uint64
) -> tuple[IntArray, IntArray]:
    """The ids of the wanted cells whose key is at most `highest_key`, and each row's count of wanted cells.

    `tile` holds uint8 labels, and `is_wanted` has an entry for each of the 256.
    """
    first = np.uint64(window.row * grid_width + window.column)
    cells, counts = np.empty(tile.size + 1, np.uint64), np.zeros(len(tile), np.int64)
    labels = np.require(tile, np.uint8, ["C", "W"])
    found = _find(labels, is_wanted, first, np.uint64(grid_width), salt_of(seed), highest_key, cells, counts)
    return cells[:found].astype(np.int64), counts


@kernel
def _find(
    labels: Array,
    is_wanted: BoolArray,
    first: np.uint64,
    stride: np.uint64,
    salt: np.uint64,
    highest_key: np.uint64,
    cells: IntArray,
    counts: IntArray,
) -> int:
    found = 0
    for row in range(labels.shape[0]):
        count = 0
        for column in range(labels.shape[1]):
            cell, wanted = first + np.uint64(row) * stride + np.uint64(column), is_wanted[labels[row, column]]
            cells[found] = cell
            count += wanted
            found += wanted & (_mix((cell + salt) * STEP) <= highest_key)
        counts[row] = count
    return found
