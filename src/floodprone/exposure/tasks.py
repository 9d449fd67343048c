"""Tasks that read a recipe's assets and zones, and lay them over the map."""

from typing import TYPE_CHECKING

from floodprone.exposure.tables import Exposure, Reached, Water
from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.maps.outputs import Surface
from floodprone.notes import Note
from floodprone.recipe.exposure import AssetSource, ZoneSource
from floodprone.store.blobs import Inputs
from floodprone.tasks.task import task

if TYPE_CHECKING:
    from floodprone.exposure.assets import Assets, Zones


@task("ingestion")
def read_exposure(
    assets: dict[str, AssetSource], zones: ZoneSource | None, inputs: Inputs, grid: Grid
) -> list[Note]:
    """What reading the files finds. It is for running early, so that a fault is told before long work."""
    found, districts = _read(assets, zones, inputs, grid)
    return list(dict.fromkeys(note for part in (*found.values(), districts) if part for note in part.notes))


@task("prediction")
def assess_exposure(
    assets: dict[str, AssetSource],
    zones: ZoneSource | None,
    inputs: Inputs,
    surface: Surface,
    water: Water | None = None,
) -> Exposure:
    """Its notes do not repeat those of `read_exposure`."""
    from floodprone.exposure.assessing import measure_exposure

    return measure_exposure(*_read(assets, zones, inputs, surface.classes.grid), surface, water)


@task("prediction")
def assess_reached(
    assets: dict[str, AssetSource], zones: ZoneSource | None, inputs: Inputs, depth: Raster
) -> Reached:
    """What a scenario's water reaches. Its files are keyed by their paths in the scenario's folder."""
    from floodprone.exposure.assessing import measure_reached

    return measure_reached(*_read(assets, zones, inputs, depth.grid), depth)


def _read(
    assets: dict[str, AssetSource], zones: ZoneSource | None, inputs: Inputs, grid: Grid
) -> "tuple[Assets, Zones | None]":
    from floodprone.exposure.assets import read_asset, read_zones

    found = {name: read_asset(name, source, inputs, grid) for name, source in assets.items()}
    return found, read_zones(zones, inputs[zones.path], grid) if zones else None
