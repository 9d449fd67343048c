"""Assets and zones by the depth of a flood, and by how far it must rise to reach them."""

from itertools import pairwise

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.exposure.assets import Assets, Zones
from floodprone.exposure.overlay import Overlay, Tally
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, tile_at
from floodprone.maps.classes import NO_CLASS, classify

# The inclusive upper bounds of all bands but the last.
DEPTHS_M = (0.0, 0.5, 1.0, 2.0)
RISES_M = (0.0, 0.25, 0.5, 1.0, 2.0)
DEPTH_NAMES = [
    "dry",
    *(f"{low:g} to {high:g} m" for low, high in pairwise(DEPTHS_M)),
    f"over {DEPTHS_M[-1]:g} m",
]


def _bands(values: Raster, bounds: tuple[float, ...], falling: bool) -> Raster:
    """Classes from 1 that rise with the values, or else fall."""

    def tile(window: Window) -> Array:
        bands = classify(tile_at(values, window), [*bounds, np.inf])
        return np.where(bands == NO_CLASS, bands, np.uint8(len(bounds) + 2) - bands) if falling else bands

    return build_raster(values.grid, "uint8", tile)


def tally_depth(assets: Assets, zones: Zones | None, depth: Raster) -> Tally:
    """Its classes are `DEPTH_NAMES`, and its highest values are the greatest depths."""
    return Overlay(_bands(depth, DEPTHS_M, False), len(DEPTH_NAMES), depth, zones).tally(assets, damage=True)


def tally_rise(assets: Assets, zones: Zones | None, rise: Raster) -> Tally:
    """Its top class is reached with no rise, and its highest values are the least rises, negated."""
    negated = build_raster(rise.grid, "float32", lambda window: -tile_at(rise, window))
    return Overlay(_bands(rise, RISES_M, True), len(RISES_M) + 1, negated, zones).tally(assets)
