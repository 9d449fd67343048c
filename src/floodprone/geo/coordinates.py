"""Where a table's rows are: in two columns, one column of pairs, or one of WKT."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from floodprone.arrays import Array, FloatArray
from floodprone.errors import InputError
from floodprone.geo.columns import (
    MISSING,
    bad_cell,
    columns_like,
    find_column,
    listed,
    plain,
    table_name,
    texts,
)
from floodprone.geo.numbers import SIGNS, numbers, readings
from floodprone.recipe.inputs import Source

if TYPE_CHECKING:
    from pandas import DataFrame

_LON = r"lon|long|lng|longitude?|longitudine|lange(ngrad)?|laenge|kinh do|经度"
_LAT = r"lat|latitude?|latitudine|breite(ngrad)?|vi do|纬度"
_FILLER = r"dd|dms|deg|degrees?|dec|decimal|wgs ?(19)?84|gps|point|coord(inate|enada)?s?|m|ft|utm|[ensw]"
# East, north, and whether the names mean degrees. Earlier pairs are preferred.
_PAIRS = (
    (_LON, _LAT, True),
    (r"east|easting|eastings|rechtswert|este", r"north|northing|northings|hochwert|norte", False),
    (r"x|xcoord|coordx|pointx", r"y|ycoord|coordy|pointy", False),
    (r"e", r"n", False),
)
_GEOMETRY = r"wkt|(the )?geom(etry)?( wkt)?|wkt geom|shape|geo"
_ONE_COLUMN = rf"(({_LAT})|({_LON})|x|y) ?({_LAT}|{_LON}|x|y)( .*)?|(geo ?|gps )?(coord(inate)?s?|location|position|point)|gps"
_NUMBER = r"\d+(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"(?i)(?P<before>[NSEW])?\s*(?P<sign>[+-])?\s*(?P<d>{_NUMBER})"
    rf"(?:(?:\s*(?:[°º˚*:-]|deg|d)\s*|\s+)(?P<m>{_NUMBER})(?:(?:\s*['′’´:m-]\s*|\s+)(?P<s>{_NUMBER}))?)?"  # noqa: RUF001
    r"""\s*(?:[°º˚'′’´"″”]+|deg)?\s*(?P<after>[NSEW]|north|south|east|west)?"""  # noqa: RUF001
)
_BETWEEN = (r"\s*[;/|]\s*", r",\s+", r"(?<=[NSEWnsew])[\s,]+", r"[\s,]+(?=[NSEWnsew])", r",", r"\s+")


@dataclass(frozen=True)
class Positions:
    """`geometries` has None for a row that gives none. `crs` is what the cells themselves declare."""

    geometries: Array
    columns: list[str]
    in_degrees: bool
    crs: str | None = None


def find_positions(source: Source, table: "DataFrame") -> Positions | None:
    """None if no column looks like a position."""
    if source.x or source.y:
        named = list(dict.fromkeys(find_column(table, name) for name in (source.x, source.y) if name))
        if len(named) == 1:
            return _from_one(table, named[0])
        return _from_two(table, *named, degrees=bool(re.search(rf"\b({_LAT}|{_LON})\b", plain(named[1]))))
    for loose in (False, True):
        pairs = [pair for pair in _PAIRS if not loose or pair[0] != "e"]
        for east, north, degrees in (
            pairs if not source.crs or _stated_degrees(source, table) else pairs[1:] + pairs[:1]
        ):
            if found := _named_pair(table, east, north, loose):
                return _from_two(table, *found, degrees=degrees)
        for column in table.columns if loose else columns_like(table, f"{_GEOMETRY}|{_ONE_COLUMN}"):
            filled = [cell for cell in texts(table.iloc[:200], column) if cell.lower() not in MISSING]
            fits = [_is_wkt(cell) or (not loose and _split_pair(cell) is not None) for cell in filled]
            if sum(fits) > len(fits) / 2:
                return _from_one(table, column)
    return None


def coordinate_columns(table: "DataFrame") -> list[str]:
    """Every column named like a coordinate, whether or not it was used as one."""
    axes = "|".join(axis for pair in _PAIRS[:3] for axis in pair[:2])
    return columns_like(table, rf"(.* )?({axes})( .*)?|{_GEOMETRY}")


def no_positions(table: "DataFrame") -> InputError:
    return InputError(
        f"{table_name(table)}: no columns of coordinates were found among {listed(table.columns, 30)}. "
        "Name them, as in {path: FILE, x: longitude, y: latitude}."
    )


def _stated_degrees(source: Source, table: "DataFrame") -> bool:
    from floodprone.geo.crs import is_geographic, parse_crs

    return is_geographic(parse_crs(source.crs or "", table_name(table)))


def _named_pair(table: "DataFrame", east: str, north: str, loose: bool) -> tuple[str, str] | None:
    """Loosely, two names that differ in the axis alone, such as EAST_ED50 and NORTH_ED50."""
    before, after = (r"(.* )?", r"( .*|\d+)?") if loose else (rf"(({_FILLER}) ?)*", rf"( ?({_FILLER}))*")
    xs, ys = (columns_like(table, f"{before}({axis}){after}") for axis in (east, north))
    pairs = [(x, y) for x in xs for y in ys if x != y]
    alike = [(x, y) for x, y in pairs if _without(east, x) == _without(north, y)]
    pairs = alike if loose or len(pairs) > 1 else pairs
    bare = [(x, y) for x, y in pairs if not _without(east, x)]
    pairs = bare or pairs
    if len(pairs) > 1 or (len(xs) > 1 and len(ys) == 1 and not loose and not bare):
        raise InputError(
            f"{table_name(table)}: several columns could be its coordinates ({listed(xs + ys)}). "
            f"Choose, as in {{path: FILE, x: {xs[0]}, y: {ys[0]}}}."
        )
    return (find_column(table, pairs[0][0]), find_column(table, pairs[0][1])) if pairs else None


def _without(axis: str, column: str) -> str:
    return re.sub(rf"\b({axis})(?![a-z])", "", plain(column)).strip()


def _angle(text: str) -> tuple[float, str] | None:
    """Decimal degrees and the hemisphere's letter, if it has one."""
    match = _ANGLE.fullmatch(text.translate(SIGNS).strip())
    if not match or (match["before"] and match["after"]):
        return None
    degrees, minutes, seconds = (float((match[part] or "0").replace(",", ".")) for part in "dms")
    letter = (match["before"] or match["after"] or " ")[0].upper().strip()
    if (
        max(minutes, seconds) > 60
        or (match["m"] and degrees % 1)
        or (match["sign"] == "-" and letter in ("N", "E"))
    ):
        return None
    negative = match["sign"] == "-" or letter in ("S", "W")
    return (degrees + minutes / 60 + seconds / 3600) * (-1 if negative else 1), letter


def _axis(table: "DataFrame", column: str, degrees: bool) -> tuple[FloatArray, set[str], bool]:
    """A column's values, the hemisphere letters in it, and whether it is written as angles."""
    cells = texts(table, column) if table[column].dtype.kind == "O" else []
    if not re.search(r"[^\d.,eE+\n-]|\d[eE]\n|\n[eE]\d|\d-\d", "\n".join(["", *cells, ""])) or all(
        cell.lower() in MISSING or readings(cell) for cell in cells
    ):
        part = table[[column]]
        if degrees and "," in "".join(cells):  # No angle reaches a thousand.
            part = part.assign(**{column: [cell.replace(",", ".") for cell in cells]})
        part.attrs |= {"decimal": "."} if degrees else {}
        values = numbers(part, column)
        # 'Longitude (W)' holds degrees west, unless its values are signed already.
        if degrees and re.search(r"\b([sw]|south|west)\b", plain(column)) and not (values < 0).any():
            values = -values
        return values, set(), False
    angles = [(np.nan, "") if cell.lower() in MISSING else _angle(cell) for cell in cells]
    if None in angles:
        cause = "is not a coordinate. Write a number, or an angle such as 53°57'36\"N, or leave it empty."
        raise bad_cell(table, column, angles.index(None), cause)
    values = np.array([angle[0] for angle in angles if angle])
    return values, {angle[1] for angle in angles if angle} - {""}, not (np.abs(values) > 360).any()


def _from_two(table: "DataFrame", east: str, north: str, degrees: bool) -> Positions:
    if degrees and _is_projected(table, north):
        degrees = False
    (x, x_letters, x_angles), (y, y_letters, y_angles) = (
        _axis(table, east, degrees),
        _axis(table, north, degrees),
    )
    if x_letters & {"N", "S"} and y_letters & {"E", "W"}:
        if x_letters & {"E", "W"} or y_letters & {"N", "S"}:
            raise InputError(
                f"{table_name(table)}: '{east}' and '{north}' each mix N/S with E/W. Correct them."
            )
        x, y = y, x
    for column in columns_like(table, r"(lat |lon |long )?(hemisphere|ns|n s|ew|e w|ref|dir)"):
        letters = np.array([cell.upper()[:1] for cell in texts(table, column)])
        if degrees and set(letters) <= {*"NSEW", ""}:
            x, y = np.where(letters == "W", -np.abs(x), x), np.where(letters == "S", -np.abs(y), y)
    return Positions(_points(x, y), [east, north], degrees or x_angles or y_angles)


def _is_projected(table: "DataFrame", column: str) -> bool:
    """People also call their eastings and northings 'lon' and 'lat'."""
    found = [
        min(map(abs, ways.values())) for cell in texts(table.iloc[:50], column) if (ways := readings(cell))
    ]
    return sum(value > 360 and value != 9999 for value in found) > len(found) / 2


def _points(x: FloatArray, y: FloatArray) -> Array:
    import shapely

    return np.where(np.isfinite(x + y), shapely.points(np.nan_to_num(x), np.nan_to_num(y)), None)  # type: ignore[call-overload]


def _is_wkt(cell: str) -> bool:
    return bool(
        re.match(r"(?i)(srid=\d+;)?\s*((multi)?(point|linestring|polygon)|geometrycollection)[\s(zm]", cell)
    )


def _split_pair(cell: str) -> list[tuple[float, str]] | None:
    for between in _BETWEEN:
        angles = [_angle(part) for part in re.split(between, cell.strip("()[] "))]
        if len(angles) == 2 and angles[0] and angles[1]:
            return [angles[0], angles[1]]
    return None


def _from_one(table: "DataFrame", column: str) -> Positions:
    cells = ["" if cell.lower() in MISSING else cell for cell in texts(table, column)]
    if any(map(_is_wkt, cells[:200])):
        return _from_wkt(table, column, cells)
    values = np.full((len(cells), 2), np.nan)
    east_first = bool(
        re.match(rf"({_LON}|x|east)", plain(column)) and not plain(column).startswith("location")
    )
    for position, cell in enumerate(cells):
        if cell and (pair := _split_pair(cell)) is None:
            raise bad_cell(
                table, column, position, "is not a pair of coordinates. Write it as in 53.96, -1.08."
            )
        if cell and pair:
            (first, letter), (second, _) = pair
            # Without a letter or a name to go by, degrees come latitude first and metres easting first.
            as_written = letter in "EW" if letter else east_first or max(abs(first), abs(second)) > 360
            values[position] = (first, second) if as_written else (second, first)
    return Positions(_points(*values.T), [column], not (np.abs(values) > 360).any())


def _from_wkt(table: "DataFrame", column: str, cells: list[str]) -> Positions:
    import shapely

    codes = {match[1] for cell in cells if (match := re.match(r"(?i)srid=(\d+);", cell))}
    if len(codes) > 1:
        raise InputError(
            f"{table_name(table)}: its rows have different SRIDs ({listed(sorted(codes))}). Use one."
        )
    geometries = shapely.from_wkt([cell.rpartition(";")[2] or None for cell in cells], on_invalid="fix")
    for position, cell in enumerate(cells):
        if cell and geometries[position] is None:
            cause = "is not valid WKT; a spreadsheet may have cut it short. Correct it, or leave it empty."
            raise bad_cell(table, column, position, cause)
    return Positions(geometries, [column], False, codes.pop() if codes else None)
