"""The land to map: cells with a height, inside the area and out of permanent water."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, FloatArray
from floodprone.compute.cores import spread
from floodprone.errors import InputError
from floodprone.files.formats import kind_of
from floodprone.files.products import with_conventions
from floodprone.files.rasters.bands import read_band
from floodprone.files.rasters.opening import open_raster
from floodprone.files.tables.columns import find_column, listed, texts
from floodprone.files.vectors.features import read_features
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.geo.rasterising import rasterise
from floodprone.geo.tiling import build_raster, count_cells, tile_at
from floodprone.inventory.codes import CodeSet
from floodprone.inventory.labels import Label
from floodprone.inventory.tally import Tally
from floodprone.notes import Note
from floodprone.recipe.inputs import MaskSource
from floodprone.store.blobs import Input, Inputs


@dataclass(frozen=True)
class Mask:
    """`labels` is uint8 of `Label`: UNOBSERVED for the land to map, WATER or OUTSIDE."""

    labels: Raster
    notes: list[Note]


def read_mask(area: MaskSource | None, water: MaskSource | None, inputs: Inputs, elevation: Raster) -> Mask:
    grid = elevation.grid
    inside, area_notes = read_cover(area, inputs[area.path], grid, True) if area else (None, [])
    wet, water_notes = read_cover(water, inputs[water.path], grid, False) if water else (None, [])

    def label(window: Window) -> Array:
        land = ~np.isnan(tile_at(elevation, window))
        if inside:
            land &= tile_at(inside, window) == 1
        labels = np.where(land, np.uint8(Label.UNOBSERVED), np.uint8(Label.OUTSIDE))
        if wet:
            labels[land & (tile_at(wet, window) == 1)] = Label.WATER
        return labels

    labels = build_raster(grid, "uint8", label)
    if area:
        name, count = inputs[area.path].name, count_cells(labels, lambda tile: tile != Label.OUTSIDE)
        if not count:
            raise InputError(
                f"{name}: the area holds no cell of the DEM that has a height. Check both files' CRSs, "
                "or use a DEM that covers the area."
            )
        area_notes.append(Note(name, "read", f"The area holds {count:,} cells that have a height."))
    if water:
        name, count = inputs[water.path].name, count_cells(labels, lambda tile: tile == Label.WATER)
        if not count_cells(labels, lambda tile: tile == Label.UNOBSERVED):
            raise InputError(
                f"{name}: it makes every cell permanent water, so no land is left to map. "
                "Check the file, or list the codes that mean water under `values:`."
            )
        water_notes.append(
            Note(name, "read" if count else "warning", f"{count:,} cells are permanent water.")
        )
    return Mask(labels, area_notes + water_notes)


def floods_off_the_map(
    name: str, flooded: Callable[[Window], BoolArray], mask: Raster, elevation: Raster
) -> list[Note]:
    """How many flooded cells are not land to map, by cause."""

    def count(window: Window) -> list[int]:
        ground = tile_at(mask, window)
        if (ground == Label.UNOBSERVED).all():
            return [0, 0, 0]
        wet, void = flooded(window), np.isnan(tile_at(elevation, window))
        causes = void, (ground == Label.OUTSIDE) & ~void, ground == Label.WATER
        return [int(np.count_nonzero(wet & cause)) for cause in causes]

    counts = np.sum(spread(count, mask.grid.tiles()), axis=0)
    causes = "on the DEM's nodata", "outside the area", "in permanent water"
    said = [f"{number:,} {cause}" for number, cause in zip(counts, causes, strict=True) if number]
    return [Note(name, "dropped", f"Flooded cells are left out: {', '.join(said)}.")] if said else []


def read_cover(source: MaskSource, input: Input, grid: Grid, is_area: bool) -> tuple[Raster, list[Note]]:
    """A raster that is 1 where the file covers. Water, unlike an area, may be lines or lie elsewhere."""
    if kind_of(source, input) == "raster":
        return _raster_cover(source, input, grid, is_area)
    import shapely

    features = read_features(source, input, grid, overlap=is_area)
    geometries, notes = features.geometries, features.notes
    if bool(source.column) != bool(source.values):
        raise InputError(f"{input.name}: features are chosen by `column:` and `values:` together. Give both.")
    if source.column and source.values:
        cells = texts(features.table, find_column(features.table, source.column))
        chosen = CodeSet(source.values).among_texts(cells)
        if not chosen.any():
            raise InputError(
                f"{input.name}: no feature's '{source.column}' is {listed(source.values)}. "
                f"Choose `values:` from {listed(sorted(set(cells)), 30)}."
            )
        geometries = geometries[chosen]
        notes.append(
            Note(input.name, "read", f"{chosen.sum():,} of its {len(chosen):,} features were chosen.")
        )
    if is_area and not (shapely.get_dimensions(geometries) == 2).any():
        raise InputError(
            f"{input.name}: it holds only points or lines, but an area is needed here. "
            "Give polygons or a raster."
        )
    return rasterise(geometries[shapely.get_dimensions(geometries) >= 2 * is_area], grid), notes


def _raster_cover(source: MaskSource, input: Input, grid: Grid, is_area: bool) -> tuple[Raster, list[Note]]:
    source, said = with_conventions(source, input, "area" if is_area else "water")
    met = Tally()

    def covered(values: FloatArray) -> FloatArray:
        known = ~np.isnan(values)
        chosen = CodeSet(source.values).among_numbers(values) if source.values else known & (values != 0)
        met.add(values[chosen])
        return np.where(known, chosen, np.float32("nan"))

    with open_raster(source, input) as file:
        cover, notes = read_band(file, grid, True, covered)
    if not source.values and len(met.counts) > 1:
        found = f"its cells hold several values other than 0: {met.text(file.grid)}"
        if not is_area:
            raise InputError(
                f"{input.name}: {found}. Which are water is ambiguous. List them under `values: [CODES]`, or "
                "give a bound, as `values: '>=NUMBER'`."
            )
        notes.append(Note(input.name, "assumed", f"As {found}, all of those count; choose with `values:`."))
    return cover, notes + said
