"""Hydrology as tasks: one for each tile at each step, and one for each join between them.

The kernels are imported inside the tasks, so that a run which reuses them never loads numba.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.geo.tasks import assemble, float_raster, inline_if_small
from floodprone.store.blobs import Stored
from floodprone.tasks.task import task

if TYPE_CHECKING:
    from floodprone.hydrology.accumulation import Outflow
    from floodprone.hydrology.filling import Basins, Passes
    from floodprone.hydrology.following import RimPaths


@dataclass(frozen=True)
class Drainage:
    """How water crosses a DEM.

    Parameters
    ----------
    filled : Elevation with every depression filled to its spill level; float32.
    direction : ESRI D8 codes, with 0 at outlets and 255 for nodata; uint8.
    cells, area_m2 : What drains through each cell, itself included; uint32 and float32.
    """

    filled: Raster
    direction: Raster
    cells: Raster
    area_m2: Raster


@task("ingestion")
def route(elevation: Raster, burn: Raster | None = None) -> Drainage:
    """Drain every cell to the grid's edge or to nodata. `burn` is positive on known rivers."""
    found = [_find_basins(elevation, burn, tile) for tile in elevation.grid.tiles()]
    return inline_if_small(elevation.grid, _join_basins(elevation, burn, found))


@task("ingestion")
def follow(direction: Raster, order: Raster, levels: list[int], values: Raster) -> list[Raster]:
    """For each level, `values` at the first cell downstream whose uint8 `order` is at least that.

    A cell counts as downstream of itself, and water that meets no such cell stops at its outlet.
    """
    if not levels:
        return []
    tiles = list(zip(direction.tiles.get(), order.tiles.get(), values.tiles.get(), strict=True))
    paths = [_trace_rim(*tile, sorted(levels)) for tile in tiles]
    return inline_if_small(direction.grid, _join_paths(direction, order, values, levels, paths))


@task("ingestion")
def _find_basins(elevation: Raster, burn: Raster | None, tile: Window) -> tuple[Stored[Basins], Passes]:
    from floodprone.hydrology.filling import find_basins

    return find_basins(elevation, burn, tile)


@task("ingestion")
def _join_basins(
    elevation: Raster, burn: Raster | None, found: list[tuple[Stored[Basins], Passes]]
) -> Drainage:
    from floodprone.hydrology.filling import join_basins

    basins, passes = zip(*found, strict=True)
    parts = zip(elevation.grid.tiles(), basins, join_basins(elevation.grid, list(passes)), strict=True)
    return _survey_flats(elevation, burn is not None, [_fill(elevation, burn, *part) for part in parts])


@task("ingestion")
def _fill(
    elevation: Raster, burn: Raster | None, tile: Window, basins: Stored[Basins], levels: Array
) -> Stored[Array]:
    from floodprone.hydrology.filling import fill_tile, read_surface

    return Stored(fill_tile(read_surface(elevation, burn, tile), basins.get(), levels))


@task("ingestion")
def _survey_flats(elevation: Raster, burnt: bool, tiles: list[Stored[Array]]) -> Drainage:
    grid = elevation.grid
    routed = filled = Raster.from_tiles(grid, "float32", tiles)
    if burnt:
        pairs = zip(tiles, elevation.tiles.get(), strict=True)
        filled = float_raster(grid, [_unburn(*pair) for pair in pairs])
    shared = [_shared_flats(routed, tile) if len(tiles) > 1 else None for tile in grid.tiles()]
    return _join_flats(routed, filled, shared)


@task("ingestion")
def _unburn(filled: Stored[Array], elevation: Stored[Array]) -> Stored[Array]:
    return Stored(np.maximum(filled.get(), elevation.get()))


@task("ingestion")
def _shared_flats(filled: Raster, tile: Window) -> Array | None:
    from floodprone.hydrology.flats import shared_flats

    return shared_flats(filled, tile)


@task("ingestion")
def _join_flats(routed: Raster, filled: Raster, shared: list[Array | None]) -> Drainage:
    from floodprone.hydrology.flats import join_flats

    parts = zip(routed.grid.tiles(), join_flats(routed.grid, shared), strict=True)
    return _drain(filled, [_directions(routed, *part) for part in parts])


@task("ingestion")
def _directions(filled: Raster, tile: Window, ring_steps: Array) -> Stored[Array]:
    from floodprone.hydrology.flats import tile_directions

    return Stored(tile_directions(filled, tile, ring_steps))


@task("ingestion")
def _drain(filled: Raster, directions: list[Stored[Array]]) -> Drainage:
    direction = Raster.from_tiles(filled.grid, "uint8", directions)
    return _drainage(filled, direction, accumulate(direction))


@task("ingestion")
def _drainage(filled: Raster, direction: Raster, totals: list[Raster]) -> Drainage:
    return Drainage(filled, direction, *totals)


def accumulate(direction: Raster) -> list[Raster]:
    """A call for the cells, and the m², that drain through each cell."""
    parts = zip(direction.grid.tiles(), direction.tiles.get(), strict=True)
    return _join_outflows(direction, [_outflow(direction.grid, *part) for part in parts])


@task("ingestion")
def _outflow(grid: Grid, tile: Window, direction: Stored[Array]) -> Outflow:
    from floodprone.hydrology.accumulation import tile_outflow

    return tile_outflow(grid, tile, direction.get())


@task("ingestion")
def _join_outflows(direction: Raster, outflows: list[Outflow]) -> list[Raster]:
    from floodprone.hydrology.accumulation import join_outflows

    grid = direction.grid
    parts = zip(grid.tiles(), direction.tiles.get(), join_outflows(grid, outflows), strict=True)
    return assemble(grid, ["uint32", "float32"], [_accumulate(grid, *part) for part in parts])


@task("ingestion")
def _accumulate(grid: Grid, tile: Window, direction: Stored[Array], inflow: Array) -> list[Stored[Array]]:
    from floodprone.hydrology.accumulation import accumulate_tile

    return [Stored(totals) for totals in accumulate_tile(grid, tile, direction.get(), inflow)]


@task("ingestion")
def _trace_rim(
    direction: Stored[Array], order: Stored[Array], values: Stored[Array], levels: list[int]
) -> RimPaths:
    from floodprone.hydrology.following import trace_rim

    return trace_rim(direction.get(), order.get(), levels, values.get())


@task("ingestion")
def _join_paths(
    direction: Raster, order: Raster, values: Raster, levels: list[int], paths: list[RimPaths]
) -> list[Raster]:
    from floodprone.hydrology.following import join_paths

    tiles = (raster.tiles.get() for raster in (direction, order, values))
    parts = zip(*tiles, join_paths(direction.grid, paths), strict=True)
    return assemble(direction.grid, [values.dtype] * len(levels), [_follow(levels, *part) for part in parts])


@task("ingestion")
def _follow(
    levels: list[int], direction: Stored[Array], order: Stored[Array], values: Stored[Array], beyond: Array
) -> list[Stored[Array]]:
    from floodprone.hydrology.following import follow_tile

    rising = sorted(levels)
    results = list(follow_tile(direction.get(), order.get(), rising, values.get(), beyond))
    return [Stored(results[rising.index(level)]) for level in levels]
