"""Tasks that turn a DEM into the few rasters and coarse fields behind the terrain factors."""

from collections.abc import Collection
from contextlib import AbstractContextManager

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.compute.cores import reserved
from floodprone.errors import InputError, unknown_name
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.geo.tasks import float_raster
from floodprone.hydrology.tasks import Drainage, follow, route
from floodprone.recipe.inputs import GridSettings, Source
from floodprone.store.blobs import Inputs, Stored
from floodprone.tasks.task import task
from floodprone.terrain import dem
from floodprone.terrain.catalogue import PLAIN_SIZE, TERRAIN_FACTORS, family_of, needs_of
from floodprone.terrain.distance.tasks import Nearest, nearest
from floodprone.terrain.stack import Field, Terrain

Blocks = list[list[Stored[FloatArray]]]
Parts = dict[str, Raster | Field]

# What a factor can name in its `needs`, by the way that each is made.
_IN_WINDOWS = ("mean_elevation", "floor", "roughness")
_OF_MAIN_RIVERS = ("valley_plane", "valley_floor", "lowland", "stream_depth")
_OF_STREAMS = ("hand", "river_level", "river_size", "river_distance", "river_density", *_OF_MAIN_RIVERS)
# The factor that each of these is the mean of.
_MEANS = {"ponding": "depression_depth", "wetness": "twi"}
# The part of the drainage that each of these is.
_OF_DRAINAGE = {
    "flow_direction": "direction",
    "flow_accumulation": "cells",
    "filled": "filled",
    "area_m2": "area_m2",
}


@task("ingestion")
def build_terrain(elevation: Raster, names: list[str], burn: Raster | None = None) -> Terrain:
    """Whatever the factors `names` need, and no more. `burn` marks known rivers to route along."""
    from floodprone.terrain.blocks import block_windows

    for name in names:
        if name not in TERRAIN_FACTORS:
            raise InputError(unknown_name("terrain factor", name, TERRAIN_FACTORS))
    needs = [need for name in names for need in needs_of(name)]
    wide = _of(_IN_WINDOWS, needs)
    routed = _of((*_OF_STREAMS, *_OF_DRAINAGE, *_MEANS), needs)
    parts = [_from_drainage(elevation, route(elevation, burn), routed)] if routed else []
    if wide:
        blocks = [
            [_relief_blocks(elevation, window) for window in row] for row in block_windows(elevation.grid)
        ]
        parts.append(_relief_fields(elevation.grid, blocks, wide))
    return _assemble(elevation, parts)


def _of(families: Collection[str], names: list[str]) -> list[str]:
    return sorted({name for name in names if family_of(name)[0] in families})


def _room_for(grid: Grid, block_bytes: int) -> AbstractContextManager[None]:
    from floodprone.terrain.blocks import block_step

    return reserved(block_bytes * grid.size // block_step(grid) ** 2)


def _joined(blocks: Blocks) -> FloatArray:
    return np.block([[part.get() for part in row] for row in blocks])


@task("ingestion")
def _assemble(elevation: Raster, parts: list[Parts]) -> Terrain:
    found = _merged.function(parts)
    rasters = {name: part for name, part in found.items() if isinstance(part, Raster)}
    return Terrain(
        elevation, rasters, {name: part for name, part in found.items() if isinstance(part, Field)}
    )


@task("ingestion")
def _relief_blocks(elevation: Raster, window: Window) -> Stored[FloatArray]:
    from floodprone.terrain.blocks import block_step, relief_blocks

    return Stored(relief_blocks(elevation.read(window), block_step(elevation.grid)))


@task("ingestion")
def _relief_fields(grid: Grid, blocks: Blocks, names: list[str]) -> Parts:
    from floodprone.terrain.relief import relief_fields

    with _room_for(grid, 100):
        return dict(relief_fields(grid, _joined(blocks), names))


@task("ingestion")
def _from_drainage(elevation: Raster, drainage: Drainage, names: list[str]) -> Parts:
    from floodprone.terrain.blocks import block_windows

    parts: list[Parts] = [{name: getattr(drainage, _OF_DRAINAGE[name]) for name in _of(_OF_DRAINAGE, names)}]
    windows = block_windows(elevation.grid)
    drained = Terrain(elevation, {"filled": drainage.filled, "area_m2": drainage.area_m2}, {})
    for family, factor in _MEANS.items():
        if means := _of([family], names):
            blocks = [[_mean_blocks(drained, factor, window) for window in row] for row in windows]
            parts.append(_mean_fields(elevation.grid, blocks, means))
    if of_streams := _of(_OF_STREAMS, names):
        blocks = [[_river_blocks(elevation, drainage.area_m2, window) for window in row] for row in windows]
        parts.append(_from_streams(elevation, drainage, blocks, of_streams))
    return _merged(parts)


@task("ingestion")
def _merged(parts: list[Parts]) -> Parts:
    return {name: part for group in parts for name, part in group.items()}


@task("ingestion")
def _mean_blocks(terrain: Terrain, factor: str, window: Window) -> Stored[FloatArray]:
    from floodprone.terrain.blocks import block_step, relief_blocks

    return Stored(relief_blocks(terrain.read([factor], window)[0], block_step(terrain.elevation.grid))[:2])


@task("ingestion")
def _mean_fields(grid: Grid, blocks: Blocks, names: list[str]) -> Parts:
    from floodprone.terrain.relief import mean_fields

    with _room_for(grid, 40):
        return dict(mean_fields(grid, _joined(blocks), names))


@task("ingestion")
def _river_blocks(elevation: Raster, area_m2: Raster, window: Window) -> Stored[FloatArray]:
    from floodprone.terrain.blocks import block_step, river_blocks

    return Stored(river_blocks(elevation.read(window), area_m2.read(window), block_step(elevation.grid)))


@task("ingestion")
def _from_streams(elevation: Raster, drainage: Drainage, blocks: Blocks, names: list[str]) -> Parts:
    from floodprone.terrain.rivers import stream_thresholds_m2

    grid = elevation.grid
    thresholds = stream_thresholds_m2(grid, max(float(part.get()[0].max()) for row in blocks for part in row))
    exact = _of(("hand", "river_density"), names) + [name for name in names if name == "river_distance"]
    fields: Parts = {}
    for name in names:
        if name not in exact:
            family, size = family_of(name)
            threshold = thresholds[-1 if family in _OF_MAIN_RIVERS else size - 1]
            fields[name] = _river_field(grid, blocks, family, threshold)
    if not exact:
        return fields
    sizes = [_stream_sizes(drainage.area_m2, index, thresholds) for index in range(len(grid.tiles()))]
    return _merged([fields, _along_streams(elevation, drainage, sizes, exact)])


@task("ingestion")
def _river_field(grid: Grid, blocks: Blocks, family: str, threshold_m2: float) -> Field:
    from floodprone.terrain.rivers import river_field

    with _room_for(grid, 50):
        return river_field(grid, _joined(blocks), family, threshold_m2)


@task("ingestion")
def _stream_sizes(area_m2: Raster, index: int, thresholds_m2: list[float]) -> Stored[Array]:
    from floodprone.terrain.rivers import stream_sizes

    return Stored(stream_sizes(area_m2.tile(index), thresholds_m2))


@task("ingestion")
def _along_streams(
    elevation: Raster, drainage: Drainage, tiles: list[Stored[Array]], names: list[str]
) -> Parts:
    grid = elevation.grid
    sizes = Raster.from_tiles(grid, "uint8", tiles)
    kept: Parts = {}
    if "river_density" in names:
        parts = [_stream_density(sizes, drainage.direction, window) for window in grid.tiles()]
        kept["river_density"] = float_raster(grid, parts)
    hands = _of(("hand",), names)
    levels = [family_of(name)[1] for name in hands]
    beds = follow(drainage.direction, sizes, levels, elevation) if hands else []
    return _named(kept, hands, beds, nearest(sizes, [PLAIN_SIZE] if "river_distance" in names else []))


@task("ingestion")
def _stream_density(sizes: Raster, direction: Raster, window: Window) -> Stored[Array]:
    from floodprone.terrain.rivers import stream_density

    return Stored(stream_density(sizes, direction, PLAIN_SIZE, window))


@task("ingestion")
def _named(kept: Parts, hands: list[str], beds: list[Raster], distances: list[Nearest]) -> Parts:
    rasters = [*beds, *(found.distance for found in distances)]
    return kept | dict(zip([*hands, "river_distance"], rasters, strict=False))


@task("ingestion")
def read_dem(tiles: list[Source], settings: GridSettings | None, inputs: Inputs) -> dem.Dem:
    return dem.read_dem(tiles, settings, inputs)
