"""Catchments as tasks: outline them, survey each tile, and make the table of units.

The kernels are imported inside the tasks, so that a run which reuses them never loads numba.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from floodprone.catchments.catchments import Catchments
from floodprone.catchments.runoff import Storm, find_storm
from floodprone.compute.arrays import Array, IntArray, concatenated, rows_of
from floodprone.errors import InputError
from floodprone.factor import Factor
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster, group_positions
from floodprone.geo.tasks import assemble, inline_if_small
from floodprone.hydrology.tasks import Drainage, follow
from floodprone.inventory.labels import Inventory
from floodprone.layers.stack import FactorStack
from floodprone.notes import Note
from floodprone.recipe.catchments import CatchmentSettings
from floodprone.recipe.inputs import Source
from floodprone.samples.units import Units
from floodprone.store.blobs import Inputs, Stored
from floodprone.tasks.task import task

if TYPE_CHECKING:
    from floodprone.catchments.delineation import Mouths
    from floodprone.catchments.polygons import Polygons
    from floodprone.catchments.survey import TileSurvey
    from floodprone.catchments.zones import CatchmentCells

STACK_FACTORS = ("elevation", "slope", "twi", "hand", "river_distance", "river_density")


def read_catchments(settings: CatchmentSettings | None, inputs: Inputs, grid: Grid) -> Polygons | None:
    """The supplied polygons, if any. It needs only the grid, so a fault can be told before long work."""
    if not (settings and settings.polygons):
        return None
    path = settings.polygons.path
    return _read_polygons(settings.polygons, settings.name_column, {path: inputs[path]}, grid)


@task("ingestion")
def _read_polygons(source: Source, name_column: str | None, inputs: Inputs, grid: Grid) -> Polygons:
    from floodprone.catchments.polygons import read_polygons

    return read_polygons(source, name_column, inputs[source.path], grid)


def catchment_units(
    settings: CatchmentSettings | None,
    polygons: Polygons | None,
    mask: Raster,
    drainage: Drainage,
    stack: FactorStack,
    inventory: Inventory | None,
) -> Catchments:
    """Every catchment that has land to map, with a mean or a majority of each of the stack's factors."""
    from floodprone.catchments.table import OWN_FACTORS

    settings = settings or CatchmentSettings()
    if clash := [factor.name for factor in stack.factors if factor.name in OWN_FACTORS]:
        raise InputError(f"recipe: '{clash[0]}' is a factor that every catchment gets. Rename that layer.")
    labels = [mask]
    if inventory:
        labels.append(inventory.labels)
        if len(inventory.events) > 1:
            labels += [event.labels for event in inventory.events]
    return _catchments(settings, find_storm(settings, stack.factors), polygons, labels, drainage, stack)


@task("ingestion")
def _catchments(
    settings: CatchmentSettings,
    storm: Storm,
    polygons: Polygons | None,
    labels: list[Raster],
    drainage: Drainage,
    stack: FactorStack,
) -> Catchments:
    from floodprone.catchments.delineation import default_stream_area_km2
    from floodprone.catchments.zones import CatchmentCells

    if polygons:
        zones = CatchmentCells(
            polygons.parts, np.arange(len(polygons.rows), dtype=np.int32), drainage.direction
        )
    else:
        area_km2 = settings.stream_area_km2 or default_stream_area_km2(stack.grid)
        settings = settings.model_copy(update={"stream_area_km2": area_km2})
        zones = delineate(drainage.direction, drainage.area_m2, area_km2 * 1e6)
    return inline_if_small(
        stack.grid, _survey(settings, storm, polygons, labels, drainage.filled, stack, zones)
    )


@task("ingestion")
def delineate(direction: Raster, area_m2: Raster, stream_m2: float) -> CatchmentCells:
    """One catchment for each reach of the streams that drain at least `stream_m2`."""
    mouths = [_find_mouths(direction, area_m2, stream_m2, tile) for tile in direction.grid.tiles()]
    return _mark_mouths(direction, stream_m2, mouths)


@task("ingestion")
def _find_mouths(direction: Raster, area_m2: Raster, stream_m2: float, tile: Window) -> Mouths:
    from floodprone.catchments.delineation import find_mouths

    return find_mouths(direction, area_m2, stream_m2, tile)


@task("ingestion")
def _mark_mouths(direction: Raster, stream_m2: float, found: list[Mouths]) -> CatchmentCells:
    grid, mouths = direction.grid, concatenated(found)
    # In the order of their cells, whatever the tiling.
    mouths = rows_of(mouths, np.argsort(mouths.cells))
    members = dict(group_positions(grid.tile_of(mouths.cells)))
    numbers = [members.get(index, np.empty(0, np.int64)) for index in range(len(found))]
    tiles = [
        _marks(grid, tile, mouths.cells[own], own) for tile, own in zip(grid.tiles(), numbers, strict=True)
    ]
    marks = assemble(grid, ["uint8", "int32"], tiles)
    return _merge(direction, stream_m2, mouths, _reaches(direction, marks))


@task("ingestion")
def _marks(grid: Grid, tile: Window, cells: IntArray, numbers: IntArray) -> list[Stored[Array]]:
    from floodprone.catchments.delineation import mark_mouths

    return [Stored(marks) for marks in mark_mouths(grid, tile, cells, numbers)]


@task("ingestion")
def _reaches(direction: Raster, marks: list[Raster]) -> list[Raster]:
    return follow(direction, marks[0], [1], marks[1])


@task("ingestion")
def _merge(direction: Raster, stream_m2: float, mouths: Mouths, reaches: list[Raster]) -> CatchmentCells:
    from floodprone.catchments.delineation import merge_small_reaches
    from floodprone.catchments.zones import CatchmentCells

    return CatchmentCells(
        reaches[0], merge_small_reaches(mouths, reaches[0].at(mouths.below), stream_m2), direction
    )


@task("ingestion")
def _survey(
    settings: CatchmentSettings,
    storm: Storm,
    polygons: Polygons | None,
    labels: list[Raster],
    filled: Raster,
    stack: FactorStack,
    zones: CatchmentCells,
) -> Catchments:
    tiles = [_survey_tile(zones, stack, labels, tile) for tile in stack.grid.tiles()]
    return _tabulate(settings, storm, polygons, stack.factors, filled, zones, tiles)


@task("ingestion")
def _survey_tile(zones: CatchmentCells, stack: FactorStack, labels: list[Raster], tile: Window) -> TileSurvey:
    from floodprone.catchments.survey import survey_tile

    return survey_tile(zones, stack, labels, tile)


@task("ingestion")
def _tabulate(
    settings: CatchmentSettings,
    storm: Storm,
    polygons: Polygons | None,
    factors: list[Factor],
    filled: Raster,
    zones: CatchmentCells,
    tiles: list[TileSurvey],
) -> Catchments:
    from floodprone.catchments.survey import join_surveys
    from floodprone.catchments.table import tabulate

    grid = filled.grid
    survey = join_surveys(filled, [factor.name for factor in factors], zones.count, tiles)
    units, kept, notes = tabulate(settings, storm, factors, survey, polygons, grid)
    if polygons:
        outlines, names = polygons.outlines.get(), polygons.names
        polygons = replace(
            polygons, outlines=Stored([outlines[k] for k in kept]), names=[names[k] for k in kept]
        )
    indexed = [_index_tile(zones.only(kept), tile, polygons is None) for tile in grid.tiles()]
    return _finish(grid, units, polygons, [*notes, *storm.notes], indexed)


@task("ingestion")
def _index_tile(
    zones: CatchmentCells, tile: Window, trace: bool
) -> tuple[Stored[Array], Stored[list[tuple[int, str]]]]:
    from floodprone.catchments.delineation import trace_tile

    index = zones.read(tile)
    return Stored(index), Stored(trace_tile(index, tile) if trace else [])


@task("ingestion")
def _finish(
    grid: Grid,
    units: Units,
    polygons: Polygons | None,
    notes: list[Note],
    tiles: list[tuple[Stored[Array], Stored[list[tuple[int, str]]]]],
) -> Catchments:
    from floodprone.catchments.delineation import join_outlines

    index = Raster.from_tiles(grid, "int32", [tile for tile, _ in tiles])
    if polygons:
        return Catchments(units, index, polygons.outlines, polygons.names, notes)
    outlines = join_outlines(grid, [traced.get() for _, traced in tiles])
    return Catchments(units, index, Stored(outlines), [f"catchment {number}" for number in units.ids], notes)
