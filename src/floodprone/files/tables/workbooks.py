"""The rows of one sheet of an XLSX, XLS or ODS workbook."""

import datetime
import zipfile
from collections.abc import Iterator
from typing import Any

from floodprone.errors import InputError
from floodprone.files import archives, limits
from floodprone.files.formats import Staged
from floodprone.files.tables.columns import listed, plain
from floodprone.files.tables.layout import Row, Rows, find_layout, top_rows
from floodprone.files.tables.numbers import unambiguous

_STRAY_CELLS = "Delete any stray cells far from the table, or save it as CSV."


def sheet_rows(file: Staged) -> tuple[Iterator[Row], str]:
    """The rows and title of the sheet that `layer` names, or of the only visible one with a table."""
    import python_calamine as calamine

    members = archives.list_members(file.name, file.path) if zipfile.is_zipfile(file.path) else {}
    size = sum(member.file_size for member in members.values()) or file.path.stat().st_size
    limits.require_at_most(file.name, size, 2 * limits.MAX_TEXT_BYTES, "bytes unpacked", "Save it as CSV.")
    try:
        with calamine.load_workbook(file.path) as book:
            titles = book.sheet_names
            visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
            wanted = [t for t in titles if plain(t) == plain(file.layer)] if file.layer else visible
            sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in wanted]
    except calamine.PasswordError:
        raise InputError(f"{file.name}: it is locked by a password. Save a copy without one.") from None
    except calamine.CalamineError as error:
        if "limit exceeded" in str(error):
            raise InputError(f"{file.name}: a sheet spans too many cells. {_STRAY_CELLS}") from None
        raise file.unreadable(error) from None
    if len(sheets) > 1:
        tops = {sheet: top_rows(_rows(file, sheet)) for sheet in sheets}
        tables = [sheet for sheet in sheets if _holds_a_table(tops[sheet])]
        sheets = tables or [max(sheets, key=lambda sheet: len(tops[sheet]))]
    if len(sheets) != 1:
        cause = f"none is '{file.layer}'" if file.layer else "more than one holds a table"
        raise InputError(
            f"{file.name}: its sheets are {listed(titles)}, and {cause}. Choose one with `layer: NAME`."
        )
    return _rows(file, sheets[0]), sheets[0].name


def _holds_a_table(top: Rows) -> bool:
    layout = find_layout(top)
    return layout is not None and sum(len(row) > 1 and layout.values_in(row) > 0 for row in top.values()) > 2


def _rows(file: Staged, sheet: Any) -> Iterator[Row]:
    cells = 0
    for number, values in enumerate(sheet.iter_rows(), 1):
        if values.count("") < len(values):
            cells += len(values)
            limits.require_at_most(file.name, cells, limits.MAX_TABLE_CELLS, "or more cells", _STRAY_CELLS)
            yield number, list(map(_cell_text, values))


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        return unambiguous(value)
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)
