"""The rows of a CSV file, whatever separates its cells.

csv.Sniffer is misled by titles and decimal commas, so each separator is tried for the table that it makes.
"""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from floodprone.compute.process import SharedSetting
from floodprone.errors import InputError
from floodprone.files import limits
from floodprone.files.tables.layout import Row, find_layout, top_rows, trimmed
from floodprone.files.tables.numbers import readings

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_INVISIBLE = "\N{ZERO WIDTH NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\x1a"
_SAMPLE_CHARACTERS = 2**20


@SharedSetting
def long_cells() -> Iterator[None]:
    """A cell may hold a whole polygon. Rows must be read inside this block."""
    usual = csv.field_size_limit(limits.MAX_TEXT_BYTES)
    yield
    csv.field_size_limit(usual)


def csv_rows(name: str, text: str) -> tuple[Iterator[Row], str]:
    """The rows and their separator."""
    text = text.strip(_INVISIBLE)
    if stated := re.match(r'(?i)"?sep=(.)"?[,;\t ]*(?=[\r\n])', text):
        text, separator = text[stated.end() :], stated[1]
    else:
        sample = text[:_SAMPLE_CHARACTERS]
        fits = {mark: fit for mark in SEPARATORS if mark in sample and (fit := _fit(sample, mark))}
        # Spaces are in most text, so they separate only where nothing else does.
        separator = max(fits, key=lambda mark: (mark != " ", fits[mark]), default=",")
    reader = _reader(text, separator)
    return _quoted_rows(name, reader, separator) if '"' in text else enumerate(reader, 1), separator


def _reader(text: str, separator: str) -> Any:
    # StringIO would hold four bytes for each character.
    stream = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    lines = map(str.strip, stream) if separator == " " else stream
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _fit(text: str, separator: str) -> int:
    """How much of a table the separator makes. A wrong one may split 1,5 but leaves the header whole."""
    top = top_rows(enumerate(_reader(text, separator), 1))
    layout = find_layout(top)
    if layout is None or len(layout.names) < 2:
        return 0
    below = [cells for number, cells in top.items() if number > layout.header]
    split = [cells[: len(layout.names)] for cells in below if len(cells) > 1]
    return 0 if 2 * len(split) < len(below) else 1 + sum(map(layout.values_in, split[:30]))


def _quoted_rows(name: str, reader: Any, separator: str) -> Iterator[Row]:
    """A quoted cell may span lines, so each row takes the number of its first."""
    line, previous = 1, [""]
    for cells in reader:
        if reader.line_num > line and _swallows_rows(cells, separator, len(trimmed(previous))):
            raise InputError(f'{name}: row {line} opens a quote (") that is not closed. Close or remove it.')
        yield line, cells
        line, previous = reader.line_num + 1, cells or previous


def _swallows_rows(cells: list[str], separator: str, width: int) -> bool:
    """True if a cell of several lines holds whole rows, as after a quote that is never closed."""
    inner = [line.split(separator) for cell in cells if "((" not in cell for line in cell.split("\n")[1:]]
    full = [line for line in inner if len(line) >= width > 1]
    return any(sum(bool(readings(cell.strip())) for cell in line) > 1 for line in full)
