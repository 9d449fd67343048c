"""Tasks that raise the recorded flood."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.compute.cores import spread
from floodprone.errors import InputError
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, tile_at
from floodprone.inventory.labels import Label
from floodprone.notes import Note
from floodprone.recipe.inputs import Source
from floodprone.recipe.scenarios import RiverGauge, Scenario
from floodprone.store.blobs import Inputs
from floodprone.tasks.task import task
from floodprone.terrain.stack import Field
from floodprone.water.depth.events import Waters
from floodprone.water.depth.surface import Accuracy, Inundation, WaterSurface
from floodprone.water.depth.tasks import depth, inundate

if TYPE_CHECKING:
    from floodprone.water.depth.gauges import ReturnPeriods

# A rise draws a warning, and then is refused, above the greater of so many metres and so many mean depths.
DOUBTFUL_M, DOUBTFUL_DEPTHS = 2.0, 1.0
MOST_M, MOST_DEPTHS = 10.0, 3.0


@dataclass(frozen=True)
class Raised:
    """One scenario. `facts` are its entry in summary.json, and `rise` is over its own ground."""

    depth: Raster
    rise: Raster
    accuracy: Accuracy
    facts: dict[str, Any]
    notes: list[Note]


@task("ingestion")
def read_return_periods(source: Source, inputs: Inputs) -> ReturnPeriods:
    from floodprone.water.depth import gauges

    return gauges.read_return_periods(source, inputs[source.path])


@task("prediction")
def raise_flood(
    waters: Waters | str, scenario: Scenario, gauge: RiverGauge | None, periods: ReturnPeriods | None
) -> Raised:
    if isinstance(waters, str):
        raise InputError(
            f"scenario: the flood has no level to raise, because {waters}. Give an outline of the flood, or "
            "points with a surveyed `depth:` or `level:`."
        )
    surface, valley, water = waters.envelope.surface, waters.valley, waters.envelope
    if scenario.even:
        surface = replace(surface, growth=Field.of(2, np.ones((1, 1))))
    rise_m, reading = _rise_m(surface, valley.elevation, scenario, gauge, periods)
    notes = _check_rise(scenario, rise_m, surface.accuracy.mean_depth)
    if scenario.without:
        if not waters.protected:
            raise InputError("scenario: it removes a defence, but the recipe has no `defences`. Add them.")
        surface = replace(surface, labels=_unprotected(surface.labels, waters.protected))
    if scenario.without or scenario.even:
        water = inundate(surface, valley.ground(tuple(scenario.without)))
    facts = {"name": scenario.title, "rise_m": round(rise_m, 3), "without": scenario.without}
    if reading is not None:
        facts |= {"gauge_level_m": round(reading, 3), "return_period": periods and periods.label(reading)}
    return _raised(water, depth(water, rise_m), facts, notes)


def _rise_m(
    surface: WaterSurface,
    elevation: Raster,
    scenario: Scenario,
    gauge: RiverGauge | None,
    periods: ReturnPeriods | None,
) -> tuple[float, float | None]:
    """The scenario's rise, and what the recipe's gauge then reads."""
    rise_m, level = scenario.rise or 0.0, scenario.level
    if not gauge and level is None and scenario.return_period is None:
        return rise_m, None
    from floodprone.water.depth.gauges import find_station

    if scenario.return_period is not None:
        if not periods:
            raise InputError(
                "scenario: a return period needs your own table of levels, as `gauge.return_periods`."
            )
        level = periods.level_of(scenario.return_period)
    if level is not None and scenario.x is not None and scenario.y is not None:
        station = find_station(surface, elevation, scenario.x, scenario.y, scenario.crs)
        _require_above_bed(level, station.bed_m)
        rise_m, level = (level - station.level_m) / station.growth, None
    elif not gauge:
        raise InputError("scenario: a level needs its place. Give `x` and `y`, or a `gauge` in the recipe.")
    if not gauge:
        return rise_m, None
    station = find_station(surface, elevation, gauge.x, gauge.y, gauge.crs)
    # The gauge's own reading of the recorded flood needs no datum.
    recorded = max(gauge.levels.values(), default=station.level_m - gauge.zero)
    if level is not None:
        rise_m = level - recorded
        _require_above_bed(level, station.bed_m - station.level_m + recorded)
    return rise_m, recorded + rise_m


def _require_above_bed(level_m: float, bed_m: float) -> None:
    if level_m < bed_m:
        raise InputError(
            f"scenario: a level of {level_m:g} m is below the river bed, which is at {bed_m:.1f} m there. If "
            "it is read from the gauge's own zero, add the height of that zero above the DEM's datum."
        )


def _check_rise(scenario: Scenario, rise_m: float, mean_depth_m: float) -> list[Note]:
    beyond = f"a rise of {rise_m:.3g} m is far beyond the recorded flood, which was {mean_depth_m:.1f} m deep"
    most = max(MOST_M, MOST_DEPTHS * mean_depth_m)
    if abs(rise_m) > most:
        raise InputError(f"scenario: {beyond} on average. Give metres, and at most {most:.0f}.")
    if rise_m > max(DOUBTFUL_M, DOUBTFUL_DEPTHS * mean_depth_m):
        return [
            Note(f"scenario {scenario.title}", "warning", f"{beyond} on average, so it is only a sketch.")
        ]
    return []


@task("prediction")
def _unprotected(labels: Raster, protected: Raster) -> Raster:
    """That land stayed dry behind a defence does not say that it would without."""

    def tile(window: Window) -> Array:
        return np.where(tile_at(protected, window) == 1, np.uint8(Label.UNOBSERVED), tile_at(labels, window))

    return build_raster(labels.grid, "uint8", tile)


@task("prediction")
def _raised(water: Inundation, depths: Raster, facts: dict[str, Any], notes: list[Note]) -> Raised:
    facts = facts | depth_facts.function(depths, water.surface.labels)
    return Raised(depths, water.rise, water.surface.accuracy, facts, notes)


@task("prediction")
def depth_facts(depths: Raster, labels: Raster) -> dict[str, float]:
    """The area under water, the part of it that `labels` do not record as flooded, and its depth."""
    grid = depths.grid

    def by_row(window: Window) -> Array:
        metres = np.fmax(tile_at(depths, window), 0)
        wet = metres > 0
        beyond = wet & (tile_at(labels, window) != Label.FLOODED)
        totals = wet.sum(axis=1, dtype=np.int32), beyond.sum(axis=1, dtype=np.int32), metres.sum(axis=1)
        return np.append(np.array(totals, np.float64) @ grid.cell_area_m2(window), metres.max())

    tiles = np.array(spread(by_row, grid.tiles()))
    area, beyond, volume = tiles[:, :3].sum(axis=0).tolist()
    return {
        "area_km2": round(area / 1e6, 4),
        "beyond_record_km2": round(beyond / 1e6, 4),
        "mean_depth_m": round(volume / max(area, 1e-9), 2),
        "greatest_depth_m": round(float(tiles[:, 3].max()), 2),
    }
