"""The commands that write rasters: `run`, `predict` and `factors`."""

from dataclasses import asdict
from typing import Annotated

import typer

from floodprone.cli import options
from floodprone.cli.imports import import_pyogrio_alone, without_garbage_collection
from floodprone.cli.remote import GatewayOption, run_on_gateway
from floodprone.cli.terminal import note_lines, outcome, progress, say
from floodprone.errors import InputError


def run(
    out: options.Out,
    recipe: options.RecipeArgument = None,
    dem: options.DemOption = None,
    floods: options.Floods = None,
    settings: options.SetOption = None,
    workers: options.Workers = None,
    memory: options.Memory = None,
    gateway: GatewayOption = None,
) -> None:
    """Fit models to past floods, score them on ground that they have not seen, and map the best.

    Give a recipe, or just --dem and --floods. A run that was stopped goes on from where it was.
    """
    from floodprone.recipe.loading import load_recipe

    loaded = load_recipe(recipe, dem, floods, settings or ())
    if gateway and (workers or memory):
        raise InputError("--workers and --memory limit this machine, not a gateway. Leave them out.")
    with progress() as watch:
        if gateway:
            summary = run_on_gateway(loaded, None, gateway, out, watch)
        else:
            with without_garbage_collection():
                from floodprone.local.running import Machine, run_locally

                import_pyogrio_alone()
            summary = run_locally(loaded, out, Machine.limited(workers, memory, watch))
    say(outcome(summary, out))


def predict(
    run_dir: options.RunArgument,
    out: options.Out,
    dem: options.DemOption = None,
    settings: options.SetOption = None,
    workers: options.Workers = None,
    memory: options.Memory = None,
) -> None:
    """Map another place, or newer layers, with a run's model and class bounds."""
    from floodprone.local.predicting import predict_locally
    from floodprone.local.running import Machine

    with progress() as watch:
        summary = predict_locally(run_dir, dem, settings or (), out, Machine.limited(workers, memory, watch))
    say(outcome(summary, out))


def factors(
    out: options.Out,
    recipe: options.RecipeArgument = None,
    dem: options.DemOption = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="Such as slope,hand. By default the recipe's, or all of a DEM's."),
    ] = None,
    settings: options.SetOption = None,
    workers: options.Workers = None,
    memory: options.Memory = None,
) -> None:
    """Write each factor as DIR/NAME.tif, as a run of the recipe sees it: layers and burnt rivers too."""
    from floodprone.local.running import Machine, factors_locally
    from floodprone.recipe.loading import load_recipe
    from floodprone.terrain.catalogue import TERRAIN_FACTORS

    loaded = load_recipe(recipe, dem, settings=settings or ())
    asked = (only or "").replace(",", " ").split()
    names = [name.lower() if name.lower() in TERRAIN_FACTORS else name for name in asked]
    if not (names or recipe or loaded.units == "catchments") and loaded.factors == "auto":
        names = [*TERRAIN_FACTORS, "layers"]
    with progress() as watch:
        written, notes = factors_locally(loaded, names, out, Machine.limited(workers, memory, watch))
    say([*note_lines(map(asdict, notes), but="read"), f"Wrote {', '.join(written)} to {out}"])
