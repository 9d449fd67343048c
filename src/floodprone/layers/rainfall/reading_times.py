"""When each reading of a table was taken, from one column, several columns, or the headers."""

import re
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.errors import InputError
from floodprone.files.tables.columns import bad_cell, columns_like, find_column, listed, table_name, texts
from floodprone.files.tables.dates import dates, parse_date
from floodprone.files.tables.numbers import numbers
from floodprone.files.tables.table_file import file_of, set_file

if TYPE_CHECKING:
    from pandas import DataFrame

_DATE = r"((obs\w*|reading|mess) )?(date|dates|datum|fecha|ngay|date ?time|time ?stamp)( .*)?|data"
_CLOCK = r"(time|hour|hr|hora|heure|zeit|uhrzeit|gio)( .*)?"
_PARTS = ("year|yr|yyyy|ano|anio|annee|jahr|nam", "month|mon|mo|mes|mois|monat|thang", "day|dd|dia|jour|tag")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Twelve columns of monthly normals belong to no year, so they are given a common one.
_ANY_YEAR = "2001"


def time_columns(table: "DataFrame", stated: str | None) -> list[str]:
    """A date, or a year, month and day; then the time of day, if it has a column of its own."""
    clock = columns_like(table, _CLOCK)[:1]
    parts = [column for pattern in _PARTS for column in columns_like(table, pattern)[:1]]
    found = [find_column(table, stated)] if stated else columns_like(table, _DATE)[:1]
    found = parts if not found or found[0] in parts else found
    return list(dict.fromkeys(found + clock))


def row_times(table: "DataFrame", columns: list[str]) -> Array:
    """datetime64[s], with NaT where a row has no time."""
    if not columns:
        raise InputError(
            f"{table_name(table)}: none of its columns ({listed(table.columns)}) is a date. Name it with "
            "`time:`."
        )
    clock = columns[-1] if len(columns) > 1 and columns[-1] in columns_like(table, _CLOCK) else None
    parts = [column for column in columns if column != clock]
    days = dates(table, parts[0]) if len(parts) == 1 else _from_parts(table, parts)
    return days if clock is None else days.astype("datetime64[D]") + _times_of_day(table, clock)


def _from_parts(table: "DataFrame", columns: list[str]) -> Array:
    import pandas as pd

    years = pd.DatetimeIndex(dates(table, columns[0])).year
    days = numbers(table, columns[2]) if len(columns) > 2 else 1
    parts = pd.DataFrame({"year": years, "month": _month_numbers(table, columns[1]), "day": days})
    # Tables with 31 rows for every month have days that do not exist.
    return np.asarray(pd.to_datetime(parts, errors="coerce"), "datetime64[s]")


def _month_numbers(table: "DataFrame", column: str) -> Array:
    cells = texts(table, column)
    known = {name: number for number, name in enumerate(_MONTHS, 1)} | {str(n): n for n in range(1, 13)}
    found = [known.get(cell.lower().lstrip("0")[:3], 0) if cell else np.nan for cell in cells]
    if 0 in found:
        raise bad_cell(table, column, found.index(0), "is not a month. Write it as a number from 1 to 12.")
    return np.array(found, float)


def _times_of_day(table: "DataFrame", column: str) -> Array:
    cells = texts(table, column)
    seconds = {"": np.nan}
    for cell in set(cells) - {""}:
        match = re.fullmatch(
            r"(?:\S+[ T](?=\d\d:))?(\d{1,2}?)(?:[:h.]?(\d\d)(?::(\d\d))?)? ?([ap]m)?z?", cell.lower()
        )
        if not match or int(match[1]) > 24:
            raise bad_cell(table, column, cells.index(cell), "is not a time of day. Write it as in 14:30.")
        hour = int(match[1]) % 12 + 12 * (match[4] == "pm") if match[4] else int(match[1])
        seconds[cell] = 3600 * hour + 60 * int(match[2] or 0) + int(match[3] or 0)
    return np.array([seconds[cell] for cell in cells]).astype("timedelta64[s]")


def header_times(table: "DataFrame") -> tuple[list[str], Array]:
    """The columns that are named for twelve months, or for years or dates, if there are several.

    Their times broadcast over the table's rows, which may each have a year.
    """
    import pandas as pd

    months = [
        column for month in _MONTHS for column in columns_like(table, rf"{month}[a-z]{{0,6}}( mm)?")[:1]
    ]
    if len(months) == len(_MONTHS):
        years = columns_like(table, _PARTS[0])
        starts = dates(table, years[0]) if years else np.array([_ANY_YEAR], "datetime64[s]")
        return months, (starts.astype("datetime64[M]")[:, None] + np.arange(12)).astype("datetime64[s]")
    # Five digits would be a spreadsheet's day, and six a month, but as headers they are gauges' numbers.
    spelling = r"(19|20)\d\d(\d{4})?|\d+[-/.].*|[A-Za-z]+[- ]\d{4}"
    named = [column for column in table.columns if re.fullmatch(spelling, column) and parse_date(column)]
    headers = pd.DataFrame({"header": named}, index=[1] * len(named), dtype=object)
    set_file(headers, file_of(table))
    return named if len(named) > 1 else [], dates(headers, "header")
