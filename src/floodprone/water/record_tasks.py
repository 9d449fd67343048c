"""Tasks that read a flood record against the terrain: its shoreline, its survey's ends and its surfaces."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.compute.cores import reserved, spread
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, tile_at
from floodprone.inventory.labels import Inventory, Label
from floodprone.notes import Note
from floodprone.store.blobs import Stored
from floodprone.tasks.task import task

if TYPE_CHECKING:
    from floodprone.water.outline import Outline
    from floodprone.water.shoreline import Shoreline
    from floodprone.water.survey import Silhouette, SurveyEnd

ShorelineParts = list[list[Stored[FloatArray]]]
BYTES_PER_BLOCK = 160


@task("ingestion")
def read_shoreline(elevation: Raster, labels: Raster) -> ShorelineParts:
    """The parts that `joined_shoreline` puts together."""
    from floodprone.terrain.blocks import block_windows
    from floodprone.water.shoreline import shoreline_step

    windows = block_windows(elevation.grid, shoreline_step(elevation.grid))
    return [[_shoreline_part(elevation, labels, window) for window in row] for row in windows]


@task("ingestion")
def _shoreline_part(elevation: Raster, labels: Raster, window: Window) -> Stored[FloatArray]:
    from floodprone.water.shoreline import shoreline_step, shoreline_sums

    around = window.grown(1)
    return Stored(shoreline_sums(elevation.read(around), labels.read(around), shoreline_step(labels.grid)))


def joined_shoreline(grid: Grid, parts: ShorelineParts) -> "Shoreline":
    from floodprone.water.shoreline import Shoreline, shoreline_step

    return Shoreline(shoreline_step(grid), *np.block([[part.get() for part in row] for row in parts]))


def room_for_shoreline(grid: Grid) -> AbstractContextManager[None]:
    from floodprone.water.shoreline import shoreline_step

    return reserved(BYTES_PER_BLOCK * grid.size // shoreline_step(grid) ** 2)


@task("ingestion")
def surveyed(inventory: Inventory, elevation: Raster, find_ends: bool) -> Inventory:
    """The inventory with its `fault`, if it is no flood, and without the land beyond its surveys' ends."""
    ends = [
        _survey_ends(elevation, event.labels, _outline(elevation, event.labels))
        for event in (inventory.events if find_ends else [])
    ]
    return _with_ends(inventory, ends, _outline(elevation, inventory.labels))


def _outline(elevation: Raster, labels: Raster) -> "Outline":
    return _measure_outline(labels.grid, read_shoreline(elevation, labels))


@task("ingestion")
def _measure_outline(grid: Grid, parts: ShorelineParts) -> "Outline":
    from floodprone.water.outline import measure_outline

    with room_for_shoreline(grid):
        return measure_outline(joined_shoreline(grid, parts))


@task("ingestion")
def _survey_ends(elevation: Raster, labels: Raster, outline: "Outline") -> "list[SurveyEnd]":
    from floodprone.water.survey import find_survey_ends, joined_silhouettes, silhouettes

    def of_tile(window: Window) -> "list[Silhouette]":
        return silhouettes(elevation.read(window.grown(1)), labels.read(window.grown(1)), window)

    if not outline.is_extent:
        return []
    return find_survey_ends(joined_silhouettes(spread(of_tile, labels.grid.tiles())), outline)


@task("ingestion")
def _with_ends(inventory: Inventory, ends: "list[list[SurveyEnd]]", outline: "Outline") -> Inventory:
    from floodprone.inventory.records import MIN_PLACES, count_labels, merged_labels

    inventory = replace(inventory, fault=outline.fault)
    if not any(ends):
        return inventory
    events = [
        replace(event, labels=_within(event.labels, own)) if own else event
        for event, own in zip(inventory.events, ends, strict=True)
    ]
    labels = merged_labels([event.labels for event in events])
    counts = count_labels(labels)
    dry, background = counts[Label.DRY], counts[Label.BACKGROUND]
    lost = inventory.dry + inventory.background - dry - background
    if dry + background < MIN_PLACES:
        return inventory
    notes = list(inventory.notes)
    if lost:
        text = (
            "The flood stops across the valley floor, as it does where a survey ends, so the "
            f"{lost:,} cells beyond it count as not observed. If they were seen to be dry, give the surveyed "
            "area as `observed:`."
        )
        notes.append(Note(inventory.name, "assumed", text))
    return replace(inventory, labels=labels, events=events, dry=dry, background=background, notes=notes)


def _within(labels: Raster, ends: "list[SurveyEnd]") -> Raster:
    from floodprone.water.survey import within_survey

    def tile(window: Window) -> Array:
        return within_survey(tile_at(labels, window), window, ends)

    return build_raster(labels.grid, "uint8", tile)
