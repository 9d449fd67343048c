"""A run's tables as one workbook. Text is always written as text, so none of it can become a formula."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import xlsxwriter

from floodprone.exports.map_folder import MapFolder
from floodprone.exports.words import Words
from floodprone.files.writing import FORMULA_GUARD

MOST_ROWS = 1_048_575
_MOST_NAME_LENGTH = 31
_NAMING_COLUMNS = ("zone", "name", "event", "flood", "scenario", "factor", "model", "asset")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+]?[0-9]+)?")
_LEADING = ("classes", "by_class", "by_zone", "by_zone_and_class")
Sheet = tuple[str, Sequence[str], Iterable[Sequence[Any]]]


def write_workbook(folder: MapFolder, path: Path, words: Words) -> list[str]:
    """Returns the names of the sheets."""
    own = folder.class_names
    renamed = dict(zip(own, words.class_names(own), strict=True))
    tables = [
        table for part in ("exposure", "tables") for table in sorted((folder.path / part).glob("*.csv"))
    ]
    leading = [table for stem in _LEADING for table in tables if table.stem == stem]
    leading += [table for table in tables if table.parent.name == "exposure" and table not in leading]
    sheets = chain(
        [_summary(folder, words)],
        (_table(table, renamed) for table in leading),
        (_assets(file, renamed) for file in sorted((folder.path / "exposure" / "assets").glob("*.gpkg"))),
        (
            _table(table, renamed, table.parents[1].name)
            for table in sorted(folder.path.glob("scenarios/*/exposure/*.csv"))
        ),
        (_table(table, renamed) for table in tables if table not in leading),
    )
    with xlsxwriter.Workbook(
        path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    ) as book:
        book.set_properties({"title": words.title or folder.title})
        for name, columns, rows in sheets:
            remaining = iter(rows)
            # A table longer than a sheet goes on in another.
            for first in remaining:
                _write_sheet(book, name, columns, chain([first], islice(remaining, MOST_ROWS - 1)))
        return [sheet.name for sheet in book.worksheets()]


def _summary(folder: MapFolder, words: Words) -> Sheet:
    verdict = folder.summary.get("verdict") or {}
    said = [verdict["headline"], *verdict["findings"], *verdict["cautions"]] if verdict else []
    rows: list[tuple[str, str | float]] = [
        ("title", words.title or folder.title or folder.path.resolve().name)
    ]
    rows += [("verdict", text) for text in ([words.verdict] if words.verdict else said)]
    rows += [
        (key.replace("_", " "), value)
        for key, value in folder.summary.get("scenario", {}).items()
        if isinstance(value, str | float)
    ]
    if words.sources:
        rows.append(("sources", words.sources))
    rows += [(note["kind"], f"{note['source']}: {note['text']}") for note in folder.summary.get("notes", [])]
    return "summary", ("about", "text"), rows


def _table(path: Path, renamed: dict[str, str], scenario: str = "") -> Sheet:
    def lines() -> Iterator[list[str]]:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for line in csv.reader(file):
                # The apostrophe that guards a CSV's text from a spreadsheet is not part of the text.
                yield [re.sub(FORMULA_GUARD, "", cell) for cell in line]

    def typed(column: str, cell: str) -> Any:
        if column == "class" or (column == "name" and path.stem == "classes"):
            cell = renamed.get(cell, cell)
        return float(cell) if column not in _NAMING_COLUMNS and _NUMBER.fullmatch(cell) else cell

    rows = lines()
    columns = next(rows, [])
    headings = [_heading(column, renamed) for column in columns]
    return (
        f"{scenario} {path.stem}".replace("_", " ").strip(),
        headings,
        (list(map(typed, columns, row)) for row in rows),
    )


def _heading(column: str, renamed: dict[str, str]) -> str:
    """`homes in high or very high`, in the user's words for the classes."""
    amount, _, classes = column.rpartition(" in ")
    names = classes.split(" or ")
    if not amount or not all(name in renamed for name in names):
        return column
    return f"{amount} in {' or '.join(renamed[name] for name in names)}"


def _assets(path: Path, renamed: dict[str, str]) -> Sheet:
    """Every feature of one asset, zone by zone, and within a zone from the most prone."""
    import numpy as np
    import shapely
    from pyogrio import raw

    meta, _, geometries, fields = raw.read(path, datetime_as_string=True)
    columns = dict(zip(meta["fields"], fields, strict=True))
    if "class" in columns:
        columns["class"] = np.array([renamed.get(name, name) for name in columns["class"]], object)
    places = shapely.point_on_surface(shapely.from_wkb(geometries))
    columns |= {"map x": shapely.get_x(places), "map y": shapely.get_y(places)}
    order = np.arange(len(places))
    if "zone" in columns:
        columns = {"zone": columns["zone"]} | columns
        order = np.argsort(columns["zone"], kind="stable")
    # Widened as it is, a float32 of 0.3 would show as 0.300000012.
    values = [
        (each.astype(str).astype(float) if each.dtype == np.float32 else each)[order]
        for each in columns.values()
    ]
    return f"{path.stem} list", list(columns), zip(*(each.tolist() for each in values), strict=True)


def _write_sheet(book: Any, name: str, columns: Sequence[str], rows: Iterator[Sequence[Any]]) -> None:
    sheet = book.add_worksheet(_free_name(name, [each.name for each in book.worksheets()]))
    first = list(islice(rows, 200))
    wrapped = book.add_format({"text_wrap": True, "valign": "top"})
    for position, column in enumerate(columns):
        longest = max(len(row[position]) if isinstance(row[position], str) else 10 for row in first)
        width = min(max(longest, min(len(column), 18)) + 3, 110)
        sheet.set_column(position, position, width, wrapped if name == "summary" else None)
    heading = book.add_format(
        {"bold": True, "text_wrap": True, "valign": "top", "bottom": 1, "bg_color": "#e8edf2"}
    )
    for position, column in enumerate(columns):
        sheet.write_string(0, position, column, heading)
    number = 0
    for number, row in enumerate(chain(first, rows), 1):
        for position, value in enumerate(row):
            if isinstance(value, int | float):
                if math.isfinite(value):
                    sheet.write_number(number, position, value)
            elif value:
                sheet.write_string(number, position, str(value))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, number, len(columns) - 1)


def _free_name(wanted: str, taken: list[str]) -> str:
    stem = re.sub(r"[\[\]:*?/\\']", " ", wanted)
    name, number = stem[:_MOST_NAME_LENGTH], 1
    while name.casefold() in {each.casefold() for each in taken}:
        number += 1
        name = f"{stem[: _MOST_NAME_LENGTH - 5]} {number}"
    return name
