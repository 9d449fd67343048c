"""The plain rules that every model is set against, each in its strongest form."""

import numpy as np

from floodprone.compute.arrays import FloatArray, kernel
from floodprone.models.metrics import auc
from floodprone.samples.folds import Folds
from floodprone.samples.tasks import BASELINE_FACTORS, Sampled
from floodprone.samples.units import Units

POSITION = "position"
POSITION_SAMPLES = 600


def plain_rules(sampled: Sampled) -> dict[str, FloatArray]:
    """Each rule's score for every sample. Hindsight chooses its size of river, and its direction."""
    samples, rules = sampled.samples, {}
    for rule, names in BASELINE_FACTORS.items():
        columns = [_filled(sampled.baselines[name]) for name in names if name in sampled.baselines]
        if columns:
            either_way = [sign * column for column in columns for sign in (-1, 1)]
            rules[rule] = max(either_way, key=lambda scores: auc(samples.labels, scores))
    if samples.located:
        rules[POSITION] = _nearby_labels(samples, sampled.folds)
    return rules


def _filled(values: FloatArray) -> FloatArray:
    known = values[np.isfinite(values)]
    return np.nan_to_num(values, nan=float(np.median(known)) if len(known) else 0.0)


def _nearby_labels(samples: Units, folds: Folds) -> FloatArray:
    """The labels of the other folds' samples, weighted by inverse distance. It ignores the ground."""
    places = np.column_stack([samples.east_m, samples.north_m])
    places = ((places - places.mean(axis=0)) / max(np.ptp(places, axis=0).max(), 1e-9)).astype(np.float32)
    rng, scores = np.random.default_rng(0), []
    for split in folds.outer:
        by_label = [rng.permutation(split.fit[samples.labels[split.fit] == label]) for label in (0, 1)]
        east, north = places[split.held_out].T.copy()
        dry, flooded = (_nearness(east, north, places[rows[: POSITION_SAMPLES // 2]]) for rows in by_label)
        scores.append(flooded / (dry + flooded))
    return folds.pooled(scores)


def _nearness(east: FloatArray, north: FloatArray, others: FloatArray) -> FloatArray:
    sums = np.zeros(len(east), np.float32)
    _add_inverse_distances(east, north, others, sums)
    return sums / len(others)


@kernel
def _add_inverse_distances(east: FloatArray, north: FloatArray, others: FloatArray, sums: FloatArray) -> None:
    for other in range(len(others)):
        x, y = others[other, 0], others[other, 1]
        for row in range(len(sums)):
            across, up = east[row] - x, north[row] - y
            square = across * across + up * up + np.float32(1e-5)
            sums[row] += np.float32(1) / (square * square)
