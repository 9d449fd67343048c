"""A flood's level carried from its own cells to every other cell."""

from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import FloatArray, kernel
from floodprone.geo.grid import Grid, Window
from floodprone.inventory.labels import not_flooded
from floodprone.store.blobs import Stored
from floodprone.terrain.stack import Field
from floodprone.water.depth.surface import Flood, Heights, read_field, squares

F = np.float32

# Within this many cells of the flood, the level comes from its nearest cells and not from the blocks.
NEAR_CELLS, BLOCK_WEIGHT = 3, 0.06
# Metres of head that water loses for each metre of dry land that it crosses, if none of its edge rests on
# rising ground. Such a flood ran out before it met a bank, whereas a pool loses nothing.
HEAD_LOSS = 0.0025
# A stream that is as large as the flooded one nearby has its own water, which climbs with its bed by up
# to this many times the flood's fall. It still needs a rise, in mean depths, that grows as it gets smaller.
STREAM_CLIMB, STREAM_RISE, SMALLER_STREAM_RISE = 4.0, 0.03, 0.6
# It is followed no further than this from the flood.
STREAM_CELLS = 12


@dataclass(frozen=True)
class WetLevel:
    """`wet` holds the level of the flooded cells in each of `squares(grid)`. The fields are on blocks.

    `fall` and `distance` are as in `WaterSurface`. `dry_distance` leaves out land that was not observed,
    over which the water may have been running. `catchment` is the log of that of the nearest water.
    `agreement` is the outline's.
    """

    wet: list[Stored[Heights]]
    level: Field
    fall: Field
    distance: Field
    dry_distance: Field
    catchment: Field
    mean_depth_m: float
    agreement: float

    def read(self, grid: Grid, window: Window) -> FloatArray:
        """NaN in the cells that did not flood."""
        level = np.full(window.shape, np.nan, F)
        for square, wet in zip(squares(grid), self.wet, strict=True):
            shared = square.overlap(window)
            if shared.height and shared.width:
                places, metres = wet.get().within(grid, shared)
                level[shared.within(window).slices][places] = metres
        return level


def extended_level(flood: Flood, known: WetLevel, window: Window, ground: FloatArray) -> FloatArray:
    """The level at which water would arrive in each cell of the window, whose heights are `ground`."""
    grid = flood.labels.grid
    wet = known.read(grid, window.grown(NEAR_CELLS))
    rows, columns = np.mgrid[-NEAR_CELLS : NEAR_CELLS + 1, -NEAR_CELLS : NEAR_CELLS + 1]
    # Inverse distance, brought to nothing at the edge so that it leaves no ring.
    weights = np.maximum(1 / np.maximum(rows**2 + columns**2, 1) ** 2 - (NEAR_CELLS + 0.5) ** -4, 0)
    sums = np.zeros((2, *window.grown(2 * NEAR_CELLS).shape), F)
    _scatter(wet, weights.astype(F), sums[0], sums[1])
    weight, total = sums[:, 2 * NEAR_CELLS : -2 * NEAR_CELLS, 2 * NEAR_CELLS : -2 * NEAR_CELLS]
    level = (total + F(BLOCK_WEIGHT) * read_field(known.level, window)) / (weight + F(BLOCK_WEIGHT))

    fall, cells = read_field(known.fall, window), read_field(known.dry_distance, window) + 1
    cell_m = np.sqrt(grid.cell_area_m2(window))[:, None].astype(F)
    level -= F(HEAD_LOSS * (1 - known.agreement)) * cell_m * cells

    smaller = np.maximum(read_field(known.catchment, window) - np.log(flood.area_m2.read(window)), 0)
    needed = F(known.mean_depth_m) * (F(STREAM_RISE) + F(SMALLER_STREAM_RISE) * smaller * smaller)
    of_stream = (
        np.minimum(level + F(STREAM_CLIMB) * fall * np.minimum(cells, F(STREAM_CELLS)), ground) - needed
    )
    np.fmax(level, of_stream, out=level, where=not_flooded(flood.labels.read(window)))

    wet = wet[NEAR_CELLS:-NEAR_CELLS, NEAR_CELLS:-NEAR_CELLS]
    np.copyto(level, wet, where=~np.isnan(wet))
    return level


@kernel
def _scatter(wet: FloatArray, weights: FloatArray, weight: FloatArray, total: FloatArray) -> None:
    """Add each wet cell's level to the cells around it. The sums have a further halo."""
    side = weights.shape[0]
    for row in range(wet.shape[0]):
        for column in range(wet.shape[1]):
            level = wet[row, column]
            if np.isnan(level):
                continue
            for down in range(side):
                for across in range(side):
                    place = np.uint32(row + down), np.uint32(column + across)
                    weight[place] += weights[down, across]
                    total[place] += weights[down, across] * level
