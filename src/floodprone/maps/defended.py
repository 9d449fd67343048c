"""Land behind a defence, which is never in the lowest class, since a defence can fail."""

from dataclasses import replace
from typing import Any

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, tile_at
from floodprone.inventory.labels import Label
from floodprone.maps.outputs import Surface

# What an explanation calls the lift, beside the factors' contributions.
LIFT = "behind a defence"


def lift_defended(surface: Surface, protected: Raster, labels: Raster) -> Surface:
    """The `protected` land of the lowest class gets the least score of the second."""
    grid, least = protected.grid, np.nextafter(np.float32(surface.breaks[0]), np.float32(2))

    def moved(window: Window) -> Array:
        return np.asarray((tile_at(protected, window) == 1) & (tile_at(surface.classes, window) == 1))

    def changed(raster: Raster, value: Any) -> Raster:
        return build_raster(grid, raster.dtype, lambda at: np.where(moved(at), value, tile_at(raster, at)))

    def shifted(totals: list[Any], amount: Any) -> list[Any]:
        return [totals[0] - amount, totals[1] + amount, *totals[2:]]

    cells, area_m2, flooded_m2 = 0, 0.0, 0.0
    for window in grid.tiles():
        found, cell_m2 = moved(window), grid.cell_area_m2(window)
        cells += int(found.sum())
        area_m2 += float(found.sum(axis=1) @ cell_m2)
        flooded_m2 += float((found & (tile_at(labels, window) == Label.FLOODED)).sum(axis=1) @ cell_m2)
    return replace(
        surface,
        susceptibility=changed(surface.susceptibility, least),
        classes=changed(surface.classes, np.uint8(2)),
        cells=shifted(surface.cells, cells),
        area_m2=shifted(surface.area_m2, area_m2),
        flooded_m2=shifted(surface.flooded_m2, flooded_m2),
    )


def lift_of(mapped: FloatArray, modelled: FloatArray, protected: Array) -> FloatArray:
    """How far the map's scores were lifted above the model's, at places with these `protected` codes."""
    # Factors that are worked out for one place can differ in their last digit from those of a tile.
    return np.where((protected == 1) & (mapped - modelled > 1e-6), mapped - modelled, 0)
