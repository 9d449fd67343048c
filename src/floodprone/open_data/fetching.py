"""`floodprone.fetch`."""

import os
import shutil
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.errors import FloodproneError, InputError, unknown_name
from floodprone.files.writing import gpkg_blob, raster_blob
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster, nodata_of
from floodprone.geo.tiling import build_raster, count_cells, tile_at
from floodprone.local.folder import check_folder, write_files
from floodprone.local.in_memory import accepting_objects
from floodprone.notes import Note
from floodprone.open_data.catalogue import DEMS, LAND_COVER, MIRROR, PERMANENT_WATER, DataSet
from floodprone.open_data.downloading import NO_COVER, download
from floodprone.open_data.extent import grid_for, pieces_of, read_boundary
from floodprone.recipe.inputs import Source
from floodprone.recipe.loading import PathLike, recipe_text
from floodprone.store.blobs import Blob

_FILES = ("dem.tif", "land_cover.tif", "water.tif", "area.gpkg", "recipe.yaml", "CREDITS.txt")
_UNFINISHED = ".floodprone-download"
_CONNECTIONS = 4


@accepting_objects()
def fetch(
    area: Any,
    out: PathLike,
    *,
    source: str = "copernicus",
    margin_km: float = 10,
    layer: str | None = None,
    crs: str | int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> dict[str, Any]:
    """Download an open DEM, land cover and permanent water for a boundary, with a recipe that maps it.

    `area` is a file of polygons or a GeoDataFrame; `layer` and `crs` say what the file does not. `source` is
    "copernicus" or "gedtm30". `progress` is called with the pieces that have arrived and their total.
    Returns the path of the `recipe`, with the `files` and `notes`.
    """
    if source not in DEMS:
        raise InputError(unknown_name("source", source, DEMS))
    if not 0 <= margin_km < np.inf:
        raise InputError(f"the margin is {margin_km} km. Give 0 or more.")
    out, dem = Path(out), DEMS[source]
    check_folder(out, _FILES)
    keys = dict(area) if isinstance(area, Mapping) else {"path": os.fspath(area)}
    stated = {key: value for key, value in {"layer": layer, "crs": crs}.items() if value is not None}
    boundary = read_boundary(Source.model_validate(keys | stated))
    grid = grid_for(boundary, margin_km)
    (heights, cover), urls = _download_all([dem, LAND_COVER], grid, out / _UNFINISHED, progress)
    heights = build_raster(grid, "float32", lambda window: _without_sea(heights, cover, window))
    notes = boundary.notes + _gaps(boundary.name, dem, heights, cover)
    water = build_raster(grid, "uint8", lambda w: (tile_at(cover, w) == PERMANENT_WATER).astype(np.uint8))
    files = {
        "dem.tif": raster_blob(heights, "elevation"),
        "area.gpkg": gpkg_blob("area", boundary.polygons, {}, boundary.crs),
    }
    recipe: dict[str, Any] = {"title": Path(boundary.name).stem, "dem": "dem.tif", "area": "area.gpkg"}
    if count_cells(water, lambda tile: tile == 1):
        files["water.tif"], recipe["water"] = raster_blob(water, "permanent water"), "water.tif"
    if count_cells(cover, lambda tile: tile != NO_COVER):
        files["land_cover.tif"] = raster_blob(cover, "land cover")
        recipe["layers"] = {"land_cover": {"path": "land_cover.tif", "kind": "categorical"}}
    # The area is left out, since the user may want to edit it.
    recipe["checksums"] = {name: blob.digest for name, blob in files.items() if name.endswith(".tif")}
    credits = [f"{each.title}, under {each.licence}. {each.credit}" for each in (dem, LAND_COVER)]
    recipe["credits"] = " ".join(credits)
    text = f"{recipe_text(recipe)}\n# floods: floods.gpkg  # Past floods make a better map.\n"
    files["recipe.yaml"] = Blob.of_bytes(text.encode())
    files["CREDITS.txt"] = Blob.of_bytes(
        "\n\n".join([*credits, "\n".join(["Read from:", *urls, ""])]).encode()
    )
    write_files(files, out, "fetch")
    shutil.rmtree(out / _UNFINISHED, ignore_errors=True)
    return {
        "recipe": str(out / "recipe.yaml"),
        "files": [str(out / name) for name in files],
        "notes": [asdict(note) for note in notes],
    }


def _download_all(
    data_sets: list[DataSet], grid: Grid, folder: Path, progress: Callable[[int, int], object] | None
) -> tuple[list[Raster], list[str]]:
    """Each data set on the grid, and the addresses that were read."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = [(data_set, window) for data_set in data_sets for window in pieces_of(grid)]
    parts: dict[DataSet, dict[Window, Path]] = {data_set: {} for data_set in data_sets}
    urls = set()
    pool = ThreadPoolExecutor(_CONNECTIONS)
    try:
        pending = [pool.submit(download, data_set, grid.part(window), folder) for data_set, window in wanted]
        for done, ((data_set, window), future) in enumerate(zip(wanted, pending, strict=True)):
            if progress:
                progress(done, len(wanted))
            url, path = future.result()
            if path:
                parts[data_set][window] = path
                urls.add(url)
            elif data_set.tile_degrees is None:
                raise FloodproneError(f"{url}: was not found. Choose another source, or check {MIRROR}.")
    finally:
        pool.shutdown(cancel_futures=True)
    if progress:
        progress(len(wanted), len(wanted))
    rasters = [_joined(grid, "uint8" if each is LAND_COVER else "float32", parts[each]) for each in data_sets]
    return rasters, sorted(urls)


def _joined(grid: Grid, dtype: str, parts: dict[Window, Path]) -> Raster:
    def tile(window: Window) -> Array:
        cells = np.full(window.shape, nodata_of(dtype), dtype)
        for part, path in parts.items():
            shared = window.overlap(part)
            if shared.height and shared.width:
                cells[shared.within(window).slices] = np.load(path, "r")[shared.within(part).slices]
        return cells

    return build_raster(grid, dtype, tile)


def _is_land(cover: Array) -> Array:
    return np.asarray((cover != PERMANENT_WATER) & (cover != NO_COVER))


def _without_sea(heights: Raster, cover: Raster, window: Window) -> Array:
    """A tile gives the sea a height of 0. As nodata it is where rivers end, and is never mapped."""
    cells = tile_at(heights, window)
    return np.where((cells == 0) & ~_is_land(tile_at(cover, window)), np.float32(np.nan), cells)


def _gaps(name: str, dem: DataSet, heights: Raster, cover: Raster) -> list[Note]:
    """A missing tile is usually sea, but the other data set shows where it is not."""
    if not count_cells(heights, np.isfinite):
        raise InputError(
            f"{name}: {dem.title} has no land there. Check the file's CRS and the order of its coordinates, "
            f"or choose another source. If {MIRROR} is set, check that too."
        )
    no_height = no_cover = 0
    for window in heights.grid.tiles():
        known, classes = np.isfinite(tile_at(heights, window)), tile_at(cover, window)
        no_height += int(np.count_nonzero(~known & _is_land(classes)))
        no_cover += int(np.count_nonzero(known & (classes == NO_COVER)))
    texts = {
        dem.title: (no_height, "are not mapped. Another source may have them"),
        LAND_COVER.title: (no_cover, "have no land cover, and no water is known among them"),
    }
    return [
        Note(title, "warning", f"It lacks {count:,} cells of land, which {effect}.")
        for title, (count, effect) in texts.items()
        if count
    ]
