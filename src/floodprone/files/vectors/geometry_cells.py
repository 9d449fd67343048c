"""Geometries written out as text: WKT, hexadecimal WKB and GeoJSON."""

import json
import re
from typing import Any

_WKT = re.compile(
    r"(?i)(srid=(\d+);)?\s*(((multi)?(point|linestring|polygon)|geometrycollection)[\s(zm].*)", re.S
)
_WKB = re.compile(r"(?i)(0[01][0-9a-f]{40,})")
_DEPTHS = {"Point": 0, "LineString": 1, "Polygon": 2}


def is_geometry(cell: str) -> bool:
    return bool(_WKT.match(cell) or _WKB.fullmatch(cell)) or (
        cell.startswith("{") and '"coordinates"' in cell
    )


def parse_geometry(cell: str) -> tuple[Any, str | None]:
    """The geometry, or None if the text is not a whole one, and the EPSG code that the text declares."""
    import shapely

    if match := _WKT.match(cell):
        return shapely.from_wkt(match[3], on_invalid="fix"), match[2]
    if _WKB.fullmatch(cell):
        geometry = shapely.from_wkb(cell, on_invalid="fix")
        return geometry, str(code) if (code := shapely.get_srid(geometry)) > 0 else None
    try:
        return from_geojson(json.loads(cell)), None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, shapely.errors.ShapelyError):
        return None, None


def from_geojson(geometry: dict[str, Any] | None) -> Any:
    """Flat, even where only some vertices have heights; None for a null or empty geometry."""
    import shapely
    from shapely.geometry import shape

    if not geometry:
        return None
    if geometry["type"] == "GeometryCollection":
        return shapely.GeometryCollection(
            [part for part in map(from_geojson, geometry["geometries"]) if part]
        )
    kind, coordinates = geometry["type"], geometry["coordinates"]
    depth = _DEPTHS[kind.removeprefix("Multi")] + kind.startswith("Multi")
    if not coordinates or (depth == 0 and point_of(coordinates) is None):
        return None
    return shape({"type": kind, "coordinates": _flat(coordinates, depth)})


def point_of(coordinates: list[Any] | None) -> tuple[float, float] | None:
    if not coordinates or coordinates[0] in (None, "") or coordinates[1] in (None, ""):
        return None
    return float(coordinates[0]), float(coordinates[1])


def _flat(coordinates: list[Any], depth: int) -> Any:
    if depth == 0:
        return float(coordinates[0]), float(coordinates[1])
    return [_flat(part, depth - 1) for part in coordinates if part]
