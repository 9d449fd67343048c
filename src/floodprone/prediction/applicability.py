"""Where the factors are like those that a model learnt from.

A place is applicable if its nearest sample, in factors standardised and weighted by their effect
on the score, is no further than held-out samples were from the samples fitted on.

References
----------
Meyer & Pebesma (2021), Methods Ecol. Evol. 12(9), 1620-1633.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from floodprone.arrays import BoolArray, FloatArray, IntArray, kernel
from floodprone.sampling.units import Split, Units

if TYPE_CHECKING:
    from floodprone.training.fitted import FittedModel

MOST_REFERENCES = 4096
MOST_FACTORS = 12
SENSITIVITY_ROWS = 1024
_LANES = 64


@dataclass(frozen=True)
class Domain:
    """`references` is float32 (len(columns), n): samples less `centres`, times `scales`.

    `radius` is in those units. `known_codes` lists, for each of `categorical`, the classes seen.
    """

    columns: IntArray
    centres: FloatArray
    scales: FloatArray
    references: FloatArray
    radius: float
    categorical: list[int]
    known_codes: list[list[float]]
    never_missing: IntArray

    def contains(self, values: FloatArray) -> BoolArray:
        """For float32 values of shape (factors, n)."""
        if not len(self.columns) == len(self.references) or self.references.shape[1] % _LANES:
            raise ValueError("the references do not match the columns")
        inside = np.empty(values.shape[1], bool)
        points = _standardised(values[self.columns], self.centres, self.scales)
        _within(points, self.references, np.float32(self.radius**2), inside)
        for column, codes in zip(self.categorical, self.known_codes, strict=True):
            inside &= np.isin(values[column], codes) | np.isnan(values[column])
        for column in self.never_missing:
            inside &= ~np.isnan(values[column])
        return inside


def _standardised(values: FloatArray, centres: FloatArray, scales: FloatArray) -> FloatArray:
    """In place. A missing value is taken to be typical."""
    values -= centres[:, None]
    values *= scales[:, None]
    values[np.isnan(values)] = 0
    return values


def sensitivities(model: "FittedModel", values: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Mean change in the score when one factor is shuffled among rows of shape (n, factors)."""
    columns = np.ascontiguousarray(values[rng.permutation(len(values))[:SENSITIVITY_ROWS]].T)
    count = len(columns)
    trials = np.repeat(columns[:, None], count + 1, axis=1)
    trials[np.arange(count), np.arange(count)] = np.roll(columns, 1, axis=1)
    scores = model.score(trials.reshape(count, -1)).reshape(count + 1, -1)
    return np.abs(scores[:-1] - scores[-1]).mean(axis=1)


def fit_domain(model: "FittedModel", samples: Units, outer: list[Split], seed: int) -> Domain:
    rng = np.random.default_rng(seed)
    weights = sensitivities(model, samples.values, rng)
    is_categorical = np.array([factor.kind == "categorical" for factor in samples.factors])
    missing = np.isnan(samples.values)
    columns = np.argsort(-weights, kind="stable")
    columns = columns[((weights > 0) & ~is_categorical & ~missing.all(axis=0))[columns]][:MOST_FACTORS]
    values = np.ascontiguousarray(samples.values[:, columns].T)
    centres = np.nanmedian(values, axis=1) if len(columns) else np.empty(0, np.float32)
    scales = (weights[columns] / np.maximum(np.nanstd(values, axis=1), 1e-12)).astype(np.float32)
    points = _standardised(values, centres, scales)

    chosen = np.zeros(len(samples), bool)
    chosen[rng.permutation(len(samples))[:MOST_REFERENCES]] = True
    distances = np.concatenate(
        [
            _nearest(
                points[:, split.held_out[chosen[split.held_out]]], points[:, split.fit[chosen[split.fit]]]
            )
            for split in outer
        ]
    )
    lower, upper = np.quantile(distances, [0.25, 0.75])
    radius = min(upper + 1.5 * (upper - lower), distances.max())
    references = np.flatnonzero(chosen)
    references = np.resize(references, -(-len(references) // _LANES) * _LANES)
    categorical = np.flatnonzero(is_categorical & (weights > 0)).tolist()
    known = [np.unique(samples.values[~missing[:, column], column]).tolist() for column in categorical]
    never_missing = columns[~missing[:, columns].any(axis=0)]
    return Domain(
        columns,
        centres,
        scales,
        points.take(references, axis=1),
        float(radius),
        categorical,
        known,
        never_missing,
    )


def _nearest(points: FloatArray, references: FloatArray) -> FloatArray:
    """Distance from each column of `points` to the nearest column of `references`."""
    a, b = points.astype(np.float64), references.astype(np.float64)
    squares = (a * a).sum(axis=0) + ((b * b).sum(axis=0) - 2 * a.T @ b).min(axis=1)
    return np.sqrt(np.maximum(squares, 0))


@kernel
def _within(points: FloatArray, references: FloatArray, limit: float, inside: BoolArray) -> None:
    """Neighbouring cells are alike, so the sample that vouched for one is tried first on the next."""
    dimensions, groups = references.shape[0], references.shape[1] // _LANES
    squares = np.empty(_LANES, np.float32)
    witness = 0
    for point in range(points.shape[1]):
        square = np.float32(0)
        for d in range(dimensions):
            gap = references[d, witness] - points[d, point]
            square += gap * gap
        inside[point] = square <= limit
        for step in range(0 if inside[point] else groups):
            first = np.uint64((witness // _LANES + step) % groups * _LANES)
            squares[:] = 0
            for d in range(dimensions):
                value = points[d, point]
                for lane in range(_LANES):
                    gap = references[d, first + np.uint64(lane)] - value
                    squares[lane] += gap * gap
            hits = 0
            for lane in range(_LANES):
                hits += squares[lane] <= limit
            if hits:
                witness = np.int64(first) + np.argmin(squares)
                inside[point] = True
                break
