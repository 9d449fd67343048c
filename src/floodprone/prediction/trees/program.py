"""A forest rewritten as operations on bit masks.

Set a tree's leaves out from left to right. Each split then stands between two neighbouring leaves,
and its *prefix* is the set of cells that end to the left of it. A split's leaves lie between two
of its ancestors, or an end of the tree, so its prefix is `low | (high & below its threshold)`.

Give each leaf a code, 0 for the last. One bit of every cell's code, a *plane*, is the XOR of the
prefixes of those splits across which that bit changes. In a Gray code one bit changes at each
split, so a tree costs the same few instructions a split, whatever its leaves hold. Eight planes
make a byte for each cell, which small trees share, and a table turns the byte into their sum.
"""

from typing import NamedTuple

import numpy as np

from floodprone.arrays import IntArray, kernel
from floodprone.prediction.trees.cuts import WORDS, Cuts, find_cuts
from floodprone.prediction.trees.walking import LEFT, RIGHT, TEST, THRESHOLD

CROWN = 1023
"""Splits of a tree that are done on masks. Few cells of a block go deeper, and they walk."""
BYTES_AT_ONCE = 4
NO_CELLS, ALL_CELLS, FIRST_PREFIX = range(3)
_FEW_AMOUNTS = 16


class Program(NamedTuple):
    """Trees whose codes fit a byte come first, and then the *wide* ones, with 16 planes each.

    Parameters
    ----------
    cut, low, high, missing : For each split: its cut, where its two bounding prefixes are, and
        where the mask of the missing values that go left is.
    split_ends, plane_ends : Where each tree's splits and planes end, after a leading 0.
    terms, term_ends : Where the prefixes that make each plane are.
    tables : 256 sums for each byte.
    exits, exit_amounts, exit_ends : For each code of a wide tree, the split from which its cells
        walk on, or 0, and the amount of its leaf.
    """

    cuts: Cuts
    cut: IntArray
    low: IntArray
    high: IntArray
    missing: IntArray
    split_ends: IntArray
    plane_ends: IntArray
    terms: IntArray
    term_ends: IntArray
    tables: IntArray
    exits: IntArray
    exit_amounts: IntArray
    exit_ends: IntArray


def translate(nodes: IntArray, roots: IntArray) -> Program:
    splits, low, high, between, ends, split_ends = _lay_out(nodes, roots)
    codes, widths = _choose_codes(nodes, ends, split_ends)
    order = np.argsort(widths > 8, kind="stable")
    planes = _list_planes(nodes, between, ends, codes, widths, split_ends, order)
    counts = np.diff(split_ends)[order]
    sorted_ends = np.append(0, np.cumsum(counts))
    moved = np.arange(splits.size) + np.repeat(split_ends[order] - sorted_ends[:-1], counts)
    fields = nodes.take(splits[moved], axis=0).view(np.int32)
    cuts, cut, place = find_cuts(fields[:, TEST] >> 1, fields[:, THRESHOLD].view(np.float32))
    missing = (WORDS * (place + 1) * (fields[:, TEST] & 1)).astype(np.uint32)
    return Program(cuts, cut.astype(np.uint32), low[moved], high[moved], missing, sorted_ends, *planes)


@kernel
def _lay_out(nodes: IntArray, roots: IntArray) -> tuple[IntArray, ...]:
    """Each crown's splits, breadth first, with their bounds; then, from left to right, the prefixes
    of its splits, and the nodes at which it ends, of which a tree has one more than splits."""
    fields = nodes.view(np.int32)
    most = len(nodes) // 2
    splits, ends = np.empty(most, np.int64), np.empty(most + roots.size, np.int64)
    low, high, between = np.empty(most, np.uint16), np.empty(most, np.uint16), np.empty(most, np.uint16)
    split_ends = np.zeros(roots.size + 1, np.int64)
    queue, child, width, first, lows, highs = np.empty((6, 2 * CROWN + 1), np.int64)
    for tree in range(roots.size):
        base, count, head = split_ends[tree], 0, 0
        queue[0], first[0], lows[0], highs[0] = roots[tree], 0, NO_CELLS, ALL_CELLS
        while head <= 2 * count:
            child[head] = 0
            if fields[queue[head], TEST] >= 0 and count < CROWN:
                child[head] = 2 * count + 1
                queue[2 * count + 1], queue[2 * count + 2] = (
                    fields[queue[head], LEFT],
                    fields[queue[head], RIGHT],
                )
                count += 1
            head += 1
        for i in range(2 * count, -1, -1):
            width[i] = width[child[i]] + width[child[i] + 1] if child[i] else 1
        for i in range(2 * count + 1):
            left = child[i]
            if not left:
                ends[base + tree + first[i]] = queue[i]
                continue
            split, prefix = base + left // 2, FIRST_PREFIX + left // 2
            splits[split], low[split], high[split] = queue[i], WORDS * lows[i], WORDS * highs[i]
            first[left], lows[left], highs[left] = first[i], lows[i], prefix
            first[left + 1], lows[left + 1], highs[left + 1] = first[i] + width[left], prefix, highs[i]
            between[base + first[left + 1] - 1] = WORDS * prefix
        split_ends[tree + 1] = base + count
    total = split_ends[-1]
    return splits[:total], low, high, between, ends[: total + roots.size], split_ends


@kernel
def _choose_codes(nodes: IntArray, ends: IntArray, split_ends: IntArray) -> tuple[IntArray, IntArray]:
    """A code for each of `ends`, and each tree's bits. Leaves of few amounts, as in a forest of
    pure leaves, are coded by amount. A crown with splits below it is always wide."""
    fields = nodes.view(np.int32)
    codes, widths = np.empty(ends.size, np.int64), np.empty(split_ends.size - 1, np.int64)
    amounts = np.empty(_FEW_AMOUNTS + 1, np.int64)
    for tree in range(widths.size):
        first, last, seen = split_ends[tree] + tree, split_ends[tree + 1] + tree, 0
        most = min(max((last - first) // 8, 2), _FEW_AMOUNTS)
        for end in range(last, first - 1, -1):
            code, amounts[seen] = 0, nodes[ends[end], 1]
            while amounts[code] != amounts[seen]:
                code += 1
            codes[end], seen = code, max(seen, code + 1)
            if seen > most or fields[ends[end], TEST] >= 0:
                seen = last - first + 1
                for back in range(seen):
                    codes[last - back] = back ^ back >> 1
                break
        widths[tree] = 1
        while 1 << widths[tree] < seen:
            widths[tree] += 1
    return codes, widths


@kernel
def _list_planes(
    nodes: IntArray,
    between: IntArray,
    ends: IntArray,
    codes: IntArray,
    widths: IntArray,
    split_ends: IntArray,
    order: IntArray,
) -> tuple[IntArray, ...]:
    """The fields of Program from `plane_ends` on. A tree's planes include the empty ones that pad it."""
    fields, narrow, size = nodes.view(np.int32), 0, 0
    for width in widths:
        narrow, size = narrow + (width <= 8), size + (1 << width if width > 8 else 0)
    plane_ends, exit_ends = np.zeros(order.size + 1, np.int64), np.zeros(order.size - narrow + 1, np.int64)
    terms = np.empty(4 * split_ends[-1] + 1, np.uint16)
    term_ends = np.zeros(16 * order.size + 8 * BYTES_AT_ONCE, np.int64)
    tables = np.zeros(256 * (narrow + BYTES_AT_ONCE), np.int64)
    exits, exit_amounts = np.zeros(size, np.uint32), np.zeros(size, np.int64)
    amounts, used = np.zeros(256, np.int64), 0
    for turn, tree in enumerate(order):
        plane, width, base = plane_ends[turn], widths[tree], split_ends[tree]
        own = range(base + tree, split_ends[tree + 1] + tree + 1)
        stop = plane + (width if turn < narrow else 16)
        if turn >= narrow:
            start = exit_ends[turn - narrow]
            exit_ends[turn - narrow + 1] = start + (1 << width)
            for end in own:
                if fields[ends[end], TEST] >= 0:
                    exits[start + codes[end]] = ends[end]
                else:
                    exit_amounts[start + codes[end]] = nodes[ends[end], 1]
        else:
            for end in own:
                amounts[codes[end]] = nodes[ends[end], 1]
            for byte in range(256):
                tables[plane // 8 * 256 + byte] += amounts[byte >> plane % 8 & (1 << width) - 1]
            if turn + 1 == narrow:
                stop += -stop % (8 * BYTES_AT_ONCE)
            elif stop % 8 + widths[order[turn + 1]] > 8:
                stop += -stop % 8
        for bit in range(stop - plane):
            for split in range(base, split_ends[tree + 1] if bit < width else base):
                terms[used] = between[split]
                used += (codes[split + tree] ^ codes[split + tree + 1]) >> bit & 1
            term_ends[plane + bit + 1] = used
        plane_ends[turn + 1] = stop
    return plane_ends, terms[:used].copy(), term_ends, tables, exits, exit_amounts, exit_ends
