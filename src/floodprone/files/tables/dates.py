"""Dates and times as people type them. A day and a month are never told apart by guessing."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.errors import InputError
from floodprone.files.tables.columns import bad_cell, distinct_texts, texts
from floodprone.files.tables.table_file import file_of

if TYPE_CHECKING:
    from pandas import DataFrame

# Spreadsheets and shapefiles count days from here, and write this day for an empty date.
_DAY_ZERO = datetime(1899, 12, 30)
_YEAR_LAST = re.compile(r"(\d{1,2})([-/. ]) ?(\d{1,2})\2 ?(\d{4}|\d\d)\b(?!:)")
_HAS_A_DATE = re.compile(r"(?i)\d{4}\D+\d|\d{8}|\d\W+\d+\W+\d|[a-z]{3}.*\d|\d.*[a-z]{3}")
_UNITS_OF_DATE = str.maketrans("年月日", "-- ")


def parse_date(text: str, day_first: bool = False) -> datetime | None:
    """The time as written, or in UTC if it gives an offset. None if `text` is no date."""
    from dateutil import parser

    if text.isdecimal() and len(text) == 4:
        return datetime(int(text), 1, 1) if 1000 <= int(text) <= 2200 else None
    if re.fullmatch(r"[1-7]\d{4}([.,]\d+)?", text):
        return _DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    if re.fullmatch(r"1[0-8]\d{8}(\d{3})?", text) and not text.startswith("18"):
        return datetime(1970, 1, 1) + timedelta(seconds=int(text[:10]))
    if re.fullmatch(r"\d{6}|\d{10}", text):
        text = (text + "01")[:8] + f"T{text[8:] or '00'}"
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        if not _HAS_A_DATE.search(text) or re.fullmatch(r"[+-]?\d+[.,]\d*", text):
            return None
        # With a year first the order is never in doubt, though dateutil would still swap it.
        day_first = day_first and bool(_YEAR_LAST.match(text))
        try:
            moment = parser.parse(
                text.translate(_UNITS_OF_DATE), default=datetime(1, 1, 1), dayfirst=day_first
            )
        except (ValueError, OverflowError):
            return None
        if moment.year > 2060 and str(moment.year) not in text:
            moment = moment.replace(year=moment.year - 100)
    offset = moment.utcoffset() or timedelta()
    return moment.replace(tzinfo=None) - offset if moment.year >= 1000 else None


def dates(table: "DataFrame", column: str) -> Array:
    """datetime64[s], with NaT for missing cells."""
    if table[column].dtype.kind == "M":
        found = table[column].to_numpy("datetime64[s]", copy=True)
    elif (found := _iso_dates(table, column)) is None:
        distinct, of_row = distinct_texts(table, column)

        def refuse(cell: str, cause: str) -> InputError:
            return bad_cell(table, column, int(np.argmax(of_row == distinct.index(cell))), cause)

        day_first = _day_first(distinct, file_of(table).date_order, refuse)
        parsed = {cell: parse_date(cell, day_first) for cell in distinct if cell}
        if bad := [cell for cell, moment in parsed.items() if moment is None]:
            raise refuse(bad[0], "is not a date. Write it as in 2015-12-26.")
        found = np.array([parsed.get(cell) for cell in distinct], "datetime64[s]")[of_row]
    found[found == np.datetime64(_DAY_ZERO)] = np.datetime64("NaT")
    return np.asarray(found)


def _iso_dates(table: "DataFrame", column: str) -> Array | None:
    """None unless the column opens with dates such as 2015-12-26, and pandas can read all the rest."""
    import pandas as pd

    if not all(re.match(r"[12]\d{3}-\d\d-\d\d", cell) for cell in texts(table.iloc[:50], column)):
        return None
    of_row, distinct = table[column].factorize(use_na_sentinel=False)
    try:
        times = pd.to_datetime(distinct, format="ISO8601", utc=True)
    except ValueError:
        return None
    return np.asarray(times.tz_localize(None).to_numpy("datetime64[s]")[of_row])


def _day_first(distinct: list[str], stated: str | None, refuse: Callable[[str, str], InputError]) -> bool:
    parts = {cell: (int(m[1]), int(m[3]), m[2]) for cell in distinct if (m := _YEAR_LAST.match(cell))}
    only_day = [cell for cell, (first, _, _) in parts.items() if first > 12]
    only_month = [cell for cell, (_, second, _) in parts.items() if second > 12]
    day_first = stated == "day-first" if stated else len(only_day) >= len(only_month)
    if contrary := only_month if day_first else only_day:
        order = "day" if day_first else "month"
        cause = f"is not {order} first, as the other dates are. Write all as in 2015-12-26."
        raise refuse(contrary[0], cause)
    # Nobody writes the month first between full stops.
    ambiguous = [cell for cell, (first, second, mark) in parts.items() if first != second and mark != "."]
    if ambiguous and not (stated or only_day or only_month):
        cause = "is ambiguous: day or month may come first. State `date_order: day-first` or `month-first`."
        raise refuse(ambiguous[0], cause)
    return day_first
