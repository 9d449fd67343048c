"""The loops that grow trees.

Every draw comes from a hash of the seed, the tree's number and the path to the node. A tree is thus
the same whatever else is grown, and stopping it early only cuts branches off.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from floodprone.compute.arrays import Array, FloatArray, IntArray, kernel
from floodprone.compute.splitmix import STEP, mix

GINI, RANDOM, GAIN_RATIO = range(3)

# The columns of the node table. The right child follows the left one.
COLUMN, LEFT, MISSING_LEFT, DEPTH, ROWS, WEIGHT, FLOODS = range(7)
FIELDS = 7

# A row's "load" packs three counts, so that one addition updates them all: distinct rows, rows
# with their bootstrap repeats, and floods with their repeats.
BITS = 21
MOST_ROWS = (1 << BITS) - 1

trailing_zeros: Any = numbers.trailing_zeros

_mix = kernel(mix)


@kernel
def _next(state: np.uint64) -> np.uint64:
    """Random bits, which are also the state for the next draw."""
    return _mix(state + STEP)


@kernel
def _below(state: np.uint64, count: int) -> np.int64:
    return np.int64(((state >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))


@kernel
def _counts(load: int) -> tuple[float, float]:
    """A load's rows and floods, with their repeats. Only 32-bit integers become floats several at a time."""
    return float(np.int32((load >> BITS) & MOST_ROWS)), float(np.int32(load & MOST_ROWS))


@kernel
def _gini_score(left: int, total: int, min_leaf: int) -> float:
    """Higher where the two sides are purer; -1 if either has too few rows."""
    right = total - left
    left_weight, left_floods = _counts(left)
    right_weight, right_floods = _counts(right)
    purity = left_floods * left_floods * right_weight + right_floods * right_floods * left_weight
    allowed = min(left, right) >> 2 * BITS >= min_leaf
    return purity / (left_weight * right_weight) if allowed else -1.0


@kernel
def _follows(trend: int, left: int, total: int) -> bool:
    """Whether a split leaves the larger share of floods on the side where the trend wants it, if any."""
    left_weight, right_weight = (left >> BITS) & MOST_ROWS, ((total - left) >> BITS) & MOST_ROWS
    return trend * (((total - left) & MOST_ROWS) * left_weight - (left & MOST_ROWS) * right_weight) >= 0


@kernel
def _entropy(load: int, x_log_x: FloatArray) -> float:
    """The bits needed for all the labels of a load."""
    weight, floods = (load >> BITS) & MOST_ROWS, load & MOST_ROWS
    return x_log_x[weight] - x_log_x[floods] - x_log_x[weight - floods]


@kernel
def _sort_into_bins(
    ranks: IntArray, column: int, bag: IntArray, start: int, end: int, shift: int, work: IntArray
) -> tuple[int, int]:
    """List the ranks that a node's rows take, ascending, with the load up to and including each.

    Loads are added up by rank, and the ranks in use are read back from a bitmap, of which one word
    marks the stretches to look at. That costs a few steps a row at any size, and compares nothing.
    `work` has rows for those loads, the bitmap (both are left zeroed), the two lists and their scores.
    Returns the lists' length, and the load of the rows that have no value, whose rank is 0.
    """
    stretches = 0
    for at in range(np.uint64(start), np.uint64(end)):
        rank: int = np.int64(ranks[np.uint64(column), np.uint64(bag[0, at])])  # type: ignore[assignment]
        work[0, np.uint64(rank)] += bag[1, at]
        work[1, np.uint64(rank >> 6)] |= 1 << (rank & 63)
        stretches |= 1 << (rank >> (6 + shift))
    missing, work[0, 0] = work[0, 0], 0
    work[1, 0] &= ~1
    count, running = 0, 0
    while stretches:
        first = trailing_zeros(stretches) << shift
        stretches &= stretches - 1
        for word in range(first, first + (1 << shift)):
            bits, work[1, np.uint64(word)] = work[1, np.uint64(word)], 0
            while bits:
                rank = (word << 6) + trailing_zeros(bits)
                bits &= bits - 1
                running += work[0, np.uint64(rank)]
                work[0, np.uint64(rank)] = 0
                work[2, np.uint64(count)], work[3, np.uint64(count)] = rank, running
                count += 1
    return count, missing


@kernel
def _best_bin(work: IntArray, count: int, also_left: int, total: int, min_leaf: int) -> tuple[float, int]:
    """The highest score with one of the first `count` bins as the last on the left, and the first such bin.

    Scores are compared by their bits, which keep their order: a maximum of floats is not vectorised.
    """
    best = np.float64(-1).view(np.int64)
    for at in range(np.uint64(count)):
        work[4, at] = np.float64(_gini_score(work[3, at] + also_left, total, min_leaf)).view(np.int64)
        best = max(best, work[4, at])
    first = count
    for at in range(count):
        first = min(first, at if work[4, np.uint64(at)] == best else count)
    return np.int64(best).view(np.float64), first


@kernel
def _best_gini(work: IntArray, count: int, missing: int, total: int, min_leaf: int) -> tuple[float, int, int]:
    """The score, the last bin on the left, and the side for missing values: 1 left, -1 unseen."""
    # With missing values, the last bin parts them from all the rest.
    score, last_left = _best_bin(work, count if missing else count - 1, 0, total, min_leaf)
    if not missing:
        return score, last_left, -1
    other_score, other_last = _best_bin(work, count - 1, missing, total, min_leaf)
    return (other_score, other_last, 1) if other_score > score else (score, last_left, 0)


@kernel
def _best_gain(
    work: IntArray, count: int, total: int, min_leaf: int, x_log_x: FloatArray
) -> tuple[float, float, int]:
    """C4.5's threshold on one column: its gain in bits a row, its gain ratio and its last left bin.

    As in release 8 (Quinlan 1996), the gain pays for choosing among the thresholds, and each side
    needs a twentieth of the rows, up to 25. Rows without a value add no gain, and are a third
    branch in the ratio's divisor.

    `gain_ratio` does this for fractional weights. An ensemble takes six times the CPU time that way.
    """
    known = work[3, count - 1]
    weight, known_weight = (total >> BITS) & MOST_ROWS, (known >> BITS) & MOST_ROWS
    fewest = max(min_leaf, min(((known >> 2 * BITS) + 19) // 20, 25))
    least, best_bin, tried = np.inf, 0, 0
    for at in range(count - 1):
        left = work[3, at]
        if min(left, known - left) >> 2 * BITS >= fewest:
            tried += 1
            bits = _entropy(left, x_log_x) + _entropy(known - left, x_log_x)
            if bits < least - 1e-9:
                least, best_bin = bits, at
    if not tried:
        return -1.0, -1.0, 0
    gain = _entropy(known, x_log_x) - least - x_log_x[tried] / tried
    left_weight = (work[3, best_bin] >> BITS) & MOST_ROWS
    branches = x_log_x[left_weight] + x_log_x[known_weight - left_weight] + x_log_x[weight - known_weight]
    return gain / weight, gain / (x_log_x[weight] - branches), best_bin


@kernel
def _random_cut(
    values: FloatArray,
    column: int,
    bag: IntArray,
    start: int,
    end: int,
    state: np.uint64,
    gathered: FloatArray,
) -> tuple[float, int, int]:
    """A uniform threshold over the node's values, the load at or below it, and the load of NaN."""
    low, high = np.float32(np.inf), np.float32(-np.inf)
    for at in range(np.uint64(start), np.uint64(end)):
        value = gathered[at] = values[np.uint64(column), np.uint64(bag[0, at])]
        low = value if value < low else low
        high = value if value > high else high
    threshold = np.float32(low + (np.float64(high) - low) * (np.int64(state >> np.uint64(11)) * 2.0**-53))
    threshold = threshold if threshold < high else low
    left, missing = 0, 0
    for at in range(np.uint64(start), np.uint64(end)):
        left += bag[1, at] * (gathered[at] <= threshold)
        missing += bag[1, at] * (gathered[at] != gathered[at])
    return float(threshold), left, missing


@kernel
def _midway(levels: FloatArray, column: int, work: IntArray, count: int, last_left: int) -> float:
    if last_left == count - 1:
        return np.inf
    low, high = float(levels[column, work[2, last_left]]), float(levels[column, work[2, last_left + 1]])
    middle = (np.float64(low) + np.float64(high)) / 2
    return middle if middle < high else low


@kernel
def partition(
    values: FloatArray, column: int, threshold: float, missing_left: bool, bag: IntArray, start: int, end: int
) -> tuple[int, int]:
    """Move the rows that go left to the front. Returns where the others start, and the left load."""
    middle, load = np.uint64(start), 0
    for at in range(np.uint64(start), np.uint64(end)):
        row, row_load = bag[0, at], bag[1, at]
        value = values[np.uint64(column), np.uint64(row)]
        goes_left = (value <= threshold) | (missing_left & (value != value))
        # Swapping always, and advancing by the outcome, leaves the processor no branch to guess.
        bag[0, at], bag[1, at] = bag[0, middle], bag[1, middle]
        bag[0, middle], bag[1, middle] = row, row_load
        middle += np.uint64(goes_left)
        load += row_load * goes_left
    return np.int64(middle), load  # type: ignore[return-value]


@kernel
def _fill_bag(labels: IntArray, draws: int, state: np.uint64, bag: IntArray) -> tuple[int, int]:
    """A tree's distinct rows and their loads. Returns their number and their total load."""
    for row in range(labels.size):
        bag[1, row] = draws == 0
    for draw in range(draws):
        bag[1, _below(_next(state + np.uint64(draw) * STEP), labels.size)] += 1
    count, total = 0, 0
    for row in range(labels.size):
        repeats = bag[1, row]
        load = (min(repeats, 1) << 2 * BITS) + (repeats << BITS) + repeats * labels[row]
        bag[0, count], bag[1, count] = row, load
        count += repeats > 0
        total += load
    return count, total


@kernel
def grow_trees(
    values: FloatArray,
    ranks: IntArray,
    levels: FloatArray,
    labels: IntArray,
    x_log_x: FloatArray,
    trends: IntArray,
    seeds: Array,
    tree_columns: IntArray,
    rule: int,
    draws: int,
    node_columns: int,
    min_leaf: int,
    min_split: int,
    max_depth: int,
    shift: int,
    bag: IntArray,
    work: IntArray,
    stack: IntArray,
    gathered: FloatArray,
    offers: FloatArray,
    order: IntArray,
    roots: IntArray,
    nodes: IntArray,
    thresholds: FloatArray,
) -> int:
    """Grow a tree for each seed into `roots`, `nodes` and `thresholds`. Returns the number of nodes."""
    used, width = 0, order.size
    for tree in range(seeds.size):
        end, total = _fill_bag(labels, draws, _next(~seeds[tree]), bag)
        roots[tree], nodes[used, DEPTH] = used, 0
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = used, 0, total, np.int64(seeds[tree])
        used, pending = used + 1, 1
        while pending:
            pending -= 1
            node, start, total = stack[pending, 0], stack[pending, 1], stack[pending, 2]
            path = np.uint64(stack[pending, 3])
            rows, weight, floods = total >> 2 * BITS, (total >> BITS) & MOST_ROWS, total & MOST_ROWS
            nodes[node, ROWS], nodes[node, WEIGHT], nodes[node, FLOODS] = rows, weight, floods
            nodes[node, COLUMN], nodes[node, LEFT], nodes[node, MISSING_LEFT], thresholds[node] = -1, 0, 0, 0
            if floods == 0 or floods == weight:
                continue
            if rows < max(min_split, 2 * min_leaf) or nodes[node, DEPTH] >= max_depth:
                continue

            end, state = start + rows, path
            best, best_column, threshold, side = -1.0, -1, 0.0, -1
            varied, offered, gain_sum = False, 0, 0.0
            for at in range(width):
                order[at] = tree_columns[tree, at]
            for at in range(width):
                # As in scikit-learn, drawing goes on while every column drawn is constant here.
                if at >= node_columns and varied:
                    break
                if best == floods:  # Both sides are pure, which no other column can better.
                    break
                state = _next(state)
                pick = at if rule == GAIN_RATIO else at + _below(state, width - at)
                column = order[pick]
                order[pick] = order[at]
                if rule == RANDOM:
                    state = _next(state)
                    cut, left, missing = _random_cut(values, column, bag, start, end, state, gathered)
                    lean = int(state & np.uint64(1) > 0) if missing and left + missing < total else 0
                    varied |= 0 < left < total
                    score = _gini_score(left + missing * lean, total, min_leaf)
                    if score > best and _follows(trends[column], left + missing * lean, total):
                        best, best_column, threshold, side = score, column, cut, lean if missing else -1
                    continue
                count, missing = _sort_into_bins(ranks, column, bag, start, end, shift, work)
                if count + (missing > 0) < 2:
                    continue
                varied = True
                if rule == GINI:
                    score, last_left, lean = _best_gini(work, count, missing, total, min_leaf)
                    left = work[3, last_left] + missing * (lean == 1)
                    if score > best and _follows(trends[column], left, total):
                        best, best_column, side = score, column, lean
                        threshold = _midway(levels, column, work, count, last_left)
                    continue
                gain, ratio, last_left = _best_gain(work, count, total, min_leaf, x_log_x)
                if gain > 1e-9 and _follows(trends[column], work[3, last_left], work[3, count - 1]):
                    offers[offered, 0], offers[offered, 1], offers[offered, 2] = gain, ratio, column
                    offers[offered, 3] = _midway(levels, column, work, count, last_left)
                    offers[offered, 4] = work[3, last_left] >= work[3, count - 1] - work[3, last_left]
                    offered, gain_sum = offered + 1, gain_sum + gain
            for at in range(offered):
                if offers[at, 0] >= gain_sum / offered - 1e-3 and offers[at, 1] > best + 1e-9:
                    best, best_column = offers[at, 1], int(offers[at, 2])
                    threshold, side = offers[at, 3], int(offers[at, 4])
            if best_column < 0:
                continue

            middle, left = partition(values, best_column, threshold, side == 1, bag, start, end)
            # Where no value was missing in training, one that is missing later joins the larger side.
            nodes[node, MISSING_LEFT] = side if side >= 0 else 2 * (middle - start) > rows
            nodes[node, COLUMN], nodes[node, LEFT], thresholds[node] = best_column, used, threshold
            for child in range(2):
                nodes[used, DEPTH] = nodes[node, DEPTH] + 1
                stack[pending, 0], stack[pending, 1] = used, middle if child else start
                stack[pending, 2] = total - left if child else left
                stack[pending, 3] = np.int64(_next(path ^ np.uint64(child + 1)))
                used, pending = used + 1, pending + 1
    return used


@kernel
def bounded_shares(nodes: IntArray, trends: IntArray) -> FloatArray:
    """Each node's share of floods, within bounds that keep every tree to the columns' `trends`.

    Below a split on a column with a trend, each side stays on its own side of the two sides' middle.
    """
    shares, low, high = np.empty(len(nodes)), np.zeros(len(nodes)), np.ones(len(nodes))
    for node in range(len(nodes)):
        shares[node] = min(max(nodes[node, FLOODS] / nodes[node, WEIGHT], low[node]), high[node])
        if nodes[node, COLUMN] < 0:
            continue
        left, trend, middle = nodes[node, LEFT], trends[nodes[node, COLUMN]], 0.0
        for child in range(left, left + 2):
            low[child], high[child] = low[node], high[node]
            middle += min(max(nodes[child, FLOODS] / nodes[child, WEIGHT], low[node]), high[node]) / 2
        if trend > 0:
            high[left], low[left + 1] = middle, middle
        elif trend < 0:
            low[left], high[left + 1] = middle, middle
    return shares
