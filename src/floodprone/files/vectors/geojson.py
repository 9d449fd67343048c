"""GeoJSON and Esri JSON. They are parsed here, because GDAL would fetch an address given as their CRS."""

import json
from array import array
from typing import Any

import numpy as np

from floodprone.compute.arrays import Array, IntArray
from floodprone.errors import InputError
from floodprone.files.formats import Staged
from floodprone.files.text import read_text
from floodprone.files.vectors import esri_json
from floodprone.files.vectors.geometry_cells import from_geojson, point_of
from floodprone.files.vectors.vector_file import Records, VectorFile
from floodprone.geo.crs import WGS84
from floodprone.geo.locating import boxes_of


class _Features:
    """Takes each feature as soon as it is parsed, since a million of them as dicts would fill a gigabyte."""

    def __init__(self, name: str) -> None:
        self.records = Records(name)
        self._points = array("d")
        self._shapes: dict[int, Any] = {}

    def add(self, feature: dict[str, Any]) -> int:
        """The feature's position. A geometry may stand alone."""
        geometry = feature if "coordinates" in feature or "geometries" in feature else feature["geometry"]
        position = len(self._points) // 2
        if geometry and geometry["type"] == "Point":
            self._points.extend(point_of(geometry["coordinates"]) or (np.nan, np.nan))
        else:
            self._points.extend((np.nan, np.nan))
            if geometry:
                self._shapes[position] = from_geojson(geometry)
        self.records.add(dict(feature.get("properties") or {}))
        return position

    def take(self, member: dict[str, Any]) -> dict[str, Any] | int:
        """A feature with a CRS is left, as it is the whole document."""
        is_feature = member.get("type") == "Feature" and "geometry" in member and "crs" not in member
        return self.add(member) if is_feature else member

    def geometries(self, order: IntArray) -> Array:
        import shapely

        found: Array = np.frombuffer(self._points).reshape(-1, 2)
        if self._shapes:
            missing, found = np.isnan(found[:, 0]), shapely.points(found)
            found[missing] = None
            found[list(self._shapes)] = list(self._shapes.values())
        return found[order]


def read_geojson(file: Staged, encoding: str | None) -> VectorFile:
    import shapely

    features = _Features(file.name)
    try:
        document = json.loads(
            read_text(file.name, file.path, encoding), object_hook=features.take, strict=False
        )
        if isinstance(document, int):
            document = {"type": "FeatureCollection", "features": [document]}
        elif "type" not in document and {"features", "error"} & set(document):
            document = esri_json.as_geojson(file.name, document)
        listed = document["features"] if document["type"] == "FeatureCollection" else [document]
        order = np.array([f if isinstance(f, int) else features.add(f) for f in listed], np.int64)
        geometries, attributes = features.geometries(order), features.records.table().iloc[order]
        declared = (document.get("crs") or {}).get("properties", {})
        # The standard asks for degrees, but many programs write a map's own coordinates and name no CRS.
        in_degrees = not declared and np.sum(np.abs(boxes_of(geometries)) > 360) <= len(geometries)
        crs = str(declared.get("name") or declared.get("code") or (WGS84 if in_degrees else ""))
    except KeyError as error:
        raise InputError(
            f"{file.name}: it is JSON but not GeoJSON: it lacks {error}. Export it as GeoJSON."
        ) from None
    except (
        ValueError,
        TypeError,
        AttributeError,
        IndexError,
        RecursionError,
        shapely.errors.ShapelyError,
    ) as error:
        raise file.unreadable(error) from None
    return VectorFile(geometries, attributes, crs)
