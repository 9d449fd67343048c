"""The folder of one scenario on a finished run."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import PureWindowsPath
from typing import Any

from floodprone.exposure.tables import Reached
from floodprone.exposure.tasks import assess_reached
from floodprone.files.writing import raster_blob
from floodprone.maps.output_layers import OUTPUT_LAYERS
from floodprone.pipeline.flooding import accuracy_facts, accuracy_notes, raised_flood
from floodprone.pipeline.ingesting import Readings, read_inputs
from floodprone.recipe.recipe import Recipe
from floodprone.recipe.scenarios import Scenario
from floodprone.recipe.section import file_paths, inputs_of
from floodprone.store.blobs import Blob, Inputs
from floodprone.tasks.task import task
from floodprone.water.depth.scenarios import Raised

Folder = tuple[dict[str, Blob], dict[str, Any]]
"""Files by their paths, and what summary.json holds."""


def scenario_outputs(recipe: Recipe, inputs: Inputs, scenario: Scenario) -> Folder:
    return _raise(recipe, inputs, read_inputs(recipe, inputs), scenario)


@task("prediction")
def _raise(recipe: Recipe, inputs: Inputs, readings: Readings, scenario: Scenario) -> Folder:
    raised = raised_flood(recipe, inputs, readings, scenario)
    reached = _reached(recipe, inputs, raised) if recipe.assets or recipe.zones else None
    return _folder(recipe, raised, reached)


@task("prediction")
def _reached(recipe: Recipe, inputs: Inputs, raised: Raised) -> Reached:
    return assess_reached(
        recipe.assets, recipe.zones, inputs_of(inputs, recipe.assets, recipe.zones), raised.depth
    )


@task("prediction")
def _folder(recipe: Recipe, raised: Raised, reached: Reached | None) -> Folder:
    layer, notes = OUTPUT_LAYERS["depth"], raised.notes + accuracy_notes("depth", raised.accuracy)
    files = {
        "depth.tif": raster_blob(raised.depth, layer.name),
        "depth.qml": Blob.of_bytes(layer.style.qml().encode()),
    }
    summary = {
        "version": version("floodprone"),
        "title": recipe.title,
        "credits": recipe.credits,
        "sources": {"dem": _file_names(recipe.dem), "floods": _file_names(recipe.floods)},
        "scenario": raised.facts | accuracy_facts(raised.accuracy),
        "warnings": [str(note) for note in notes],
        "notes": [asdict(note) for note in notes],
    }
    if reached:
        return files | reached.files, summary | {"reached": reached.totals}
    return files, summary


def _file_names(sources: object) -> list[dict[str, str]]:
    return [{"path": PureWindowsPath(path).name} for path in file_paths(sources)]
