"""What a river gauge says: the rise that a level stands for, how rare it is, and how floods grow."""

from dataclasses import dataclass, replace

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.errors import InputError, unknown_name
from floodprone.files.tables.columns import columns_like, listed
from floodprone.files.tables.numbers import numbers, quantities
from floodprone.files.tables.opening import read_table
from floodprone.geo.crs import crs_name, extent_text
from floodprone.geo.grid import Window
from floodprone.geo.positions import locate_points
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import Label
from floodprone.recipe.inputs import Source
from floodprone.recipe.scenarios import RiverGauge
from floodprone.store.blobs import Input
from floodprone.terrain.heights import UNIT_ENDING, column_unit_m
from floodprone.terrain.stack import Field
from floodprone.water.depth.surface import WaterSurface, read_field

# A gauge belongs to flooded land within the greater of these.
NEAR_M, NEAR_CELLS = 500.0, 5
# Floods this far apart at the gauge teach as much as their depths suggest by themselves.
TELLING_DIFFERENCE_M = 0.2
LEAST_GROWTH, MOST_GROWTH = 0.1, 4.0


@dataclass(frozen=True)
class Station:
    """The recorded flood at a gauge. Heights are above the DEM's datum."""

    level_m: float
    bed_m: float
    growth: float


@dataclass(frozen=True)
class ReturnPeriods:
    """The user's table. Both rise."""

    name: str
    years: FloatArray
    levels_m: FloatArray

    def level_of(self, years: float) -> float:
        if not self.years[0] <= years <= self.years[-1]:
            raise InputError(
                f"{self.name}: it runs from {self.years[0]:g} to {self.years[-1]:g} years, and says nothing "
                f"of {years:g}. Add that row, or give the scenario a `level`."
            )
        return float(np.interp(np.log(years), np.log(self.years), self.levels_m))

    def label(self, level_m: float) -> str:
        """Between rows, levels are taken to grow with the log of the period. Beyond them, it is not said."""
        if level_m < self.levels_m[0] - 0.005:
            return f"under {self.years[0]:g} years"
        if level_m > self.levels_m[-1] + 0.005:
            return f"over {self.years[-1]:g} years"
        years = float(np.exp(np.interp(level_m, self.levels_m, np.log(self.years))))
        return f"about {float(f'{years:.2g}'):g} years"


def read_return_periods(source: Source, input: Input) -> ReturnPeriods:
    table = read_table(source, input)
    periods = columns_like(table, r"(return ?period|rp|t|ari)( (years?|yrs?))?|years")
    levels = columns_like(table, rf"((water|gauge|peak) ?)?(level|stage|height){UNIT_ENDING}")
    if len(periods) != 1 or len(levels) != 1:
        raise InputError(
            f"{input.name}: it needs one column `return_period`, in years, and one `level`. Its columns are "
            f"{listed(table.columns, 30)}."
        )
    years = numbers(table, periods[0], voids=False)
    values, unit = quantities(table, levels[0])
    metres = values * column_unit_m(input.name, levels[0], source.unit or unit)
    order = np.argsort(years)
    years, metres = years[order], metres[order]
    rising = (np.diff(years, prepend=0) > 0) & (np.diff(metres, prepend=-np.inf) > 0)
    if not rising.all():
        raise InputError(
            f"{input.name}: row {table.index[order][~rising][0]} does not give a longer return period with a "
            "higher level than the one before. Correct it."
        )
    return ReturnPeriods(input.name, years, metres)


def find_station(surface: WaterSurface, ground: Raster, x: float, y: float, crs: str | None) -> Station:
    """From the flooded cell nearest to the place."""
    grid, place = ground.grid, f"gauge: x {x:.9g}, y {y:.9g}"
    cells, inside = locate_points(grid, np.array([x]), np.array([y]), crs, "gauge")
    if not inside[0]:
        raise InputError(
            f"{place} is outside the DEM, which spans {extent_text(grid.bounds)} in "
            f"{crs_name(grid.crs)}. For longitude and latitude, give the `crs` as EPSG:4326."
        )
    cell_m = grid.mean_cell_m()
    near = max(round(NEAR_M / cell_m), NEAR_CELLS)
    window = Window(*divmod(int(cells[0]), grid.width), 1, 1).grown(near)
    level, labels = surface.level.read(window), surface.labels.read(window)
    wet = np.argwhere(labels == Label.FLOODED)
    squared = np.square(wet - near).sum(axis=1)
    if not (squared <= near**2).any():
        raise InputError(
            f"{place} is far from any water: the recorded flood comes no nearer than {near * cell_m:,.0f} m. "
            "Check the place and its CRS, or give a `rise`."
        )
    nearest = tuple(wet[squared.argmin()])
    water = np.isin(labels, (Label.FLOODED, Label.WATER))
    bed = float(np.nanmin(ground.read(window)[water]))
    return Station(float(level[nearest]), bed, float(read_field(surface.growth, window)[nearest]))


def at_gauge(
    surface: WaterSurface, ground: Raster, gauge: RiverGauge, events: dict[str, WaterSurface]
) -> WaterSurface:
    """The surface with its growth counted for each metre at the gauge, and taught by the events."""
    station = find_station(surface, ground, gauge.x, gauge.y, gauge.crs)
    growth = surface.growth.values.get() / station.growth
    for name in gauge.levels:
        if name not in events:
            raise InputError(f"recipe: `gauge.levels`: {unknown_name('flood with a level', name, events)}")
    if len(gauge.levels) < 2:
        return replace(surface, growth=Field.of(surface.growth.step, growth))
    step, (height, width) = surface.block_level.step, surface.block_level.values.get().shape
    ratio = surface.growth.step // step
    usual = growth.repeat(ratio, axis=0).repeat(ratio, axis=1)[:height, :width]
    # Least squares of each block's level on the gauge's, among the floods that were seen near the block.
    sums = np.zeros((5, height, width))
    for name, reading in gauge.levels.items():
        weight = 1 / (1 + (events[name].distance.values.get() / (4 * step)) ** 4)
        level = events[name].block_level.values.get() - surface.block_level.values.get()
        x = reading - max(gauge.levels.values())
        sums += [weight, weight * x, weight * x * x, weight * level, weight * x * level]
    count, xs, squares, ys, products = sums
    prior = TELLING_DIFFERENCE_M**2 / 2
    taught = (products - xs * ys / count + prior * usual) / (squares - xs * xs / count + prior)
    return replace(surface, growth=Field.of(step, np.clip(taught, LEAST_GROWTH, MOST_GROWTH)))
