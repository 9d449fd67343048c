"""The middle of a long CSV file, which pandas reads ten times as fast if it is as tidy as its ends."""

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING

from floodprone.files.tables.layout import TableLayout
from floodprone.files.tables.packing import BLANKS, BLOCK_ROWS

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Middle:
    """`lines` are the numbers that the lines of `text` have in the file."""

    text: bytes
    lines: range


def cut_out_middle(text: str) -> tuple[str, Middle] | None:
    """The two ends as one text, and what lay between. None if the file is short."""
    count = text.count("\n") + 1 - 2 * BLOCK_ROWS
    if count < BLOCK_ROWS:
        return None
    start, end = 0, len(text)
    for _ in range(BLOCK_ROWS):
        start, end = text.index("\n", start) + 1, text.rindex("\n", 0, end)
    head, tail = text[:start], text[end + 1 :]
    if head.count('"') % 2 or tail.count('"') % 2:
        return None
    return head + tail, Middle(text[start:end].encode(), range(BLOCK_ROWS + 1, BLOCK_ROWS + 1 + count))


def read_middle(
    middle: Middle, ends: "DataFrame", layout: TableLayout, separator: str, decimal: str | None
) -> "DataFrame | None":
    """With the types that the columns have at the `ends`. None if any row may not be plain data."""
    import pandas as pd

    if separator in (" ", decimal) or decimal is None:
        return None
    try:
        table = pd.read_csv(
            io.BytesIO(middle.text),
            sep=separator,
            decimal=decimal,
            header=None,
            dtype=ends.dtypes.to_dict(),
            keep_default_na=False,
            na_values=dict.fromkeys(ends.columns[ends.dtypes != "O"], BLANKS),
            skipinitialspace=True,
        )
    except ValueError:
        return None
    # Blank lines and cells of several lines would put the rows' numbers out.
    if table.shape != (len(middle.lines), ends.shape[1]):
        return None
    first, unnamed = table[0], table.iloc[:, len(layout.names) :]
    has_asides = first.isna().any() or (
        first.dtype == "O" and any(map(layout.aside_start().match, first.unique()))
    )
    return None if has_asides or unnamed.notna().any(axis=None) else table.set_axis(middle.lines)
