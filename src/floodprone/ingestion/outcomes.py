"""Which rows of a table or vector file are flooded, and which are dry."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from floodprone.arrays import IntArray
from floodprone.errors import InputError
from floodprone.geo.columns import MISSING, columns_like, find_column, listed, table_name, texts
from floodprone.ingestion.codes import CodeSet, usual_outcome
from floodprone.ingestion.labels import Label
from floodprone.notes import Note
from floodprone.recipe.inputs import LabelledSource

if TYPE_CHECKING:
    from pandas import DataFrame

NO_LABEL = "none"
# Earlier names are preferred. The last are what a GIS calls the code of a raster turned into polygons.
_NAMES = (
    r"(is ?|was ?|has ?)?(flood(ed|ing|s)?|inundat(ed|ion))"
    r"( ?(bin(ary)?|label|class|status|flag|code|occur\w*|presence|points?|yn|y n|0 1|1 0|non ?flood\w*))?",
    r"labels?|class|target|outcome|response|presence|occurrence|inventory|y",
    r"grid ?code|dn|(raster ?)?val(ue?)?|code|status|type|category|name|folder",
)


@dataclass(frozen=True)
class Outcomes:
    """`labels` is uint8 of `Label`, with UNOBSERVED for a row that says nothing that is understood."""

    column: str
    labels: IntArray
    notes: list[Note]


def read_outcomes(
    source: LabelledSource,
    table: "DataFrame",
    places: tuple[str, ...],
    water: list[float | str] | None = None,
) -> Outcomes | None:
    """None if no column labels the rows. `places` are columns that cannot."""
    column = _label_column(source, table, places)
    if column is None:
        return None
    name, cells = table_name(table), _cells(source, table, column)
    outcome_of = {cell: usual_outcome(cell) for cell in set(cells) - {""}}
    unknown = sorted(cell for cell, outcome in outcome_of.items() if outcome is None)
    if unknown and not (source.flooded or source.dry or water):
        raise InputError(
            f"{name}: its column '{column}' holds {listed(sorted(outcome_of))} (row "
            f"{table.index[cells.index(unknown[0])]} has '{unknown[0][:40]}'), so which rows flooded is "
            "ambiguous. List the values under `flooded:` and `dry:`, or name another column with `label:`."
        )
    usual = np.array([outcome_of.get(cell) for cell in cells], float)
    labels = np.full(len(cells), Label.UNOBSERVED, np.uint8)
    stated = {Label.DRY: source.dry, Label.FLOODED: source.flooded, Label.WATER: water}
    for label in (Label.DRY, Label.FLOODED):
        labels[(usual == label) & (not stated[label])] = label
    for label, codes in stated.items():
        if codes:
            labels[CodeSet(codes).among_texts(cells)] = label
    counts = np.bincount(labels, minlength=2)
    text = f"Its column '{column}' labels {counts[1]:,} rows as flooded and {counts[0]:,} as dry."
    return Outcomes(column, labels, [Note(name, "read" if source.label else "assumed", text)])


def _cells(source: LabelledSource, table: "DataFrame", column: str) -> list[str]:
    cells = texts(table, column)
    distinct = list(set(cells))
    void = CodeSet([-9999, *[source.nodata] * (source.nodata is not None)]).among_texts(distinct)  # type: ignore[list-item]
    empty = {cell for cell, is_void in zip(distinct, void, strict=True) if is_void or cell.lower() in MISSING}
    return ["" if cell in empty else cell for cell in cells]


def _outcomes_in(table: "DataFrame", column: str) -> set[int | None]:
    distinct = table[[column]].drop_duplicates().iloc[:200]
    return {usual_outcome(cell) for cell in texts(distinct, column) if cell.lower() not in MISSING}


def binary_columns(table: "DataFrame", places: tuple[str, ...]) -> list[str]:
    """The columns that hold both a usual word for flooded and one for dry, and nothing else."""
    return [c for c in table.columns if c not in places and _outcomes_in(table, c) == {0, 1}]


def _label_column(source: LabelledSource, table: "DataFrame", places: tuple[str, ...]) -> str | None:
    if source.label:
        unlabelled = source.label.lower() == NO_LABEL and source.label not in table
        return None if unlabelled else find_column(table, source.label)
    ranks = [[column for column in columns_like(table, names) if column not in places] for names in _NAMES]
    if codes := source.flooded or source.dry:
        holding = [
            c for c in table.columns if c not in places and CodeSet(codes).among_texts(texts(table, c)).any()
        ]
        if not holding:
            raise InputError(
                f"{table_name(table)}: no column holds {listed(codes)}. Its columns are "
                f"{listed(table.columns, 30) or 'none'}. Correct the codes, or name the column with `label:`."
            )
        ranks = [*([column for column in rank if column in holding] for rank in ranks), holding]
    else:
        # A column of flood names or severities labels nothing: it must be able to say dry.
        ranks[:2] = [[column for column in rank if _can_say_dry(table, column)] for rank in ranks[:2]]
        ranks[2] = [column for column in ranks[2] if {0, 1} <= _outcomes_in(table, column)]
    found = next((rank for rank in ranks if rank), [])
    if len(found) > 1:
        raise several_labels(table, found)
    return find_column(table, found[0]) if found else None


def _can_say_dry(table: "DataFrame", column: str) -> bool:
    outcomes = _outcomes_in(table, column)
    return 0 in outcomes or (1 in outcomes and table[column].nunique() == 2)


def several_labels(table: "DataFrame", columns: list[str]) -> InputError:
    return InputError(
        f"{table_name(table)}: which column says what flooded is ambiguous ({listed(columns, 30)}). "
        f"Name it, as in {{path: {table_name(table)}, label: {columns[0]}}}."
    )
