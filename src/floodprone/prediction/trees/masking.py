"""Runs a forest's program on one block of cells after another."""

import numpy as np

from floodprone.arrays import IntArray, kernel
from floodprone.prediction.blocks import Cells, aligned
from floodprone.prediction.lanes import load, repeat, store
from floodprone.prediction.trees.cuts import BLOCK, WORDS, fill_masks, mask_number, start_directory
from floodprone.prediction.trees.program import (
    ALL_CELLS,
    BYTES_AT_ONCE,
    CROWN,
    FIRST_PREFIX,
    NO_CELLS,
    Program,
)
from floodprone.prediction.trees.walking import descend

_PLANES = 8 * BYTES_AT_ONCE
# Which cell each byte belongs to, once eight planes are transposed.
_CELL_OF = np.arange(BLOCK, dtype=np.uint32).reshape(4, 8, WORDS).transpose(1, 2, 0).ravel()


@kernel
def _transpose(planes: IntArray, byte: int) -> None:
    """Turn eight planes into one byte for each cell, in place."""
    for gap, keep in ((4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555)):
        for plane in range(8):
            if not plane & gap:
                first, second = WORDS * (8 * byte + plane), WORDS * (8 * byte + plane + gap)
                upper, lower = load(planes, first, WORDS), load(planes, second, WORDS)
                swapped = (upper >> gap ^ lower) & keep
                store(planes, first, upper ^ swapped << gap)
                store(planes, second, lower ^ swapped)


@kernel
def _add_bytes(planes: IntArray, tables: IntArray, sums: IntArray) -> None:
    codes = planes.view(np.uint8)
    for byte in range(BYTES_AT_ONCE):
        _transpose(planes, byte)
    for place in range(BLOCK):
        total = sums[place]
        for byte in range(BYTES_AT_ONCE):
            total += tables[np.uint64(256 * byte + codes[BLOCK * byte + place])]
        sums[place] = total


@kernel
def run(cells: Cells, nodes: IntArray, program: Program, totals: IntArray) -> None:
    """Add to `totals` the leaves that each row reaches."""
    cuts, cut, low, high, goes_left, split_ends, plane_ends, terms, term_ends = program[:9]
    tables, exits, exit_amounts, exit_ends = program[9:]
    masks = aligned(WORDS * cuts.first_mask[-1], np.int32)
    missing = aligned(WORDS * (cuts.columns.size + 1), np.int32)
    prefixes, planes = aligned(WORDS * (FIRST_PREFIX + CROWN), np.int32), aligned(WORDS * _PLANES, np.int32)
    block, sums, codes = aligned(BLOCK, np.float32), aligned(BLOCK, np.int64), planes.view(np.uint8)
    places, rows, directory = aligned(BLOCK, np.uint32), aligned(BLOCK, np.uint32), start_directory(cuts)
    none, narrow = repeat(np.int32(0), WORDS), split_ends.size - exit_ends.size
    store(missing, 0, none)
    store(prefixes, WORDS * NO_CELLS, none)
    store(prefixes, WORDS * ALL_CELLS, none ^ -1)
    for start in range(0, cells.rows, BLOCK):
        gaps = fill_masks(cells, start, cuts, block, places, directory, masks, missing)
        count = min(BLOCK, cells.rows - start)
        sums[:] = 0
        for tree in range(split_ends.size - 1):
            to = WORDS * FIRST_PREFIX
            for split in range(np.uint64(split_ends[tree]), np.uint64(split_ends[tree + 1])):
                left = load(masks, WORDS * mask_number(directory, cut[split]), WORDS)
                if gaps:
                    left |= load(missing, goes_left[split], WORDS)
                left = left & load(prefixes, high[split], WORDS) | load(prefixes, low[split], WORDS)
                store(prefixes, to, left)
                to += WORDS
            first, stop = plane_ends[tree], plane_ends[tree + 1]
            for plane in range(np.uint64(first), np.uint64(stop)):
                flips = none
                for term in range(np.uint64(term_ends[plane]), np.uint64(term_ends[plane + np.uint64(1)])):
                    flips ^= load(prefixes, terms[term], WORDS)
                store(planes, WORDS * (np.int64(plane) % (_PLANES if tree < narrow else 16)), flips)
            if tree < narrow:
                if stop % _PLANES == 0:
                    _add_bytes(planes, tables[32 * (stop - _PLANES) :], sums)
                continue
            _transpose(planes, 0)
            _transpose(planes, 1)
            base, walkers = exit_ends[tree - narrow], np.uint64(0)
            for place in range(BLOCK):
                end = np.uint64(base + codes[place] + 256 * codes[BLOCK + place])
                sums[place] += exit_amounts[end]
                if split_ends[tree + 1] - split_ends[tree] == CROWN:
                    places[walkers], rows[walkers] = exits[end], start + _CELL_OF[place]
                    walkers += np.uint64((exits[end] > 0) & (_CELL_OF[place] < count))
            descend(cells, nodes, places, rows, np.int64(walkers), totals)
        for place in range(BLOCK):
            if _CELL_OF[place] < count:
                totals[np.uint64(start + _CELL_OF[place])] += sums[place]
