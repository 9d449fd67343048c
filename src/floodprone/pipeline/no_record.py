"""A model for land that has no flood record."""

from typing import TYPE_CHECKING, Any

from floodprone.errors import InputError
from floodprone.factor import Factor
from floodprone.inventory.labels import LAND
from floodprone.maps.applicability.domain import domain_everywhere
from floodprone.maps.explaining import TYPICAL_ROWS, typical_rows
from floodprone.maps.saved.model import SavedModel
from floodprone.maps.saved.surfaces import save_surfaces
from floodprone.models.catalogue import configure, model_class
from floodprone.models.model import Model
from floodprone.pipeline.ingesting import Ingested
from floodprone.recipe.models import ModelSettings
from floodprone.recipe.recipe import Recipe
from floodprone.samples.drawing import draw_cells, draw_population
from floodprone.store.blobs import Stored
from floodprone.tasks.task import task
from floodprone.training.rating import rated_factors

if TYPE_CHECKING:
    from floodprone.training.fitted import FittedModel

NEEDS_FLOODS = "Add `floods: FILE`, or use --floods FILE."


def check_without_record(recipe: Recipe) -> None:
    for settings in recipe.models:
        has_own_weights = model_class(settings.model).without_record is not Model.without_record
        if settings.tuner or not (has_own_weights or rated_factors(settings)):
            raise InputError(
                f"recipe: there are no floods for {settings.label} to learn from. {NEEDS_FLOODS}"
            )
    if len(recipe.models) > 1:
        raise InputError(f"recipe: there are no floods to choose among its models by. {NEEDS_FLOODS}")
    if recipe.units != "cells" or recipe.calibrated:
        wanted = "`calibrated`" if recipe.calibrated else "a map of catchments"
        raise InputError(f"recipe: there are no floods to learn from, which {wanted} needs. {NEEDS_FLOODS}")


@task("training")
def model_without_record(recipe: Recipe, ingested: Ingested) -> SavedModel:
    from floodprone.models.monotone.prior import constants
    from floodprone.training.fitted import rated_model

    assert ingested.stack and ingested.readings.mask
    settings, stack = recipe.capped_models[0], ingested.stack.select(ingested.names)
    mask, seed = ingested.readings.mask.labels, recipe.seed
    origin: dict[str, Any] = {"units": "cells", "no_record": True}
    if rated := rated_factors(settings):
        if set(rated) <= set(ingested.names):
            stack = stack.select(rated)
        cells = draw_population(mask, seed).cells
        land = stack.at(cells)
        models = [rated_model(settings, stack.factors, land)]
        typical = typical_rows(cells, land, seed)
        origin["judged"] = True
    else:
        used = configure(settings).factors_without_record(stack.factors)
        stack = stack.select([factor.name for factor in used])
        models = _with_own_weights(settings, stack.factors)
        typical = stack.at(draw_cells(mask, LAND, TYPICAL_ROWS, seed)[0])
        origin["lowest_class"] = constants().lowest_class
    model, *variants = map(Stored, models)
    return SavedModel(
        settings.label,
        model,
        variants or [model, model],  # With no variants to disagree, the uncertainty is 0.
        domain_everywhere(len(stack.factors)),
        typical,
        stack.factors,
        [],
        stack.grid.mean_cell_m(),
        origin,
        surfaces=save_surfaces(stack.terrain, stack.terrain_names),
    )


def _with_own_weights(settings: ModelSettings, factors: list[Factor]) -> "list[FittedModel]":
    """The model that needs no floods, and then any variants of it."""
    from floodprone.training.fitted import FittedModel
    from floodprone.training.preparation import Column, Preparation

    declared = configure(settings)
    params = declared.model_dump(mode="json")
    as_they_are = Preparation([Column(factor, source) for source, factor in enumerate(factors)], {})
    return [
        FittedModel(settings.model, params, factors, as_they_are, predictor, {})
        for predictor in declared.without_record(factors)
    ]
