"""The geometries, attributes and CRS of a vector file."""

from dataclasses import replace

from floodprone.errors import InputError
from floodprone.files import archives, formats, limits, references
from floodprone.files.formats import Staged, staged
from floodprone.files.tables.opening import name_columns
from floodprone.files.vectors.geojson import read_geojson
from floodprone.files.vectors.kml import read_kml
from floodprone.files.vectors.point_layers import LONG_LAYER, read_point_layer
from floodprone.files.vectors.vector_file import VectorFile, choose_layer
from floodprone.recipe.inputs import Source
from floodprone.store.blobs import Input


def read_vector_file(source: Source, file: Staged) -> VectorFile:
    """Its attributes are a table in the form that `tables.columns` describes."""
    read = {formats.GEOJSON: read_geojson, formats.KML: read_kml}.get(file.format, _read_with_gdal)
    content = read(file, source.encoding)
    attributes = content.attributes.set_axis(range(1, len(content.attributes) + 1))
    decimal = None if read is _read_with_gdal else "."
    table = name_columns(source, file.name, attributes, list(map(str, attributes.columns)), decimal)
    # A GeoPackage cannot go without a CRS, and has two that stand for none.
    return replace(
        content, attributes=table, crs=None if "Undefined " in str(content.crs)[:40] else content.crs
    )


def layer_names(source: Source, input: Input) -> list[str]:
    """The shapefiles in a zip, or else its GeoJSON files; the layers of a GeoPackage; or nothing."""
    main = input.files.get(input.main)
    if main and input.main.lower().endswith(".zip"):
        members = list(archives.list_members(input.name, main.path()))
        found = ([m for m in members if m.lower().endswith(ends)] for ends in (".shp", (".json", ".geojson")))
        return next(filter(None, found), [])
    if not input.main.lower().endswith(".gpkg"):
        return []
    import pyogrio

    with staged(source, input) as file:
        if file.format is not formats.GEOPACKAGE:
            return []
        references.refuse_in_geopackage(file)
        try:
            return [name for name, kind in pyogrio.list_layers(file.path) if kind]
        except pyogrio.errors.DataSourceError as error:
            raise file.unreadable(error) from None


def _read_with_gdal(file: Staged, encoding: str | None) -> VectorFile:
    import pyogrio
    from pyogrio import errors

    if file.format is formats.GEOPACKAGE:
        references.refuse_in_geopackage(file)
    if file.format is formats.SHAPEFILE:
        _require_whole_shapefile(file)
    try:
        layer = None
        if file.format in (formats.GEOPACKAGE, formats.GEODATABASE):
            layer = choose_layer(file, [name for name, kind in pyogrio.list_layers(file.path) if kind])
        return _read_layer(file, layer, encoding if file.format is formats.SHAPEFILE else None)
    except (errors.DataSourceError, errors.DataLayerError) as error:
        raise file.unreadable(error) from None
    except (UnicodeError, LookupError):
        raise InputError(
            f"{file.name}: its text cannot be decoded. State its `encoding: NAME`, such as cp1252 or gbk."
        ) from None
    except ValueError as error:
        raise InputError(
            f"{file.name}: one of its dates is impossible ({error}). Correct or clear it."
        ) from None


def _read_layer(file: Staged, layer: str | None, encoding: str | None) -> VectorFile:
    import pandas as pd
    import pyogrio
    import shapely

    info = pyogrio.read_info(file.path, layer, encoding)
    declared, of_points = info["features"], str(info["geometry_type"]).startswith("Point")
    long = of_points and LONG_LAYER <= declared <= limits.MAX_FEATURES
    if long and (points := read_point_layer(file.path, layer, encoding, declared)):
        return points
    meta, _, wkb, fields = pyogrio.raw.read(
        file.path,
        layer,
        encoding=encoding,
        force_2d=True,
        datetime_as_string=True,
        max_features=limits.MAX_FEATURES + 1,
    )
    if wkb is None:
        raise InputError(f"{file.name}: it has no geometries. Export it again with them.")
    limits.require_at_most(
        file.name, len(wkb), limits.MAX_FEATURES, "or more features", "Clip it to the area."
    )
    if file.format is formats.FLATGEOBUF and len(wkb) < declared:
        raise file.unreadable("it holds fewer features than it declares")
    attributes = pd.DataFrame(dict(enumerate(fields)), range(len(wkb))).set_axis(meta["fields"], axis=1)
    return VectorFile(shapely.from_wkb(wkb, on_invalid="fix"), attributes, meta["crs"], layer or "")


def _require_whole_shapefile(file: Staged) -> None:
    """GDAL reads a cut shapefile without complaint, with null in place of what is lost."""
    if not file.path.with_suffix(".shx").exists():
        raise InputError(f"{file.name}: its .shx file is missing. Keep .shp, .shx, .dbf and .prj together.")
    for suffix in (".shp", ".shx", ".dbf"):
        if (path := file.path.with_suffix(suffix)).exists():
            with path.open("rb") as stream:
                head = stream.read(32)
            records, start, length = (
                int.from_bytes(head[a:b], "little") for a, b in ((4, 8), (8, 10), (10, 12))
            )
            declared = (
                start + records * length if suffix == ".dbf" else 2 * int.from_bytes(head[24:28], "big")
            )
            if path.stat().st_size < max(declared, 32):
                raise file.unreadable(f"its {suffix} has {path.stat().st_size:,} of {declared:,} bytes")
