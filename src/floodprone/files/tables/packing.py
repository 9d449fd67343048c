"""A long table is packed block by block, as a Python string for every cell would fill the memory."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.files.tables.columns import as_text

if TYPE_CHECKING:
    from pandas import DataFrame

BLOCK_ROWS = 5000
BLANKS = frozenset({"", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null"})


def pack(columns: Mapping[Any, Sequence[str]], rows: Sequence[int], decimal: str | None) -> "DataFrame":
    """One block. If it is long, its columns of plain numbers become floats."""
    import pandas as pd

    packed, index = {}, pd.Index(np.array(rows, np.int64))
    for key, cells in columns.items():
        values = _plain_numbers(cells, decimal or "") if len(rows) > BLOCK_ROWS // 2 else None
        packed[key] = pd.Series(_shared_texts(cells), index, object) if values is None else values
    return pd.DataFrame(packed, index)


def join(blocks: list["DataFrame"], decimal: str | None) -> "DataFrame":
    """A column that is text in any block is text in all."""
    import pandas as pd

    table, mark = pd.concat(blocks), decimal or "."
    for key in table.columns[table.dtypes == "O"]:
        if any(key not in block or block[key].dtype != "O" for block in blocks):
            cells = [c if isinstance(c, str) else as_text(c).replace(".", mark) for c in table[key].tolist()]
            table[key] = pd.Series(cells, table.index, object)
    return table


def _shared_texts(cells: Sequence[str]) -> Array:
    stripped = {cell: cell.strip() for cell in set(cells)}
    return np.fromiter(map(stripped.get, cells), object, len(cells))


def _plain_numbers(cells: Sequence[str], decimal: str) -> FloatArray | None:
    """None if any cell needs a closer look, or is an id that would lose a leading zero or a digit."""
    text = "\n" + "\n".join(["" if cell in BLANKS else cell for cell in cells])
    if not re.fullmatch(rf"[-+0-9eE\n{decimal}]*", text) or re.search(r"\n0\d", text):
        return None
    try:
        values = np.array([cell or "nan" for cell in text.replace(",", ".").split("\n")[1:]], np.float64)
    except ValueError:
        return None
    return values if len(values) == len(cells) and not (np.abs(values) > 1e15).any() else None
