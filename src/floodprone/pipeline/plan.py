"""A recipe as a graph of tasks. Each function here gives a call, for either runner to compute."""

from dataclasses import replace

from floodprone.errors import InputError
from floodprone.factor import Factor
from floodprone.maps.applicability.domain import fit_domain
from floodprone.maps.explaining import typical_rows
from floodprone.maps.outputs import Outputs
from floodprone.maps.saved.carrying import carried, scores_without_record
from floodprone.maps.saved.matching import (
    require_factors,
    require_same_meaning,
    stack_for_model,
    stack_for_table,
)
from floodprone.maps.saved.model import SavedModel
from floodprone.maps.saved.surfaces import SavedSurfaces, save_surfaces
from floodprone.maps.tasks import MappedModels
from floodprone.models.catalogue import check_models
from floodprone.notes import Note
from floodprone.pipeline.delivering import Product, appraise, deliver
from floodprone.pipeline.ingesting import Ingested, ingest
from floodprone.pipeline.mapping import with_maps
from floodprone.pipeline.no_record import NEEDS_FLOODS, check_without_record, model_without_record
from floodprone.pipeline.sampling import sample_ingested
from floodprone.recipe.recipe import Recipe
from floodprone.report.tasks import Assessed
from floodprone.samples.tasks import Sampled
from floodprone.store.blobs import Inputs
from floodprone.tasks.task import task
from floodprone.terrain.catalogue import FAMILIES, default_factors
from floodprone.terrain.stack import Field
from floodprone.training.rating import consistency_notes
from floodprone.tuning.budget import check_tuners
from floodprone.validation.results import Validation
from floodprone.validation.tasks import planned_models, validate

__all__ = ["Outputs", "apply", "check", "ingest", "run", "sample", "train"]

# Factors are measured in cells, so a grid further than this from the model's own draws a warning.
CELL_SIZE_RATIO = 1.5


def check(recipe: Recipe, inputs: Inputs, needs_floods: bool = True) -> None:
    """Refuse what can be refused without opening a file."""
    check_models(recipe.models)
    check_tuners(recipe.capped_models)
    if needs_floods and not recipe.floods and not recipe.samples:
        raise InputError(f"recipe: there are no floods to learn from. {NEEDS_FLOODS}")
    require_locked(recipe, inputs)


def require_locked(recipe: Recipe, inputs: Inputs) -> None:
    for path, checksum in recipe.checksums.items():
        if path in inputs and inputs[path].checksum != checksum:
            raise InputError(
                f"{path}: differs from the file that this recipe was locked with, so the run cannot be "
                "replayed. Restore the file, or use it as it is now with --set checksums=null."
            )


def sample(recipe: Recipe, inputs: Inputs) -> Sampled:
    check(recipe, inputs)
    return sample_ingested(recipe, ingest(recipe, inputs))


def train(recipe: Recipe, inputs: Inputs) -> Validation:
    as_published = recipe.protocol == "as-published"
    return validate(
        sample(recipe, inputs), planned_models(recipe), recipe.validation.split, as_published, recipe.seed
    )


def run(recipe: Recipe, inputs: Inputs) -> Outputs:
    if not recipe.floods and not recipe.samples:
        check(recipe, inputs, needs_floods=False)
        check_without_record(recipe)
        ingested = ingest(recipe, inputs)
        return _map_untested(recipe, inputs, ingested, model_without_record(recipe, ingested))
    return _map_trained(recipe, inputs, ingest(recipe, inputs), train(recipe, inputs))


@task("prediction")
def _map_trained(recipe: Recipe, inputs: Inputs, ingested: Ingested, validation: Validation) -> Outputs:
    fault = ingested.readings.inventory.fault if ingested.readings.inventory else None
    assessed = appraise(validation, fault, recipe.seed)
    only_auto = [model.model for model in recipe.models] == ["auto"]
    if fault and only_auto and set(default_factors()) <= set(ingested.names):
        return _map_untested(recipe, inputs, ingested, model_without_record(recipe, ingested), assessed)
    winner, samples, population = validation.winner, validation.samples, validation.population
    mapped = [winner, *(t for t in validation.trials if t.settings.map and t.final and t.name != winner.name)]
    models = {trial.name: trial.final.model for trial in mapped if trial.final and trial.final.model}
    committee = [fit.model for fit in winner.outer if fit.model]
    domain = fit_domain(models[winner.name].get(), samples, validation.folds.outer, recipe.seed)
    stack, notes = ingested.stack, ingested.readings.notes + validation.notes
    if recipe.samples:
        found = stack_for_table(stack, samples, recipe.samples.path)
        stack, notes = (None, [*notes, found]) if isinstance(found, Note) else (found, notes)
    elif stack and not ingested.catchments:
        stack = stack.select(ingested.names)
    typical = typical_rows(population.ids, population.values, recipe.seed)
    origin = {"units": "table" if recipe.samples else recipe.units}
    size_m = stack.grid.mean_cell_m() if stack else None
    saved = SavedModel(
        winner.name, models[winner.name], committee, domain, typical, samples.factors, [], size_m, origin
    )
    if stack and not ingested.catchments:
        saved = replace(saved, surfaces=save_surfaces(stack.terrain, stack.terrain_names))
    if saved.surfaces and "flood_level" in saved.surfaces.fields:
        saved = replace(saved, unrecorded=scores_without_record(saved.model.get(), population.values))
    product = Product(saved, stack, notes, assessed, validation=validation)
    if stack:
        scorers = MappedModels(models, committee, domain)
        product = with_maps(product, scorers, ingested, recipe.classes)
    return deliver(recipe, inputs, ingested, product)


@task("prediction")
def _map_untested(
    recipe: Recipe, inputs: Inputs, ingested: Ingested, model: SavedModel, assessed: Assessed | None = None
) -> Outputs:
    """`assessed` holds the scores on a record that was set aside, since it is no flood."""
    assert ingested.stack
    stack = ingested.stack.select([factor.name for factor in model.factors])
    scorers = MappedModels({model.name: model.model}, model.committee, model.domain)
    notes = ingested.readings.notes + consistency_notes(recipe.models[0])
    if ingested.readings.inventory:
        text = "it is not taken for a flood, so the map is the one for land with no record."
        notes = [*notes, Note(ingested.readings.inventory.name, "warning", text)]
    product = with_maps(Product(model, stack, notes, assessed), scorers, ingested, recipe.classes)
    return deliver(recipe, inputs, ingested, product)


def apply(model: SavedModel, recipe: Recipe, inputs: Inputs) -> Outputs:
    """A fitted model on the recipe's DEM and layers, with the class bounds that it was saved with.

    The recipe's floods, if it has any, are only counted by class.
    """
    if recipe.calibrated and not model.calibration:
        raise InputError(
            "recipe: `calibrated` needs a model that learnt from observed dry land. Leave it out."
        )
    ingested, fields = _matched(model, recipe, inputs)
    return _map_saved(model, recipe, inputs, ingested, fields)


def ingest_for(model: SavedModel, recipe: Recipe, inputs: Inputs) -> Ingested:
    """The recipe's inputs as the factors that a fitted model takes."""
    return _matched(model, recipe, inputs)[0]


def _matched(model: SavedModel, recipe: Recipe, inputs: Inputs) -> tuple[Ingested, dict[str, Field]]:
    """Calls for those factors, and for the model's own surfaces that hold on this DEM."""
    if not recipe.dem:
        raise InputError("recipe: a map needs an elevation model. Give one with --dem FILE.")
    names = [factor.name for factor in model.factors]
    terrain = [name for name in FAMILIES if name in map(str.casefold, names)]
    # A layer of few whole numbers is guessed to hold classes, and the guess must not differ from the model's.
    kinds = {factor.name: factor.kind for factor in model.factors}
    layers = {
        name: layer if layer.kind else layer.model_copy(update={"kind": kinds.get(name)})
        for name, layer in recipe.layers.items()
    }
    needed = recipe.model_copy(update={"factors": [*terrain, *layers], "layers": layers, "samples": None})
    ingested = ingest(needed, inputs)
    fields = _saved_fields(model.surfaces, ingested) if model.surfaces else {}
    return _match(model.factors, model.origin["units"] == "table", fields, ingested), fields


@task("prediction")
def _saved_fields(saved: SavedSurfaces, ingested: Ingested) -> dict[str, Field]:
    assert ingested.stack
    return saved.on(ingested.stack.terrain.elevation)


@task("prediction")
def _match(learnt: list[Factor], from_table: bool, fields: dict[str, Field], ingested: Ingested) -> Ingested:
    from floodprone.water.record import no_record

    assert ingested.stack
    if not ingested.catchments:
        # The model knows the flood that it learnt from, and no other that the recipe may list.
        terrain = ingested.stack.terrain.with_fields(no_record() | fields)
        stack = stack_for_model(replace(ingested.stack, terrain=terrain), learnt, from_table)
        return replace(ingested, stack=stack)
    given = {factor.name: factor for factor in ingested.catchments.units.factors}
    require_factors(learnt, list(given))
    for factor in learnt:
        require_same_meaning(factor, given[factor.name])
    return ingested


@task("prediction")
def _map_saved(
    model: SavedModel, recipe: Recipe, inputs: Inputs, ingested: Ingested, saved_fields: dict[str, Field]
) -> Outputs:
    stack = ingested.stack
    assert stack
    notes, size_m = ingested.readings.notes, stack.grid.mean_cell_m()
    if model.cell_m and max(size_m / model.cell_m, model.cell_m / size_m) > CELL_SIZE_RATIO:
        text = (
            f"its cells are {size_m:.3g} m wide and the model learnt on {model.cell_m:.3g} m, so its terrain "
            f"factors mean something else. Resample with --set grid.cell_size={model.cell_m:.3g}."
        )
        notes = [*notes, Note(recipe.dem[0].path, "warning", text)]
    if not saved_fields:
        if model.unrecorded:
            text = (
                "it is not the ground that the model learnt on, at the same cell size, so the recorded flood "
                "plays no part and the map rests on the terrain alone."
            )
            notes = [*notes, Note(recipe.dem[0].path, "assumed", text)]
        model = carried(model, stack)
    scorers = MappedModels({model.name: model.model}, model.committee, model.domain)
    product = with_maps(Product(model, stack, notes), scorers, ingested, recipe.classes)
    return deliver(recipe, inputs, ingested, product)
