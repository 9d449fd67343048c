"""What stands on the land, and the zones that it is reported by."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import shapely

from floodprone.compute.arrays import Array, FloatArray
from floodprone.errors import InputError
from floodprone.exposure.damage import Damage, read_damage
from floodprone.exposure.sections import cut_into_sections, lengths_m
from floodprone.files.formats import kind_of
from floodprone.files.rasters.bands import read_onto, window_over
from floodprone.files.rasters.opening import open_raster
from floodprone.files.tables.columns import columns_like, find_column, listed, texts
from floodprone.files.tables.numbers import is_numeric, numbers
from floodprone.files.vectors.features import Features, read_features
from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, count_cells, tile_at
from floodprone.layers.layer import attribute_columns
from floodprone.notes import Note
from floodprone.recipe.exposure import AssetSource, ZoneSource
from floodprone.store.blobs import Input, Inputs

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_ZONES = 50_000
SECTION_M, MOST_SECTIONS = 100, 500_000
_PER_AREA_M2 = {r"(sq\.? ?km|square kilomet(re|er)|km ?[2²]|km\^2)": 1e6, "(ha|hectare)": 1e4, "m ?[2²]": 1.0}


@dataclass(frozen=True)
class FeatureAsset:
    """The features that touch the grid. `label` heads its columns, and `values` are summed if given.

    Lines are held as sections, each with its line's row of `table`. `sections` then has the columns that
    tell them apart.
    """

    label: str
    geometries: Array
    table: "DataFrame"
    measure: Literal["count", "length", "area", "value"]
    values: FloatArray | None
    notes: list[Note]
    sections: dict[str, Array] = field(default_factory=dict)
    damage: Damage | None = None


@dataclass(frozen=True)
class RasterAsset:
    """`amounts` has what each cell holds, on the file's own grid."""

    label: str
    amounts: Raster
    notes: list[Note]
    damage: Damage | None = None


Assets = dict[str, FeatureAsset | RasterAsset]


@dataclass(frozen=True)
class Zones:
    """Largest first, so that where two overlap the smaller has the ground."""

    names: list[str]
    geometries: Array
    notes: list[Note]


def read_asset(name: str, source: AssetSource, inputs: Inputs, grid: Grid) -> FeatureAsset | RasterAsset:
    file = inputs[source.path]
    asset: FeatureAsset | RasterAsset
    if kind_of(source, file) == "raster":
        asset, table = _raster_asset(name, source, file, grid), None
    elif source.damage and not source.value:
        raise InputError(
            f"{file.name}: damage is a share of a feature's value. Name its column with `value:`."
        )
    else:
        asset = _in_sections(_feature_asset(name, source, file, grid), source.section_m, file.name, grid)
        table = asset.table
    if not source.damage:
        return asset
    damage, notes = read_damage(source.damage, inputs[source.damage.path], table)
    return replace(asset, damage=damage, notes=asset.notes + notes)


def _feature_asset(name: str, source: AssetSource, file: Input, grid: Grid) -> FeatureAsset:
    features = _on_grid(read_features(source, file, grid), grid, file.name)
    table, notes = features.table, features.notes
    dimensions = shapely.get_dimensions(features.geometries)
    if source.value:
        column = find_column(table, source.value)
        values = numbers(table, column)
        if (missing := ~(values >= 0)).any():
            text = f"{missing.sum():,} features have an empty or negative '{column}', and count as 0."
            notes.append(Note(file.name, "warning", f"{text} Rows {listed(table.index[missing], 20)}."))
        label = f"{name} ({source.unit or column})"
        return FeatureAsset(label, features.geometries, table, "value", np.where(missing, 0, values), notes)
    measure = source.measure or ("length" if np.mean(dimensions == 1) > 0.5 else "count")
    kept = np.ones(len(table), bool)
    if measure != "count":
        kept = dimensions == {"length": 1, "area": 2}[measure]
    if not kept.any():
        raise InputError(f"{file.name}: none of its features on the DEM has a {measure}. Remove `measure`.")
    if not kept.all():
        notes.append(Note(file.name, "dropped", f"{(~kept).sum():,} features have no {measure}."))
    label = name + {"count": "", "length": " (km)", "area": " (km²)"}[measure]
    return FeatureAsset(label, features.geometries[kept], table[kept], measure, None, notes)


def _in_sections(asset: FeatureAsset, most_m: float | None, name: str, grid: Grid) -> FeatureAsset:
    """A line that is counted stays whole. A line's value is shared among its sections by their length."""
    is_line = shapely.get_dimensions(asset.geometries) == 1
    is_line &= shapely.get_type_id(asset.geometries) != shapely.GeometryType.GEOMETRYCOLLECTION
    is_line &= shapely.length(asset.geometries) > 0
    if asset.measure == "count" or not is_line.any():
        return asset
    lines = np.flatnonzero(is_line)
    whole_m = lengths_m(asset.geometries[lines], grid)
    inside = shapely.clip_by_rect(asset.geometries[lines], *grid.part(grid.whole.grown(1)).bounds)
    least_m = math.ceil(lengths_m(inside, grid).sum() / MOST_SECTIONS)
    if most_m and most_m < least_m:
        raise InputError(
            f"{name}: sections of {most_m:g} m would be over {MOST_SECTIONS:,}. "
            f"Give a `section_m` of {least_m} or more."
        )
    most_m = most_m or max(SECTION_M, least_m, math.ceil(grid.cell_size_m()[1].mean()))
    cut = cut_into_sections(inside, grid, most_m)
    on_grid = shapely.intersects(shapely.box(*grid.bounds), cut.geometries)
    owners, others = cut.owners[on_grid], np.flatnonzero(~is_line)
    rows = np.concatenate([lines[owners], others])
    sections = {
        "row": asset.table.index.to_numpy()[rows],
        "section": np.append(
            np.arange(len(owners)) - owners.searchsorted(owners) + 1, np.ones(len(others), int)
        ),
        "length_m": np.append(cut.lengths_m[on_grid], np.zeros(len(others))).round(2),
    }
    values = asset.values
    if values is not None:
        values = sections["value"] = values[rows] * np.append(
            cut.lengths_m[on_grid] / whole_m[owners], np.ones(len(others))
        )
    geometries = np.concatenate([cut.geometries[on_grid], asset.geometries[others]])
    notes = [
        *asset.notes,
        Note(name, "read", f"Its lines are cut into {len(owners):,} sections of up to {most_m:g} m."),
    ]
    return FeatureAsset(
        asset.label, geometries, asset.table.iloc[rows], asset.measure, values, notes, sections
    )


def _on_grid(features: Features, grid: Grid, source: str) -> Features:
    box = shapely.box(*grid.bounds)
    shapely.prepare(box)
    kept = shapely.intersects(box, features.geometries)
    if not kept.any():
        raise InputError(f"{source}: none of its features lies on the DEM. Check its CRS (`crs:`).")
    notes = list(features.notes)
    if not kept.all():
        text = f"{(~kept).sum():,} of {len(kept):,} features lie outside the DEM, and are not counted."
        notes.append(Note(source, "dropped", text))
    return replace(features, geometries=features.geometries[kept], table=features.table[kept], notes=notes)


def _raster_asset(name: str, source: AssetSource, given: Input, grid: Grid) -> RasterAsset:
    if source.value or source.measure:
        raise InputError(
            f"{given.name}: a raster's cells are summed as they are. Remove `value` and `measure`."
        )
    with open_raster(source, given) as file:
        band, window = file.band(), window_over(file, grid)
        own = file.grid.part(window)
        read = read_onto(file, band, own, categorical=False)
        notes, unit = file.account(band), file.units[band - 1]
    if per_m2 := _density_area_m2(unit):
        scale = own.cell_area_m2() / per_m2
        notes.append(
            Note(given.name, "read", f"Its values are {unit}, and are multiplied by each cell's area.")
        )
    else:
        scale = np.ones(own.height)
        text = "Its values are taken as amounts in each cell. For a density, state `unit: people/km2`."
        notes.append(Note(given.name, "assumed", text))
    if negative := count_cells(read, lambda values: values < 0):
        notes.append(Note(given.name, "warning", f"{negative:,} cells are negative, and count as 0."))
    amounts = build_raster(
        own, "float32", lambda w: (np.fmax(tile_at(read, w), 0) * scale[w.slices[0], None]).astype(np.float32)
    )
    return RasterAsset(name, amounts, notes)


def _density_area_m2(unit: str) -> float | None:
    """The area that a density such as people/km2 is for."""
    for area, m2 in _PER_AREA_M2.items():
        if re.search(rf"(/|per) ?{area}$", unit.lower()):
            return m2
    return 1e6 if re.search(r"km\^?-2$", unit) else None


def read_zones(source: ZoneSource, file: Input, grid: Grid) -> Zones:
    features = _on_grid(read_features(source, file, grid), grid, file.name)
    table, notes, areas = features.table, features.notes, shapely.area(features.geometries)
    if not 0 < np.count_nonzero(areas) <= MOST_ZONES:
        raise InputError(
            f"{file.name}: it has {np.count_nonzero(areas):,} polygons on the DEM, and zones must be from 1 "
            f"to {MOST_ZONES:,} polygons. Give the districts' outlines."
        )
    if not areas.all():
        notes.append(Note(file.name, "dropped", f"{(areas == 0).sum():,} features are not polygons."))
    column = find_column(table, source.name) if source.name else _name_column(table)
    if not source.name:
        named_by = repr(column) if column else "their rows"
        notes.append(
            Note(file.name, "assumed", f"Zones are named by {named_by}. Choose a column with `name:`.")
        )
    names = texts(table, column) if column else [""] * len(table)
    counts = Counter(names)
    names = [
        name if name and counts[name] == 1 else f"{name or 'zone'} (row {row})"
        for name, row in zip(names, table.index, strict=True)
    ]
    order = np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)]
    geometries = features.geometries[order]
    # Each zone's inner point lies in that zone, so any further hit is an overlap.
    hits = shapely.STRtree(shapely.point_on_surface(geometries)).query(geometries, "contains")
    if hits.shape[1] > len(order):
        notes.append(
            Note(file.name, "warning", "Some zones overlap. Shared ground counts for the smaller only.")
        )
    return Zones([names[position] for position in order], geometries, notes)


def _name_column(table: "DataFrame") -> str | None:
    """Of the columns called a name, or else of those of text, the one that tells most zones apart."""
    worded = [column for column in attribute_columns(table, ()) if not is_numeric(table, column)]
    named = columns_like(table, r".*(name|nm|nom|nombre|nome|naam|\bten\b|district|ward|zone).*")
    choices = (
        [column for column in worded if column in named]
        or worded
        or named
        or columns_like(table, r".*id|code")
    )
    return max(choices, key=lambda column: len(set(texts(table, column))), default=None)
