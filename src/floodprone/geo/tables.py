"""CSV and XLSX files as tables of text, without the titles, blank rows and totals around them."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections import Counter
from itertools import islice
from typing import TYPE_CHECKING, Any

from floodprone.artefacts import Input
from floodprone.errors import InputError
from floodprone.geo import archives, formats, limits
from floodprone.geo.columns import listed, plain
from floodprone.geo.formats import Staged, staged
from floodprone.geo.numbers import marks_shown, readings, unambiguous
from floodprone.notes import Note
from floodprone.recipe.inputs import Source

if TYPE_CHECKING:
    from pandas import DataFrame

Rows = dict[int, list[str]]
"""The rows that hold anything, by the number that the user sees, without their empty ends."""

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "cp1252"]
_SAMPLE_ROWS = 200
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum(me)?|mean|average|count|gesamt)\W*")
_DATA = re.compile(r"(?i)\W*[nsew]?\W*\d|(multi)?(point|line|polygon)\w*[ zm]*\(|srid=")
_INVISIBLE = "\N{ZERO WIDTH NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\x1a"

csv.field_size_limit(limits.MAX_TEXT_BYTES)
warnings.filterwarnings("ignore", module="openpyxl")


def read_table(source: Source, input: Input) -> "DataFrame":
    """Cells are stripped text. `attrs["notes"]` says what was read and what was left out."""
    with staged(source, input) as file:
        file.require("table", needed="a CSV or XLSX table")
        return table_of(source, file)


def table_of(source: Source, file: Staged) -> "DataFrame":
    limits.require_at_most(file.name, file.path.stat().st_size, limits.MAX_TEXT_BYTES, "bytes", "Split it.")
    rows, how = _sheet_rows(file) if file.format is formats.WORKBOOK else _text_rows(source, file)
    header = _header_row(rows)
    if header is None:
        cause = "no row names its columns" if len(rows) > 1 else "it has no rows of data"
        raise InputError(
            f"{file.name}: {cause}. A table needs a header, such as lat,lon, with its rows below."
        )
    names = rows[header]
    body, notes = _body(file.name, rows, header)
    width = max(len(names), *map(len, body.values()))
    if width > len(names):
        _require_even(file, body, len(names))
    names = [" ".join(name.split()).lstrip("# ") or name for name in names] + [""] * (width - len(names))
    cells = [row + [""] * (width - len(row)) for row in body.values()]
    keep = [place for place, name in enumerate(names) if name or any(row[place] for row in cells)]
    table = frame(source, file.name, names, cells, list(body))
    table = table.iloc[:, keep] if len(keep) < width else table
    shown = marks_shown(cell for row in cells[:: max(1, len(cells) // _SAMPLE_ROWS)] for cell in row)
    usual = "," if shown == {","} else "." if shown == {"."} or (not shown and "commas" in how) else None
    how += ", with decimal commas" * (usual == ",")
    read = Note(file.name, "read", f"{how}: {len(table):,} rows of {listed(table.columns, 20)}.")
    table.attrs |= {"usual_decimal": usual, "notes": [read, *notes]}
    return table


def frame(source: Source, name: str, names: list[str], rows: Any, numbers: list[int]) -> "DataFrame":
    """A table in the form that `geo.columns` describes. Unnamed and repeated columns get their position."""
    import pandas as pd

    repeated = [column for column, count in Counter(names).items() if column and count > 1]
    unique = [
        f"{column or 'column'} {place}" if not column or column in names[: place - 1] else column
        for place, column in enumerate(names, 1)
    ]
    table = pd.DataFrame(rows, numbers, unique, dtype=object if isinstance(rows, list) else None)
    table.attrs = {"name": name, "repeated": repeated, "notes": []}
    table.attrs |= {"decimal": source.decimal, "date_order": source.date_order, "nodata": source.nodata}
    return table


def _keep(rows: Rows, number: int, cells: list[str]) -> None:
    while cells and not cells[-1]:
        cells.pop()
    if cells:
        rows[number] = cells


def decode_text(file: Staged, encoding: str | None) -> tuple[str, str]:
    """The file's text, and the name of its encoding."""
    from charset_normalizer import from_bytes

    limits.require_at_most(file.name, file.path.stat().st_size, limits.MAX_TEXT_BYTES, "bytes", "Split it.")
    choices = [encoding] if encoding else _ENCODINGS
    match = from_bytes(
        file.path.read_bytes(), threshold=10, cp_isolation=choices, enable_fallback=False
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(
            f"{file.name}: it is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Save it as UTF-8, or state its encoding, as in `encoding: gbk`."
        )
    return str(match).strip(_INVISIBLE), match.encoding.replace("_", "-")


def _text_rows(source: Source, file: Staged) -> tuple[Rows, str]:
    text, encoding = decode_text(file, source.encoding)
    stated = re.match(r'(?i)"?sep=(.)"?\s*?(?=[\r\n])', text)
    text = text[stated.end() :] if stated else text
    ranks = {}
    for order, separator in enumerate([stated[1]] if stated else _SEPARATORS):
        sample = _split(file.name, text[: 2**20], separator, _SAMPLE_ROWS)
        header = _header_row(sample)
        below = [cells for number, cells in sample.items() if header and number > header]
        # The wrong separator may split the data, as a comma splits 1,5, but it leaves the header whole.
        if header and len(sample[header]) > 1 and sum(len(cells) > 1 for cells in below) >= len(below) / 2:
            data = next(
                (number for number in sample if number > header and _holds_data(sample[number])), None
            )
            ranks[separator] = (
                separator == " ",
                data is None,
                len(below[0]) < 2,
                -len(sample[header]),
                order,
            )
    separator = min(ranks, key=ranks.__getitem__, default=stated[1] if stated else ",")
    how = f"CSV in {encoding}, separated by {_SEPARATORS.get(separator, separator)}"
    return _split(file.name, text, separator, None), how


def _split(name: str, text: str, separator: str, most: int | None) -> Rows:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    rows: Rows = {}
    start, count = 1, 0
    for cells in islice(reader, most):
        # A quote that is never closed swallows the rows below it, separators and all.
        if reader.line_num > start and most is None and _swallowed(cells, separator, rows):
            raise InputError(f'{name}: row {start} opens a quote (") that is not closed. Close or remove it.')
        _keep(rows, start, [cell.strip() for cell in cells])
        start, count = reader.line_num + 1, count + len(cells)
        if count > limits.MAX_TABLE_CELLS:
            limits.require_at_most(name, count, limits.MAX_TABLE_CELLS, "or more cells", "Split it.")
    return rows


def _swallowed(cells: list[str], separator: str, rows: Rows) -> bool:
    width = len(next(reversed(rows.values()), ()))
    inner = [line.split(separator) for cell in cells for line in cell.split("\n")[1:] if "((" not in cell]
    return width > 1 and any(
        len(line) >= width and sum(bool(readings(c.strip())) for c in line) > 1 for line in inner
    )


def _sheet_rows(file: Staged) -> tuple[Rows, str]:
    from xml.etree.ElementTree import ParseError

    from openpyxl import load_workbook

    size = sum(member.file_size for member in archives.list_members(file.name, file.path).values())
    limits.require_at_most(
        file.name, size, 2 * limits.MAX_TEXT_BYTES, "bytes once unpacked", "Save it as CSV."
    )
    try:
        with file.path.open("rb") as stream:
            book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            named = [sheet for sheet in book.worksheets if plain(sheet.title) == plain(file.layer)]
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheets = {
                sheet.title: _cells_of(file.name, sheet) for sheet in (named if file.layer else visible)
            }
    except (zipfile.BadZipFile, ParseError, KeyError, ValueError, TypeError, OSError, EOFError) as error:
        raise file.unreadable(error) from None
    tables = [
        title
        for title, rows in sheets.items()
        if sum(map(_holds_data, rows.values())) > 1 and _header_row(rows)
    ]
    tables = tables or [title for title, rows in sheets.items() if rows][:1] or list(sheets)[:1]
    if len(tables) != 1:
        cause = f"none is '{file.layer}'" if file.layer else "more than one holds a table"
        raise InputError(
            f"{file.name}: its sheets are {listed(book.sheetnames)}, and {cause}. "
            f"Choose one, as in `layer: {(tables or book.sheetnames)[0]}`."
        )
    return sheets[tables[0]], f"XLSX, sheet '{tables[0]}'"


def _cells_of(name: str, sheet: Any) -> Rows:
    rows: Rows = {}
    count = 0
    sheet.reset_dimensions()  # Some writers state too small a range, and rows beyond it would be lost.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        count += len(values) + 1
        limits.require_at_most(name, count, limits.MAX_TABLE_CELLS, "or more cells", "Split it.")
        _keep(rows, number, [_cell_text(value) for value in values])
    return rows


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        return unambiguous(value)
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value).strip()


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _holds_data(cells: list[str]) -> bool:
    return _filled(cells) > 1 and any(_DATA.match(cell) for cell in cells)


def _header_row(rows: Rows) -> int | None:
    """The number of the row that names the columns: the fullest of the rows of words above the data."""
    top = dict(islice(rows.items(), _SAMPLE_ROWS))
    if len(top) < 2:
        return None
    lower = list(top.values())[len(top) // 2 :]
    usual = sorted(map(_filled, lower))[len(lower) // 2]
    full = [number for number, cells in top.items() if _filled(cells) >= max(0.6 * usual, min(usual, 2))]
    full = [number for number in full[:-1] if not top[number][0].endswith(":")]
    worded = [number for number in full if not any(map(_is_value, top[number]))]
    first_data = next(
        (number for number in full if number not in worded and _filled(top[number]) >= usual), None
    )
    above = [number for number in worded if first_data is None or number < first_data]
    if above:
        # In a table of nothing but words, the rows below the first are data.
        return max(above, key=lambda number: (min(_filled(top[number]), 2 * usual), -number))
    # Gauges or years may be known by number; the first column still has a name, and dates below it.
    cells = top[first_data] if first_data else []
    numbered = cells and not _DATA.match(cells[0]) and all(re.fullmatch(r"[^.,]*", cell) for cell in cells)
    labelled = numbered and all(_DATA.match(row[0]) for row in lower[:3])
    return (
        first_data
        if labelled
        or (
            numbered
            and sum(not _is_value(c) for c in cells) > 1
            and len(set(cells)) == len(cells)
            and _years(cells)
        )
        else None
    )


def _years(cells: list[str]) -> bool:
    return all(re.fullmatch(r"(19|20)\d\d(\W\d+)*", cell) for cell in cells if _is_value(cell))


def _is_value(cell: str) -> bool:
    """True for a number, date, coordinate or geometry; false for a name, even one such as '24h rain'."""
    return bool(_DATA.match(cell)) and (
        "(" in cell[:20]
        and not cell[0].isdigit()
        and cell[-2:-1] in "0123456789)"
        or not re.search(r"[^\W\dNSEWTZe_°º]", cell)
        and not re.fullmatch(r"(?i)[nsew]\d+", cell)
    )


def _body(name: str, rows: Rows, header: int) -> tuple[Rows, list[Note]]:
    names = rows[header]
    body = {number: cells for number, cells in rows.items() if number > header}
    numeric = any(map(_is_value, (cell for cells in islice(body.values(), 20) for cell in cells)))
    left_out = {"above the header": [number for number in rows if number < header]}
    left_out["that repeat the header"] = [number for number, cells in body.items() if cells == names]
    left_out["of comment"] = [
        n
        for n, cells in body.items()
        if cells[0][:2] in ("# ", "##", "#", "//") or (cells[0][:1] == "#" and len(cells) == 1)
    ]
    left_out["of totals"] = [
        n for n, cells in body.items() if _TOTAL.fullmatch(cells[0] or next(filter(None, cells)))
    ]
    first = next(iter(body))
    left_out["of units"] = [first] * (
        numeric
        and not any(map(_is_value, body[first]))
        and not any(re.search(r"\d\d", c) for c in body[first])
    )
    left_out["of notes below the table"] = []
    for number in reversed(body) if numeric and _filled(names) > 1 else ():
        cells = [cell for cell in body[number] if cell]
        worded = not _is_value(cells[0]) and (
            len(cells) == 1 or cells[0].endswith(":") or not any(map(_is_value, cells))
        )
        if not worded and number not in left_out["of totals"]:
            break
        left_out["of notes below the table"].append(number)
    notes = []
    for what, numbers in left_out.items():
        numbers = sorted(number for number in numbers if number < header or body.pop(number, None))
        notes += [Note(name, "dropped", f"Rows {what} were left out: {listed(numbers)}.")] * bool(numbers)
    if not body:
        raise InputError(f"{name}: it has no rows of data below its header. Export it again.")
    return body, notes


def _require_even(file: Staged, body: Rows, width: int) -> None:
    """In a CSV, one cell too many shifts every column after it. In a sheet it is only a remark."""
    if file.format is formats.WORKBOOK:
        return
    number = next(number for number, cells in body.items() if len(cells) > width)
    raise InputError(
        f"{file.name}: row {number} has {len(body[number])} cells, but the header names {width} columns. "
        "Put quotes around any value that holds the separator, such as a decimal comma, or name every column."
    )
