"""From a recipe's floods to their depth, their rise and its scenarios."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from floodprone.errors import InputError
from floodprone.files.names import distinct_names, safe_name
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import area_km2
from floodprone.hydrology.tasks import Drainage, route
from floodprone.maps.defended import lift_defended
from floodprone.maps.outputs import Maps
from floodprone.notes import Note
from floodprone.pipeline.ingesting import Readings, burnt_layer
from floodprone.recipe.recipe import Recipe
from floodprone.recipe.scenarios import Scenario
from floodprone.recipe.section import inputs_of
from floodprone.store.blobs import Inputs
from floodprone.tasks.task import task
from floodprone.terrain.catalogue import RIVER_SURFACE
from floodprone.terrain.stack import Terrain
from floodprone.terrain.tasks import build_terrain
from floodprone.water.depth.events import Valley, Waters, find_waters, read_defences
from floodprone.water.depth.scenarios import Raised, depth_facts, raise_flood, read_return_periods
from floodprone.water.depth.surface import Accuracy, Inundation
from floodprone.water.depth.tasks import depth

if TYPE_CHECKING:
    from floodprone.water.depth.defences import Defences

# A factor that needs `RIVER_SURFACE`, which a level follows.
RIVER_FACTOR = "river_height_4"


@dataclass(frozen=True)
class WaterMaps:
    """`rasters` are by their names in the run's folder, and `summary` is the `water` of summary.json."""

    rasters: dict[str, Raster] = field(default_factory=dict)
    summary: dict[str, Any] | None = None
    notes: list[Note] = field(default_factory=list)


def without_water(recipe: Recipe) -> WaterMaps:
    """For a map with no recorded flood, which has no water to raise or to hold back."""
    text = "it has no effect, because this map has no recorded flood."
    unused = [key for key in ("scenarios", "defences", "gauge") if getattr(recipe, key)]
    return WaterMaps(notes=[Note(f"recipe: `{key}`", "warning", text) for key in unused])


def map_water(recipe: Recipe, inputs: Inputs, readings: Readings) -> WaterMaps:
    assert readings.inventory
    raised = [raised_flood(recipe, inputs, readings, scenario) for scenario in recipe.scenarios]
    return _water_maps(readings.inventory.name, _waters(recipe, inputs, readings), raised)


def raised_flood(recipe: Recipe, inputs: Inputs, readings: Readings, scenario: Scenario) -> Raised:
    if not readings.inventory:
        raise InputError("scenario: the run has no recorded flood to raise. Run it with --floods FILE.")
    table = recipe.gauge.return_periods if recipe.gauge else None
    periods = read_return_periods(table, inputs_of(inputs, table)) if table else None
    return raise_flood(_waters(recipe, inputs, readings), scenario, recipe.gauge, periods)


def _waters(recipe: Recipe, inputs: Inputs, readings: Readings) -> Waters | str:
    assert readings.dem and readings.inventory
    elevation, burn, lines = readings.dem.elevation, burnt_layer(readings), recipe.defences
    defences = read_defences(lines, inputs_of(inputs, lines), elevation) if lines else None
    valley = _valley(route(elevation, burn), build_terrain(elevation, [RIVER_FACTOR], burn), defences)
    return find_waters(valley, readings.inventory, recipe.gauge)


@task("prediction")
def _valley(drainage: Drainage, terrain: Terrain, defences: "Defences | None") -> Valley:
    return Valley(terrain.elevation, drainage, terrain.fields[RIVER_SURFACE], defences)


@task("prediction")
def _water_maps(source: str, waters: Waters | str, raised: list[Raised]) -> WaterMaps:
    if isinstance(waters, str):
        note = Note(source, "read", f"No depth or rise is mapped, because {waters}.")
        return WaterMaps({}, {"mapped": False, "reason": waters}, [note])
    notes = accuracy_notes(source, waters.envelope.surface.accuracy)
    rasters = {"depth": depth(waters.envelope, 0.0), "rise": waters.envelope.rise}
    if waters.protected:
        rasters["protected"] = waters.protected
    events, scenarios = [], []
    for (name, event), folder in zip(waters.events.items(), _folders("events", waters.events), strict=True):
        rasters |= {f"{folder}/depth": depth(event, 0.0), f"{folder}/rise": event.rise}
        events.append(_flood_facts({"name": name, "folder": folder}, event, depth(event, 0.0)))
    folders = _folders("scenarios", [scenario.facts["name"] for scenario in raised])
    for scenario, folder in zip(raised, folders, strict=True):
        rasters[f"{folder}/depth"] = scenario.depth
        scenarios.append(scenario.facts | {"folder": folder})
        notes += scenario.notes
    summary = {"mapped": True, "events": events, "without_level": waters.skipped, "scenarios": scenarios}
    if waters.protected:
        summary["protected_km2"] = round(area_km2(waters.protected, [1]), 4)
    return WaterMaps(rasters, _flood_facts(summary, waters.envelope, rasters["depth"]), notes)


def accuracy_notes(source: str, accuracy: Accuracy) -> list[Note]:
    text = (
        f"The DEM is too coarse for these depths to mean much: it steps {accuracy.bank:.1f} m from a flooded "
        f"cell to a dry one, and the water is about {accuracy.mean_depth:.1f} m deep. They are rounded to "
        f"{accuracy.precision:g} m. Use a finer DEM, or surveyed marks."
    )
    return [Note(source, "warning", text)] if accuracy.too_coarse else []


def accuracy_facts(accuracy: Accuracy) -> dict[str, Any]:
    return {
        "level_error_m": accuracy.error and round(accuracy.error, 2),
        "level_error_90_m": accuracy.error_90 and round(accuracy.error_90, 2),
        "bank_step_m": round(accuracy.bank, 2),
        "too_coarse": accuracy.too_coarse,
        "precision_m": accuracy.precision,
    }


def _flood_facts(first: dict[str, Any], flood: Inundation, depths: Raster) -> dict[str, Any]:
    surface = flood.surface
    return _merged([first, depth_facts(depths, surface.labels), accuracy_facts(surface.accuracy)])


@task("prediction")
def _merged(parts: list[dict[str, Any]]) -> dict[str, Any]:
    return {key: value for part in parts for key, value in part.items()}


def _folders(parent: str, names: Iterable[str]) -> list[str]:
    return distinct_names((f"{parent}/{safe_name(name.lower(), '-')}" for name in names), "-")


@task("prediction")
def with_water(maps: Maps, water: WaterMaps, labels: Raster) -> Maps:
    if protected := water.rasters.get("protected"):
        maps = replace(
            maps, surfaces=[lift_defended(surface, protected, labels) for surface in maps.surfaces]
        )
    return maps.with_rasters(water.rasters)
