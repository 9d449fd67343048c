"""From a flood's labels and its level on blocks to its `WaterSurface`."""

from dataclasses import dataclass, fields, replace

import numpy as np

from floodprone.compute.arrays import BoolArray, FloatArray
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import Label, not_flooded
from floodprone.store.blobs import Stored
from floodprone.terrain.blocks import block_distances_m
from floodprone.terrain.filters import halved
from floodprone.terrain.rivers import inverse_distance_sums
from floodprone.terrain.stack import Field
from floodprone.water.depth.extending import WetLevel
from floodprone.water.depth.growth import growth_field, weighted_quantile
from floodprone.water.depth.refining import MARK_ERROR_M, Bounds, find_bounds, refine_level
from floodprone.water.depth.surface import (
    SQUARE_CELLS,
    SQUARE_HALO,
    Accuracy,
    Flood,
    Heights,
    WaterSurface,
    read_field,
)
from floodprone.water.outline import (
    CERTAIN,
    CLEAR_AGREEMENT,
    FEWEST_CELLS,
    WIDER_THAN_POINTS,
    measure_outline,
)
from floodprone.water.shoreline import Shoreline

# Narrow water is a stream only if its banks rise from it. Points, or rain in streets, lie anywhere.
# These are widths in cells, from that of a lone cell, and the agreement that an outline needs at each.
NARROW_CELLS, NARROW_AGREEMENT = (0.27, 0.35, 0.5, 1.0), (0.9, 0.6, 0.3, 0.0)
# One in this many stretches of shoreline is held out.
FOLDS = 5
FEWEST_HELD_OUT = 3
# A mark counts as much as this length of level shoreline, in the level on blocks.
MARK_EDGES = 50
# Water this far under the brim of a hollow has no outflow.
UNFILLED_M = 0.05


@dataclass(frozen=True)
class WetBlocks:
    """For each block, of its flooded cells.

    Parameters
    ----------
    count, unfilled : How many there are, and how many of them lie in hollows that are not full.
    above, fall : Their total height above the level on blocks, and their total fall.
    depth, catchment : Their greatest depth and their greatest catchment.
    """

    count: FloatArray
    unfilled: FloatArray
    above: FloatArray
    fall: FloatArray
    depth: FloatArray
    catchment: FloatArray


@dataclass(frozen=True)
class Refined:
    """One square. `bank_m` is the median step from a flooded cell to a dry one, over `shore_cells`.

    `blocks` holds the arrays of `WetBlocks`, stacked so that they are stored as one.
    """

    wet: Stored[Heights]
    blocks: Stored[FloatArray]
    total_depth_m: float
    bank_m: float
    shore_cells: int
    unmapped_m: float


def without_level(shoreline: Shoreline) -> str | None:
    """Why no level can be read from this outline, if none can."""
    outline = measure_outline(shoreline)
    if not outline.edges:
        return "no flooded cell lies beside a dry one, so it has no shoreline"
    has_banks = outline.agreement >= np.interp(outline.width_cells, NARROW_CELLS, NARROW_AGREEMENT)
    if outline.width_cells < WIDER_THAN_POINTS and (outline.cells < FEWEST_CELLS or not has_banks):
        return "it is scattered points, which have no shoreline"
    by_chance = outline.agreement < CLEAR_AGREEMENT and outline.significance < CERTAIN
    if by_chance or not has_banks:
        return "its edge does not follow the ground as a shoreline does"
    return None


def with_marks(grid: Grid, shoreline: Shoreline, marks: Heights | None) -> Shoreline:
    """The shoreline with each mark as one more reading."""
    if marks is None:
        return shoreline
    blocks = tuple(place // shoreline.step for place in np.divmod(marks.cells, grid.width))
    count, total = np.zeros((2, *shoreline.weight.shape), np.float32)
    np.add.at(count, blocks, MARK_EDGES)
    np.add.at(total, blocks, MARK_EDGES * marks.metres)
    return replace(
        shoreline,
        edges=shoreline.edges + count,
        rising=shoreline.rising + count,
        weight=shoreline.weight + 4 * count,
        weighted_level=shoreline.weighted_level + 4 * total,
    )


def stretch_cells(shoreline: Shoreline) -> int:
    """A held-out stretch is about as long as the flood is wide: so far is a level carried over water."""
    width = 2 * shoreline.wet.sum() / max(shoreline.edges.sum(), 1)
    return shoreline.step * max(round(float(width) / shoreline.step), 1)


def held_out(window: Window, stretch: int, step: int = 1) -> BoolArray:
    """Which of the window's cells, or blocks of `step` cells, lie in the stretches that are held out."""
    rows, columns = (np.arange(part.start, part.stop, step) // stretch for part in window.slices)
    return np.asarray((rows % FOLDS)[:, None] == (2 * columns + 1) % FOLDS)


def _marks_on(flood: Flood, window: Window) -> FloatArray | None:
    if flood.marks is None:
        return None
    levels = np.full(window.shape, np.nan, np.float32)
    places, metres = flood.marks.within(flood.labels.grid, window)
    levels[places] = metres
    return levels


def _refined(
    flood: Flood, window: Window, bounds: Bounds, marks: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    cell_m = float(flood.labels.grid.cell_area_m2(window).mean()) ** 0.5
    filled = flood.filled.read(window).take(bounds.cells)
    return refine_level(bounds, filled, cell_m, None if marks is None else marks.take(bounds.cells))


def refine_square(flood: Flood, level: Field, square: Window) -> Refined:
    grid, window, step = flood.labels.grid, square.grown(SQUARE_HALO), level.step
    window = window.overlap(grid.whole.grown(1))
    labels, ground, inner = flood.labels.read(window), flood.ground.read(window), square.within(window)
    shape = -(-square.height // step), -(-square.width // step)
    planes = np.zeros((len(fields(WetBlocks)), *shape), np.float32)
    sums = WetBlocks(*planes)
    rows, columns = np.nonzero(labels[inner.slices] == Label.FLOODED)
    cells = (rows + square.row) * grid.width + columns + square.column
    if not len(cells):
        return Refined(Stored(Heights(cells, np.empty(0, np.float32))), Stored(planes), 0.0, 0.0, 0, 0.0)
    bounds = find_bounds(ground, labels, read_field(level, window))
    refined, fall = _refined(flood, window, bounds, _marks_on(flood, window))
    positions = np.empty(labels.size, np.int32)
    positions[bounds.cells] = np.arange(len(bounds.cells))
    own = positions[(rows + inner.row) * window.width + columns + inner.column]
    depth = refined[own] - ground.take(bounds.cells[own])
    blocks = rows // step * shape[1] + columns // step
    unfilled = refined[own] < flood.filled.read(square)[rows, columns] - np.float32(UNFILLED_M)
    for total, values in (
        (sums.count, None),
        (sums.unfilled, unfilled),
        (sums.above, (refined - bounds.start)[own]),
        (sums.fall, fall[own]),
    ):
        total += np.bincount(blocks, values, total.size).reshape(shape)
    np.maximum.at(sums.depth.ravel(), blocks, depth)
    np.maximum.at(sums.catchment.ravel(), blocks, flood.area_m2.read(square)[rows, columns])
    shore = own[bounds.shore[own]]
    bank = float(np.median(bounds.high[shore] - bounds.low[shore])) if len(shore) else 0.0
    return Refined(
        Stored(Heights(cells, refined[own])),
        Stored(planes),
        float(depth.sum()),
        bank,
        len(shore),
        bounds.unmapped_m,
    )


def held_out_misses(flood: Flood, level: Field, square: Window, stretch: int) -> FloatArray:
    """The miss at each held-out reading of a square, and the reading's weight, as two rows.

    `level` must have been found without those readings.
    """
    window = square.grown(1)
    labels, ground, hidden = flood.labels.read(window), flood.ground.read(window), held_out(window, stretch)
    bounds, marks = find_bounds(ground, labels, read_field(level, window)), _marks_on(flood, window)
    readings, weights = np.zeros((2, len(bounds.cells)), np.float32)
    readings[bounds.shore], weights[bounds.shore] = bounds.readings()
    if marks is not None:
        marked = ~np.isnan(marks.take(bounds.cells))
        readings[marked], weights[marked] = marks.take(bounds.cells)[marked], MARK_ERROR_M**-2
        marks[hidden] = np.nan
    tested = hidden.take(bounds.cells) & (weights > 0)
    low, high = np.where(tested, -np.inf, bounds.low), np.where(tested, np.inf, bounds.high)
    refined, _ = _refined(flood, window, replace(bounds, low=low, high=high), marks)
    return np.stack([np.abs(refined - readings), weights])[:, tested]


def _joined(grid: Grid, parts: list[Refined]) -> WetBlocks:
    planes = [part.blocks.get() for part in parts]
    across = -(-grid.width // SQUARE_CELLS)
    return WetBlocks(*np.block([planes[at : at + across] for at in range(0, len(planes), across)]))


def join_squares(
    grid: Grid, level: Field, seen: BoolArray, agreement: float, parts: list[Refined]
) -> WetLevel:
    """What the refined cells differ by from the level on blocks is spread over the blocks around them."""
    wet, step = _joined(grid, parts), level.step
    sums = [wet.count, wet.above, wet.fall, wet.count * np.log1p(wet.catchment)]
    weight, above, fall, catchment = inverse_distance_sums(grid, step, sums)
    distance, unseen = (block_distances_m(grid, step, b) / grid.mean_cell_m() for b in (wet.count > 0, seen))
    return WetLevel(
        [part.wet for part in parts],
        Field.of(step, level.values.get() + above / weight),
        Field.of(step, fall / weight),
        Field.of(step, distance),
        Field.of(step, np.maximum(distance - unseen, 0)),
        Field.of(step, catchment / weight),
        sum(part.total_depth_m for part in parts) / float(wet.count.sum()),
        agreement,
    )


def _errors(misses: FloatArray) -> tuple[float | None, float | None]:
    metres, weights = misses
    if len(metres) < FEWEST_HELD_OUT:
        return None, None
    return float(np.average(metres, weights=weights)), weighted_quantile(metres, weights, 0.9)


def room_to_spread(flood: Flood, level: Raster, depth_m: float, step: int, window: Window) -> FloatArray:
    """For each block of the window, the cells beyond the flood that are under `depth_m` above its level."""
    above, labels = flood.ground.read(window) - level.read(window), flood.labels.read(window)
    counts = ((above < depth_m) & (not_flooded(labels) | (above > 0))).view(np.uint8)
    for _ in range(step.bit_length() - 1):
        counts = halved(counts).astype(np.uint16)
    return counts.astype(np.float32)


def water_surface(
    flood: Flood,
    parts: list[Refined],
    known: WetLevel,
    level: Raster,
    room: FloatArray,
    misses: list[FloatArray],
) -> WaterSurface:
    grid, wet = level.grid, _joined(level.grid, parts)
    shore = np.array([part.shore_cells for part in parts])
    bank = float(shore @ [part.bank_m for part in parts]) / max(int(shore.sum()), 1)
    errors = _errors(np.concatenate([np.empty((2, 0)), *misses], axis=1))
    totals = [wet.count, wet.fall / np.float32(grid.mean_cell_m()), wet.unfilled, room]
    width_cells = float(wet.count.sum()) / max(int(shore.sum()), 1)
    growth = growth_field(
        grid,
        known.level.step,
        width_cells,
        known.mean_depth_m,
        known.agreement,
        totals,
        [wet.depth, wet.catchment],
    )
    accuracy = Accuracy(*errors, bank, known.mean_depth_m, len(flood.marks.cells) if flood.marks else 0)
    unmapped_m = max(part.unmapped_m for part in parts)
    return WaterSurface(
        flood.labels, level, known.level, known.fall, known.distance, growth, accuracy, unmapped_m
    )
