"""CSV files and workbooks as tables, without the titles, blank rows and totals around them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING

from floodprone.errors import InputError
from floodprone.files import limits
from floodprone.files.formats import WORKBOOK, Staged, staged
from floodprone.files.tables.columns import distinct_texts, listed
from floodprone.files.tables.delimited import SEPARATORS, csv_rows, long_cells
from floodprone.files.tables.layout import (
    SAMPLE_ROWS,
    LeftOut,
    Row,
    TableLayout,
    data_blocks,
    find_layout,
    top_rows,
    trimmed,
)
from floodprone.files.tables.long_csv import cut_out_middle, read_middle
from floodprone.files.tables.numbers import marks_shown
from floodprone.files.tables.packing import BLOCK_ROWS, join, pack
from floodprone.files.tables.table_file import TableFile, file_of, set_file
from floodprone.files.tables.workbooks import sheet_rows
from floodprone.files.text import read_text
from floodprone.notes import Note
from floodprone.recipe.inputs import Source
from floodprone.store.blobs import Input

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class _Body:
    """`cells` is the rows of data, with the columns numbered from 0."""

    cells: "DataFrame"
    layout: TableLayout
    usual_decimal: str | None
    left_out: LeftOut


def read_table(source: Source, input: Input) -> "DataFrame":
    """Cells are text or, in a long file, numbers. `file_of(table).notes` say what was read and left out."""
    with staged(source, input) as file:
        file.require("table", needed="a CSV file or a workbook")
        return table_of(source, file)


def table_of(source: Source, file: Staged) -> "DataFrame":
    if file.format is WORKBOOK:
        rows, title = sheet_rows(file)
        body, how = _read_body(source, file.name, rows), f"Workbook, sheet '{title}'"
    else:
        with long_cells():
            body, separator = _read_csv(source, file.name, read_text(file.name, file.path, source.encoding))
        how = f"CSV, separated by {SEPARATORS.get(separator, separator)}"
    names = [" ".join(column.split()).lstrip("# ") or column for column in body.layout.names]
    names += [""] * (body.cells.shape[1] - len(names))
    table = name_columns(source, file.name, body.cells, names, body.usual_decimal)
    unnamed = [column for column, given in zip(table.columns, names, strict=True) if not given]
    table = table.drop(columns=[column for column in unnamed if not any(distinct_texts(table, column)[0])])
    if (source.decimal or body.usual_decimal) == ",":
        how += ", with decimal commas"
    notes = [Note(file.name, "read", f"{how}: {len(table):,} rows of {listed(table.columns, 20)}.")]
    for what, numbers in body.left_out.items():
        notes.append(Note(file.name, "dropped", f"Rows {what} were left out: {listed(numbers)}."))
    set_file(table, replace(file_of(table), notes=tuple(notes)))
    return table


def _read_csv(source: Source, name: str, text: str) -> tuple[_Body, str]:
    ends_midline = not text.endswith(("\n", "\r"))
    if cut := cut_out_middle(text):
        ends, middle = cut
        rows, separator = csv_rows(name, ends)
        rows = ((n if n < middle.lines.start else n + len(middle.lines), cells) for n, cells in rows)
        body = _read_body(source, name, rows, separator, ends_midline)
        _require_few_cells(name, middle.lines.stop * body.cells.shape[1])
        decimal = source.decimal or body.usual_decimal
        if (cells := read_middle(middle, body.cells, body.layout, separator, decimal)) is not None:
            before = body.cells.index < middle.lines.start
            return replace(
                body, cells=join([body.cells[before], cells, body.cells[~before]], decimal)
            ), separator
    rows, separator = csv_rows(name, text)
    return _read_body(source, name, rows, separator, ends_midline), separator


def _read_body(
    source: Source, name: str, rows: Iterator[Row], separator: str = "", ends_midline: bool = False
) -> _Body:
    head = list(islice(rows, BLOCK_ROWS))
    top = top_rows(head)
    if (layout := find_layout(top)) is None:
        cause = "no header row names its columns" if len(top) > 1 else "it is empty, with no rows of data"
        raise InputError(f"{name}: {cause}. A table needs a header, such as lat,lon, with its rows below.")
    left_out: LeftOut = defaultdict(list)
    packed: list[DataFrame] = []
    usual, count, named = None, 0, len(layout.names)
    for block in data_blocks(chain(head, rows), top, layout, left_out):
        numbers, cells = zip(*block, strict=True)
        width = max(map(len, cells))
        count += len(block) * width
        _require_few_cells(name, count)
        if separator and width > named:
            _require_named(name, block, named)
        if not packed:
            usual = _usual_decimal(block, separator)
        columns = list(zip_longest(*cells, fillvalue=""))
        columns += [("",) * len(block) for _ in range(width, named)]
        packed.append(pack(dict(enumerate(columns)), numbers, source.decimal or usual))
    if not packed:
        raise InputError(f"{name}: it is empty, with no rows of data below its header. Export it again.")
    if ends_midline and all(others[-1] < numbers[-1] for others in left_out.values()):
        _require_whole_last_row(name, block, named)
    return _Body(join(packed, source.decimal or usual), layout, usual, left_out)


def _require_few_cells(name: str, count: int) -> None:
    limits.require_at_most(name, count, limits.MAX_TABLE_CELLS, "or more cells", "Split it.")


def _usual_decimal(block: list[Row], separator: str) -> str | None:
    sample = block[:: max(1, len(block) // SAMPLE_ROWS)]
    shown = marks_shown(cell for _, cells in sample for cell in trimmed(cells))
    if not shown and separator == ",":
        return "."
    return shown.pop() if len(shown) == 1 else None


def _require_named(name: str, block: list[Row], width: int) -> None:
    """In a CSV, one cell too many shifts every column after it. In a sheet it is only a remark."""
    for number, cells in block:
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{name}: row {number} has {len(trimmed(cells))} cells, but the header names {width} "
                "columns. Name every column, and put quotes around any value that holds the separator, "
                "like a decimal comma."
            )


def _require_whole_last_row(name: str, block: list[Row], width: int) -> None:
    """Some writers leave off empty cells at a row's end, but then other rows are short too."""
    *others, (number, last) = block
    if len(last) < min([width, *(len(cells) for _, cells in others)]):
        raise InputError(
            f"{name}: the file is truncated: it stops partway through row {number}. "
            "Copy it again, or complete or remove that row."
        )


def name_columns(
    source: Source, name: str, table: "DataFrame", names: list[str], usual_decimal: str | None
) -> "DataFrame":
    """The table in the form that `columns` describes. Unnamed and repeated columns get their position."""
    repeated = [column for column, count in Counter(names).items() if column and count > 1]
    first_at = {column: place for place, column in reversed(list(enumerate(names, 1)))}
    unique = [
        column if column and first_at[column] == place else f"{column or 'column'} {place}"
        for place, column in enumerate(names, 1)
    ]
    table = table.set_axis(unique, axis=1)
    stated = source.decimal, source.date_order, source.nodata, source.scale, source.offset
    set_file(table, TableFile(name, tuple(repeated), *stated, usual_decimal))
    return table
