"""A new version of a named map as a graph of tasks: fit or apply a model, compare, and judge.

The result is a run's `Outputs` with `release` in its summary, the labels on the reserved ground,
the accepted floods and, after the first version, change.tif.
"""

from floodprone.errors import InputError, unknown_name
from floodprone.geo.crs import same_crs
from floodprone.maps.outputs import Outputs
from floodprone.maps.saved.model import read_model
from floodprone.pipeline import plan
from floodprone.pipeline.ingesting import Ingested, Readings, read_inputs
from floodprone.recipe.recipe import Recipe
from floodprone.recipe.settings import ClassSettings, Reserve
from floodprone.release import gate
from floodprone.release.floods import with_rows
from floodprone.release.live import LABELS_FILE, Live
from floodprone.release.reserve import Places, catchment_places, cell_places, choose_reserve, row_places
from floodprone.release.tasks import Record, judge
from floodprone.store.blobs import Inputs
from floodprone.tasks.task import task
from floodprone.terrain.catalogue import FAMILIES, TERRAIN_FACTORS


def check(recipe: Recipe, inputs: Inputs) -> None:
    """Refuse a recipe that could never give a version, as far as that shows without opening a file."""
    plan.check(recipe, inputs)
    if not recipe.dem:
        raise InputError("recipe: a map needs an elevation model. Add `dem: FILE`.")
    if recipe.factors == "auto" or recipe.samples or recipe.units != "cells":
        return
    for name in recipe.factors:
        # A layer's factors are named after it.
        if name not in ("auto", "layers", *FAMILIES) and not name.startswith(tuple(recipe.layers)):
            known = [*TERRAIN_FACTORS, *recipe.layers]
            raise InputError(f"recipe: `factors`: {unknown_name('factor', name, known)}")


def release(recipe: Recipe, inputs: Inputs, live: Live | None, retrain: bool, limits: gate.Limits) -> Outputs:
    """With no `live` version a model is trained in any case, and the reserved ground is chosen."""
    check(recipe, inputs)
    if live is None:
        return _first(recipe, inputs, plan.ingest(recipe, inputs), limits)
    if retrain and live.outdated_index:
        classes = upgraded_classes(recipe.classes)
    else:
        classes = ClassSettings(count=len(live.breaks) + 1, breaks=live.breaks)
    recipe = _reserving(recipe, live.reserve).model_copy(update={"classes": classes})
    return _next(recipe, inputs, read_inputs(recipe, inputs), live, retrain, limits)


def upgraded_classes(classes: ClassSettings) -> ClassSettings:
    """A schedule states every default, so one of release 0.1.0 asks for that release's default classes."""
    return ClassSettings() if classes == ClassSettings(method="natural-breaks", count=5) else classes


def _reserving(recipe: Recipe, reserve: Reserve) -> Recipe:
    return recipe.model_copy(update={"validation": recipe.validation.model_copy(update={"reserve": reserve})})


@task("sampling")
def _first(recipe: Recipe, inputs: Inputs, ingested: Ingested, limits: gate.Limits) -> Outputs:
    reserve = recipe.validation.reserve or choose_reserve(_places(ingested, None), recipe.seed)
    outputs = plan.run(_reserving(recipe, reserve), inputs)
    return judge(outputs, _record(ingested, reserve), reserve, None, limits)


@task("prediction")
def _next(
    recipe: Recipe, inputs: Inputs, readings: Readings, live: Live, retrain: bool, limits: gate.Limits
) -> Outputs:
    assert readings.dem and readings.mask
    if not same_crs(readings.dem.elevation.grid.crs, live.crs):
        raise InputError(
            f"{recipe.dem[0].path}: its CRS is not the published map's, in which the reserved ground is "
            "fixed. Set `grid.crs` to the map's, or publish under a new name."
        )
    if retrain:
        outputs, record = plan.run(recipe, inputs), _record(plan.ingest(recipe, inputs), live.reserve)
    else:
        saved = {name: blob for name, blob in live.files.items() if name.startswith("model/")}
        contents = {name.removeprefix("model/"): blob.path().read_bytes() for name, blob in saved.items()}
        outputs = plan.apply(read_model(contents, "the live version's model"), recipe, inputs)
        record = Record(readings.mask.labels, False, live.files[LABELS_FILE], readings.dem.elevation)
    return judge(outputs, record, live.reserve, live, limits)


def _places(ingested: Ingested, reserve: Reserve | None) -> Places:
    readings = ingested.readings
    if readings.table:
        if not readings.table.units.located:
            raise InputError(
                "recipe: no ground can be reserved, since `samples` has no coordinates. Add them."
            )
        return row_places(readings.table.units, reserve)
    assert readings.inventory
    if ingested.catchments:
        return catchment_places(ingested.catchments, readings.inventory.labels, reserve)
    return cell_places(readings.inventory.labels, reserve)


@task("sampling")
def _record(ingested: Ingested, reserve: Reserve) -> Record:
    readings, places = ingested.readings, _places(ingested, reserve)
    assert readings.dem and readings.mask
    if readings.table:
        labels = with_rows(readings.mask.labels, readings.table.units)
    else:
        labels = (readings.inventory or readings.mask).labels
    return Record(labels, True, places.to_file(), readings.dem.elevation)
