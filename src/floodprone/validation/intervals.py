"""How much a score would vary had other ground been sampled: a bootstrap over whole blocks."""

from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import FloatArray, IntArray
from floodprone.models.metrics import Ranking, ranked_aucs

RESAMPLES = 400
MOST_GROUPS = 400
# Scores are pooled into this many ranks, which moves an AUC by under 0.0001.
SCORE_LEVELS = 512


@dataclass(frozen=True)
class Bootstrap:
    """`counts` is how often each resample drew each group, and `groups` is each row's group.

    Every model is given the same resamples, so that differences between models are paired.
    """

    labels: IntArray
    groups: IntArray
    counts: FloatArray

    @classmethod
    def of_blocks(cls, labels: IntArray, blocks: IntArray, seed: int) -> "Bootstrap":
        rng = np.random.default_rng(seed)
        block_of_row = np.unique(blocks, return_inverse=True)[1]
        groups = (rng.permutation(block_of_row.max() + 1) % MOST_GROUPS)[block_of_row]
        size = int(groups.max()) + 1
        counts = rng.multinomial(size, np.full(size, 1 / size), RESAMPLES).astype(np.float64)
        has_both = [counts @ np.bincount(groups, labels == label, size) > 0 for label in (0, 1)]
        return cls(labels, groups, counts[has_both[0] & has_both[1]])

    def rankings(self, scores: FloatArray, weights: FloatArray | None = None) -> list[Ranking]:
        """One for each resample."""
        levels, flooded, dry = self._resampled(scores, weights)
        return [Ranking(levels, *rows) for rows in zip(flooded, dry, strict=True)]

    def aucs(self, scores: FloatArray) -> FloatArray:
        _, flooded, dry = self._resampled(scores, None)
        return ranked_aucs(flooded, dry)

    def _resampled(
        self, scores: FloatArray, weights: FloatArray | None
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The levels of score from the highest down, and each resample's flooded and dry weight at each."""
        steps = np.linspace(0, len(scores) - 1, SCORE_LEVELS).astype(np.int64)
        levels = np.unique(np.sort(-scores)[steps])
        cells = self.groups * len(levels) + np.searchsorted(levels, -scores)
        weight, shape = 1.0 if weights is None else weights, (self.counts.shape[1], len(levels))
        flooded, dry = (
            self.counts @ np.bincount(cells, weight * (self.labels == label), np.prod(shape)).reshape(shape)
            for label in (1, 0)
        )
        return -levels, flooded, dry


def interval(resampled: FloatArray) -> list[float]:
    """The central 95%."""
    return [float(bound) for bound in np.quantile(resampled, [0.025, 0.975])]
