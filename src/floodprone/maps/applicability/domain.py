"""Where the factors are like those that a model learnt from.

A place is applicable if its nearest sample, in factors weighted by their effect on the score, is no
further than 95% of held-out samples were from the samples fitted on. Each factor is first bent about
the values at which the model's verdict turns, since a metre matters at the water's edge and not on a
hilltop. Bending hides how far out an extreme lies, so the samples' range is checked as well.

References
----------
Meyer & Pebesma (2021), Methods Ecol. Evol. 12(9), 1620-1633.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import BoolArray, FloatArray, IntArray
from floodprone.samples.units import Split, Units
from floodprone.terrain.catalogue import is_record_factor

if TYPE_CHECKING:
    from floodprone.training.fitted import FittedModel

MOST_REFERENCES = 4096
MOST_FACTORS = 12
SENSITIVITY_ROWS = 512
COVERED = 0.95
# A factor may pass the samples' extremes by this many times their range.
RANGES_BEYOND = 1.0


@dataclass(frozen=True)
class Domain:
    """The arrays of numbers are float32.

    Parameters
    ----------
    limits : The least and the greatest value allowed of each factor, shape (2, factors).
    never_missing : For each factor, whether a missing value is itself unlike the samples.
    columns, shapes : The factors that distance is measured on, and for each its centre, its scale
        before bending and its weight after, shape (3, len(columns)).
    references, radius : Samples so transformed, shape (len(columns), n), and the distance allowed from one.
    categorical, known_codes : The factors that hold classes, and the classes seen of each.
    """

    limits: FloatArray
    never_missing: BoolArray
    columns: IntArray
    shapes: FloatArray
    references: FloatArray
    radius: float
    categorical: list[int]
    known_codes: list[list[float]]

    def contains(self, values: FloatArray) -> BoolArray:
        """For values of shape (factors, n)."""
        from floodprone.maps.applicability.neighbourhood import keep_near, within_limits

        inside = within_limits(values, self.limits, self.never_missing)
        for column, codes in zip(self.categorical, self.known_codes, strict=True):
            inside &= np.isin(values[column], codes) | np.isnan(values[column])
        if len(self.columns):
            keep_near(values, self.columns, self.shapes, self.references, self.radius, inside)
        return inside


def domain_everywhere(factors: int) -> Domain:
    """For a model that has no samples to be unlike."""
    limits = np.repeat(np.array([[-np.inf], [np.inf]], np.float32), factors, axis=1)
    none = np.empty((3, 0), np.float32)
    return Domain(limits, np.zeros(factors, bool), np.empty(0, np.int64), none, none.T, 0.0, [], [])


def sensitivities(model: "FittedModel", values: FloatArray) -> FloatArray:
    """Mean change in the score when one factor is swapped between shuffled rows of shape (n, factors)."""
    columns = np.ascontiguousarray(values[:SENSITIVITY_ROWS].T)
    count = len(columns)
    trials = np.repeat(columns[:, None], count + 1, axis=1)
    trials[np.arange(count), np.arange(count)] = np.roll(columns, 1, axis=1)
    scores = model.score(trials.reshape(count, -1)).reshape(count + 1, -1)
    return np.abs(scores[:-1] - scores[-1]).mean(axis=1)


def fit_domain(model: "FittedModel", samples: Units, outer: list[Split], seed: int) -> Domain:
    from floodprone.maps.applicability.neighbourhood import grouped, transformed

    chosen = np.random.default_rng(seed).permutation(len(samples))[:MOST_REFERENCES]
    values, known = samples.values[chosen], np.isfinite(samples.values)
    weights = sensitivities(model, values)
    coded = np.array([factor.kind == "categorical" for factor in samples.factors])
    # Land far from the recorded flood is not thereby unlike the land that flooded.
    weights[[is_record_factor(factor) for factor in samples.factors]] = 0
    measured = (weights > 0) & ~coded & known[chosen].any(axis=0)

    least, most = (end.reduce(samples.values, axis=0) for end in (np.fmin, np.fmax))
    margin = RANGES_BEYOND * (most - least)
    limits = np.where(measured, [least - margin, most + margin], [[-np.inf], [np.inf]]).astype(np.float32)

    columns = np.argsort(-weights, kind="stable")
    columns = columns[measured[columns]][:MOST_FACTORS]
    shapes = _shapes(values[:, columns], model.score(values.T))
    spreads = transformed(values.T, columns, shapes).std(axis=1)
    shapes[2] = weights[columns] / np.maximum(spreads, 1e-6)
    points = transformed(values.T, columns, shapes)

    categorical = np.flatnonzero(coded & (weights > 0)).tolist()
    codes = [np.unique(samples.values[known[:, column], column]).tolist() for column in categorical]
    radius = _radius(points, [np.isin(chosen, split.held_out) for split in outer])
    never_missing = measured & known.all(axis=0)
    return Domain(limits, never_missing, columns, shapes, grouped(points), radius, categorical, codes)


def _shapes(values: FloatArray, scores: FloatArray) -> FloatArray:
    """Each column's mean and 1 / deviation among the rows that the model is in doubt of, and weights of 1."""
    known = np.isfinite(values)
    doubt = known * (scores * (1 - scores) + 1e-4).astype(np.float64)[:, None]
    doubt /= doubt.sum(axis=0)
    values = np.where(known, values, 0)
    centres = (doubt * values).sum(axis=0)
    deviations = np.sqrt((doubt * (values - centres) ** 2).sum(axis=0))
    return np.array([centres, 1 / np.maximum(deviations, 1e-12), np.ones_like(centres)], np.float32)


def _radius(points: FloatArray, folds: list[BoolArray]) -> float:
    """The distance within which most of each fold's points have a point of another fold."""
    squares = [
        _squares_to_nearest(points[:, held_out], points[:, ~held_out])
        for held_out in folds
        if not held_out.all()
    ]
    distances = np.sqrt(np.maximum(np.concatenate(squares), 0))
    return float(np.quantile(distances, COVERED))


def _squares_to_nearest(points: FloatArray, others: FloatArray) -> FloatArray:
    products = (-2 * points.T) @ others
    products += (others * others).sum(axis=0)
    return (points * points).sum(axis=0) + products.min(axis=1)
