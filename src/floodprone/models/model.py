"""How a model is declared: its parameters, what it needs of its inputs, and how it is fitted."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from floodprone.compute.arrays import BoolArray, FloatArray, IntArray
from floodprone.factor import Factor
from floodprone.models.encoding import Weighing
from floodprone.models.predictor import Predictor
from floodprone.models.space import Space
from floodprone.recipe.section import Section
from floodprone.terrain.catalogue import RECORD_FACTORS, TERRAIN_FACTORS


def layer_trend(factor: Factor) -> int:
    """The trend of one of the user's layers. It is 0 for a terrain factor, or its mean over a catchment."""
    terrain = TERRAIN_FACTORS.get(factor.name) or RECORD_FACTORS.get(factor.name)
    return 0 if terrain and replace(factor, description=terrain.description) == terrain else factor.trend


@dataclass(frozen=True)
class WeighedColumn:
    """A column of class weights that were made from the labels, with each row's class."""

    column: int
    weighing: Weighing
    classes: IntArray


@dataclass(frozen=True)
class TrainingSet:
    """Samples as a model sees them, after screening, encoding and scaling.

    Parameters
    ----------
    values : float32 of shape (rows, columns), with one of `factors` for each column.
    labels : 0 or 1, int8. Both occur.
    east_m, north_m : Location in ground metres; NaN where unknown.
    weighed : The columns that were made from the labels. Whatever holds rows out calls `blind_to` first.
    """

    values: FloatArray
    labels: IntArray
    factors: list[Factor]
    east_m: FloatArray
    north_m: FloatArray
    weighed: list[WeighedColumn] = field(default_factory=list)

    @property
    def layer_trends(self) -> IntArray:
        return np.array([layer_trend(factor) for factor in self.factors], np.int64)

    def take(self, rows: IntArray | BoolArray) -> "TrainingSet":
        names = ("values", "labels", "east_m", "north_m")
        weighed = [replace(part, classes=part.classes[rows]) for part in self.weighed]
        return replace(self, weighed=weighed, **{name: getattr(self, name)[rows] for name in names})

    def blind_to(self, held: BoolArray) -> "TrainingSet":
        """All the rows, with class weights made afresh without the labels of the `held` ones."""
        if not self.weighed:
            return self
        values, weighed = self.values.copy(), []
        for part in self.weighed:
            counts = part.weighing.counts.less(part.classes[held], self.labels[held])
            weighed.append(replace(part, weighing=replace(part.weighing, counts=counts)))
            values[:, part.column] = weighed[-1].weighing.weights().take(part.classes)
        return replace(self, values=values, weighed=weighed)


@dataclass(frozen=True)
class Extra:
    """An extra of the package that a fit needs, a module of it, and the memory that loading that takes."""

    name: str
    module: str
    library_bytes: int


class Model(Section):
    """One subclass in a file of a family's folder makes a model, once that folder's `MODELS` names the file.

    Its fields are its parameters. Recipes are checked against them, so the file imports anything
    heavy inside `fit`.

    Attributes
    ----------
    space : What a tuner searches, unless the recipe says otherwise.
    takes_missing : If not, a missing value is replaced by the median of the fit rows.
    takes_record : Whether it is given the factors that come from the recorded flood. A model that
        learnt from them would only trace that flood.
    scaled : Whether columns are scaled so that the fit rows span 0 to 1.
    categories : What a categorical factor becomes, unless the recipe says otherwise: its class's
        frequency ratio, one column for each class, or class numbers from 0 (NaN if unseen).
    encoding : What `raw` stands for, in a model that is defined on classes.
    member_names : The models that it is made of. Their parameters are its own, as in `member_params`.
    holds_trends : Whether its score never runs against `TrainingSet.layer_trends`.
    auto_rows : The most samples that it learns from under `sampling.size: auto`, if more are too slow.
    pace : For estimates of time: the CPU seconds of a fit to 4,000 rows of 45 columns, the power of the
        rows that they grow by, and the seconds that a million cells take to score.
    """

    space: ClassVar[Space] = {}
    takes_missing: ClassVar[bool] = False
    takes_record: ClassVar[bool] = False
    scaled: ClassVar[bool] = False
    categories: ClassVar[Literal["ratio", "one-hot", "numbers"]] = "ratio"
    encoding: ClassVar[Literal["raw", "fr", "woe"]] = "raw"
    member_names: ClassVar[tuple[str, ...]] = ()
    holds_trends: ClassVar[bool] = False
    auto_rows: ClassVar[int | None] = None
    pace: ClassVar[tuple[float, float, float]] = (0.06, 1.0, 0.3)

    @property
    def extra(self) -> Extra | None:
        return None

    def fit(self, data: TrainingSet, seed: int) -> Predictor:
        raise NotImplementedError

    def seconds(self, rows: int, columns: int) -> tuple[float, float]:
        """Roughly, the CPU time of one fit, and of scoring a million cells."""
        (fit, growth, score), width = self.pace, (columns / 45) ** 0.5
        return fit * (rows / 4000) ** growth * width, score * width

    def working_bytes(self, rows: int) -> int:
        """The most that one fit holds beyond its copies of the samples."""
        return 0

    def factors_without_record(self, factors: list[Factor]) -> list[Factor]:
        """Those of a recipe's factors that the model can weigh with no flood to learn from."""
        return factors

    def without_record(self, factors: list[Factor]) -> list[Predictor]:
        """The model for land with no flood record, then any variants whose spread is its uncertainty.

        It is empty for a model that can only learn from a record.
        """
        return []

    def as_published(self) -> Self:
        """The model as its paper fits it, where that differs from the sound way."""
        return self


def member_params(member: str, params: dict[str, Any]) -> dict[str, Any]:
    """Those of a blend's `params` that start with a member's name, as that member calls them."""
    prefix = f"{member}_"
    return {name.removeprefix(prefix): value for name, value in params.items() if name.startswith(prefix)}
