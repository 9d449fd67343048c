"""The smooth surfaces through which the default map knows the recorded flood."""

import numpy as np

from floodprone.compute.arrays import FloatArray, kernel
from floodprone.geo.grid import Grid
from floodprone.terrain.blocks import block_distances_m, block_sizes_m, block_stretch
from floodprone.terrain.filters import blurred, halved
from floodprone.terrain.rivers import inverse_distance_sums
from floodprone.terrain.splines import doubled
from floodprone.terrain.stack import Field
from floodprone.water.level import flood_level, followed_river, level_of_points
from floodprone.water.outline import measure_outline
from floodprone.water.shoreline import Shoreline

# Metres of head that water loses for each metre of dry land that it has to cross.
HEAD_LOSS = 0.003
MOST_SWEEPS = 24
# Into land that was not observed, the flood's level carries further than its mere nearness does. Each
# counts 1/e as much at this share of the map's width, which is taken as at most `WIDEST_MAP_CELLS`.
LEVEL_REACH, NEARNESS_REACH, WIDEST_MAP_CELLS = 0.5, 0.06, 2000
# A level counts half as much if its readings scatter about it by this much.
HALF_TRUST_M = 1.0
# The water stood at least as high as a flood point, so its level lies above most of them.
POINTS_BELOW, POINTS_TRUST = 0.9, 0.25
# A flood many cells wide spreads over a plain, where nearness to it says more than the terrain does.
WIDE_CELLS, NARROW_SHARE = 5.0, 0.2
# Flooding is averaged over ground wide enough to hold this many flooded cells, so no point makes a spot.
NEIGHBOURS = 1.7
# Land with no flooding nearby has this share of the map's odds, and land amid a flood 1 / this of them.
LEAST_ODDS = 0.005
# People report floods where they live, so a lack of points says little. There, the share is this over the
# root of their number.
UNREPORTED = 2.0


def no_record() -> dict[str, Field]:
    """Surfaces for land of which nothing is recorded. They change no score."""
    values = {"flood_level": np.nan, "nearby_flooding": 0, "unobserved": 0, "shoreline_weight": 0}
    return {name: Field.of(2, np.full((1, 1), value)) for name, value in values.items()}


def record_fields(grid: Grid, shoreline: Shoreline, river: Field | None) -> dict[str, Field]:
    """What `terrain.catalogue.RECORD_FACTORS` need. An outline that is no flood gives `no_record`."""
    outline, step = measure_outline(shoreline), shoreline.step
    if outline.fault or not outline.cells:
        return no_record()
    map_m = grid.mean_cell_m() * min(float(shoreline.land.sum()) ** 0.5, WIDEST_MAP_CELLS)
    unseen = block_distances_m(grid, step, shoreline.seen > 0) / np.float32(map_m)
    wide = outline.width_cells / (outline.width_cells + WIDE_CELLS)
    strength, seen = NARROW_SHARE + (1 - NARROW_SHARE) * wide, np.exp(-unseen / NEARNESS_REACH)
    least_odds = LEAST_ODDS if outline.is_extent else UNREPORTED / outline.cells**0.5
    surfaces: dict[str, FloatArray] = {
        "nearby_flooding": strength * seen * _nearby_flooding(grid, shoreline, least_odds),
        "unobserved": strength * (1 - seen),
    }
    if outline.is_shoreline:
        level = flood_level(grid, shoreline, river and followed_river(shoreline, river))
        trust = outline.agreement * _trust(shoreline, level)
        surfaces["flood_level"] = _reaching_level(grid, shoreline, level)
        surfaces["shoreline_weight"] = trust * np.exp(-unseen / LEVEL_REACH)
    elif outline.edge_is_seen and not outline.is_extent:
        trust = POINTS_TRUST * _trust(shoreline, level_of_points(shoreline, river, 0.5))
        surfaces["flood_level"] = level_of_points(shoreline, river, POINTS_BELOW)
        surfaces["shoreline_weight"] = trust * np.exp(-unseen / LEVEL_REACH)
    return no_record() | {name: Field.of(step, values) for name, values in surfaces.items()}


def _trust(shoreline: Shoreline, level: FloatArray) -> float:
    read = shoreline.weight > 0
    misses = np.abs(shoreline.weighted_level[read] / shoreline.weight[read] - level[read])
    return 1 / (1 + (float(np.average(misses, weights=shoreline.edges[read])) / HALF_TRUST_M) ** 2)


def _nearby_flooding(grid: Grid, shoreline: Shoreline, least_odds: float) -> FloatArray:
    """The log of the odds of flooding around each block, over the share of the whole map that flooded."""
    share = _flooded_share(grid, shoreline.step, shoreline.seen, shoreline.wet)
    overall = shoreline.wet.sum() / shoreline.seen.sum()
    return np.log((share / overall + least_odds) / (1 - share + least_odds))


def _flooded_share(grid: Grid, step: int, seen: FloatArray, wet: FloatArray) -> FloatArray:
    neighbours = np.sum(wet * blurred(wet, 1.0, block_stretch(grid, step))) / wet.sum()
    if neighbours < NEIGHBOURS and max(wet.shape) > 2:
        return doubled(_flooded_share(grid, 2 * step, halved(seen), halved(wet)), wet.shape)
    seen, wet = inverse_distance_sums(grid, step, [seen, wet])
    return np.clip(wet / seen, 0, 1)


def _reaching_level(grid: Grid, shoreline: Shoreline, level: FloatArray) -> FloatArray:
    """The level, less what the water must rise further to cross the ground between the flood and a block."""
    land = shoreline.land > 0
    needed = shoreline.lowest - level
    needed[~land] = needed[land].max()
    block_m = np.sqrt(np.prod(block_sizes_m(grid, shoreline.step), axis=0))[:, None]
    loss = HEAD_LOSS * block_m * (shoreline.seen - shoreline.wet) / np.maximum(shoreline.land, 1)
    rise = np.where(shoreline.wet > 0, np.minimum(needed, 0), np.float32(np.inf))
    _spread_rise(needed, loss.astype(np.float32), rise)
    return level - np.where(land, np.maximum(rise - needed, 0), 0)


@kernel
def _spread_rise(needed: FloatArray, loss: FloatArray, rise: FloatArray) -> None:
    """Lower each `rise` to that of its easiest path, in sweeps that go down and up the grid by turns."""
    height, width = rise.shape
    for sweep in range(MOST_SWEEPS):
        back, changed = 1 if sweep % 2 else -1, False
        for i in range(height):
            row = height - 1 - i if sweep % 2 else i
            for j in range(width):
                column = width - 1 - j if sweep % 2 else j
                for down, across in ((0, back), (back, -1), (back, 0), (back, 1)):
                    if 0 <= row + down < height and 0 <= column + across < width:
                        lost = loss[row, column] * np.float32(1.414 if down and across else 1)
                        arriving = max(rise[row + down, column + across] + lost, needed[row, column])
                        if arriving < rise[row, column]:
                            rise[row, column], changed = arriving, True
        if sweep and not changed:
            break
