"""Mapping new inputs with a finished run's model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from floodprone.errors import InputError
from floodprone.exports.map_folder import MapFolder
from floodprone.files.sidecars import gather_inputs
from floodprone.geo.crs import is_local, transform
from floodprone.geo.grid import Grid
from floodprone.local.folder import check_folder, write_folder
from floodprone.local.running import Machine
from floodprone.maps.saved.model import SavedModel
from floodprone.notes import Note
from floodprone.pipeline import plan
from floodprone.pipeline.ingesting import Ingested
from floodprone.recipe.loading import Paths
from floodprone.recipe.recipe import Recipe
from floodprone.terrain.dem import dem_grid

# The keys that describe one place, and say nothing of how its model was made.
OF_THE_PLACE = ("title", "credits", "area", "water", "assets", "zones", "defences", "scenarios", "grid.crs")
# A DEM with at least this share on the run's map is a newer survey, or a part, of the same place.
SAME_PLACE = 0.8


def predict_locally(
    folder: Path, dem: Paths, settings: Sequence[str], out: Path, machine: Machine
) -> dict[str, Any]:
    """Returns what the new summary.json holds."""
    if out.resolve() == folder.resolve():
        raise InputError(f"{out}: holds the run itself, which would be replaced. Give --out another folder.")
    check_folder(out)
    run = MapFolder.open(folder)
    model, recipe = run.saved_model(), _recipe_to_apply(run, dem, ["floods=null", *settings])
    stated = [key for key in OF_THE_PLACE if _value_of(run.recipe, key)]
    left_out = stated if stated and _is_elsewhere(recipe, run) else []
    # Defended land is kept out of the lowest class, and only the flood's level says which land that is.
    needs_floods = recipe.defences and not left_out
    dropped = ["checksums", *left_out, *([] if needs_floods else ["floods"])]
    recipe = _recipe_to_apply(run, dem, [*(f"{key}=null" for key in dropped), *settings])
    inputs = gather_inputs(recipe)
    call = plan.apply(model, recipe, inputs)
    with machine.job(recipe, inputs, out) as job:
        outputs, tally = job.compute(call)
        summary = outputs.summary
        if left_out:
            text = f"This DEM is of another place, so the run's own {', '.join(left_out)} did not carry over."
            summary = summary | {"notes": [*summary["notes"], asdict(Note("recipe", "dropped", text))]}
        return write_folder(outputs.files, summary, tally, out)


@contextmanager
def read_again(run: MapFolder) -> Iterator[tuple[SavedModel, Ingested]]:
    """A run's model and what it saw. The run's inputs are read again, and must be as they were."""
    model, recipe = run.saved_model(), _recipe_to_apply(run, settings=["floods=null"])
    inputs = gather_inputs(recipe)
    plan.require_locked(recipe, inputs)
    with Machine().job(recipe, inputs) as job:
        ingested, _ = job.compute(plan.ingest_for(model, recipe, inputs))
        yield model, ingested


def _recipe_to_apply(run: MapFolder, dem: Paths = None, settings: Sequence[str] = ()) -> Recipe:
    recipe = run.locked_recipe(dem, ["models=null", *settings])
    return recipe.model_copy(update={"samples": None}) if recipe.dem else recipe


def _value_of(recipe: dict[str, Any], key: str) -> Any:
    section, _, inner = key.partition(".")
    return recipe.get(section, {}).get(inner) if inner else recipe.get(section)


def _is_elsewhere(recipe: Recipe, run: MapFolder) -> bool:
    if not recipe.dem or not run.has("classes"):
        return False
    new = dem_grid(recipe.dem, None, gather_inputs(recipe.dem))
    return _share_on(new, run.grid) < SAME_PLACE


def _share_on(grid: Grid, other: Grid) -> float:
    if is_local(grid.crs) != is_local(other.crs):
        return 0
    west, south, east, north = grid.bounds
    steps = (np.arange(20) + 0.5) / 20
    x, y = np.meshgrid(west + steps * (east - west), south + steps * (north - south))
    placed = (x, y) if is_local(grid.crs) else transform(x, y, grid.crs, other.crs)
    return float(other.locate(*placed)[1].mean())
