"""Which columns of a table of samples are factors, and of what kind."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.errors import InputError
from floodprone.factor import Factor
from floodprone.files.tables.columns import (
    MISSING,
    columns_like,
    find_column,
    listed,
    plain,
    table_name,
    texts,
)
from floodprone.files.tables.numbers import is_numeric, quantities
from floodprone.files.vectors.coordinates import coordinate_columns
from floodprone.inventory.events import DATE_NAMES
from floodprone.layers.class_codes import class_codes
from floodprone.layers.meanings import with_known_trend
from floodprone.notes import Note
from floodprone.recipe.inputs import SampleTable

if TYPE_CHECKING:
    from pandas import DataFrame

_IDS = (
    r"((sample|point|site|row|record|station|cell|pixel|orig|target|system|join|feature) ?)?"
    r"(id|fid|oid|uid|gid|cid|object ?id|index|no|nr|num(ber)?)( ?\d+)?"
    r"|row|col|sample|s ?no?|column \d+|unnamed.*|field ?1|fold|split|shape (area|leng(th)?)"
)
_CLASSES = r"(.* )?(lulc|lc|lu|land ?(use|cover)\w*|soils?( ?types?)?|litho\w*|geolog\w*|hsg)( .*|\d+)?"
# Among words, these two are classes: no drainage, or North Dakota.
_NO_CLASS = (MISSING | {"-9999"}) - {"none", "nd"}
_FEW_VALUES = 20
_MAX_NAMED_CLASSES = 100


def factor_columns(
    source: SampleTable, table: "DataFrame", taken: list[str]
) -> tuple[list[Factor], FloatArray, list[Note]]:
    """The factors, and their values as float32. `taken` are the columns that already serve otherwise."""
    name = table_name(table)
    stated = [find_column(table, column) for column in source.categorical or ()]
    by_name = {
        "being ids": columns_like(table, _IDS),
        "being coordinates": coordinate_columns(table),
        "being dates": columns_like(table, DATE_NAMES),
    }
    unused = {c: cause for cause, columns in by_name.items() for c in columns if c not in stated + taken}
    unused |= {find_column(table, column): "as the recipe asks" for column in source.ignore}
    factors, columns, notes = [], [], []
    # By name, so that the order of the columns changes no model.
    for column in sorted((find_column(table, c) for c in table if c not in [*taken, *unused]), key=plain):
        found = _read_column(table, column, column in stated)
        if isinstance(found, str):
            unused[column] = found
            continue
        factor, values = found
        if source.categorical is None and factor.kind == "continuous" and (count := _few_codes(values)):
            factor = Factor(column, "categorical") if column in columns_like(table, _CLASSES) else factor
            text = (
                f"Its column '{column}' has only {count} values, all whole, and is taken as {factor.kind}. "
                "To state which columns hold classes, list them all under `categorical:`."
            )
            notes.append(Note(name, "warning", text))
        factors.append(with_known_trend(factor, []))
        columns.append(values)
    _require_distinct(name, factors)
    for cause in dict.fromkeys(unused.values()):
        names = listed(column for column in unused if unused[column] == cause)
        notes.append(Note(name, "dropped", f"These columns are not factors, {cause}: {names}."))
    matrix = np.column_stack(columns).astype(np.float32)
    if gaps := [f"{f.name} {n:,}" for f, n in zip(factors, np.isnan(matrix).sum(axis=0), strict=True) if n]:
        notes.append(
            Note(name, "read", f"Cells that are empty or hold a void, like -9999: {listed(gaps, 40)}.")
        )
    return factors, matrix, notes


def _read_column(table: "DataFrame", column: str, categorical: bool) -> tuple[Factor, FloatArray] | str:
    """The factor and its values, or the reason why the column is none."""
    labels, unit = None, ""
    if is_numeric(table, column):
        values, unit = quantities(table, column)
    else:
        cells = ["" if cell.lower() in _NO_CLASS else cell.rstrip(".") for cell in texts(table, column)]
        if not categorical and len(set(cells)) > min(_MAX_NAMED_CLASSES, len(cells) / 3):
            return "being free text"
        values, labels = class_codes(cells, table_name(table))
    known = values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        return "having one value or none"
    if not labels and np.array_equal(np.diff(values), np.ones(len(values) - 1)):
        return "being ids"
    factor = Factor(column, "categorical" if categorical or labels else "continuous", unit, labels=labels)
    return factor, values


def _few_codes(values: FloatArray) -> int:
    """How many distinct values there are, if they are few and whole enough to be classes; else 0."""
    distinct = np.unique(values[~np.isnan(values)])
    few = 2 < len(distinct) <= min(_FEW_VALUES, len(values) / 3)
    return len(distinct) if few and not (distinct % 1).any() else 0


def _require_distinct(name: str, factors: list[Factor]) -> None:
    if not factors:
        raise InputError(
            f"{name}: it has no factor columns. Give a table of places as `floods`, with a `dem`."
        )
    if twice := [text for text, count in Counter(f.name.casefold() for f in factors).items() if count > 1]:
        raise InputError(f"{name}: more than one column is called '{twice[0]}'. Rename one, or `ignore` it.")
