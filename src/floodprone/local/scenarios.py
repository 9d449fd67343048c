"""A scenario on a finished run."""

from pathlib import Path
from typing import Any

from floodprone.errors import InputError
from floodprone.exports.map_folder import MapFolder
from floodprone.files.sidecars import gather_inputs
from floodprone.local.folder import SUMMARY, check_folder, write_folder
from floodprone.local.running import Machine
from floodprone.pipeline import plan
from floodprone.pipeline.scenario import scenario_outputs
from floodprone.recipe.loading import parse_section
from floodprone.recipe.scenarios import Scenario


def scenario_locally(folder: Path, keys: dict[str, Any], out: Path, machine: Machine) -> dict[str, Any]:
    """`keys` are those of a recipe's scenario. The run's inputs are read again, and must be as they were."""
    scenario = parse_section(Scenario, keys, "scenario")
    recipe = MapFolder.open(folder).locked_recipe(settings=["models=null", "factors=null", "scenarios=null"])
    if (out / "recipe.lock.yaml").exists():
        raise InputError(f"{out}: holds a run, which would be replaced. Give --out another folder.")
    check_folder(out, ["depth.tif", "depth.qml", SUMMARY])
    inputs = gather_inputs(recipe)
    plan.require_locked(recipe, inputs)
    with machine.job(recipe, inputs, out, files=1) as job:
        (files, summary), tally = job.compute(scenario_outputs(recipe, inputs, scenario))
        return write_folder(files, summary, tally, out)
