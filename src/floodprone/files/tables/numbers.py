"""Numbers as people type them: with decimal commas, thousands separators and words for 'missing'."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.errors import InputError
from floodprone.files.tables.columns import MISSING, bad_cell, filled_texts, table_name, texts
from floodprone.files.tables.table_file import file_of

if TYPE_CHECKING:
    from pandas import DataFrame

TABLE_VOIDS = (-9999.0, -99999.0, -999999.0, -32768.0)
HUGE = 1e30
_DASHES = "\N{MINUS SIGN}\N{EN DASH}\N{NON-BREAKING HYPHEN}\N{HYPHEN}"
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
TO_ASCII = _FULL_WIDTH | dict.fromkeys(map(ord, _DASHES), ord("-"))

_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_OTHER = {".": ",", ",": "."}
_SPELLING = {
    mark: re.compile(
        rf"[+-]?(?=\{mark}?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
        rf"(?:\{mark}\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, other in _OTHER.items()
}
_TO_PLAIN = {mark: str.maketrans(mark, ".", other + _SPACERS) for mark, other in _OTHER.items()}
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_UNIT = re.compile(
    r"(?i)(.*\d)\s?(%|°[CF]?|(?:[ckm]?m|ft|in(?:ch(?:es)?)?)\.?[²2]?(?: ?/ ?[a-z]+[²2]?)?)"
)
_BRACKETED = re.compile(r"\((.*\d)\)")


def _bare(text: str) -> str:
    """Without what a spreadsheet adds: a leading apostrophe, a typographic minus, brackets for a minus."""
    text = text.translate(TO_ASCII).removeprefix("'")
    return f"-{match[1]}" if (match := _BRACKETED.fullmatch(text)) else text


def readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that makes it a number."""
    text = _bare(text)
    return {mark: float(text.translate(_TO_PLAIN[mark])) for mark in ".," if _SPELLING[mark].fullmatch(text)}


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell can only be read with."""
    return {next(iter(found)) for cell in cells if len(found := readings(cell)) == 1}


def _is_missing(cell: str) -> bool:
    return cell.lower() in MISSING or cell.lower().lstrip("+-") in ("inf", "infinity")


def is_numeric(table: "DataFrame", column: str) -> bool:
    """True if most of its filled cells are numbers, with or without a unit."""
    if table[column].dtype.kind != "O":
        return table[column].dtype.kind in "iufb"
    cells = table[column].iloc[:: max(1, len(table) // 500)].to_frame()
    filled = [cell for cell in texts(cells, column) if not _is_missing(cell)]
    filled = filled or [cell for cell in texts(table, column) if not _is_missing(cell)]
    return sum(bool(readings(_without_unit(cell)[0])) for cell in filled) > len(filled) / 2


def numbers(table: "DataFrame", column: str, voids: bool = True) -> FloatArray:
    """Float64, with NaN for missing cells and, unless `voids` is false, for codes such as -9999."""
    typed = table[column].dtype.kind in "iufb"
    values = np.array(table[column], np.float64) if typed else _parse(table, column)
    codes = list(TABLE_VOIDS) if voids else []
    if (nodata := file_of(table).nodata) is not None:
        codes.append(nodata)
    values[np.isin(values, codes) | (np.abs(values) > (HUGE if voids else np.finfo(float).max))] = np.nan
    return values


def _without_unit(cell: str) -> tuple[str, str]:
    match = _WITH_UNIT.fullmatch(cell)
    return (match[1], match[2].lower().rstrip(".")) if match else (cell, "")


def quantities(table: "DataFrame", column: str) -> tuple[FloatArray, str]:
    """`numbers` with the recipe's scale and offset applied, and the unit of cells such as '12.5 mm'."""
    units: set[str] = set()
    if table[column].dtype.kind == "O":
        cells = texts(table, column)
        parts = {cell: _without_unit(cell) for cell in set(cells)}
        if units := {unit for _, unit in parts.values() if unit}:
            table = table[[column]].assign(**{column: np.array([parts[cell][0] for cell in cells], object)})
    if len(units) > 1:
        raise InputError(
            f"{table_name(table)}: its column '{column}' mixes {' and '.join(sorted(units))}. "
            "Convert its values to one unit."
        )
    file = file_of(table)
    return numbers(table, column) * (file.scale or 1) + (file.offset or 0), "".join(units)


def _parse(table: "DataFrame", column: str) -> FloatArray:
    file, cells = file_of(table), filled_texts(table, column)
    # Python would read 1_000 as a number.
    if "," not in (file.decimal, file.usual_decimal) and "_" not in "".join(cells):
        with suppress(ValueError):
            return np.array([cell or "nan" for cell in cells], np.float64)
    found = {cell: readings(cell) for cell in dict.fromkeys(cells) if not _is_missing(cell)}
    mark, values = file.decimal or _decimal_mark(found, file.usual_decimal), {}
    for cell, ways in found.items():
        if not ways:
            cause = "is not a number. Correct it, or leave it empty."
            raise bad_cell(table, column, cells.index(cell), cause)
        if mark not in ways and len(set(ways.values())) > 1:
            cause = (
                f"is ambiguous: it may be {ways['.']:g} or {ways[',']:g}. State the file's decimal mark, "
                'as `decimal: ","` or `decimal: "."`.'
            )
            raise bad_cell(table, column, cells.index(cell), cause)
        values[cell] = ways.get(mark or ".", next(iter(ways.values())))
    return np.array([values.get(cell, np.nan) for cell in cells], np.float64)


def _decimal_mark(found: dict[str, dict[str, float]], usual: str | None) -> str | None:
    """The one that a column's own cells show, or else the file's. None if that is in doubt."""
    if shown := {next(iter(ways)) for ways in found.values() if len(ways) == 1}:
        return shown.pop() if len(shown) == 1 else None
    return usual or (None if "," in "".join(found) else ".")


def unambiguous(value: float) -> str:
    """A spreadsheet's true number as text that reads the same beside decimal commas."""
    text = repr(value).removesuffix(".0")
    return f"{text}0" if _EITHER_WAY.fullmatch(text) else text
