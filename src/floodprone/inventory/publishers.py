"""The flood outlines of Copernicus EMS and UNOSAT, known by the names of their layers and columns."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.errors import InputError
from floodprone.files.products import as_product
from floodprone.files.tables.columns import columns_like, counted, distinct_texts, plain, table_name
from floodprone.files.vectors.features import read_features
from floodprone.files.vectors.opening import layer_names
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.geo.rasterising import rasterise
from floodprone.geo.tiling import build_raster, tile_at
from floodprone.inventory.labels import Event, Label
from floodprone.notes import Note
from floodprone.recipe.floods import FloodSource
from floodprone.recipe.inputs import MaskSource, Source
from floodprone.store.blobs import Input

if TYPE_CHECKING:
    from pandas import DataFrame

# UNOSAT has numbered its classes in several ways, which agree only on these two.
_UNOSAT_FLOOD = r"1|flood water"
_UNOSAT_WATER = r"0|(archive was?ter extent )?pre ?flood water|permanent water"
# A package's other layers, and what they make of ground that did not flood.
_EMS_GROUND = {
    "not_?Analysed": (Label.UNOBSERVED, "not observed"),
    "hydrography": (Label.WATER, "permanent water"),
}
_EMS_LAND_IN_HYDROGRAPHY = r"island|inundation"


def _ems_layers(names: list[str], kind: str) -> list[str]:
    """A layer of polygons ends in A, for area."""
    return [name for name in names if re.search(rf"(?i){kind}_?A(?![a-z])", name)]


def with_ems_layers(source: FloodSource, input: Input) -> tuple[FloodSource, list[Note]]:
    """Of a package's many layers, the observed event is the flood and the area of interest was surveyed."""
    names = [] if source.layer else layer_names(source, input)
    events, areas = _ems_layers(names, "observed_?Event"), _ems_layers(names, "area_?Of_?Interest")
    if len(events) != 1 or len(names) < 2:
        return source, []
    text, keys = f"It is a Copernicus EMS package, so the flood is '{events[0]}'", {"layer": events[0]}
    source = source.model_copy(update=keys)
    if len(areas) == 1 and not source.observed:
        survey = MaskSource(path=source.path, layer=areas[0], crs=source.crs)
        source = source.model_copy(update={"observed": survey})
        text += f" and the surveyed area '{areas[0]}'"
    return source, [Note(input.name, "assumed", f"{text}.")]


def with_ems_ground(
    events: list[Event], source: FloodSource, input: Input, grid: Grid
) -> tuple[list[Event], list[Note]]:
    """A package draws rivers, lakes and cloud apart from its flood, and none of those is dry land."""
    names = layer_names(source, input) if _ems_layers([source.layer or ""], "observed_?Event") else []
    notes = []
    for kind, (label, meaning) in _EMS_GROUND.items():
        for layer in _ems_layers(names, kind):
            try:
                cover = _ems_cover(Source(path=source.path, layer=layer, crs=source.crs), input, grid)
            except InputError as error:
                notes.append(Note(input.name, "warning", f"Its layer '{layer}' is left out. {error}"))
                continue
            events = [replace(event, labels=_not_dry(event.labels, cover, label)) for event in events]
            notes.append(Note(input.name, "assumed", f"Unflooded ground in '{layer}' is {meaning}."))
    return events, notes


def _ems_cover(source: Source, input: Input, grid: Grid) -> Raster:
    features = read_features(source, input, grid, overlap=False)
    kept = np.ones(len(features.geometries), bool)
    for column in columns_like(features.table, "obj type"):
        cells, of_row = distinct_texts(features.table, column)
        kept &= np.array([not re.search(_EMS_LAND_IN_HYDROGRAPHY, plain(cell)) for cell in cells])[of_row]
    return rasterise(features.geometries[kept], grid)


def _not_dry(labels: Raster, cover: Raster, label: Label) -> Raster:
    def relabel(window: Window) -> Array:
        tile = tile_at(labels, window)
        unflooded = (tile == Label.DRY) | (tile == Label.BACKGROUND)
        return np.where(unflooded & (tile_at(cover, window) == 1), np.uint8(label), tile)

    return build_raster(labels.grid, "uint8", relabel)


def with_classes(source: FloodSource, table: "DataFrame") -> tuple[FloodSource, list[Note]]:
    """The source with the keys that its publisher's column calls for. Other classes are not observed."""
    if source.label or source.flooded or source.dry or source.water:
        return source, []
    if columns_like(table, "obj desc|notation") and (found := columns_like(table, "event type")):
        return _classed(source, table, found[0], "Copernicus EMS outlines", r"(\d+ )?flood", None)
    for column in columns_like(table, r"water class? ?[12]?")[:1]:
        numbered = all(cell.isdecimal() for cell in distinct_texts(table, column)[0] if cell)
        if not numbered or columns_like(table, r"sensor (id|date?)"):
            return _classed(source, table, column, "UNOSAT's water classes", _UNOSAT_FLOOD, _UNOSAT_WATER)
    return source, []


def _classed(
    source: FloodSource, table: "DataFrame", column: str, title: str, flood: str, water: str | None
) -> tuple[FloodSource, list[Note]]:
    cells, of_row = distinct_texts(table, column)
    flooded = [cell for cell in cells if re.fullmatch(flood, plain(cell))]
    if not flooded:
        raise InputError(
            f"{table_name(table)}: its column '{column}' holds {counted(cells, of_row) or 'nothing'}, "
            "and none of those is known to be a flood. If any is, list it under `flooded: [VALUES]`."
        )
    keys = {"label": column, "flooded": flooded}
    if ordinary := [cell for cell in cells if water and re.fullmatch(water, plain(cell))]:
        keys["water"] = ordinary
    return as_product(source, table_name(table), title, keys)
