"""Assets and zones laid over a map or a flood, and the files that result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import Array, IntArray, Table
from floodprone.exposure import tables
from floodprone.exposure.assets import Assets, FeatureAsset, RasterAsset, Zones
from floodprone.exposure.overlay import Overlay, Placed, Tally
from floodprone.exposure.reached import DEPTH_NAMES, RISES_M, tally_depth, tally_rise
from floodprone.exposure.tables import (
    AREA,
    NO_ZONE,
    NOT_MAPPED,
    Amounts,
    Exposure,
    Reached,
    Row,
    Water,
    amounts_of,
    metres,
)
from floodprone.files.names import distinct_names, safe_name
from floodprone.files.tables.columns import texts
from floodprone.files.writing import csv_blob, gpkg_blob
from floodprone.geo.raster import Raster
from floodprone.maps.classes import classify
from floodprone.maps.outputs import Surface
from floodprone.notes import Note
from floodprone.store.blobs import Blob

DEEPEST, FIRST_REACHED = "greatest depth (m)", "first reached at a rise of (m)"
_HEADINGS = ("rank", "zone", "class", "depth", "flood", "area", "rise (m)", AREA, DEEPEST)


def measure_exposure(assets: Assets, zones: Zones | None, surface: Surface, water: Water | None) -> Exposure:
    """The notes are only those that need the map. Reading gave the others."""
    names, labels, crs = surface.class_names, _labels(assets), surface.classes.grid.crs
    classed = Overlay(surface.classes, len(names), surface.susceptibility, zones).tally(assets)
    amounts = amounts_of(classed, labels)
    order = tables.zone_order(amounts, zones.names) if zones else []
    wet = _of_water(assets, zones, order, water) if water else _OfWater({}, {}, {}, {})
    found, files = {"by_class": tables.by_class(amounts, names)} | wet.tables, dict(wet.files)
    for name, path in _paths(assets).items():
        scores = classed.assets[name].highest
        classes = np.where(np.isnan(scores), 0, classify(scores, surface.breaks))
        columns = {"susceptibility": scores, "class": np.array([NOT_MAPPED, *names], object)[classes]}
        columns |= _zone_column(classed.assets[name], zones) | wet.features.get(name, {})
        files[path] = _features_file(assets[name], columns, np.argsort(-scores, kind="stable"), crs)
    by_zone: Table = []
    if zones:
        ranked = tables.by_zone(amounts, classed.mean, order, zones.names, names)
        by_zone = [row | wet.zones.get(zone, {}) for row, zone in zip(ranked, order, strict=True)]
        found["by_zone_and_class"] = _zone_by_zone(
            zones, order, lambda zone: tables.class_rows(amounts, zone, names)
        )
        found["by_zone"] = _with_every_class(by_zone, found["by_zone_and_class"])
        files["exposure/zones.gpkg"] = _zones_file(found["by_zone"], order, zones, crs)
    return Exposure(
        files | _table_files(found),
        found["by_class"],
        by_zone,
        _notes(assets, labels, classed, water is not None),
        found.get("by_zone_and_class", []),
        tables.ranked_by(amounts, names) if zones else "",
        found.get("by_depth", []),
        found.get("by_rise", []),
        found.get("by_flood", []),
    )


@dataclass(frozen=True)
class _OfWater:
    """What a run's water adds: tables, the scenarios' files, and columns for each asset and each zone."""

    tables: dict[str, Table]
    files: dict[str, Blob]
    features: dict[str, dict[str, Array]]
    zones: dict[int, Row]


def _of_water(assets: Assets, zones: Zones | None, order: list[int], water: Water) -> _OfWater:
    labels = _labels(assets)
    flooded, rising = tally_depth(assets, zones, water.depth), tally_rise(assets, zones, water.rise)
    wet, risen = amounts_of(flooded, labels), amounts_of(rising, labels)
    found = {
        "by_depth": tables.class_rows(wet, slice(None), DEPTH_NAMES, "depth"),
        "by_rise": tables.by_rise(risen, RISES_M),
        "by_flood": [{"flood": "recorded flood"} | tables.under_water(wet)],
    }
    files: dict[str, Blob] = {}
    for scenario in water.scenarios:
        found["by_flood"].append({"flood": scenario.name} | scenario.reached.totals)
        files |= {f"{scenario.folder}/{path}": blob for path, blob in scenario.reached.files.items()}
    if zones:
        found["reached_by_zone"] = _reached_by_zone(flooded, wet, zones)[0]
        found["by_zone_and_rise"] = _zone_by_zone(
            zones, order, lambda zone: tables.by_rise(risen, RISES_M, zone)
        )
    features = {
        name: _depth_columns(placed) | {"rise_m": (0 - rising.assets[name].highest.astype(float)).round(2)}
        for name, placed in flooded.assets.items()
    }
    of_zones = {
        zone: {DEEPEST: metres(flooded.highest[zone]), FIRST_REACHED: metres(-rising.highest[zone])}
        for zone in order
    }
    return _OfWater(found, files, features, of_zones)


def measure_reached(assets: Assets, zones: Zones | None, depth: Raster) -> Reached:
    """Each asset's file holds only the features that the water reaches, from the deepest."""
    labels, flooded = _labels(assets), tally_depth(assets, zones, depth)
    amounts, files = amounts_of(flooded, labels), {}
    found = {"by_depth": tables.class_rows(amounts, slice(None), DEPTH_NAMES, "depth")}
    if zones:
        found["reached_by_zone"], ranking = _reached_by_zone(flooded, amounts, zones)
        files["exposure/zones.gpkg"] = _zones_file(found["reached_by_zone"], ranking, zones, depth.grid.crs)
    for name, path in _paths(assets).items():
        placed = flooded.assets[name]
        order = np.argsort(-placed.highest, kind="stable")[: np.count_nonzero(placed.highest > 0)]
        columns = _zone_column(placed, zones) | _depth_columns(placed)
        files[path] = _features_file(assets[name], columns, order, depth.grid.crs)
    return Reached(files | _table_files(found), found["by_depth"], tables.under_water(amounts))


def _labels(assets: Assets) -> dict[str, str]:
    return {
        name: f"{asset.label} (asset)" if asset.label in _HEADINGS else asset.label
        for name, asset in assets.items()
    }


def _paths(assets: Assets) -> dict[str, str]:
    """Of the assets that have features."""
    names = [name for name, asset in assets.items() if isinstance(asset, FeatureAsset)]
    stems = distinct_names(safe_name(name.lower()) for name in names)
    return {name: f"exposure/assets/{stem}.gpkg" for name, stem in zip(names, stems, strict=True)}


def _notes(assets: Assets, labels: dict[str, str], classed: Tally, has_depth: bool) -> list[Note]:
    notes = []
    for name, placed in classed.assets.items():
        if (unmapped := placed.amounts[:, 0].sum()) > 0.05 * placed.amounts.sum():
            share = f"{unmapped / placed.amounts.sum():.0%} of {labels[name]}"
            text = f"{share} lies on water, on nodata or beyond the area, and has no class."
            notes.append(Note("exposure", "warning", text))
        if assets[name].damage and not has_depth:
            notes.append(
                Note("exposure", "warning", f"This run has no depth of water, so {name} has no damage.")
            )
    return notes


def _reached_by_zone(flooded: Tally, amounts: Amounts, zones: Zones) -> tuple[Table, list[int]]:
    """The rows, from the zone with most of the first asset under water, and the zone of each."""
    dry_or_wet = {label: np.add.reduceat(table, [0, 1, 2], axis=1) for label, table in amounts.items()}
    order = tables.zone_order(dry_or_wet, zones.names)

    def row(zone: int) -> Table:
        return [tables.under_water(amounts, zone) | {DEEPEST: metres(flooded.highest[zone])}]

    return _zone_by_zone(zones, order, row), order


def _zone_by_zone(zones: Zones, order: list[int], rows_of: Callable[[int], Table]) -> Table:
    names = [*zones.names, NO_ZONE]
    return [{"zone": names[zone]} | row for zone in order for row in rows_of(zone)]


def _table_files(found: dict[str, Table]) -> dict[str, Blob]:
    return {f"exposure/{name}.csv": csv_blob(rows) for name, rows in found.items()}


def _with_every_class(by_zone: Table, by_zone_and_class: Table) -> Table:
    """Each zone's row, with a further column for each amount in each class."""
    labels = list(by_zone_and_class[0])[2:]
    classes = dict.fromkeys(row["class"] for row in by_zone_and_class)
    rows = {(row["zone"], row["class"]): row for row in by_zone_and_class}
    return [
        row
        | {
            f"{label} in {name}": rows.get((row["zone"], name), {}).get(label, 0)
            for label in labels
            for name in classes
        }
        for row in by_zone
    ]


def _zones_file(by_zone: Table, order: list[int], zones: Zones, crs: str | None) -> Blob:
    rows, kinds = by_zone[: len(zones.names)], {"rank": np.int32, "zone": object}
    columns: dict[str, Array] = {
        name: np.array([row[name] for row in rows], kinds.get(name, float)) for name in rows[0]
    }
    return gpkg_blob("zones", zones.geometries[order[: len(rows)]], columns, crs)


def _zone_column(placed: Placed, zones: Zones | None) -> dict[str, Array]:
    return {"zone": np.array([*zones.names, NO_ZONE], object)[placed.zones]} if zones else {}


def _depth_columns(placed: Placed) -> dict[str, Array]:
    columns = {"depth_m": placed.highest.astype(float).round(2)}
    return columns if placed.own_damage is None else columns | {"damage": placed.own_damage.round(2)}


def _features_file(
    asset: FeatureAsset | RasterAsset, found: dict[str, Array], order: IntArray, crs: str | None
) -> Blob:
    """The features in `order`, with their rank, what was found of them, and their own attributes."""
    assert isinstance(asset, FeatureAsset)
    columns: dict[str, Array] = {"rank": np.arange(1, len(order) + 1, dtype=np.int32)}
    columns |= {name: values[order] for name, values in (found | asset.sections).items()}
    table = asset.table.iloc[order]
    for column in table.columns:
        typed = table[column].dtype.kind in "iuf"
        values = table[column].to_numpy() if typed else np.array(texts(table, column), object)
        columns[f"own_{column}" if column.casefold() in columns else column] = values
    return gpkg_blob("ranked", asset.geometries[order], columns, crs)
