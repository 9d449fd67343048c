"""Tasks that give one flood's water surface, its rise and its depth."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.compute.cores import reserved, spread
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tasks import float_raster, inline_if_small
from floodprone.geo.tiling import build_raster, tile_at
from floodprone.inventory.labels import Label, not_flooded
from floodprone.store.blobs import Stored
from floodprone.tasks.task import task
from floodprone.terrain.stack import Field
from floodprone.water.depth.surface import Flood, Inundation, WaterSurface, squares
from floodprone.water.record_tasks import ShorelineParts, joined_shoreline, read_shoreline, room_for_shoreline

if TYPE_CHECKING:
    from floodprone.hydrology.filling import Basins, Passes
    from floodprone.water.depth.extending import WetLevel
    from floodprone.water.depth.fitting import Refined

# The error is measured in the squares that have the most shoreline.
TESTED_SQUARES = 3
BYTES_PER_WET_CELL = 160


@task("prediction")
def fit_surface(flood: Flood, river: Field | None) -> WaterSurface | str:
    """The flood's surface, or the reason why it has none. `river` is as for `flood_level`."""
    return _fit(flood, river, read_shoreline(flood.ground, flood.labels))


@task("prediction")
def _fit(flood: Flood, river: Field | None, parts: ShorelineParts) -> WaterSurface | str:
    from floodprone.water.depth.fitting import held_out, stretch_cells, with_marks, without_level
    from floodprone.water.level import flood_level, followed_river
    from floodprone.water.outline import measure_outline

    grid, marks = flood.ground.grid, flood.marks
    with room_for_shoreline(grid):
        shoreline = joined_shoreline(grid, parts)
        seen, agreement = shoreline.seen > 0, max(measure_outline(shoreline).agreement, 0)
        if reason := without_level(shoreline):
            if marks is None:
                return reason
            seen = shoreline.wet > 0
            flood = replace(flood, labels=_without_dry_land(flood.labels))
            shoreline = shoreline.without(np.ones(shoreline.wet.shape, bool))
        shoreline, step = with_marks(grid, shoreline, marks), shoreline.step
        river = river and followed_river(shoreline, river)
        level = Field.of(step, flood_level(grid, shoreline, river))
        stretch = stretch_cells(shoreline)
        kept = ~held_out(grid.whole, stretch, step)
        rest = replace(
            shoreline, weight=shoreline.weight * kept, weighted_level=shoreline.weighted_level * kept
        )
        blind = Field.of(step, flood_level(grid, rest, river)) if rest.weight.any() else None

    def edges(square: Window) -> float:
        rows, columns = (slice(part.start // step, -(-part.stop // step)) for part in square.slices)
        return float(shoreline.edges[rows, columns].sum())

    tested = sorted(squares(grid), key=edges)[-TESTED_SQUARES:]
    refined = [_refine(flood, level, square) for square in squares(grid)]
    misses = [_misses(flood, blind, square, stretch) for square in tested] if blind else []
    return inline_if_small(grid, _join(flood, level, Stored(seen), agreement, refined, misses))


def _without_dry_land(labels: Raster) -> Raster:
    """Around marks that have no outline, nothing is known to have stayed dry."""

    def tile(window: Window) -> Array:
        codes = tile_at(labels, window)
        return np.where(not_flooded(codes), np.uint8(Label.UNOBSERVED), codes)

    return build_raster(labels.grid, "uint8", tile)


def _room_for_water(labels: Raster, square: Window) -> AbstractContextManager[None]:
    codes = labels.read(square)
    water = (codes == np.uint8(Label.FLOODED)) | (codes == np.uint8(Label.WATER))
    return reserved(BYTES_PER_WET_CELL * int(np.count_nonzero(water)))


@task("prediction")
def _refine(flood: Flood, level: Field, square: Window) -> Refined:
    from floodprone.water.depth.fitting import refine_square

    with _room_for_water(flood.labels, square):
        return refine_square(flood, level, square)


@task("prediction")
def _misses(flood: Flood, level: Field, square: Window, stretch: int) -> FloatArray:
    from floodprone.water.depth.fitting import held_out_misses

    with _room_for_water(flood.labels, square):
        return held_out_misses(flood, level, square, stretch)


@task("prediction")
def _join(
    flood: Flood,
    level: Field,
    seen: Stored[Array],
    agreement: float,
    parts: list[Refined],
    misses: list[FloatArray],
) -> WaterSurface:
    from floodprone.water.depth.fitting import join_squares

    grid = flood.labels.grid
    with room_for_shoreline(grid):
        known = join_squares(grid, level, seen.get(), agreement, parts)
    tiles = [_extend(flood, known, tile) for tile in grid.tiles()]
    return _with_growth(flood, parts, known, float_raster(grid, tiles), misses)


@task("prediction")
def _extend(flood: Flood, known: WetLevel, tile: Window) -> Stored[Array]:
    from floodprone.water.depth.extending import extended_level

    return Stored(extended_level(flood, known, tile, tile_at(flood.ground, tile)))


@task("prediction")
def _with_growth(
    flood: Flood, parts: list[Refined], known: WetLevel, level: Raster, misses: list[FloatArray]
) -> WaterSurface:
    from floodprone.terrain.blocks import block_windows
    from floodprone.water.depth.fitting import room_to_spread, water_surface

    room = partial(room_to_spread, flood, level, known.mean_depth_m, known.level.step)
    blocks = np.block([spread(room, row) for row in block_windows(level.grid, known.level.step)])
    with room_for_shoreline(level.grid):
        return water_surface(flood, parts, known, level, blocks, misses)


@task("prediction")
def inundate(surface: WaterSurface, ground: Raster) -> Inundation:
    found = [_basins(surface, ground, tile) for tile in ground.grid.tiles()]
    return Inundation(surface, ground, inline_if_small(ground.grid, _join_basins(surface, ground, found)))


@task("prediction")
def _basins(surface: WaterSurface, ground: Raster, tile: Window) -> tuple[Stored[Basins], Passes]:
    from floodprone.hydrology.filling import basins_of, frame_of
    from floodprone.water.depth.rising import needed_rise

    frame = frame_of(ground.grid, tile)
    return basins_of(needed_rise(surface, ground, frame), tile.within(frame))


@task("prediction")
def _join_basins(surface: WaterSurface, ground: Raster, found: list[tuple[Stored[Basins], Passes]]) -> Raster:
    from floodprone.hydrology.filling import join_basins

    basins, passes = zip(*found, strict=True)
    parts = zip(ground.grid.tiles(), basins, join_basins(ground.grid, list(passes)), strict=True)
    return float_raster(ground.grid, [_rise(surface, ground, *part) for part in parts])


@task("prediction")
def _rise(
    surface: WaterSurface, ground: Raster, tile: Window, basins: Stored[Basins], gates: FloatArray
) -> Stored[Array]:
    from floodprone.hydrology.filling import fill_tile
    from floodprone.water.depth.rising import needed_rise, stored_rise

    rise = fill_tile(needed_rise(surface, ground, tile), basins.get(), gates)
    return Stored(stored_rise(rise, tile_at(surface.labels, tile)))


@task("prediction")
def depth(water: Inundation, rise_m: float) -> Raster:
    """Metres of water once the flood has risen that far, and 0 where the land is dry."""
    grid = water.rise.grid
    return inline_if_small(grid, float_raster(grid, [_depth(water, rise_m, tile) for tile in grid.tiles()]))


@task("prediction")
def _depth(water: Inundation, rise_m: float, tile: Window) -> Stored[Array]:
    from floodprone.water.depth.rising import depth_at

    return Stored(depth_at(water, rise_m, tile))
