"""KML. It is parsed here, because GDAL would fetch the addresses that it can name."""

from typing import Any
from xml.etree import ElementTree

import numpy as np

from floodprone.errors import InputError
from floodprone.files.formats import Staged
from floodprone.files.text import read_text
from floodprone.files.vectors.vector_file import Records, VectorFile, choose_layer
from floodprone.geo.crs import WGS84
from floodprone.notes import Note


def read_kml(file: Staged, encoding: str | None) -> VectorFile:
    import shapely

    try:
        root = ElementTree.fromstring(read_text(file.name, file.path, encoding).strip())
        folders = {
            _text(f, "name"): f for f in (*root.iterfind(".//{*}Document"), *root.iterfind(".//{*}Folder"))
        }
        inside = folders[choose_layer(file, list(folders))] if file.layer else root
        folder_of = {
            mark: name for name, folder in folders.items() for mark in folder.iterfind("{*}Placemark")
        }
        marks = inside.findall(".//{*}Placemark")
        geometries = [_geometry(mark) for mark in marks]
    except (ElementTree.ParseError, ValueError, LookupError, shapely.errors.ShapelyError) as error:
        raise file.unreadable(error) from None
    records, notes = Records(file.name), []
    for mark in marks:
        records.add({"folder": folder_of.get(mark, "")} | _attributes(mark))
    if root.find(".//{*}NetworkLink") is not None:
        text = "It links to other files, which are never fetched. Save their content in it."
        if not marks:
            raise InputError(f"{file.name}: {text}")
        notes.append(Note(file.name, "warning", text))
    return VectorFile(np.array(geometries, object), records.table(), WGS84, notes=notes)


def _text(element: ElementTree.Element, path: str) -> str:
    return element.findtext("/".join(f"{{*}}{tag}" for tag in path.split("/")), "").strip()


def _attributes(mark: ElementTree.Element) -> dict[str, str]:
    date = _text(mark, "TimeStamp/when") or _text(mark, "TimeSpan/begin")
    values = {"name": _text(mark, "name"), "description": _text(mark, "description"), "date": date}
    values = {name: text for name, text in values.items() if text}
    values |= {data.get("name", ""): _text(data, "value") for data in mark.iterfind(".//{*}Data")}
    return values | {data.get("name", ""): data.text or "" for data in mark.iterfind(".//{*}SimpleData")}


def _geometry(mark: ElementTree.Element) -> Any:
    import shapely

    def lines(element: ElementTree.Element, path: str) -> list[list[tuple[float, ...]]]:
        found = (",".join(map(str.strip, (node.text or "").split(","))) for node in element.iterfind(path))
        return [[tuple(map(float, p.split(",")[:2])) for p in text.split()] for text in found if text.strip()]

    parts = [shapely.Point(line[0]) for line in lines(mark, ".//{*}Point/{*}coordinates")]
    parts += [shapely.LineString(line) for line in lines(mark, ".//{*}LineString/{*}coordinates")]
    parts += [shapely.Polygon(ring) for ring in lines(mark, "{*}LinearRing/{*}coordinates")]
    for polygon in mark.iterfind(".//{*}Polygon"):
        holes = lines(polygon, "{*}innerBoundaryIs//{*}coordinates")
        parts += [
            shapely.Polygon(ring, holes) for ring in lines(polygon, "{*}outerBoundaryIs//{*}coordinates")
        ]
    if len({part.geom_type for part in parts}) != 1:
        return shapely.GeometryCollection(parts)
    several = (shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)
    return parts[0] if len(parts) == 1 else several[shapely.get_dimensions(parts[0])](parts)
