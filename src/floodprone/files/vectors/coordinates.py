"""Where a table's rows are: in two columns, one column of pairs, or one of geometries."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.errors import InputError
from floodprone.files.tables.columns import (
    bad_cell,
    columns_like,
    distinct_texts,
    filled_texts,
    find_column,
    listed,
    plain,
    table_name,
)
from floodprone.files.tables.numbers import numbers, readings
from floodprone.files.tables.table_file import file_of, set_file
from floodprone.files.vectors.angles import Angle, parse_angle, parse_pair
from floodprone.files.vectors.geometry_cells import is_geometry, parse_geometry
from floodprone.geo.crs import is_geographic, parse_crs
from floodprone.recipe.inputs import Source

if TYPE_CHECKING:
    from pandas import DataFrame

_LON = r"lon|long|lng|longitude?s?|longitudine|lange(ngrad)?|laenge|kinh [dđ]o|经度|долгота"
_LAT = r"lat|latitude?s?|latitudine|breite(ngrad)?|vi [dđ]o|纬度|широта"
_FILLER = r"dd|dms|deg|degrees?|dec|decimal|wgs ?(19)?84|gps|point|coord(inate|enada)?s?|m|ft|utm|[ensw]"
# East, north, and whether the names mean degrees. Earlier pairs are preferred.
_PAIRS = (
    (_LON, _LAT, True),
    (r"east|eastings?|rechtswert|este", r"north|northings?|hochwert|norte", False),
    (r"x|xcoord|coordx|pointx", r"y|ycoord|coordy|pointy", False),
    (r"e", r"n", False),
)
_GEOMETRY = r"wk[tb]|(the )?geom(etry)?( wkt)?|wkt geom|shape|geo"
_ONE_COLUMN = (
    rf"({_LAT}|{_LON}|x|y) ?({_LAT}|{_LON}|x|y)( .*)?"
    r"|(geo ?|gps )?(coord(inate)?s?|location|position|point)|gps"
)
_SIXTIETHS = {r"m|min(ute)?s?": 60, r"s|sec(ond)?s?": 3600}


@dataclass(frozen=True)
class Positions:
    """`geometries` is bare points, or has None for a row that gives none. `crs` is what the cells declare."""

    geometries: Array
    columns: list[str]
    in_degrees: bool
    crs: str | None = None


def find_positions(source: Source, table: "DataFrame") -> Positions | None:
    """None if no column looks like a position."""
    found = _stated(source, table) if source.x or source.y else _by_name(source, table)
    if found is None or found.in_degrees:
        return found
    for column in columns_like(table, r"epsg( code)?|srid|crs|utm ?zone"):
        distinct = set(distinct_texts(table, column)[0]) - {""}
        if len(distinct) > 1:
            raise _several_systems(table, distinct)
        if distinct and "zone" not in plain(column):
            found = replace(found, crs=distinct.pop())
    return found


def _several_systems(table: "DataFrame", names: set[str]) -> InputError:
    return InputError(
        f"{table_name(table)}: its rows are in different CRSs or zones ({listed(sorted(names))}). "
        "Convert them to one, or give a file for each."
    )


def _stated(source: Source, table: "DataFrame") -> Positions:
    named = list(dict.fromkeys(find_column(table, name) for name in (source.x, source.y) if name))
    if len(named) == 1:
        return _from_one(table, named[0])
    degrees = bool(re.search(rf"\b({_LAT}|{_LON})\b", plain(named[1])))
    return _from_two(table, named[0], named[1], degrees)


def _by_name(source: Source, table: "DataFrame") -> Positions | None:
    projected = source.crs and not is_geographic(parse_crs(source.crs, table_name(table)))
    pairs = (*_PAIRS[1:], _PAIRS[0]) if projected else _PAIRS
    for loose in (False, True):
        for east, north, degrees in pairs:
            if not (loose and east == "e") and (found := _named_pair(table, east, north, loose)):
                return _from_two(table, *found, degrees=degrees)
        for column in table.columns if loose else columns_like(table, f"{_GEOMETRY}|{_ONE_COLUMN}"):
            cells = list(filter(None, filled_texts(table.iloc[:200], column)))
            fits = [is_geometry(cell) or (not loose and parse_pair(cell) is not None) for cell in cells]
            if sum(fits) > len(fits) / 2:
                return _from_one(table, column)
    return None


def coordinate_columns(table: "DataFrame") -> list[str]:
    """Every column named like a coordinate, whether or not it was used as one."""
    axes = "|".join(axis for pair in _PAIRS[:3] for axis in pair[:2])
    alike = [name for east, north, _ in _PAIRS[:3] for pair in _alike(table, east, north) for name in pair]
    return _named(table, axes) + columns_like(table, _GEOMETRY) + alike


def no_positions(table: "DataFrame") -> InputError:
    is_ascii = "".join(table.columns).isascii()
    garbled = "" if is_ascii else " If those names are garbled, state its `encoding:`."
    return InputError(
        f"{table_name(table)}: no columns of coordinates were found among {listed(table.columns, 30)}. "
        f"Name them with `x: COLUMN` and `y: COLUMN`.{garbled}"
    )


def _named(table: "DataFrame", axis: str) -> list[str]:
    return columns_like(table, rf"(({_FILLER}) ?)*({axis})( ?({_FILLER}))*")


def _alike(table: "DataFrame", east: str, north: str) -> list[tuple[str, str]]:
    """Pairs of names that differ in the axis alone, such as EAST_ED50 and NORTH_ED50."""
    xs, ys = (columns_like(table, rf"(.* )?({axis})( .*|\d+)?") for axis in (east, north))
    return [(x, y) for x in xs for y in ys if x != y and _without(east, x) == _without(north, y)]


def _named_pair(table: "DataFrame", east: str, north: str, loose: bool) -> tuple[str, str] | None:
    xs, ys = _named(table, east), _named(table, north)
    pairs = _alike(table, east, north) if loose else [(x, y) for x in xs for y in ys if x != y]
    if len(pairs) > 1:
        pairs = [(x, y) for x, y in pairs if _without(east, x) == _without(north, y)] or pairs
    # Plain names win over photo_lat, and decimal degrees over the same places in another spelling.
    for rest in ("", "d|deg(rees?)?|dd|dec(imal)?"):
        pairs = [(x, y) for x, y in pairs if re.fullmatch(rest, _without(east, x))] or pairs
    if len(pairs) > 1:
        raise InputError(
            f"{table_name(table)}: several columns could be its coordinates "
            f"({listed(map('/'.join, pairs))}). "
            "Choose with `x: COLUMN` and `y: COLUMN`."
        )
    return (find_column(table, pairs[0][0]), find_column(table, pairs[0][1])) if pairs else None


def _without(axis: str, column: str) -> str:
    return re.sub(rf"\b({axis})(?![a-z])", "", plain(column)).strip()


def _from_two(table: "DataFrame", east: str, north: str, degrees: bool) -> Positions:
    degrees = degrees and not _is_projected(table, north)
    (x, x_letters), (y, y_letters) = _axis(table, east, degrees), _axis(table, north, degrees)
    used = [east, north]
    if degrees:
        # 'Longitude (°W)' holds degrees west, unless its values are signed already.
        if _counts_from(east, north, "w", "ns") and x_letters <= {""} and not (x < 0).any():
            x = -x
        if _counts_from(north, east, "s", "ew") and y_letters <= {""} and not (y < 0).any():
            y = -y
        x, y = (_with_other_columns(table, *axis, used) for axis in ((x, _LON, "EW"), (y, _LAT, "NS")))
    for column, letters in ((east, x_letters), (north, y_letters)):
        if letters & {"N", "S"} and letters & {"E", "W"}:
            raise InputError(f"{table_name(table)}: its column '{column}' mixes N/S with E/W. Correct it.")
    if x_letters & {"N", "S"} and y_letters & {"E", "W"}:
        x, y = y, x
    angles = bool(x_letters | y_letters) and not (np.abs([x, y]) > 360).any()
    return Positions(np.column_stack([x, y]), used, degrees or angles)


def _counts_from(column: str, other: str, letter: str, others: str) -> bool:
    """True if a column is named for degrees south ('s') or west ('w').

    A lone letter may stand for 'start' or 'station'. It is a hemisphere only if the other axis names one too,
    or if it comes last and the other axis does not share it.
    """
    words, beside = (
        plain(re.sub(r"['\N{RIGHT SINGLE QUOTATION MARK}]s\b", "", c)).split() for c in (column, other)
    )
    whole = {"s": "south", "w": "west"}[letter]
    if {"n", "e"} & set(words):
        return False
    if whole in words or re.search(rf"(?i)(°|º|deg\w*|\()[ _]?{letter}\b", column):
        return whole not in beside
    paired = bool(set(others) & set(beside))
    return letter in words and (paired or (words[-1] == letter and letter not in beside))


def _is_projected(table: "DataFrame", column: str) -> bool:
    """People also call their eastings and northings 'lon' and 'lat'."""
    ways = filter(None, map(readings, filled_texts(table.iloc[:50], column)))
    found = [min(map(abs, values.values())) for values in ways]
    return sum(value > 360 and value != 9999 for value in found) > len(found) / 2


def _axis(table: "DataFrame", column: str, degrees: bool) -> tuple[FloatArray, set[str]]:
    """A column's values, and its hemisphere letters. If it is written as angles, that set is not empty."""
    cells = filled_texts(table, column) if table[column].dtype.kind == "O" else []
    only_digits = not re.search(r"[^\d.,+\n-]|\d-\d", "\n".join(cells))
    if only_digits or all(readings(cell) for cell in cells if cell):
        part = table[[column]]
        if degrees and cells:  # No angle reaches a thousand, so any comma is a decimal mark.
            part = part.assign(**{column: [cell.replace(",", ".") for cell in cells]})
            set_file(part, replace(file_of(table), decimal="."))
        return numbers(part, column), set()
    angles = [parse_angle(cell) if cell else Angle(np.nan, "") for cell in cells]
    if None in angles:
        cause = "is not a coordinate. Write a number, or an angle such as 53°57'36\"N, or leave it empty."
        raise bad_cell(table, column, angles.index(None), cause)
    return np.array([angle.value for angle in angles if angle]), {angle.letter for angle in angles if angle}


def _with_other_columns(
    table: "DataFrame", values: FloatArray, axis: str, letters: str, used: list[str]
) -> FloatArray:
    """Whole degrees with their columns of minutes and seconds, and any with a column of hemispheres."""
    whole = not np.nan_to_num(values % 1).any()
    for names, parts in _SIXTIETHS.items() if whole else ():
        for column in columns_like(table, rf"({axis}) ?({names})")[:1]:
            values = values + np.copysign(np.nan_to_num(numbers(table, column)) / parts, values)
            used.append(column)
    # A bare 'direction' may be that of the flow, so that name needs the axis before it.
    for column in columns_like(table, rf"(({axis}) ?)?(hem\w*|[ne] ?[sw])|({axis}) ?(ref|dir\w*)"):
        found = np.array([cell.upper()[:1] for cell in filled_texts(table, column)])
        if (filled := set(found) - {""}) and filled <= set(letters):
            values = np.where(found == letters[1], -np.abs(values), values)
            used.append(column)
    return values


def _from_one(table: "DataFrame", column: str) -> Positions:
    cells = filled_texts(table, column)
    if any(map(is_geometry, cells[:200])):
        return _from_geometries(table, column, cells)
    values = np.full((len(cells), 2), np.nan)
    east_first = bool(re.match(rf"({_LON}|x|east)", plain(column)))
    for position, cell in enumerate(cells):
        if pair := parse_pair(cell):
            (first, letter), (second, _) = pair
            # Without a letter or a name to go by, degrees come latitude first and metres easting first.
            as_written = letter in "EW" if letter else east_first or max(abs(first), abs(second)) > 360
            values[position] = (first, second) if as_written else (second, first)
        elif cell:
            cause = "is not a pair of coordinates. Write it as in 53.96, -1.08."
            raise bad_cell(table, column, position, cause)
    return Positions(values, [column], not (np.abs(values) > 360).any())


def _from_geometries(table: "DataFrame", column: str, cells: list[str]) -> Positions:
    geometries, codes = np.full(len(cells), None), set()
    for position, cell in enumerate(cells):
        geometries[position], code = parse_geometry(cell) if cell else (None, None)
        codes |= {code} if code else set()
        if cell and geometries[position] is None:
            cause = (
                "is not a valid geometry; a spreadsheet may have cut it short. Correct it, or leave it empty."
            )
            raise bad_cell(table, column, position, cause)
    if len(codes) > 1:
        raise _several_systems(table, codes)
    return Positions(geometries, [column], False, codes.pop() if codes else None)
