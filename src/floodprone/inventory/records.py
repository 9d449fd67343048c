"""A recipe's floods as labels on the map's grid."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.compute.cores import spread
from floodprone.errors import InputError
from floodprone.files.formats import kind_of
from floodprone.files.limits import MAX_EVENTS, require_at_most
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, count_cells, tile_at
from floodprone.inventory.flood_features import FloodRecord, read_flood_features
from floodprone.inventory.flood_rasters import observed_labels, read_flood_raster
from floodprone.inventory.labels import Event, Inventory, Label, background_note
from floodprone.inventory.mask import floods_off_the_map, read_cover
from floodprone.inventory.publishers import with_ems_ground, with_ems_layers
from floodprone.notes import Note, joint_name
from floodprone.recipe.floods import FloodSource
from floodprone.store.blobs import Inputs

if TYPE_CHECKING:
    from floodprone.inventory.radar.extent import RadarFlood

MIN_PLACES = 10
# Where floods disagree on a cell, the later of these has it.
_RISING = np.array(
    [Label.UNOBSERVED, Label.BACKGROUND, Label.DRY, Label.FLOODED, Label.WATER, Label.OUTSIDE], np.uint8
)
_RANK = np.zeros(256, np.uint8)
_RANK[_RISING] = range(len(_RISING))


def read_record(
    source: FloodSource, inputs: Inputs, mask: Raster, elevation: Raster, dry_given: bool
) -> FloodRecord:
    input = inputs[source.path]
    source, said = with_ems_layers(source, input)
    observed, notes = _observed(source, inputs, mask)
    if kind_of(source, input) != "raster":
        record = read_flood_features(source, input, mask, elevation, observed, dry_given)
        events, more = with_ems_ground(record.events, source, input, mask.grid)
        return replace(record, events=events, notes=said + more + record.notes + notes)
    extent, said = read_flood_raster(source, input, elevation.grid)
    said += floods_off_the_map(input.name, lambda w: tile_at(extent, w) == Label.FLOODED, mask, elevation)
    rest = Label.UNOBSERVED
    if not (observed or dry_given or source.dry or count_cells(extent, lambda tile: tile == Label.DRY)):
        rest = Label.BACKGROUND
        said.append(background_note(input.name))
    return FloodRecord([Event("", "", observed_labels(extent, mask, observed, rest))], said + notes)


def radar_record(
    source: FloodSource, inputs: Inputs, mask: Raster, elevation: Raster, flood: "RadarFlood"
) -> FloodRecord:
    observed, notes = _observed(source, inputs, mask)
    name, extent = inputs[source.path].name, flood.extent
    notes += floods_off_the_map(name, lambda w: tile_at(extent, w) == Label.FLOODED, mask, elevation)
    labels = observed_labels(extent, mask, observed, Label.UNOBSERVED)
    return FloodRecord([Event("", flood.date, labels)], flood.notes + notes)


def _observed(source: FloodSource, inputs: Inputs, mask: Raster) -> tuple[Raster | None, list[Note]]:
    survey = source.observed
    return read_cover(survey, inputs[survey.path], mask.grid, is_area=True) if survey else (None, [])


def join_records(floods: list[FloodSource], files: list[str], records: list[FloodRecord]) -> Inventory:
    """`files` are the names by which messages call the sources."""
    name = joint_name(files)
    events = _named_events(floods, files, records)
    dry_places = [r.events[0].labels for s, r in zip(floods, records, strict=True) if s.every == "dry"]
    if dry_places:
        events = [replace(event, labels=merged_labels([event.labels, *dry_places])) for event in events]
    require_at_most(name, len(events), MAX_EVENTS, "floods", "Group them, by year for one.")
    labels = merged_labels([event.labels for event in events] or dry_places)
    dropped = dict(sum((Counter(record.dropped) for record in records), Counter[str]()))
    notes = [note for record in records for note in record.notes]
    for event in events if len(events) > 1 else ():
        if not any((tile == Label.FLOODED).any() for _, tile in event.labels.each_tile()):
            notes.append(Note(name, "warning", f"The flood '{event.name}' covers no cell of the map."))
    return recounted(Inventory(name, labels, events, 0, 0, 0, dropped, notes))


def recounted(inventory: Inventory) -> Inventory:
    """With its counts, and the note that gives them, taken from its labels."""
    name, counts = inventory.name, count_labels(inventory.labels)
    flooded, dry, background = (counts[label] for label in (Label.FLOODED, Label.DRY, Label.BACKGROUND))
    opening = f"{flooded:,} cells are flooded, "
    kinds = (
        f"{opening}{dry:,} dry, {background:,} background, "
        f"{counts[Label.UNOBSERVED]:,} not observed and {counts[Label.WATER]:,} permanent water"
    )
    require_both_kinds(name, flooded, dry + background, kinds, inventory.dropped)
    notes = [note for note in inventory.notes if not note.text.startswith(opening)]
    notes.append(Note(name, "read", f"{kinds}."))
    return replace(inventory, flooded=flooded, dry=dry, background=background, notes=notes)


def require_both_kinds(name: str, flooded: int, dry: int, counts: str, dropped: Mapping[str, int]) -> None:
    causes = ", ".join(f"{count:,} {cause}" for cause, count in dropped.items())
    lost = f"; dropped: {causes}" if dropped else ""
    if flooded < MIN_PLACES:
        raise InputError(
            f"{name}: it has too few floods to learn from, as at least {MIN_PLACES} places are needed: "
            f"{counts}{lost}. Give more, or check its CRS and the codes under `flooded:`."
        )
    if dry < MIN_PLACES:
        raise InputError(
            f"{name}: it has {'too little' if dry else 'no'} dry land to learn from, as at least "
            f"{MIN_PLACES} places are needed: {counts}{lost}. List the codes that mean dry under `dry:` (the "
            "nodata value may be one), give the surveyed area as `observed:`, or use a DEM that reaches "
            "beyond the flood."
        )


def _named_events(floods: list[FloodSource], files: list[str], records: list[FloodRecord]) -> list[Event]:
    events, met = [], Counter[str]()
    for source, file, record in zip(floods, files, records, strict=True):
        for event in [] if source.every == "dry" else record.events:
            own = source.name or source.date or PurePosixPath(file).stem
            name = own if len(record.events) == 1 else f"{source.name or ''} {event.name}".strip()
            met[name] += 1
            if met[name] > 1:
                name += f" ({met[name]})"
            events.append(replace(event, name=name, date=source.date or event.date))
    return events


def merged_labels(rasters: list[Raster]) -> Raster:
    def merge(window: Window) -> Array:
        ranks = np.zeros(window.shape, np.uint8)
        for raster in rasters:
            np.maximum(ranks, _RANK.take(tile_at(raster, window)), out=ranks)
        return _RISING.take(ranks)

    return build_raster(rasters[0].grid, "uint8", merge) if len(rasters) > 1 else rasters[0]


def count_labels(labels: Raster) -> dict[Label, int]:
    def count(index: int) -> list[int]:
        tile = labels.tile(index)
        return [int(np.count_nonzero(tile == np.uint8(label))) for label in Label]

    return dict(
        zip(Label, map(sum, zip(*spread(count, range(len(labels.grid.tiles()))), strict=True)), strict=True)
    )
