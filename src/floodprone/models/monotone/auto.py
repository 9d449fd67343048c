from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from floodprone.compute.arrays import BoolArray, IntArray
from floodprone.errors import InputError
from floodprone.factor import Factor
from floodprone.models.model import Model, TrainingSet
from floodprone.models.predictor import Predictor
from floodprone.models.space import Integer, Real, Space

if TYPE_CHECKING:
    from floodprone.models.monotone.curves import Curves
    from floodprone.models.trees.scoring.forest import Forest

CURVE_ROWS = 8192
# How hard a terrain factor's weight is drawn to the expected one: always, and more with few floods.
TERRAIN_PENALTY, TERRAIN_PENALTY_FLOODS = 0.0004, 0.1
# The same for any other factor's weight, towards 0, in rows' worth and at most this share of the rows.
OTHER_PENALTY_ROWS, OTHER_PENALTY = 20.0, 0.05
# With no terrain factor the trees start from this share of the curves, with room to correct their shape.
CURVE_SHARE = 0.6
# A flood's edge is sharp, so at full strength the index would be 0 on all the land that the next may reach.
GRADING = 1 / 3


class Auto(Model):
    """The default model adds the height above the recorded flood's water surface to a logistic regression
    on heights above the rivers, whose weights are drawn towards those of other floods; boosted trees
    learn from any other factors, and every part is held to each factor's physical trend.

    `shrinkage` scales the pull on the weights. `rounds` is the most rounds of boosting: each adds four
    trees, and they stop once they gain nothing.
    """

    shrinkage: float = Field(1.0, gt=0, le=1e6)
    rounds: int = Field(70, ge=1, le=5000)
    learning_rate: float = Field(0.2, gt=0, le=1)
    max_depth: int = Field(5, ge=1, le=8)

    space: ClassVar[Space] = {
        "shrinkage": Real(0.1, 10, log=True),
        "learning_rate": Real(0.03, 0.5, log=True),
        "max_depth": Integer(2, 7),
    }
    takes_missing = True
    takes_record = True

    def fit(self, data: TrainingSet, seed: int) -> Predictor:
        from floodprone.models.monotone.prior import constants, declared_names, weighted_curves, with_record
        from floodprone.models.monotone.scoring import DefaultModel
        from floodprone.terrain.catalogue import RECORD_FACTORS

        rng, names = np.random.default_rng(seed), declared_names(data.factors)
        data = data.take(rng.permutation(len(data.labels)))
        terrain = np.isin(names, list(constants().expected))
        others = ~terrain & ~np.isin(names, list(RECORD_FACTORS))
        curves = self._curves(data, weighted_curves(names, constants().expected), terrain, others)
        trees = self._trees(data, curves, others, rng) if others.any() else None
        model = DefaultModel(curves, GRADING if terrain.any() else 1.0, trees)
        return with_record(model, names, constants().record) if set(RECORD_FACTORS) <= set(names) else model

    def factors_without_record(self, factors: list[Factor]) -> list[Factor]:
        from floodprone.models.monotone.prior import constants, declared_names

        weighed = constants().no_record[0]
        known = [
            factor for factor, name in zip(factors, declared_names(factors), strict=True) if name in weighed
        ]
        if len(known) < len(weighed):
            raise InputError(
                "recipe: with no floods, `auto` needs all its own factors. Put `auto` in `factors`."
            )
        return known

    def without_record(self, factors: list[Factor]) -> list[Predictor]:
        from floodprone.models.monotone.prior import constants, declared_names, weighted_curves
        from floodprone.models.monotone.scoring import DefaultModel

        names = declared_names(factors)
        return [DefaultModel(weighted_curves(names, weights), GRADING) for weights in constants().no_record]

    def _curves(
        self, data: TrainingSet, expected: "Curves", terrain: BoolArray, others: BoolArray
    ) -> "Curves":
        from floodprone.models.monotone.regression import curve_shapes, fit_curves

        floods, some = int(data.labels.sum()), data.take(_evenly(data.labels))
        if others.any():
            centres, scales = curve_shapes(some.values)
            centres, scales = np.where(others, (centres, scales), (expected.centres, expected.scales))
            expected = replace(expected, centres=centres, scales=scales)
        rows = 2 * min(floods, len(data.labels) - floods, CURVE_ROWS // 4)
        penalties = np.full(len(terrain), np.inf)
        penalties[terrain] = self.shrinkage * (TERRAIN_PENALTY + TERRAIN_PENALTY_FLOODS / floods)
        penalties[others] = self.shrinkage * min(OTHER_PENALTY_ROWS / rows, OTHER_PENALTY)
        # Dry cells are drawn in any proportion to the flooded, whereas a table's rows come in their own.
        curves = fit_curves(some, expected, penalties, others, balanced=not others.all())
        if not others.all():
            return curves
        return replace(curves, weights=curves.weights * CURVE_SHARE, bias=curves.bias * CURVE_SHARE)

    def _trees(
        self, data: TrainingSet, curves: "Curves", others: BoolArray, rng: np.random.Generator
    ) -> "Forest":
        from floodprone.models.monotone.boosting import boost

        columns, start = np.flatnonzero(others), curves.margin(data.values.T)
        if not others.all():
            start += np.log(data.labels.mean() / (1 - data.labels.mean()), dtype=np.float32)
        values = np.where(np.isfinite(data.values), data.values, curves.centres)[:, columns]
        trends = np.array([data.factors[column].trend for column in columns])
        trees = boost(
            values, data.labels, trends, start, (self.rounds, self.max_depth), self.learning_rate, rng
        )
        column = np.where(trees.column < 0, -1, columns[trees.column]).astype(np.int32)
        return replace(trees, column=column, missing_left=curves.centres[column] <= trees.threshold)


def _evenly(labels: IntArray) -> IntArray:
    """At most `CURVE_ROWS` rows in the classes' own proportions, with at least one of each."""
    return np.argsort(labels, kind="stable")[
        np.linspace(0, len(labels) - 1, min(len(labels), CURVE_ROWS)).round().astype(np.intp)
    ]
