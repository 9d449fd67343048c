"""Coordinate reference systems, which pass around as WKT. None stands for plain local metres."""

import re
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.compute.cores import spread
from floodprone.errors import InputError

if TYPE_CHECKING:
    from pyproj import CRS, Transformer

WGS84 = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],'
    'UNIT["degree",0.0174532925199433],AXIS["Latitude",NORTH],AXIS["Longitude",EAST],AUTHORITY["EPSG","4326"]]'
)
_POINTS_FOR_A_THREAD = 250_000
_USUAL_SHIFT_M = 200
Bounds = tuple[float, float, float, float]

# A PROJ string or WKT can name a file or an address: as its definition, or as a datum grid.
_NAMES_A_FILE = re.compile(r"""(?i)(?:init|grids|file|model)\s*=\s*\S*[/\\]|(?:GRIDS|FILE\[)[^\]]*[/\\]""")


@lru_cache(maxsize=64)
def crs_object(wkt: str) -> "CRS":
    from pyproj import CRS

    return CRS(wkt)


def _parse(text: str, name: str) -> "CRS":
    from pyproj.exceptions import ProjError

    if _NAMES_A_FILE.search(text):
        raise InputError(f"{name}: its CRS names another file. State it with `crs: EPSG:CODE`.")
    try:
        return crs_object(f"EPSG:{text}" if text.isdecimal() else text.strip())
    except ProjError:
        raise InputError(
            f"{name}: '{text[:80]}' is not a known CRS. State it with `crs: EPSG:CODE`."
        ) from None


def parse_crs(text: str, name: str) -> str:
    """The horizontal part of an EPSG code, WKT or PROJ string, as WKT."""
    crs = _parse(text, name)
    if crs.is_compound:
        crs = crs.sub_crs_list[0]
    elif len(crs.axis_info) > 2:
        crs = crs.to_2d()
    if crs.is_vertical or crs.is_geocentric:
        raise InputError(f"{name}: '{crs.name}' is not a map's CRS. State one with `crs: EPSG:CODE`.")
    return str(crs.to_wkt())


def height_unit_m(text: str, name: str) -> float | None:
    """Metres in one unit of the CRS's vertical axis, negative for a depth; None if it has none."""
    for axis in _parse(text, name).axis_info:
        if axis.direction in ("up", "down"):
            return float(axis.unit_conversion_factor) * (1 if axis.direction == "up" else -1)
    return None


def is_geographic(wkt: str | None) -> bool:
    return wkt is not None and bool(crs_object(wkt).is_geographic)


def is_local(wkt: str | None) -> bool:
    """True where nothing ties the coordinates to the earth."""
    return wkt is None or crs_object(wkt).geodetic_crs is None


def map_unit(wkt: str | None) -> tuple[str, float]:
    """The name of the CRS's unit, and its length in metres (in radians if it is an angle)."""
    axes = crs_object(wkt).axis_info if wkt else []
    return (axes[0].unit_name, axes[0].unit_conversion_factor) if axes else ("metre", 1.0)


@lru_cache(maxsize=64)
def same_crs(a: str | None, b: str | None) -> bool:
    if a == b or a is None or b is None:
        return a == b
    return bool(crs_object(a).equals(crs_object(b), ignore_axis_order=True))


def crs_name(wkt: str | None) -> str:
    if wkt is None:
        return "local metres (no CRS)"
    crs = crs_object(wkt)
    code = crs.to_json_dict().get("id")
    return f"{crs.name} ({code['authority']}:{code['code']})" if code else str(crs.name)


@lru_cache(maxsize=32)
def _with_datum_shift(source: str, target: str) -> "Transformer | None":
    """Left to itself, PROJ shifts nothing outside the regions that a datum's shifts were published for."""
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    try:
        return Transformer.from_crs(source, target, always_xy=True, allow_ballpark=False)
    except ProjError:
        return None


def require_datum_shift(name: str, source: str | None, target: str | None, cell_m: float) -> None:
    """Refuse two datums with no known shift between them, if it could move a place by half a cell."""
    if not source or not target or same_crs(source, target) or cell_m > 2 * _USUAL_SHIFT_M:
        return
    datums = [crs_object(wkt).datum for wkt in (source, target)]
    shapes = [crs_object(wkt).ellipsoid for wkt in (source, target)]
    # Datums on GRS 80 agree to a metre or two, and a sphere only stands in for one of them.
    old = [e for e in shapes if e and e.inverse_flattening and abs(e.semi_major_metre - 6_378_137) > 1]
    alike = datums[0] == datums[1] or (len(old) == 2 and old[0].semi_major_metre == old[1].semi_major_metre)
    if old and not alike and not _with_datum_shift(source, target):
        raise InputError(
            f"{name}: no shift is published between its datum, in {crs_name(source)}, and the map's, in "
            f"{crs_name(target)}, so it could lie {_USUAL_SHIFT_M} m out. Convert it with the local "
            "parameters, or state the older system's `crs:` as a PROJ string with +towgs84."
        )


@lru_cache(maxsize=32)
def _transformer(source: str, target: str) -> "Transformer":
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    try:
        return _with_datum_shift(source, target) or Transformer.from_crs(source, target, always_xy=True)
    except ProjError:
        raise InputError(
            f"No conversion is known from {crs_name(source)} to {crs_name(target)}. "
            "State the true CRS of each input with `crs:`."
        ) from None


def transform(x: Array, y: Array, source: str | None, target: str | None) -> tuple[FloatArray, FloatArray]:
    """Points in the target CRS, east first; not finite where it cannot hold them."""
    x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
    if source is None or target is None or same_crs(source, target):
        return x, y
    if source == WGS84:  # Finding a datum's shifts takes 50 ms, so one transformer serves both ways.
        move = partial(_transformer(target, source).transform, direction="INVERSE", inplace=True)
    else:
        move = partial(_transformer(source, target).transform, inplace=True)
    # pyproj takes an array of one element for a scalar.
    east, north = np.append(x, (np.nan,) * 2), np.append(y, (np.nan,) * 2)
    parts = 1 + east.size // _POINTS_FOR_A_THREAD
    spread(lambda xy: move(*xy), zip(np.array_split(east, parts), np.array_split(north, parts), strict=True))
    return east[:-2].reshape(x.shape), north[:-2].reshape(y.shape)


def near_longitude(longitudes: Array, middle: float) -> FloatArray:
    """The same meridians, written within 180 degrees of `middle`."""
    with np.errstate(invalid="ignore"):
        return np.asarray(longitudes - 360 * np.round((longitudes - middle) / 360))


def within_degrees(bounds: Bounds) -> bool:
    west, south, east, north = bounds
    return west >= -181 and east <= 361 and south >= -91 and north <= 91


def extent_text(bounds: Bounds) -> str:
    digits = 4 if within_degrees(bounds) else 0
    west, south, east, north = (f"{value:.{digits}f}" for value in bounds)
    return f"x {west} to {east}, y {south} to {north}"
