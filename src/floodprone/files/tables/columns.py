"""Columns of a user's table: found by name however it is spelt, and read as text.

A table here is a DataFrame whose index is the row numbers that the user sees, with its `TableFile`.
"""

import re
import unicodedata
from collections.abc import Iterable, Sized
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from floodprone.compute.arrays import IntArray
from floodprone.errors import InputError
from floodprone.files.tables.table_file import file_of

if TYPE_CHECKING:
    from pandas import DataFrame

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "null", "<null>", "<na>", "none", "nd", "n.d."}
    | {"nodata", "no data", "missing", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "\\n"}
    | {"#n/a", "#value!", "#div/0!", "#num!", "#ref!", "#null!"}
)


@lru_cache(maxsize=4096, typed=True)
def plain(name: object) -> str:
    """A name without case, accents, punctuation or spacing: 'Précip. (mm)' is 'precip mm'."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", str(name)) if not unicodedata.combining(c))
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare)).casefold().strip()


def table_name(table: "DataFrame") -> str:
    return file_of(table).name


def listed(items: Iterable[object], most: int = 12) -> str:
    words = items if isinstance(items, Sized) else list(items)
    shown = ", ".join(str(item)[:40] for item in islice(words, most))
    return f"{shown} and {len(words) - most:,} more" if len(words) > most else shown


def find_column(table: "DataFrame", name: str) -> str:
    """The column that the recipe calls `name`."""
    squeezed = plain(name).replace(" ", "")
    found = [name] if name in table else [c for c in table.columns if plain(c).replace(" ", "") == squeezed]
    repeated = file_of(table).repeated
    if len(found) == 1 and name not in repeated and found[0] not in repeated:
        return str(found[0])
    cause = f"more than one column is called '{name}'" if found else f"it has no column '{name}'"
    raise InputError(
        f"{table_name(table)}: {cause}. Its columns are {listed(table.columns, 30) or 'none'}. "
        "Correct the name in the recipe or in the file."
    )


def columns_like(table: "DataFrame", pattern: str) -> list[str]:
    """The columns whose `plain` name matches."""
    return [column for column in table.columns if re.fullmatch(pattern, plain(column))]


def as_text(value: Any) -> str:
    """A cell as people would type it: 2.0 is '2', and any kind of null is empty."""
    if isinstance(value, str):
        return value.strip()
    if value is None or value != value:
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def texts(table: "DataFrame", column: str) -> list[str]:
    return list(map(as_text, table[column].tolist()))


def filled_texts(table: "DataFrame", column: str) -> list[str]:
    """Like `texts`, with every word for 'missing' made empty."""
    return ["" if cell.lower() in MISSING else cell for cell in texts(table, column)]


def distinct_texts(table: "DataFrame", column: str) -> tuple[list[str], IntArray]:
    """A column's different `filled_texts` in order of appearance, and each row's position among them."""
    of_row, values = table[column].factorize(use_na_sentinel=False)
    cells = filled_texts(values.to_frame(name=column), column)
    positions = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
    return list(positions), np.array([positions[cell] for cell in cells], np.int64)[of_row]


def counted(cells: list[str], of_row: IntArray, most: int = 30) -> str:
    """`distinct_texts` for a message, the commonest first."""
    counts = np.bincount(of_row, minlength=len(cells))
    order = [position for position in np.argsort(-counts, kind="stable") if cells[position]]
    shown = [f"'{cells[p][:60]}' ({counts[p]:,} row{'s' if counts[p] > 1 else ''})" for p in order[:most]]
    return ", ".join(shown) + (f" and {len(order) - most:,} more" if len(order) > most else "")


def bad_cell(table: "DataFrame", column: str, position: int, cause: str) -> InputError:
    value = as_text(table[column].iloc[position])[:60]
    return InputError(
        f"{table_name(table)}: row {table.index[position]}, column '{column}': '{value}' {cause}"
    )
