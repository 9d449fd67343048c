"""Growing seeded trees on a table, and turning them into a forest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from floodprone.compute.arrays import BoolArray, FloatArray, IntArray
from floodprone.compute.cores import spread
from floodprone.errors import InputError
from floodprone.models.trees.ensemble import Growth
from floodprone.models.trees.growing import kernels
from floodprone.models.trees.growing.kernels import COLUMN, FLOODS, LEFT, MISSING_LEFT, WEIGHT
from floodprone.models.trees.scoring.forest import Forest

_RULES = {"gini": kernels.GINI, "random": kernels.RANDOM, "gain-ratio": kernels.GAIN_RATIO}
_ROWS_IN_A_BATCH = 60_000


@dataclass(frozen=True)
class Trees:
    """Trees with their training counts. Each is the run of `nodes` from its root to the next root."""

    roots: IntArray
    nodes: IntArray
    thresholds: FloatArray

    @classmethod
    def joined(cls, parts: Sequence["Trees"]) -> "Trees":
        starts = np.cumsum([0] + [len(part.nodes) for part in parts])
        nodes = np.concatenate([part.nodes for part in parts])
        nodes[:, LEFT] += np.repeat(starts[:-1], np.diff(starts))
        roots = np.concatenate([part.roots + start for part, start in zip(parts, starts, strict=False)])
        return cls(roots, nodes, np.concatenate([part.thresholds for part in parts]))

    def cut(self, leaves: BoolArray) -> tuple["Trees", IntArray]:
        """These trees with nothing below `leaves`, and the old number of each node that is left."""
        nodes = self.nodes.copy()
        nodes[leaves, COLUMN] = -1
        reached, level = np.zeros(len(nodes), bool), self.roots
        while level.size:
            reached[level] = True
            left = nodes[level[nodes[level, COLUMN] >= 0], LEFT]
            level = np.concatenate([left, left + 1])
        numbers = np.cumsum(reached) - 1
        nodes[:, LEFT] = numbers[nodes[:, LEFT] * (nodes[:, COLUMN] >= 0)]
        return Trees(numbers[self.roots], nodes[reached], self.thresholds[reached]), np.flatnonzero(reached)

    def forest(
        self, column_count: int, shares: FloatArray | float = 1.0, trends: IntArray | None = None
    ) -> Forest:
        """The sum of the trees' flood shares, each weighted by its entry of `shares`."""
        column, left, floods = (self.nodes[:, field].copy() for field in (COLUMN, LEFT, FLOODS))
        sizes = np.diff(self.roots, append=len(column))
        share = np.repeat(np.broadcast_to(shares, sizes.shape), sizes)
        value = floods / self.nodes[:, WEIGHT] * share
        splits = np.flatnonzero(column >= 0)
        purity, below = floods * value, left[splits]
        gain = np.bincount(column[splits], purity[below] + purity[below + 1] - purity[splits], column_count)
        if trends is not None and trends.any():
            value = kernels.bounded_shares(self.nodes, trends) * share
        missing_left = self.nodes[:, MISSING_LEFT] > 0
        return Forest(self.roots, column, self.thresholds, missing_left, left, left + 1, value, gain=gain)


class Grower:
    """Grows any numbered tree of any ensemble on one table: `values` (rows, columns), 0/1 `labels`.

    No split runs against its column's entry of `trends`.
    """

    def __init__(
        self, values: FloatArray, labels: IntArray, seed: int, trends: IntArray | None = None
    ) -> None:
        if len(labels) > kernels.MOST_ROWS:
            raise InputError(
                f"{len(labels):,} samples are more than the {kernels.MOST_ROWS:,} that a tree can be "
                "grown on. Set a smaller `sampling.size`."
            )
        self.values = np.array(values.T, np.float32, order="C")
        self.labels = np.array(labels != 0, np.int8)
        if self.values.shape[1:] != self.labels.shape or not self.values.size:
            raise ValueError("values must have a row for each label, and must not be empty")
        self.trends = np.zeros(len(self.values), np.int64)
        if trends is not None:
            self.trends[:] = trends
        self._seed = seed

    @cached_property
    def _ranked(self) -> tuple[IntArray, FloatArray]:
        """Each value's rank among its column's distinct values (0 for NaN), and each rank's value."""
        ranks = np.zeros(self.values.shape, np.int32)
        levels = np.zeros((len(ranks), self.labels.size + 1), np.float32)
        for column, values in enumerate(self.values):
            known = ~np.isnan(values)
            distinct, positions = np.unique(values[known], return_inverse=True)
            ranks[column, known], levels[column, 1 : distinct.size + 1] = positions + 1, distinct
        return ranks, levels

    @cached_property
    def _x_log_x(self) -> FloatArray:
        counts = np.arange(self.labels.size + 1, dtype=np.float64)
        return counts * np.log2(np.maximum(counts, 1))

    def _columns(self, growth: Growth, count: int) -> IntArray:
        """The columns of each of the first `count` trees."""
        width = len(self.values)
        if (growth.tree_columns or width) >= width:
            return np.tile(np.arange(width), (count, 1))
        order = np.random.default_rng([self._seed, 1]).random((count, width)).argsort(axis=1)
        return np.sort(order[:, : growth.tree_columns], axis=1)

    def originals(self, growth: Growth, count: int) -> IntArray:
        """For each tree's number, the first number that gives the same tree.

        Only without a draw of rows, or at the nodes, do trees that have the same columns agree.
        """
        if growth.rule != "gain-ratio" or growth.bootstrap:
            return np.arange(count)
        first: dict[bytes, int] = {}
        return np.array(
            [first.setdefault(c.tobytes(), i) for i, c in enumerate(self._columns(growth, count))]
        )

    def grow(self, growth: Growth, numbers: IntArray) -> Trees:
        """The trees with these numbers, which ascend."""
        rows, count = self.labels.size, int(numbers[-1]) + 1
        seeds = np.random.default_rng([self._seed, 0]).bit_generator.random_raw(count)
        columns = self._columns(growth, count)
        width = columns.shape[1]
        unranked = (np.zeros((1, 1), np.int32), np.zeros((1, 1), np.float32))
        table = (self.values, *(unranked if growth.rule == "random" else self._ranked), self.labels)
        x_log_x = self._x_log_x
        shift = max(0, rows.bit_length() - 12)
        draws = max(1, round(growth.bootstrap * rows)) if growth.bootstrap else 0
        limits = (growth.node_columns or width, growth.min_leaf, growth.min_split, growth.max_depth or rows)

        def grow_batch(batch: IntArray) -> Trees:
            bag, stack = np.empty((2, rows), np.int64), np.empty((rows + 1, 4), np.int64)
            work = np.zeros((5, rows + (1 << shift) + 1), np.int64)
            scratch = (np.empty(rows, np.float32), np.empty((width, 5)), np.empty(width, np.int64))
            most = 2 * rows * batch.size
            trees = (
                np.empty(batch.size, np.int64),
                np.empty((most, kernels.FIELDS), np.int32),
                np.empty(most),
            )
            settings = (seeds[batch], columns[batch], _RULES[growth.rule], draws, *limits, shift)
            arguments: Any = (*table, x_log_x, self.trends, *settings, bag, work, stack, *scratch, *trees)
            used = kernels.grow_trees(*arguments)
            return Trees(trees[0], trees[1][:used].copy(), trees[2][:used].copy())

        size = max(1, _ROWS_IN_A_BATCH // rows)
        return Trees.joined(
            spread(grow_batch, (numbers[at : at + size] for at in range(0, numbers.size, size)))
        )


def grow_forest(
    values: FloatArray,
    labels: IntArray,
    growth: Growth,
    seed: int,
    trees: int,
    trends: IntArray | None = None,
) -> Forest:
    """The mean of `trees` trees on `values` (rows, columns), which may hold NaN, and 0/1 `labels`."""
    grower = Grower(values, labels, seed, trends)
    numbers, copies = np.unique(grower.originals(growth, trees), return_counts=True)
    return grower.grow(growth, numbers).forest(values.shape[1], copies / trees, grower.trends)
