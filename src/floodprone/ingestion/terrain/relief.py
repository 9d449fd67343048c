"""The mean, spread and floor of the land in wide, round, soft-edged windows."""

from collections.abc import Collection

import numpy as np

from floodprone.arrays import FloatArray
from floodprone.geo.grid import Grid
from floodprone.ingestion.terrain.blocks import block_step, block_stretch
from floodprone.ingestion.terrain.filters import blurred, halved, least_within
from floodprone.ingestion.terrain.stack import Field

# A window's radius spans at least this many blocks, unless they are the finest.
BLOCKS_IN_RADIUS = 4


def relief_fields(grid: Grid, blocks: FloatArray, widths: Collection[int]) -> dict[str, Field]:
    """The fields of `position_W`, `roughness_W` and `relief_W` for each width W, from `relief_blocks`."""
    step = block_step(grid)
    count, mean, variance = blocks[:3].astype(np.float64)
    total, squares, least = count * mean, count * (variance + mean**2), blocks[3]
    fields = {}
    for width in sorted(widths):
        while width / 2 >= 2 * step * BLOCKS_IN_RADIUS:
            count, total, squares = halved(count), halved(total), halved(squares)
            least, step = halved(least, np.minimum, np.inf), 2 * step
        radius, stretch = width / 2 / step, block_stretch(grid, step)
        # A Gaussian of half a disc's radius has the disc's spread, and no rim to show in a map.
        weight, first, second, floor = (
            blurred(values, radius / 2, stretch)
            for values in (count, total, squares, count * _floor(least, radius, stretch))
        )
        weight[weight == 0] = np.nan
        mean = first / weight
        fields[f"position_{width}"] = Field.of(step, mean)
        fields[f"roughness_{width}"] = Field.of(step, np.sqrt(np.maximum(second / weight - mean**2, 0)))
        fields[f"relief_{width}"] = Field.of(step, floor / weight)
    return fields


def _floor(least: FloatArray, radius: float, stretch: FloatArray) -> FloatArray:
    # The extra third of a block rounds off the single blocks that would stick out of a small disc.
    return np.where(np.isfinite(least), least_within(least, radius + 0.3, stretch), 0)
