"""Which of a recipe's inputs give its samples."""

from dataclasses import replace

from floodprone.errors import InputError
from floodprone.pipeline.ingesting import Ingested
from floodprone.recipe.recipe import Recipe
from floodprone.samples.record import hold_out_record
from floodprone.samples.tasks import Sampled, sample_cells, sample_table
from floodprone.tasks.task import task
from floodprone.terrain.catalogue import is_record_factor

# `auto` weighs the two classes equally, so it can know the dry land well however few floods there are.
AUTO_DRY_SAMPLES = 8000


@task("sampling")
def sample_ingested(recipe: Recipe, ingested: Ingested) -> Sampled:
    readings, settings = ingested.readings, (recipe.sampling, recipe.validation, recipe.seed)
    if readings.table and recipe.samples:
        return sample_table(readings.table.units, recipe.factors, recipe.samples.path, True, *settings)
    assert readings.inventory and ingested.stack  # `plan.check` has refused a recipe with no floods.
    inventory = replace(readings.inventory, notes=[], dropped={})
    if recipe.calibrated and inventory.background:
        raise InputError(
            f"{inventory.name}: `calibrated` needs land that was seen to be dry, and this record has only "
            "floods. Say where the survey looked with `observed:`, or leave `calibrated` out."
        )
    if ingested.catchments:
        units = ingested.catchments.units
        return sample_table(units, recipe.factors, inventory.name, not inventory.background, *settings)
    only_auto = all(model.model == "auto" for model in recipe.models) and recipe.sampling.size == "auto"
    sampled = sample_cells(
        inventory, ingested.stack, ingested.names, AUTO_DRY_SAMPLES if only_auto else 0, *settings
    )
    if not any(is_record_factor(factor) for factor in ingested.stack.factors):
        return sampled
    return hold_out_record(sampled, ingested.stack.terrain, inventory, recipe.validation.reserve)
