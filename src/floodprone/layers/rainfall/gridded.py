"""A raster with a band for each time, reduced on its own cells and then brought onto the map's."""

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.errors import InputError
from floodprone.files.rasters.bands import no_overlap, window_over
from floodprone.files.rasters.opening import RasterFile
from floodprone.geo import crs
from floodprone.geo.aligning import align
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster
from floodprone.layers.layer import Layer, stated_factor
from floodprone.layers.rainfall.conventions import BandSeries, plan_bands
from floodprone.layers.rainfall.series import VALUES_AT_ONCE
from floodprone.recipe.layers import LayerSource

# An interpolated surface needs readings around the map as well as on it.
MARGIN_CELLS = 3


def gridded_layer(name: str, layer: LayerSource, file: RasterFile, grid: Grid, series: bool) -> Layer:
    """With `interpolate`, each cell's centre serves as a gauge; without, the result is resampled."""
    window = window_over(file, grid)
    if layer.interpolate:
        wide = window.grown(MARGIN_CELLS)
        window = wide.overlap(file.grid.whole) if window.overlap(file.grid.whole) == window else wide
    own, band = file.grid.part(window), 1 if series else file.band()
    records = plan_bands(name, layer, file, window) if series else None
    plan = records.plan if records else None

    def read(tile: Window) -> FloatArray:
        moved = Window(tile.row + window.row, tile.column + window.column, *tile.shape)
        return _reduced(file, moved, records) if records else file.read(moved, [band])[0]

    raster = build_raster(own, "float32", read)
    if all(np.isnan(tile).all() for _, tile in raster.each_tile()):
        raise plan.too_many_gaps("cell over the DEM") if plan and plan.gappy else no_overlap(file, grid)
    factor = plan.factor if plan else stated_factor(name, layer, file.units[band - 1])
    notes = file.account(band) + (plan.notes("cells") if plan else [])
    if not layer.interpolate:
        return Layer([factor], [align(raster, grid, categorical=False)], None, notes)
    from floodprone.layers.rainfall.interpolated import interpolate

    surface, more = interpolate(*_as_gauges(raster, grid), layer, factor, grid, file.name)
    return Layer([factor], [surface], None, notes + more)


def _reduced(file: RasterFile, window: Window, records: BandSeries) -> FloatArray:
    plan = records.plan
    chosen = np.flatnonzero(plan.slots >= 0)
    bands, of_record = np.unique(records.bands[chosen], return_inverse=True)
    if len(np.unique(plan.slots[chosen])) < len(chosen):
        raise InputError(
            f"{file.name}: two of its bands are of the same time. Remove one, or correct `step`."
        )
    totals = np.empty(window.shape, np.float32)
    width = min(window.width, max(1, VALUES_AT_ONCE // plan.steps))
    height = max(1, VALUES_AT_ONCE // (plan.steps * width))
    for row in range(window.row, window.row + window.height, height):
        for column in range(window.column, window.column + window.width, width):
            part = Window(row, column, height, width).overlap(window)
            readings = np.full((plan.steps, part.height * part.width), np.nan, np.float32)
            values = file.read(part, bands.tolist()).reshape(len(bands), -1)
            readings[plan.slots[chosen]] = values[of_record] * records.shares[chosen, None]
            totals[part.within(window).slices] = plan.apply(readings).reshape(part.shape)
    return totals


def _as_gauges(raster: Raster, grid: Grid) -> tuple[FloatArray, FloatArray, FloatArray]:
    values = raster.read().ravel()
    cells = np.flatnonzero(~np.isnan(values))
    x, y = raster.grid.centres(cells)
    if not crs.same_crs(raster.grid.crs, grid.crs):
        x, y = crs.transform(x, y, raster.grid.crs, grid.crs)
    if crs.is_geographic(grid.crs):
        x = crs.near_longitude(x, (grid.bounds[0] + grid.bounds[2]) / 2)
    return x, y, values[cells].astype(np.float64)
