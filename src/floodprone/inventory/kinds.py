"""Columns that divide unlabelled features into kinds, of which some might not be floods.

No list of words can tell what such a column means in every language, so the user is asked. The lists here
only spare the question where a column is plainly about something else.
"""

import re
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import BoolArray
from floodprone.errors import InputError
from floodprone.files.tables.columns import counted, distinct_texts, plain, table_name
from floodprone.files.tables.dates import parse_date
from floodprone.files.tables.numbers import is_numeric, readings
from floodprone.inventory.codes import names_a_flood, usual_outcome
from floodprone.inventory.events import DATE_NAMES, EVENT_NAMES

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_NAMED_KINDS, _MOST_CODES, _LARGEST_CODE, _MOST_CAPTIONS = 30, 12, 255, 4
_DESCRIPTIVE = re.compile(
    r"\b([fogu]?id|object ?id|index|names?|title|folder|description|comments?|notes?|remarks?|url|link"
    r"|place|location|site|station|address|street|road|(post|zip) ?code|village|town|city|ward|parish"
    r"|district|county|municipality|province|state|region|country|river|stream|basin|catchment|watershed"
    r"|source|src|sensor|satellite|method|author|observer|surveyor|reporter|agency|provider|verified"
    r"|checked|confirmed|validated"
    r"|quality|confidence|accuracy|precision|severity|duration|days|month|season|year|date|time"
    r"|deaths?|dead|injur\w*|displaced|damages?|cost|houses|people|population|weight|count"
    r"|area|km2|ha|leng(th)?|perimeter|elev(ation)?|altitude|level|z|epsg|srid|crs"
    r"|tessellate|extrude|visibility|stroke|fill|marker|colou?r)\d*\b"
)
_SEVERITY = re.compile(r"slight|minor|moderate|major|severe|extreme")
_DEPTH = re.compile(r"\bdepth|\bwater (level|height)")
_KIND = re.compile(r"(class|type|kind|category|label|status|legend)( (id|name|code|description))?|code")
# A KML file or a drawing has nowhere else to say what a feature is.
_CAPTION = re.compile(r"name|title|description|folder")
_CAUSE = re.compile(r"\b(source|src|severity|season|month)\b")
_HAZARD = re.compile(r"(event|disaster|incident) type|hazard( type)?")
_FLOOD = re.compile(r"flood|inundat")
_NO_FLOOD = re.compile(r"\b(non?|not|un|never|pre|before) ?(flood|inundat)")


def require_one_kind(table: "DataFrame", places: tuple[str, ...], event: str | None, points: bool) -> None:
    """`event` is the column that the recipe says tells floods apart, and `places` those of positions."""
    columns = [column for column in table.columns if column not in places]
    filler = np.zeros(len(table), bool) if points else _undescribed(table, columns)
    found = {}
    for column in columns:
        if plain(column) == plain(event):
            continue
        varied = table[column].iloc[:5000].nunique() > 4 * _MOST_NAMED_KINDS
        if varied and not is_numeric(table, column):
            continue
        # Of a long table's measurements, only whether they are 0 can say anything.
        if varied and table[column].dtype.kind in "fiu":
            if _has_telling_zeros(column, table[column].to_numpy()):
                found[column] = f"0 in {int((table[column] == 0).sum()):,} of {len(table):,} rows"
            continue
        cells, of_row = distinct_texts(table, column)
        said = ~(filler & (of_row == cells.index("0"))) if "0" in cells else slice(None)
        counts = np.bincount(of_row[said], minlength=len(cells)).tolist()
        kinds = {
            cell: n
            for cell, n in zip(cells, counts, strict=True)
            if n and cell.lower() not in ("", "unknown")
        }
        if _divides(column, kinds, is_numeric(table, column), points):
            found[column] = counted(cells, of_row)
    if found:
        holds = "; ".join(f"'{column}' holds {values}" for column, values in list(found.items())[:6])
        raise InputError(
            f"{table_name(table)}: whether all its rows flooded is ambiguous, as its column {holds}. "
            "Name the column that says so with `label: COLUMN`, and list its values under "
            "`flooded: [VALUES]` and `dry: [VALUES]`, or any that are ordinary water under "
            "`water: [VALUES]`. If every row is a flood, state `every: flooded`."
        )


def _undescribed(table: "DataFrame", columns: list[str]) -> BoolArray:
    """Outlines merged in from a file without these attributes, in whose numbers a shapefile writes 0."""
    blanks = np.zeros(len(table), np.int64)
    for column in columns:
        cells, of_row = distinct_texts(table, column)
        if "" in cells and len(cells) > 1:
            blanks += of_row == cells.index("")
    return blanks >= 4


def _has_telling_zeros(column: str, values: np.ndarray) -> bool:
    """A depth of 0 may be dry land, and in another language any column with many zeros may be a depth."""
    share, name = float(np.mean(values == 0)), plain(column)
    if _DEPTH.search(name):
        return share > 0
    return 0.2 <= share < 1 and not _DESCRIPTIVE.search(name) and not (values < 0).any()


def _says_flooded_or_not(name: str, kinds: dict[str, int]) -> bool:
    if set(map(plain, kinds)) == {"wet", "dry"}:
        return True
    return bool(_FLOOD.search(name)) and not name.endswith(" id") and set(map(usual_outcome, kinds)) == {0, 1}


def _divides(column: str, kinds: dict[str, int], numeric: bool, points: bool) -> bool:
    name, rows = plain(column), sum(kinds.values())
    of_events, of_kinds = re.fullmatch(f"{DATE_NAMES}|{EVENT_NAMES}", name), _KIND.fullmatch(name)
    descriptive = of_events or (_DESCRIPTIVE.search(name) and not of_kinds)
    if len(kinds) == 2 and _says_flooded_or_not(name, kinds):
        return True
    # A few outlines may each be a whole class. Otherwise a kind is something that recurs.
    recurring = 2 * len(kinds) <= rows or (not points and rows <= _MOST_CODES)
    if numeric:
        if descriptive and not _DEPTH.search(name):
            return False
        values = np.array([next(iter(readings(cell.rstrip("cmft ")).values()), np.nan) for cell in kinds])
        if kinds and _has_telling_zeros(column, np.repeat(values, list(kinds.values()))):
            return True
        codes = bool(((values % 1 == 0) & ((np.abs(values) <= _LARGEST_CODE) | bool(of_kinds))).all())
        return codes and recurring and 2 <= len(kinds) <= _MOST_CODES and not _DEPTH.search(name)
    if len(kinds) > 4 * _MOST_NAMED_KINDS:
        return False
    words = [plain(cell) for cell in kinds]
    floods = [bool(_FLOOD.search(text) and not _NO_FLOOD.search(text)) for text in words]
    if all(floods) or all(map(_SEVERITY.fullmatch, words)):
        return False
    if _HAZARD.fullmatch(name) or (recurring and any(names_a_flood(text) for text in words)):
        return True
    few = 2 <= len(set(words)) <= _MOST_CAPTIONS and 3 * len(kinds) <= rows
    # A caption with a number in it is most often that of a dated flood or of a place.
    if few and (_CAPTION.fullmatch(name) or _FLOOD.search(name) or (any(floods) and name.endswith(" type"))):
        descriptive = of_events or re.search(r"\d", " ".join(words)) or _CAUSE.search(name)
    if descriptive or all(parse_date(cell) for cell in kinds):
        return False
    return recurring and 2 <= len(set(words)) <= _MOST_NAMED_KINDS
