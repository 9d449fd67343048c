"""Rasters, vectors and tables as the files that users open."""

import csv
import errno
import io
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.compute.cores import core_count
from floodprone.compute.process import quiet_libraries
from floodprone.errors import FloodproneError
from floodprone.geo.raster import Raster
from floodprone.store.blobs import Blob

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# The apostrophe that is put before such text, for whatever reads a table back.
FORMULA_GUARD = r"^'(?= *[-=+@\t\r])"
_GDAL_CACHE_BYTES = 64 << 20


@contextmanager
def _telling_a_full_disk(folder: Path, wanted_bytes: int) -> Iterator[None]:
    """GDAL reports a full disk in a dozen ways, none of which names it."""
    try:
        yield
    except Exception as error:
        if isinstance(error, FloodproneError) or shutil.disk_usage(folder).free > wanted_bytes + (16 << 20):
            raise
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder)) from error


def write_raster(
    raster: Raster, path: Path, description: str = "", palette: Mapping[int, tuple[int, ...]] | None = None
) -> None:
    """A cloud-optimised GeoTIFF, written a tile at a time, and as a BigTIFF if it may pass 4 GB."""
    import rasterio
    import rasterio.shutil
    from rasterio.windows import Window

    grid, floats = raster.grid, np.dtype(raster.dtype).kind == "f"
    place = {"height": grid.height, "width": grid.width, "crs": grid.crs, "transform": grid.transform}
    band = {"count": 1, "dtype": raster.dtype, "nodata": raster.nodata}
    blocks = {"tiled": True, "blockxsize": 512, "blockysize": 512, "bigtiff": "if_safer"}
    raw_bytes = grid.size * np.dtype(raster.dtype).itemsize
    # The COG driver can only copy, so the tiles are gathered in a plain file first.
    with (
        TemporaryDirectory(dir=path.parent) as folder,
        rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES),
        _telling_a_full_disk(path.parent, 2 * raw_bytes),
    ):
        plain = Path(folder, "plain.tif")
        with rasterio.open(plain, "w", driver="GTiff", **place, **band, **blocks) as file:
            file.set_band_description(1, description)
            if palette:
                file.write_colormap(1, palette)
            for window, values in raster.each_tile():
                file.write(values, 1, window=Window(window.column, window.row, window.width, window.height))
        if plain.stat().st_size < raw_bytes:  # A write that fails as the file closes raises nothing.
            raise OSError(f"{plain} was cut short")
        rasterio.shutil.copy(
            plain,
            Path(folder, "whole.tif"),
            driver="COG",
            compress="deflate",
            level=1,
            bigtiff="if_safer",
            resampling="average" if floats else "nearest",
            num_threads=core_count(),
        )
        Path(folder, "whole.tif").replace(path)


def raster_blob(
    raster: Raster, description: str = "", palette: Mapping[int, tuple[int, ...]] | None = None
) -> Blob:
    return Blob.written_by(lambda path: write_raster(raster, path, description, palette), ".tif")


def csv_blob(rows: Sequence[Mapping[str, Any]]) -> Blob:
    """A table that a spreadsheet opens with its accents intact and none of its text as a formula."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    lines: list[list[Any]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    csv.writer(text).writerows([_cell(value) for value in line] for line in lines)
    data = text.getvalue()
    return Blob.of_bytes(data.encode("ascii" if data.isascii() else "utf-8-sig"))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) else value
    return "" if value is None or value != value else value


def gpkg_blob(layer: str, geometries: Array, columns: Mapping[str, Array], crs: str | None) -> Blob:
    """A GeoPackage of shapely geometries. GDAL writes Arrow columns twice as fast as numpy's."""
    import nanoarrow
    import shapely
    from pyogrio import raw

    geometries, kind = _of_one_type(geometries)
    fields = {"geom": nanoarrow.c_array(shapely.to_wkb(geometries).tolist(), nanoarrow.large_binary())}
    # SQLite ignores letter case, and keeps two names for itself.
    taken = {"fid", "geom"}
    for name, values in columns.items():
        while name.casefold() in taken:
            name += "_"
        fields[name] = _arrow_column(values)
        taken.add(name.casefold())
    schema = nanoarrow.struct({name: field.schema for name, field in fields.items()})
    table = nanoarrow.c_array_from_buffers(schema, len(geometries), [None], children=fields.values())

    def write(path: Path) -> None:
        with quiet_libraries(), _telling_a_full_disk(path.parent, _GDAL_CACHE_BYTES):
            raw.write_arrow(nanoarrow.ArrayStream(table), str(path), layer, "GPKG", "geom", kind, crs)

    return Blob.written_by(write, ".gpkg")


def _of_one_type(geometries: Array) -> tuple[Array, str]:
    """The geometries, with polygons among multipolygons made such, and GDAL's name for their type."""
    import shapely

    ids = shapely.get_type_id(geometries)
    kinds = {(0,): "Point", (3,): "Polygon", (6,): "MultiPolygon", (3, 6): "MultiPolygon"}
    kind = kinds.get(tuple(np.unique(ids).tolist()), "Unknown")
    if kind == "MultiPolygon":
        geometries, single = geometries.copy(), ids == shapely.GeometryType.POLYGON
        geometries[single] = shapely.multipolygons(geometries[single, None])
    return geometries, kind


def _arrow_column(values: Array) -> Any:
    import nanoarrow

    if values.dtype == bool:
        return nanoarrow.c_array(values.tolist(), nanoarrow.bool_())
    if values.dtype.kind in "iuf":
        # GDAL would store the widest unsigned integers as floats, which round long ids.
        numbers = np.ascontiguousarray(values, np.int64 if values.dtype == np.uint64 else None)
        arrow_type = getattr(nanoarrow, numbers.dtype.name)()
        return nanoarrow.c_array_from_buffers(arrow_type, len(numbers), [None, numbers])
    return nanoarrow.c_array([None if value is None else str(value) for value in values], nanoarrow.string())
