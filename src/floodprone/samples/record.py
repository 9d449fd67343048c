"""The recorded flood as factors: from all of it for the map, and without its own fold for each sample."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import BoolArray, FloatArray, IntArray
from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import Inventory
from floodprone.recipe.settings import Reserve
from floodprone.samples.drawing import reserved
from floodprone.samples.tasks import Sampled
from floodprone.tasks.task import task
from floodprone.terrain.catalogue import RECORD_FACTORS, RIVER_SURFACE, is_record_factor
from floodprone.terrain.stack import Field, Terrain
from floodprone.water.record_tasks import ShorelineParts, joined_shoreline, read_shoreline, room_for_shoreline

if TYPE_CHECKING:
    from floodprone.water.shoreline import Shoreline


@task("ingestion")
def with_record(terrain: Terrain, labels: Raster | None, reserve: Reserve | None) -> Terrain:
    """The terrain, from which the record's factors can now be read too."""
    from floodprone.water.record import no_record

    if labels is None:
        return terrain.with_fields(no_record())
    return _with_shoreline(terrain, read_shoreline(terrain.elevation, labels), reserve)


@task("ingestion")
def _with_shoreline(terrain: Terrain, parts: ShorelineParts, reserve: Reserve | None) -> Terrain:
    grid = terrain.elevation.grid
    with room_for_shoreline(grid):
        return terrain.with_fields(_fields(terrain, joined_shoreline(grid, parts), reserve))


def _fields(terrain: Terrain, shoreline: "Shoreline", reserve: Reserve | None) -> dict[str, Field]:
    from floodprone.water.record import record_fields

    grid, step = terrain.elevation.grid, shoreline.step
    if reserve:
        rows, columns = ((np.arange(size) + 0.5) * step for size in shoreline.land.shape)
        x, y = np.meshgrid(grid.west + columns * grid.x_step, grid.north - rows * grid.y_step)
        shoreline = shoreline.without(reserved(reserve, x, y))
    return record_fields(grid, shoreline, terrain.fields.get(RIVER_SURFACE))


@task("sampling")
def hold_out_record(
    sampled: Sampled, terrain: Terrain, inventory: Inventory, reserve: Reserve | None
) -> Sampled:
    """Each sample's factors of the record, made again from what its fold is allowed to know."""
    if inventory.fault:
        # A record that is no flood gives the map nothing, whatever a part of it may look like.
        return sampled
    cells, folds, columns = sampled.samples.ids, sampled.folds, []
    for split in folds.outer:
        held_out = cells[split.held_out]
        if folds.scheme == "events":
            kept = np.unique(sampled.samples.events[split.fit]).tolist()
            labels, known = _merged([inventory.events[event].labels for event in kept]), None
        else:
            labels, known = inventory.labels, cells[split.fit]
        columns.append(
            _held_out_values(terrain, read_shoreline(terrain.elevation, labels), reserve, held_out, known)
        )
    return _with_columns(sampled, columns)


@task("sampling")
def _merged(events: list[Raster]) -> Raster:
    from floodprone.inventory.records import merged_labels

    return merged_labels(events)


@task("sampling")
def _held_out_values(
    terrain: Terrain,
    parts: ShorelineParts,
    reserve: Reserve | None,
    held_out: IntArray,
    known: IntArray | None,
) -> FloatArray:
    """Ground nearer to the `held_out` cells than to the `known` gives no readings."""
    grid = terrain.elevation.grid
    with room_for_shoreline(grid):
        shoreline = joined_shoreline(grid, parts)
        if known is not None:
            shoreline = shoreline.without(_nearer(grid, shoreline, held_out, known))
        return terrain.with_fields(_fields(terrain, shoreline, reserve)).at(list(RECORD_FACTORS), held_out)


def _nearer(grid: Grid, shoreline: "Shoreline", cells: IntArray, others: IntArray) -> BoolArray:
    from floodprone.terrain.blocks import block_distances_m

    def distances_m(cells: IntArray) -> FloatArray:
        marked, (rows, columns) = np.zeros(shoreline.land.shape, bool), np.divmod(cells, grid.width)
        marked[rows // shoreline.step, columns // shoreline.step] = True
        return block_distances_m(grid, shoreline.step, marked)

    return distances_m(cells) <= distances_m(others)


@task("sampling")
def _with_columns(sampled: Sampled, by_fold: list[FloatArray]) -> Sampled:
    samples, found = sampled.samples, dict(zip(RECORD_FACTORS, sampled.folds.pooled(by_fold).T, strict=True))
    values = samples.values.copy()
    for column, factor in enumerate(samples.factors):
        if is_record_factor(factor):
            values[:, column] = found[factor.name]
    return replace(sampled, samples=replace(samples, values=values))
