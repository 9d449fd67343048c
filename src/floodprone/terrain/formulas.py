"""The formulas of the terrain factors. Each takes the ground, then the values that its factor needs."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import FloatArray

if TYPE_CHECKING:
    from floodprone.terrain.ground import Ground

# The wetness index of level ground would be infinite, and floodplains are the cells most needed.
LEAST_GRADIENT = 0.001
LEVEL_ASPECT = -1
# Added to the distance to a river, so that the rise stays finite on the river itself.
BANK_CELLS = 5
# Depth grows as about this power of the catchment (Leopold & Maddock 1953, USGS Prof. Paper 252).
DEPTH_POWER = 0.4
# Metres of head that a flood loses for each metre that it spreads from its river.
HEAD_LOSS = 0.002
# Added to the spread of heights, so that a ripple on level ground does not stand out as a hill does.
LEAST_ROUGHNESS_M = 0.2


def as_stored(ground: "Ground", values: FloatArray) -> FloatArray:
    return values


def slope(ground: "Ground") -> FloatArray:
    return np.arctan(ground.steepness) * np.float32(180 / np.pi)


def aspect(ground: "Ground") -> FloatArray:
    east, north = ground.gradients
    bearing = (np.degrees(np.arctan2(east, north)) + 180) % 360
    return np.where(ground.steepness == 0, LEVEL_ASPECT, bearing)


def wetness_index(ground: "Ground", area_m2: FloatArray) -> FloatArray:
    """Beven & Kirkby (1979), Hydrol. Sci. Bull. 24(1), 43-69."""
    return np.log(area_m2 / ground.cell_side_m / np.maximum(ground.steepness, LEAST_GRADIENT))


def stream_power(ground: "Ground", area_m2: FloatArray) -> FloatArray:
    return area_m2 / ground.cell_side_m * ground.steepness


def height_above(ground: "Ground", surface: FloatArray) -> FloatArray:
    return ground.heights - surface


def head_above(ground: "Ground", surface: FloatArray, river_distance_m: FloatArray) -> FloatArray:
    return ground.heights - surface + np.float32(HEAD_LOSS) * river_distance_m


def at_lowest_ground(height: Callable[..., FloatArray], ground: "Ground", *needs: FloatArray) -> FloatArray:
    return height(ground, *needs) - ground.near["relief"]


def height_above_stream(ground: "Ground", bed: FloatArray) -> FloatArray:
    # A cell in a hollow can lie below the stream that the hollow spills into.
    return np.maximum(ground.heights - bed, 0)


def river_rise(ground: "Ground", level: FloatArray, distance_m: FloatArray) -> FloatArray:
    return (ground.heights - level) / (distance_m + BANK_CELLS * ground.cell_side_m)


def standard_position(ground: "Ground", mean: FloatArray, roughness: FloatArray) -> FloatArray:
    return (ground.heights - mean) / (roughness + np.float32(LEAST_ROUGHNESS_M))


def stream_size(ground: "Ground", relative_depth: FloatArray) -> FloatArray:
    return np.log(np.maximum(relative_depth, 1e-3)) / np.float32(DEPTH_POWER * np.log(10))


def channel_size(ground: "Ground", area_m2: FloatArray) -> FloatArray:
    widths = np.sqrt(np.fmax(ground.with_neighbours("area_m2"), 1))
    rows = widths[:, :-2] + 2 * widths[:, 1:-1] + widths[:, 2:]
    mean = (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16
    return np.log(mean / 1000) * np.float32(2 / np.log(10))
