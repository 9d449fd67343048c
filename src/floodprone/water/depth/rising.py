"""How far a flood must rise to reach each cell, and how deep it then is.

Each cell needs some rise for the water to stand at its height. The rise that reaches it is the most
that any cell needs on the easiest path to it from the flood. That is depression filling with the flood
as the only outlet, so `hydrology.filling` does it by tiles.
"""

import numpy as np

from floodprone.compute.arrays import Array, FloatArray, kernel
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import tile_at
from floodprone.inventory.labels import Label
from floodprone.water.depth.surface import Inundation, WaterSurface, read_field

F = np.float32

# Dry ground below the level of a falling river lies downstream of it, and is not about to flood. It needs
# a rise of up to this many cells' fall.
DOWNSTREAM_CELLS = 2.0
LEAST_RISE_M = 0.01
_WALL = F(1e6)
# Plain bytes, since numpy compares an array with an enum many times more slowly.
_DRY, _FLOODED, _BACKGROUND, _WATER = (
    np.uint8(label) for label in (Label.DRY, Label.FLOODED, Label.BACKGROUND, Label.WATER)
)


def needed_rise(surface: WaterSurface, ground: Raster, window: Window) -> FloatArray:
    """The rise that lets water into each cell from its neighbour. It is minus infinity in the flood."""
    fall, growth = (read_field(field, window).ravel() for field in (surface.fall, surface.growth))
    heights, level, labels = (r.read(window).ravel() for r in (ground, surface.level, surface.labels))
    needed = np.empty(window.shape, F)
    _needed_rise(heights + F(surface.unmapped_m), level, labels, fall, growth, needed.ravel())
    return needed


def stored_rise(rise: FloatArray, labels: Array) -> FloatArray:
    """Rounded up, and more coarsely the higher it is. NaN off the land, and where no path leads."""
    if rise.shape != labels.shape:
        raise ValueError("rise and labels must have one shape")
    rounded = np.empty(rise.shape, F)
    _round_up(rise.ravel(), labels.ravel(), rounded.ravel())
    return rounded


def depth_at(water: Inundation, rise_m: float, tile: Window) -> FloatArray:
    """Metres of water in a tile once the flood has risen that far."""
    surface, precision = water.surface, water.surface.accuracy.precision
    depth = np.where(tile_at(surface.labels, tile) >= _WATER, F(np.nan), F(0))
    cells = np.flatnonzero(tile_at(water.rise, tile) <= F(max(rise_m, 0)))
    if not len(cells):
        return depth
    metres = tile_at(surface.level, tile).take(cells) - tile_at(water.ground, tile).take(cells)
    if rise_m:
        metres += F(rise_m) * read_field(surface.growth, tile).take(cells)
    if rise_m < 0:
        cells, metres = cells[metres > 0], metres[metres > 0]
    depth.put(cells, np.maximum(np.round(metres / np.float64(precision)) * precision, min(precision, 0.1)))
    return depth


@kernel
def _needed_rise(
    ground: FloatArray,
    level: FloatArray,
    labels: Array,
    fall: FloatArray,
    growth: FloatArray,
    out: FloatArray,
) -> None:
    for i in range(len(out)):
        above = ground[i] - level[i]
        needed = above / growth[i]
        downstream = min(-above, F(DOWNSTREAM_CELLS) * fall[i]) / growth[i]
        if (labels[i] == _DRY) | (labels[i] == _BACKGROUND):
            needed = max(needed, downstream, F(LEAST_RISE_M))
        needed = _WALL if np.isnan(above) else needed
        out[i] = F(-np.inf) if labels[i] == _FLOODED else needed


@kernel
def _round_up(rise: FloatArray, labels: Array, out: FloatArray) -> None:
    for i in range(len(out)):
        steps = F(100) if rise[i] <= 3 else F(10) if rise[i] <= 10 else F(1)
        rounded = np.ceil(rise[i] * steps - F(1e-3)) / steps if rise[i] > F(1e-4) else F(0)
        out[i] = F(np.nan) if (labels[i] >= _WATER) | (rise[i] >= _WALL) else rounded
