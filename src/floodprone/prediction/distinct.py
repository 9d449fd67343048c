"""Rows that fall in the same class of every factor, which a model need score only once."""

import numpy as np

from floodprone.arrays import FloatArray, IntArray, kernel
from floodprone.sampling.encoding import Classes


def distinct_rows(values: FloatArray, classes: dict[int, Classes]) -> tuple[IntArray, IntArray]:
    """The first row of each group, and each row's group. `classes` is keyed by position in `values`."""
    keys, possible = np.zeros(values.shape[1], np.int64), 1
    for source, cut in classes.items():
        radix = len(cut) + 2
        if possible * radix >= 1 << 63:
            first, keys = _group(keys)
            possible = len(first)
        keys *= radix
        keys += cut.of(values[source])
        possible *= radix
    return _group(keys)


@kernel
def _group(keys: IntArray) -> tuple[IntArray, IntArray]:
    bits = 1
    while 1 << bits < 2 * keys.size:
        bits += 1
    slots = np.full(1 << bits, -1, np.int32)
    first, group, count = np.empty(keys.size, np.int64), np.empty(keys.size, np.int64), 0
    for row in range(keys.size):
        slot = (keys[row] * 0x1E3779B97F4A7C15 >> (64 - bits)) & (slots.size - 1)
        while slots[slot] >= 0 and keys[slots[slot]] != keys[row]:
            slot = (slot + 1) & (slots.size - 1)
        if slots[slot] < 0:
            slots[slot], first[count], group[row] = row, row, count
            count += 1
        else:
            group[row] = group[slots[slot]]
    return first[:count], group
