"""Polygons as GeoPackage, Shapefile, GeoJSON and KMZ, written as they come."""

import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import shapely

from floodprone.compute.arrays import Array
from floodprone.errors import InputError
from floodprone.exports.polygons import ClassPolygons, Polygoniser
from floodprone.files.names import distinct_names, safe_name
from floodprone.geo.crs import is_local
from floodprone.maps.styles import Swatches

MOST_SHAPEFILE_BYTES = 2**31 - 1
_KML_OPACITY = "b3"


def write_polygons(layers: list[Polygoniser], path: Path, title: str) -> None:
    """A format that holds one layer has the first at `path`, and each other in a file beside it."""
    suffix = path.suffix.lower()
    if suffix in (".kmz", ".geojson") and is_local(layers[0].grid.crs):
        raise InputError(
            f"{path.name}: this format holds longitudes and latitudes, and the map has no CRS. "
            "Export a .gpkg or .shp, or run again with the DEM's `crs:`."
        )
    if suffix == ".kmz":
        return _write_kmz(layers, path, title)
    names = distinct_names(safe_name(polygons.layer.name) for polygons in layers)
    for position, (polygons, name) in enumerate(zip(layers, names, strict=True)):
        own = path.with_stem(f"{path.stem}_{name}") if position else path
        if suffix == ".gpkg":
            _write_with_gdal(polygons, path, "GPKG", name)
        elif suffix == ".shp":
            _write_with_gdal(polygons, own, "ESRI Shapefile", None)
        else:
            _write_geojson(polygons, own)


def _columns(batch: ClassPolygons, style: Swatches) -> dict[str, Array]:
    entries = np.empty((256, 2), object)
    entries[list(style.entries)] = list(style.entries.values())
    return {
        "class": batch.classes.astype(np.int32),
        "name": entries[batch.classes, 0],
        "colour": entries[batch.classes, 1],
        "area_km2": batch.areas_km2.round(12),
    }


def _write_with_gdal(polygons: Polygoniser, path: Path, driver: str, layer: str | None) -> None:
    from pyogrio import raw

    def write(batch: ClassPolygons, append: bool) -> None:
        columns = _columns(batch, polygons.layer.style)
        raw.write(
            str(path),
            shapely.to_wkb(batch.geometries),
            list(columns.values()),
            list(columns),
            layer=layer,
            driver=driver,
            geometry_type="Polygon",
            crs=polygons.grid.crs,
            append=append,
        )

    write(ClassPolygons(np.empty(0, object), np.empty(0, np.uint8), np.empty(0)), append=False)
    for batch in polygons.batches(in_degrees=False):
        write(batch, append=True)
        if (
            driver != "GPKG"
            and max(part.stat().st_size for part in path.parent.iterdir()) > MOST_SHAPEFILE_BYTES
        ):
            raise InputError(
                f"{path.name}: a Shapefile cannot pass 2 GB. Export a .gpkg, or raise --min-cells."
            )


def _features(polygons: Polygoniser) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each polygon as GeoJSON's text, with its attributes."""
    for batch in polygons.batches(in_degrees=True):
        columns = _columns(batch, polygons.layer.style)
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        for geometry, row in zip(shapely.to_geojson(batch.geometries), rows, strict=True):
            yield geometry, dict(zip(columns, row, strict=True))


def _write_geojson(polygons: Polygoniser, path: Path) -> None:
    """GDAL would parse the whole file again to add each batch."""
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{{"type":"FeatureCollection","name":{json.dumps(polygons.layer.name)},"features":[')
        for position, (geometry, row) in enumerate(_features(polygons)):
            properties = json.dumps(row, ensure_ascii=False, separators=(",", ":"))
            file.write(",\n" if position else "\n")
            file.write(f'{{"type":"Feature","properties":{properties},"geometry":{geometry}}}')
        file.write("\n]}\n")


def _write_kmz(layers: list[Polygoniser], path: Path, title: str) -> None:
    """GDAL's driver holds the whole document in memory."""
    document = path.with_name("doc.kml")
    with document.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2">')
        file.write(f"<Document><name>{_xml(title)}</name>\n")
        for number, polygons in enumerate(layers):
            for code, (_, colour) in polygons.layer.style.entries.items():
                file.write(f'<Style id="s{number}-{code}">{_kml_fill(colour)}</Style>\n')
        for number, polygons in enumerate(layers):
            shown = f"<visibility>{int(number == 0)}</visibility>"
            file.write(f"<Folder><name>{_xml(polygons.layer.name)}</name>{shown}\n")
            names = {code: _xml(name) for code, (name, _) in polygons.layer.style.entries.items()}
            for geometry, row in _features(polygons):
                data = "".join(
                    f'<Data name="{key}"><value>{row[key]}</value></Data>' for key in ("class", "area_km2")
                )
                file.write(
                    f"<Placemark><name>{names[row['class']]}</name>{shown}"
                    f"<styleUrl>#s{number}-{row['class']}</styleUrl>"
                    f"<ExtendedData>{data}</ExtendedData>{_kml_polygon(geometry)}</Placemark>\n"
                )
            file.write("</Folder>\n")
        file.write("</Document></kml>\n")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(document, document.name)
    document.unlink()


def _xml(text: str) -> str:
    """XML cannot hold a control character, even escaped."""
    return escape(re.sub(r"[\x00-\x1f]", " ", text))


def _kml_fill(colour: str) -> str:
    blue_green_red = bytes.fromhex(colour[1:])[::-1].hex()
    return f"<PolyStyle><color>{_KML_OPACITY}{blue_green_red}</color><outline>0</outline></PolyStyle>"


def _kml_polygon(geojson: str) -> str:
    rings = geojson[geojson.index("[[[") + 3 : geojson.rindex("]]]")].split("]],[[")
    shell, *holes = (
        f"<LinearRing><coordinates>{ring.replace('],[', ' ')}</coordinates></LinearRing>" for ring in rings
    )
    inner = "".join(f"<innerBoundaryIs>{hole}</innerBoundaryIs>" for hole in holes)
    return f"<Polygon><outerBoundaryIs>{shell}</outerBoundaryIs>{inner}</Polygon>"
