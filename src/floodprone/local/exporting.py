"""`floodprone.export`: a finished run in a form that can be handed on."""

import errno
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.compute.cores import core_count, machine_memory
from floodprone.compute.process import quiet_libraries
from floodprone.compute.scratch import scratch_folder, scratch_in
from floodprone.errors import InputError
from floodprone.exports.map_folder import MapFolder
from floodprone.exports.words import Words, read_words
from floodprone.geo.grid import Window
from floodprone.local.folder import check_folder, write_files
from floodprone.maps.classes import NO_CLASS
from floodprone.maps.styles import Swatches, class_style
from floodprone.recipe.loading import PathLike
from floodprone.store.blobs import Blob
from floodprone.tasks.pruning import cache_in_use, cache_store, parse_size
from floodprone.training.memory import MB, size_text

FORMATS = (".gpkg", ".shp", ".geojson", ".kmz", ".xlsx", ".pdf")
MIN_CELLS, MOST_MIN_CELLS = 4, 400
# Peaks on the Polish DEM, rounded up. Neither grows with the map.
_PROGRAM_BYTES, _BYTES_PER_BLOCK_CELL = 400 * MB, 120
_FLOOD_COLOUR = "#2171b5"


def export(
    run_folder: PathLike,
    out: PathLike,
    *,
    layer: str | None = None,
    min_cells: int = MIN_CELLS,
    words: Mapping[str, Any] | PathLike | None = None,
    title: str | None = None,
    logo: PathLike | None = None,
    paper: str = "A4",
    fonts: Sequence[PathLike] = (),
    memory: str | int | None = None,
) -> dict[str, Any]:
    """Write a run or a scenario as polygons, a workbook or a map sheet, by the suffix of `out`.

    Returns the `files` written, with the `layers` of polygons or the workbook's `sheets`.
    docs/exports.md and `floodprone export --help` describe the options.
    """
    out, suffix = Path(out), Path(out).suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"{out}: its ending chooses the format. End it with one of {', '.join(FORMATS)}.")
    if not 1 <= min_cells <= MOST_MIN_CELLS:
        raise InputError(
            f"--min-cells: {min_cells} is not from 1, which keeps every cell, to {MOST_MIN_CELLS}."
        )
    if paper.upper() not in ("A4", "A3"):
        raise InputError(f"--paper: '{paper}' is not offered. Choose A4 or A3.")
    folder = MapFolder.open(Path(run_folder))
    given = read_words(words if isinstance(words, Mapping | None) else Path(words))
    given = given.model_copy(update={"title": title}) if title else given
    check_folder(out.parent, [out.name])
    found: dict[str, Any] = {}
    with working(out.parent), scratch_folder() as scratch:
        path = Path(scratch, out.name)
        if suffix == ".xlsx":
            from floodprone.exports.workbook import write_workbook

            found["sheets"] = write_workbook(folder, path, given)
        else:
            layer = layer and layer.removesuffix(".tif")
            blocks = _blocks_at_once(folder, layer or folder.main_layer, memory)
            if suffix == ".pdf":
                from floodprone.exports.sheet import write_sheet
                from floodprone.exports.sheet_content import run_content

                content = run_content(folder, layer or folder.main_layer, given)
                write_sheet(
                    content, path, given, paper.upper(), Path(logo) if logo else None, [*map(Path, fonts)]
                )
            else:
                found["layers"] = _write_polygons(folder, layer, min_cells, blocks, given, path)
        files = {file.name: Blob.of_file(file) for file in sorted(Path(scratch).iterdir())}
        write_files(files, out.parent)
    return {"files": [str(out.parent / name) for name in files]} | found


@contextmanager
def working(out: Path | None) -> Iterator[None]:
    """Scratch files go on the cache's disk, and a full disk or a damaged raster is told plainly."""
    import rasterio

    store = cache_store()
    try:
        with (
            quiet_libraries(),
            cache_in_use(store),
            scratch_in(store.scratch),
            rasterio.Env(GDAL_CACHEMAX=64 * MB),
        ):
            yield
    except rasterio.errors.RasterioIOError as error:
        raise InputError(
            f"A raster of the map is damaged ({error.__cause__ or error}). Run the recipe again."
        ) from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(f"The disk is full. Free some space in {store.root} and {out}.") from None


def _blocks_at_once(folder: MapFolder, layer: str, memory: str | int | None) -> int:
    """How many blocks of the map the cores and the memory can work on together."""
    from floodprone.exports.polygons import BLOCK_CELLS

    allowed = parse_size(memory, "memory") if isinstance(memory, str) else memory or machine_memory()
    each = _BYTES_PER_BLOCK_CELL * min(folder.raster(layer).grid.size, BLOCK_CELLS**2)
    if (needed := _PROGRAM_BYTES + each) > allowed:
        raise InputError(
            f"{folder.path}: exporting it needs {size_text(needed)} of memory, and {size_text(allowed)} is "
            "allowed. Allow more with --memory."
        )
    return min(core_count(), (allowed - _PROGRAM_BYTES) // each)


def _write_polygons(
    folder: MapFolder, only: str | None, min_cells: int, blocks: int, words: Words, path: Path
) -> list[dict[str, Any]]:
    """Without `only`, the classes and the extent of each flood that has a depth."""
    from floodprone.exports.polygons import Polygoniser, PolygonLayer
    from floodprone.exports.vector_files import write_polygons

    def classes(name: str) -> PolygonLayer:
        raster, style = folder.raster(name), class_style(words.class_names(folder.class_names))
        scores = folder.raster(name.removesuffix("classes") + "susceptibility")
        return PolygonLayer(name, scores, lambda window, _: raster.read(window), style)

    def extent(name: str) -> PolygonLayer:
        style = Swatches({1: (words.flooded, _FLOOD_COLOUR)})
        return PolygonLayer(
            name.removesuffix("depth").rstrip("/") or "flood", folder.raster(name), _wet, style
        )

    depths = [
        name for name in folder.raster_names if re.fullmatch(r"((events|scenarios)/[^/]+/)?depth", name)
    ]
    layers = []
    for name in [only] if only else dict.fromkeys([folder.main_layer, *depths]):
        make = {"classes": classes, "depth": extent}.get(name.rpartition("/")[2])
        if make is None:
            raise InputError(
                f"--layer: '{name}' has no polygons. Choose `classes` or a `depth`, or export a .pdf."
            )
        layers.append(Polygoniser(make(name), min_cells, blocks))
    write_polygons(layers, path, words.title or folder.title or path.stem)
    return [
        {
            "name": each.layer.name,
            "polygons": each.polygons,
            "changed_share": each.changed_cells / max(each.cells, 1),
        }
        for each in layers
    ]


def _wet(_: Window, depths: FloatArray) -> Array:
    return np.where(np.isnan(depths), np.uint8(NO_CLASS), (depths > 0).astype(np.uint8))
