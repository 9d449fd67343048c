"""A ready table of samples, with its own label and factor columns."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from floodprone.arrays import BoolArray, FloatArray
from floodprone.artefacts import Input
from floodprone.errors import InputError
from floodprone.factor import Factor
from floodprone.geo import crs
from floodprone.geo.columns import MISSING, columns_like, find_column, listed, texts
from floodprone.geo.coordinates import coordinate_columns, find_positions
from floodprone.geo.formats import staged
from floodprone.geo.grid import Grid
from floodprone.geo.numbers import is_numeric, numbers
from floodprone.geo.tables import table_of
from floodprone.geo.vectors import Features, dropped_rows, features_of
from floodprone.ingestion.class_codes import class_codes
from floodprone.ingestion.events import DATE_NAMES, read_events
from floodprone.ingestion.inventory import require_both_kinds
from floodprone.ingestion.labels import Label
from floodprone.ingestion.outcomes import Outcomes, binary_columns, read_outcomes, several_labels
from floodprone.notes import Note
from floodprone.recipe.inputs import SampleTable
from floodprone.sampling.units import Units

if TYPE_CHECKING:
    from pandas import DataFrame

_IDS = (
    r"(.* )?(id|fid|oid|uid|gid|objectid|pointid)( ?\d+)?|index|row|no|nr|number|sample|column \d+|unnamed.*"
    r"|fold|split|shape (area|leng(th)?)"
)
_CLASSES = r"(.* )?(lulc|lc|lu|land ?(use|cover)\w*|soils?( ?types?)?|litho\w*|geolog\w*|hsg)( .*|\d+)?"
_FEW_VALUES = 20
_MAX_NAMED_CLASSES = 100


@dataclass(frozen=True)
class TableOfSamples:
    """`dropped` counts rows by cause."""

    units: Units
    dropped: dict[str, int]
    notes: list[Note]


def read_sample_table(source: SampleTable, input: Input, grid: Grid | None = None) -> TableOfSamples:
    features, name = _read(source, input, grid), input.name
    table, dropped, notes = features.table, dict(features.dropped), list(features.notes)
    outcomes = _outcomes(source, features)
    events, said = read_events(source.event, table)
    taken = [outcomes.column, *features.position_columns, *([events.column] if events else [])]
    factors, values, about = _factors(source, table, taken)
    notes += [*outcomes.notes, *said, *about]
    x, y = _places(features)
    of_row = events.of_row if events else np.zeros(len(table), np.int64)
    kept = np.ones(len(table), bool)
    causes = {
        "without a label": outcomes.labels > Label.FLOODED,
        "without any factor": np.isnan(values).all(axis=1),
        "repeating another": _repeats(np.column_stack([x, y, of_row, outcomes.labels, values]), factors),
    }
    for cause, rows in causes.items():
        if (rows & kept).any():
            notes.append(dropped_rows(table, rows & kept, cause, dropped))
            kept &= ~rows
    labels, x, y = outcomes.labels[kept].astype(np.int8), x[kept], y[kept]
    flooded, dry = int((labels == 1).sum()), int((labels == 0).sum())
    counts = f"{flooded:,} rows are flooded and {dry:,} dry"
    require_both_kinds(name, flooded, dry, counts, dropped)
    notes.append(Note(name, "read", f"{counts}, with the factors {listed((f.name for f in factors), 40)}."))
    # Samples are counted, not known by their rows, so that a title or a blank row changes no split.
    ids = np.arange(1, len(labels) + 1)
    ground = _ground_m(x, y, features.crs)
    area, of_row = np.ones(len(ids)), of_row[kept].astype(np.int16)
    units = Units(ids, x, y, *ground, area, labels, of_row, values[kept], factors, features.crs)
    return TableOfSamples(units, dropped, notes)


def _read(source: SampleTable, input: Input, grid: Grid | None) -> Features:
    with staged(source, input) as file:
        file.require("table", "vector", needed="a table of samples")
        table = table_of(source, file) if file.format.kind == "table" else None
        if table is None or find_positions(source, table):
            return features_of(source, file, table, grid, overlap=False)
    text = "It has no coordinates, so its rows cannot be held out by place. Name them with `x:` and `y:`."
    notes = [*table.attrs["notes"], Note(input.name, "warning", text)]
    return Features(np.full(len(table), None), table, None, {}, notes)


def _outcomes(source: SampleTable, features: Features) -> Outcomes:
    table, places = features.table, features.position_columns
    if found := read_outcomes(source, table, places):
        return found
    binary = binary_columns(table, places)
    if len(binary) == 1 and (
        found := read_outcomes(source.model_copy(update={"label": binary[0]}), table, places)
    ):
        text = f"Its labels are taken from '{binary[0]}', its only yes-or-no column; `label:` names another."
        return Outcomes(found.column, found.labels, [Note(table.attrs["name"], "assumed", text)])
    raise several_labels(
        table, binary or [column for column in table.columns if column not in places] or ["NAME"]
    )


def _factors(
    source: SampleTable, table: "DataFrame", taken: list[str]
) -> tuple[list[Factor], FloatArray, list[Note]]:
    name = table.attrs["name"]
    stated = [find_column(table, column) for column in source.categorical or ()]
    left_out = {
        "as the recipe asks": [find_column(table, column) for column in source.ignore],
        "being ids": columns_like(table, _IDS),
        "being coordinates": coordinate_columns(table),
        "being dates": columns_like(table, DATE_NAMES),
    }
    cause_of = {
        column: cause for cause, columns in left_out.items() for column in columns if column not in stated
    }
    factors, columns, notes = [], [], []
    for column in (column for column in table.columns if column not in taken and column not in cause_of):
        factor, values = _factor(table, find_column(table, column), column in stated)
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) < 2:
            cause_of[column] = "having one value or none"
        elif (
            factor.labels and column not in stated and len(distinct) > min(_MAX_NAMED_CLASSES, len(table) / 3)
        ):
            cause_of[column] = "being free text"
        else:
            if source.categorical is None and not factor.labels and _could_be_classes(distinct, len(values)):
                named = column in columns_like(table, _CLASSES)
                factor = Factor(column, "categorical") if named else factor
                text = (
                    f"Its column '{column}' has only {len(distinct)} values, all whole, and is taken as "
                    f"{'classes' if named else 'a quantity'}. List every column of classes under `categorical:`."
                )
                notes.append(Note(name, "warning", text))
            factors.append(factor)
            columns.append(values)
    for cause in dict.fromkeys(cause_of.values()):
        if unused := [column for column, why in cause_of.items() if why == cause and column not in taken]:
            notes.append(Note(name, "dropped", f"These columns are not factors, {cause}: {listed(unused)}."))
    if not factors:
        raise InputError(
            f"{name}: it has no factor columns. Give a table of places alone as `floods`, with a `dem`."
        )
    if twice := [text for text, count in Counter(f.name.casefold() for f in factors).items() if count > 1]:
        raise InputError(f"{name}: more than one column is called '{twice[0]}'. Rename one, or `ignore` it.")
    gaps = [
        f"{f.name} {count:,}" for f, v in zip(factors, columns, strict=True) if (count := np.isnan(v).sum())
    ]
    if gaps:
        notes.append(
            Note(name, "read", f"Cells that are empty or hold a void such as -9999: {listed(gaps, 40)}.")
        )
    return factors, np.column_stack(columns).astype(np.float32), notes


def _factor(table: "DataFrame", column: str, categorical: bool) -> tuple[Factor, FloatArray]:
    if is_numeric(table, column):
        return Factor(column, "categorical" if categorical else "continuous"), numbers(table, column)
    cells = ["" if cell.lower() in MISSING or cell == "-9999" else cell for cell in texts(table, column)]
    if not categorical and len(set(cells)) > 10 * _MAX_NAMED_CLASSES:
        # Free text is only counted: so many names could well share a code.
        return Factor(column, "categorical", labels={"": ""}), np.unique(cells, return_inverse=True)[1] * 1.0
    codes, labels = class_codes(cells, table.attrs["name"])
    return Factor(column, "categorical", labels=labels), codes


def _could_be_classes(distinct: FloatArray, rows: int) -> bool:
    return 2 < len(distinct) <= min(_FEW_VALUES, rows / 3) and not (distinct % 1).any()


def _places(features: Features) -> tuple[FloatArray, FloatArray]:
    import shapely

    points = shapely.point_on_surface(features.geometries)
    return shapely.get_x(points), shapely.get_y(points)


def _repeats(rows: FloatArray, factors: list[Factor]) -> BoolArray:
    """Without places, different sites can well agree in every one of a few classed factors."""
    import pandas as pd

    repeats = pd.DataFrame(rows).duplicated().to_numpy()
    measured = (np.nan_to_num(rows[:, -len(factors) :]) % 1).any(axis=0)
    varied = sum(len(np.unique(column)) > len(rows) / 10 for column in rows[:, -len(factors) :].T[measured])
    return np.asarray(repeats & (np.isfinite(rows[:, 0]).all() or varied > 1))


def _ground_m(x: FloatArray, y: FloatArray, wkt: str | None) -> tuple[FloatArray, FloatArray]:
    """Metres east and north of the middle sample."""
    if wkt is None or crs.is_local(wkt):
        return x * crs.map_unit(wkt)[1], y * crs.map_unit(wkt)[1]
    from pyproj import Geod

    longitudes, latitudes = crs.transform(x, y, wkt, crs.WGS84)
    middle = (np.full(len(x), np.sort(axis)[len(x) // 2]) for axis in (longitudes, latitudes))
    azimuths, _, distances = Geod(ellps="WGS84").inv(*middle, longitudes, latitudes)
    return distances * np.sin(np.radians(azimuths)), distances * np.cos(np.radians(azimuths))
