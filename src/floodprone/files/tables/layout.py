"""Which row of a sheet names the columns, and which rows are data.

Titles, units, comments, totals and footnotes are told from data by one fact: a header has names above
the columns in which data rows have numbers, dates or coordinates.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from floodprone.files.tables.columns import MISSING, plain
from floodprone.files.tables.packing import BLOCK_ROWS

Row = tuple[int, list[str]]
"""The number that the user sees, and the cells as the file has them."""
Rows = dict[int, list[str]]
"""The `trimmed` rows that hold anything, by their numbers."""
LeftOut = defaultdict[str, list[int]]
"""The numbers of the rows that are not data, by what they are."""

SAMPLE_ROWS = 200
_NUMERAL = re.compile(r"(?![NSEW]\d+$)[^\w;|\t]*[NSEW]?[^\w;|\t]*\d(?:[^\w;|\t]|[\dNSEWTZe\xba])*")
_GEOMETRY = re.compile(r"(?i)(srid=\d+;)?(multi)?(point|linestring|polygon)[ zm]*\([\s(]*[-+\d]")
_UNIT = re.compile(r"(?i)[(\[].*[)\]]|\W*|[ckm]?m|ft|deg(rees?)?\w*|utc")
_USUAL_NAME = re.compile(r"lat\w*|lon\w*|lng|x|y|east\w*|north\w*|date|time|id|wkt")
_TOTAL = re.compile(r"((grand |sub-?)?totals?|gesamt|summe)\W*", re.IGNORECASE)
_STATISTIC = re.compile(r"(?i)(sum|mean|average|count|min|max)\W*")


def trimmed(cells: list[str]) -> list[str]:
    """Without spaces around the cells, or empty cells at the end."""
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def top_rows(rows: Iterable[Row]) -> Rows:
    filled = ((number, kept) for number, cells in rows if (kept := trimmed(cells)))
    return dict(islice(filled, SAMPLE_ROWS))


def _is_value(cell: str) -> bool:
    """True for a number, date, coordinate or geometry; false for a name, even '24h rain' or 'E12'."""
    return bool(_NUMERAL.fullmatch(cell) or _GEOMETRY.match(cell))


def _is_name(cell: str) -> bool:
    return cell.lower() not in MISSING and not _is_value(cell)


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


@dataclass(frozen=True)
class TableLayout:
    """`valued` is the positions of the columns that hold values, and `header` the number of a row."""

    valued: list[int]
    header: int = 0
    names: tuple[str, ...] = ()

    def values_in(self, cells: list[str]) -> int:
        return sum(_is_value(cells[place]) for place in self.valued if place < len(cells))

    def names_in(self, cells: list[str]) -> int:
        return sum(_is_name(cells[place]) for place in self.valued if place < len(cells))

    def aside_start(self) -> re.Pattern[str]:
        """Matches the first cell of any row that might be blank, a comment, a total or the header again."""
        return re.compile(rf"(?i)\s*($|#|//|{_TOTAL.pattern}|{re.escape(self.names[0])}\s*$)")


def find_layout(top: Rows) -> TableLayout | None:
    """None if no row names the columns."""
    if len(top) < 2:
        return None
    lower = list(top.values())[len(top) // 2 :]
    usual = sorted(map(_filled, lower))[len(lower) * 2 // 3]
    lower = [cells for cells in lower if 2 * _filled(cells) > usual][-30:]
    columns = list(zip_longest(*lower, fillvalue=""))
    layout = TableLayout([place for place, cells in enumerate(columns) if _holds_values(cells)])
    ranks, data_in_a_row = {}, 0
    for number, cells in list(top.items())[:-1]:
        names, filled = layout.names_in(cells), _filled(cells)
        data_in_a_row = data_in_a_row + 1 if not names and filled >= usual else 0
        if (names or not layout.valued) and 2 * filled >= usual and not all(map(_UNIT.fullmatch, cells)):
            known = any(_USUAL_NAME.fullmatch(plain(cell)) for cell in cells) and not cells[0].endswith(":")
            ranks[number] = (min(filled, usual), names, known, len(cells) >= len(columns), number + 1 in top)
        if data_in_a_row == 3 and (ranks or number > 50):
            break
    if ranks:
        best = top[max(ranks, key=ranks.__getitem__)]
        header = next(number for number in ranks if top[number] == best)
    else:
        header = next(number for number, cells in top.items() if _filled(cells) >= usual - 1)
        if not _is_numbered(top[header], layout.valued):
            return None
    return replace(layout, header=header, names=tuple(top[header]))


def _holds_values(cells: tuple[str, ...]) -> bool:
    return sum(map(_is_value, cells)) >= max(sum(map(_is_name, cells)), 1)


def _is_numbered(cells: list[str], valued: list[int]) -> bool:
    """True for a header that names its columns of values by dates, years or the numbers of gauges."""
    names = [cells[place] for place in valued if 0 < place < len(cells)]
    numbered = all(re.fullmatch(r"\d{3,}|\d+([-/.]\d+){2}.*|\d{4}-\d\d", name) for name in names)
    return not _is_value(cells[0]) and numbered and len(set(names)) == len(names) > 1


def data_blocks(
    rows: Iterable[Row], top: Rows, layout: TableLayout, left_out: LeftOut
) -> Iterator[list[Row]]:
    """The rows of data, in blocks. The others are added to `left_out`."""
    data = _without_asides(rows, top, layout, left_out)
    block = list(islice(data, BLOCK_ROWS))
    first = trimmed(block[0][1]) if block else []
    if layout.names_in(first) and not layout.values_in(first):
        left_out["of units"] = [block.pop(0)[0]]
    while len(following := list(islice(data, BLOCK_ROWS))) == BLOCK_ROWS:
        yield block
        block = following
    block += following
    while block and layout.valued and len(layout.names) > 1 and _ends_in_a_footnote(block, layout):
        left_out["of notes below the table"].insert(0, block.pop()[0])
    if block:
        yield block


def _without_asides(rows: Iterable[Row], top: Rows, layout: TableLayout, left_out: LeftOut) -> Iterator[Row]:
    below = [cells for number, cells in top.items() if number > layout.header]
    # If most rows start so, they are ids such as #12.
    commented = 2 * sum(map(_is_comment, below)) <= len(below)
    may_be_aside = layout.aside_start().match
    for number, cells in rows:
        if number > layout.header and cells and not may_be_aside(cells[0]):
            yield number, cells
        elif number != layout.header and (kept := trimmed(cells)):
            if number < layout.header:
                left_out["above the header"].append(number)
            elif tuple(kept) == layout.names:
                left_out["that repeat the header"].append(number)
            elif commented and _is_comment(kept):
                left_out["of comment"].append(number)
            elif _TOTAL.fullmatch(_first(kept)):
                left_out["of totals"].append(number)
            else:
                yield number, cells


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("#", "//")) and cells[0].lower() not in MISSING


def _first(cells: list[str]) -> str:
    return next(filter(None, cells))


def _ends_in_a_footnote(block: list[Row], layout: TableLayout) -> bool:
    cells = trimmed(block[-1][1])
    opening = _first(cells)
    worded = layout.names_in(cells) or (_filled(cells) == 1 and " " in opening)
    labelled = opening.endswith(":") or (": " in opening and layout.values_in(cells) < len(layout.valued))
    summary = _STATISTIC.fullmatch(opening) and sum(opening in trimmed(row) for _, row in block) == 1
    return _is_name(opening) and bool((worded and not layout.values_in(cells)) or labelled or summary)
