"""How far each reach of a flood rises, for each metre that the flood rises as a whole.

By Manning's law, more water raises a deep, slow reach further than a shallow, steep one, and raises
it less where it has room to spread. A hollow that has no outflow yet keeps all that it is given.
"""

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.geo.grid import Grid
from floodprone.terrain.blocks import block_stretch
from floodprone.terrain.filters import blurred, halved, least_within
from floodprone.terrain.rivers import inverse_distance_sums
from floodprone.terrain.stack import Field

# Growth goes as these powers of the channel's depth and catchment, the water's slope and the room to spread.
DEPTH_POWER, CATCHMENT_POWER, SLOPE_POWER, ROOM_POWER = 0.6, 0.22, -0.3, -0.6
# The log of how much further a hollow rises that is not yet full.
HOLLOW_GAIN = 0.9
# A rise in one place raises the water upstream, for this share of its depth over its slope.
BACKWATER_SHARE = 0.07
NEAR_BLOCKS = 1.2
LEAST_SLOPE, LEAST_DEPTH_M = 2e-4, 0.1
LEAST_GROWTH, MOST_GROWTH = 0.35, 4.0


def growth_field(
    grid: Grid,
    step: int,
    width_cells: float,
    depth_m: float,
    agreement: float,
    totals: list[FloatArray],
    peaks: list[FloatArray],
) -> Field:
    """It is 1 at the flooded area's median, and changes little within the flood's width or backwater.

    Parameters
    ----------
    agreement : That of the outline. One that fits its DEM poorly says little, and rises more evenly.
    totals : For each block: its flooded cells, their total slope, those of them in hollows that are
        not full, and the other cells that a moderate rise would flood.
    peaks : For each block: the greatest depth and the greatest catchment of its flooded cells.
    """
    count, slope = totals[:2]
    flooded = count > 0
    usual_slope = weighted_quantile(slope[flooded] / count[flooded], count[flooded], 0.5)
    backwater_m = depth_m / (usual_slope + LEAST_SLOPE)
    least_step = max(width_cells, BACKWATER_SHARE * backwater_m / grid.mean_cell_m())
    while step < least_step and min(count.shape) > 1:
        totals = [halved(values) for values in totals]
        peaks = [halved(values, np.maximum) for values in peaks]
        count, step = totals[0], 2 * step
    stretch = block_stretch(grid, step)
    wet, radius = count > 0, min(2 * width_cells / step + 0.5, 3.0)
    depth, catchment = (-least_within(-values, radius, stretch)[wet] for values in peaks)
    near, slope, hollow, room = (blurred(values, NEAR_BLOCKS, stretch)[wet] for values in totals)
    logs: FloatArray = np.zeros(count.shape, np.float32)
    logs[wet] = (
        DEPTH_POWER * np.log(depth + LEAST_DEPTH_M)
        + CATCHMENT_POWER * np.log(catchment + 1)
        + SLOPE_POWER * np.log(slope / near + LEAST_SLOPE)
        + ROOM_POWER * np.log1p(room / near)
        + HOLLOW_GAIN * hollow / near
    )
    weight, total = inverse_distance_sums(grid, step, [count, count * logs])
    logs = total / weight
    usual = weighted_quantile(logs[wet], count[wet], 0.5)
    return Field.of(step, np.clip(np.exp(agreement * (logs - usual)), LEAST_GROWTH, MOST_GROWTH))


def weighted_quantile(values: Array, weights: Array, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))
