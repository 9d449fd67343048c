"""Screening, encoding and scaling: what turns factors into the columns that a model sees."""

from dataclasses import dataclass, replace

import numpy as np

from floodprone.compute.arrays import FloatArray, IntArray, Table
from floodprone.errors import InputError
from floodprone.factor import Factor
from floodprone.models import screening
from floodprone.models.catalogue import model_class
from floodprone.models.encoding import ClassCounts, Classes, Weighing, class_names, find_classes, tally
from floodprone.models.model import TrainingSet, WeighedColumn, layer_trend
from floodprone.recipe.models import ModelSettings, Screen
from floodprone.samples.drawing import random_keys
from floodprone.samples.units import Units
from floodprone.terrain.catalogue import is_record_factor

_MOST_ONE_HOT_CLASSES = 200
_SCREENING_TREES = 100
# An undeclared nodata value such as -3.4e38 must not overflow a model's sums.
_FURTHEST = 1e6


@dataclass(frozen=True)
class Column:
    """One of a model's inputs, made from the factor at position `source`.

    It is the entry of `weights` for the value's class, or without `classes` (value - low) * scale,
    after `fill`, if given, has replaced what is missing.
    """

    factor: Factor
    source: int
    classes: Classes | None = None
    weights: FloatArray | None = None
    fill: float | None = None
    low: float = 0.0
    scale: float = 1.0

    @property
    def unchanged(self) -> bool:
        return self.classes is None and (self.fill, self.low, self.scale) == (None, 0, 1)

    def of(self, values: FloatArray) -> FloatArray:
        if self.classes is not None and self.weights is not None:
            return self.weights.take(self.classes.of(values))
        if self.fill is not None and not (known := np.isfinite(values)).all():
            values = np.where(known, values, np.float32(self.fill))
        if (self.low, self.scale) == (0, 1):
            return values
        with np.errstate(over="ignore"):
            scaled = (values - np.float32(self.low)) * np.float32(self.scale)
        return scaled.clip(-_FURTHEST, _FURTHEST, out=scaled)


@dataclass(frozen=True)
class Preparation:
    columns: list[Column]
    tables: dict[str, Table]

    def apply(self, values: FloatArray) -> FloatArray:
        """float32 (factors, rows) to (columns, rows). It may return `values` itself."""
        if [column.source for column in self.columns if column.unchanged] == list(range(len(values))):
            return values
        prepared = np.empty((len(self.columns), values.shape[1]), np.float32)
        for row, column in zip(prepared, self.columns, strict=True):
            row[:] = column.of(values[column.source])
        return prepared


@dataclass(frozen=True)
class Fitting(Preparation):
    """A preparation with what only fitting needs: how each column of class weights was made, by name."""

    weighings: dict[str, Weighing]

    def training_set(self, units: Units) -> TrainingSet:
        values = np.ascontiguousarray(self.apply(units.values.T).T, np.float32)
        factors = [column.factor for column in self.columns]
        weighed = [
            WeighedColumn(i, weighing, weighing.counts.classes.of(units.values[:, column.source]))
            for i, column in enumerate(self.columns)
            if column.factor.kind == "continuous" and (weighing := self.weighings.get(column.factor.name))
        ]
        return TrainingSet(
            values, units.labels.astype(np.int8), factors, units.east_m, units.north_m, weighed
        )


def prepare(
    settings: ModelSettings, samples: Units, population: Units, seed: int, counted: Units | None = None
) -> Fitting:
    """Fitted on `samples` alone. `population` gives class bounds and areas; its labels are not read.

    Class weights count the rows of `counted`, which hold the samples, if a paper's procedure asks for that.
    """
    _require_both_classes(settings, samples.labels)
    model = model_class(settings.model)
    encoding = encoding_of(settings)
    columns, of_record, weighings = [], [], {}
    tables: dict[str, Table] = {"weights": [], "screening": []}
    for source, factor in enumerate(samples.factors):
        if is_record_factor(factor):
            of_record.append(Column(factor, source))
            continue
        if layer_trend(factor) and not settings.trends:
            factor = replace(factor, trend=0)
        if encoding == "raw" and factor.kind == "continuous":
            columns.append(Column(factor, source))
            continue
        counts = _tally(settings, source, counted or samples, population if len(population) else samples)
        trend = layer_trend(factor) if factor.kind == "continuous" else 0
        weighings[factor.name] = weighing = Weighing(counts, encoding, trend)
        # Weights that follow the trend are higher where more prone, whichever way the factor runs.
        weight = replace(factor, kind="continuous", trend=abs(trend))
        columns.append(Column(weight, source, counts.classes, weighing.weights()))
        tables["weights"] += counts.rows(factor)
    for screen in settings.screening:
        columns, rows = _screened(screen, Fitting(columns, {}, weighings), samples, seed)
        tables["screening"] += rows
    if encoding == "raw":
        form = settings.categories or model.categories
        columns = [part for column in columns for part in _categories(column, samples, form)]
    finished = []
    for column in columns:
        column, low, scale = _finished(column, samples, model.takes_missing, model.scaled)
        if (name := column.factor.name) in weighings:
            weighings[name] = replace(weighings[name], low=low, scale=scale)
        finished.append(column)
    if model.takes_record:
        finished = sorted(finished + of_record, key=lambda column: column.source)
    return Fitting(finished, {name: table for name, table in tables.items() if table}, weighings)


def encoding_of(settings: ModelSettings) -> str:
    return model_class(settings.model).encoding if settings.encoding == "raw" else settings.encoding


def within_row_limit(settings: ModelSettings, samples: Units, seed: int) -> Units:
    """At most `max_rows` of the samples, with the classes in their own proportions and neither lost."""
    if not settings.max_rows or len(samples) <= settings.max_rows:
        return samples
    order = np.lexsort((random_keys(samples.ids, seed + 1), samples.labels))
    return samples.take(np.sort(order[np.linspace(0, len(order) - 1, settings.max_rows).astype(np.intp)]))


def _require_both_classes(settings: ModelSettings, labels: IntArray) -> None:
    floods, dry = int((labels == 1).sum()), int((labels == 0).sum())
    if not floods or not dry or floods + dry < len(labels):
        raise InputError(
            f"model {settings.label}: its {len(labels)} samples hold {floods} flooded and {dry} dry. "
            "Fitting needs both, and a label on every row. Give more of each, or use fewer folds."
        )


def _tally(settings: ModelSettings, source: int, samples: Units, population: Units) -> ClassCounts:
    factor, sampled, everywhere = (
        samples.factors[source],
        samples.values[:, source],
        population.values[:, source],
    )
    own = settings.factor_classes.get(factor.name)
    classes = find_classes(factor, sampled, everywhere, settings.encoding_classes, own)
    names = class_names(classes, factor, own)
    return tally(classes, sampled, samples.labels, everywhere, population.area_m2, names)


def _categories(column: Column, samples: Units, form: str) -> list[Column]:
    if column.classes is None or form == "ratio":
        return [column]
    factor, values = samples.factors[column.source], samples.values[:, column.source]
    classes = Classes(np.unique(values[np.isfinite(values)]), True)
    if form == "numbers":
        numbers = np.append(np.arange(len(classes)), [np.nan, np.nan]).astype(np.float32)
        return [Column(factor, column.source, classes, numbers)]
    if not 0 < len(classes) <= _MOST_ONE_HOT_CLASSES:
        return [column]
    # An unseen or missing class is a mixture of the known ones.
    shares = classes.counts(values) / np.isfinite(values).sum()
    table = np.column_stack([np.eye(len(classes)), shares, shares]).astype(np.float32)
    return [
        Column(replace(column.factor, name=f"{factor.name}={name}"), column.source, classes, weights)
        for name, weights in zip(classes.names(factor), table, strict=True)
    ]


def _finished(
    column: Column, samples: Units, takes_missing: bool, scaled: bool
) -> tuple[Column, float, float]:
    """The column filled and scaled as a model needs, with the `low` and `scale` that it was given."""
    if takes_missing and not scaled:
        return column, 0.0, 1.0
    values = column.of(samples.values[:, column.source])
    known = values[np.isfinite(values)]
    low, middle, high = np.quantile(known, [0, 0.5, 1]).tolist() if known.size else (0.0, 0.0, 0.0)
    low, scale = (low, 1 / (high - low) if high - low > 1e-30 else 0.0) if scaled else (0.0, 1.0)
    if column.weights is None:
        return replace(column, fill=None if takes_missing else middle, low=low, scale=scale), low, scale
    weights = column.weights if takes_missing else np.nan_to_num(column.weights, nan=middle)
    return replace(column, weights=(weights - np.float32(low)) * np.float32(scale)), low, scale


def _screened(screen: Screen, preparation: Fitting, samples: Units, seed: int) -> tuple[list[Column], Table]:
    """The columns that pass one test, and its table. The best one stays even if all fail."""
    columns, data = preparation.columns, preparation.training_set(samples)
    if screen.method == "vif":
        limit = 10 if screen.limit is None else screen.limit
        measure, kept = screening.drop_collinear(data.values, limit if screen.drop else np.inf)
    else:
        measure = _worth(screen.method, columns, samples, data, seed)
        passed = (measure > (screen.limit or 0)) | (not screen.drop)
        kept = np.flatnonzero(passed).tolist() or [int(measure.argmax())]
    rows = [
        {"method": screen.method, "factor": column.factor.name, "value": value}
        | {"tolerance": 1 / value if screen.method == "vif" else None, "kept": i in kept}
        for i, (column, value) in enumerate(zip(columns, measure.tolist(), strict=True))
    ]
    return [columns[i] for i in kept], rows


def _worth(method: str, columns: list[Column], samples: Units, data: TrainingSet, seed: int) -> FloatArray:
    if method == "information-gain":
        raw = [
            (samples.values[:, c.source], samples.factors[c.source].kind == "categorical") for c in columns
        ]
        return np.array([screening.information_gain(values, data.labels, coded) for values, coded in raw])
    forest = model_class("rf").model_validate({"n_estimators": _SCREENING_TREES})
    if method == "forest":
        found = forest.fit(data, seed).importances(len(columns))
        return found.get("impurity_decrease", np.zeros(len(columns)))
    return screening.permutation_importances(data, lambda rows: forest.fit(rows, seed).score, seed)
