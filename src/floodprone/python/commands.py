"""The commands, as Python functions. A fault in the input raises `floodprone.InputError`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from floodprone.local.in_memory import accepting_objects
from floodprone.local.running import Machine, factors_locally, run_locally
from floodprone.recipe.loading import PathLike, RecipeSource, load_recipe

Data = Any
"""A path, or an xarray, GeoPandas or pandas object in its place."""


@accepting_objects(keep=True)
def run(
    recipe: RecipeSource, out: PathLike, *, workers: int | None = None, memory: str | int | None = None
) -> dict[str, Any]:
    """Fit, validate and map into the folder `out`, and return what its summary.json holds.

    `recipe` is the path of a YAML file, or a mapping with the same keys. In a mapping, an xarray,
    GeoPandas or pandas object can stand wherever a path does. `memory` is a limit in bytes, or text such
    as "2GB". Calls from several threads take turns.
    """
    return run_locally(load_recipe(recipe), Path(out), Machine.limited(workers, memory))


@accepting_objects(keep=True)
def predict(
    run_folder: PathLike,
    out: PathLike,
    *,
    dem: Data = None,
    settings: Sequence[str] | Mapping[str, Any] = (),
    workers: int | None = None,
    memory: str | int | None = None,
) -> dict[str, Any]:
    """Map new inputs with a run's model, and return the new summary.

    `settings` change that run's recipe, as "KEY=VALUE" texts or as a mapping of dotted keys to values.
    """
    from floodprone.local.predicting import predict_locally

    if isinstance(settings, Mapping):
        settings = [
            f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in settings.items()
        ]
    return predict_locally(Path(run_folder), dem, settings, Path(out), Machine.limited(workers, memory))


def scenario(
    run_folder: PathLike,
    out: PathLike,
    *,
    workers: int | None = None,
    memory: str | int | None = None,
    **keys: Any,
) -> dict[str, Any]:
    """Raise a run's recorded flood into the folder `out`, and return what its summary.json holds.

    `keys` are those of a recipe's scenario, such as `rise=0.5`, or `level=10.2, x=..., y=...`.
    """
    from floodprone.local.scenarios import scenario_locally

    return scenario_locally(Path(run_folder), keys, Path(out), Machine.limited(workers, memory))


@accepting_objects()
def check(
    recipe: RecipeSource, *, workers: int | None = None, memory: str | int | None = None
) -> dict[str, Any]:
    """What would be read, assumed, repaired and dropped, and what a run would need. Nothing is fitted."""
    from floodprone.local.checking import check_locally

    return check_locally(load_recipe(recipe), Machine.limited(workers, memory))


@accepting_objects()
def factors(
    recipe: RecipeSource,
    out: PathLike,
    *,
    only: Sequence[str] = (),
    workers: int | None = None,
    memory: str | int | None = None,
) -> dict[str, Any]:
    """Write the recipe's factors, or `only` some, as GeoTIFFs in `out`. Returns the `files` and `notes`."""
    names = [only] if isinstance(only, str) else list(only)
    written, notes = factors_locally(load_recipe(recipe), names, Path(out), Machine.limited(workers, memory))
    return {"files": [str(Path(out, name)) for name in written], "notes": [asdict(note) for note in notes]}


def explain(run_folder: PathLike, x: float, y: float, crs: str | int | None = None) -> dict[str, Any]:
    """One place's score and class, and how much each factor raised or lowered it.

    `x` and `y` are in `crs`, such as "EPSG:4326" for longitude and latitude, or else in the map's own.
    """
    from floodprone.local.reasons import explain_place

    return explain_place(Path(run_folder), x, y, None if crs is None else str(crs))


@accepting_objects()
def radar(
    after: Data,
    out: PathLike,
    *,
    before: Data = None,
    dem: Data = None,
    band: int | str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Map open flood water from Sentinel-1 backscatter into the GeoTIFF `out`. Returns its `notes`.

    `settings` are the keys of a recipe's `radar:`, such as `threshold` and `min_cells`.
    """
    from floodprone.inventory.radar.tasks import radar_locally

    scene = {"path": after, "band": band, "radar": settings | {"before": before}}
    recipe = load_recipe({"dem": dem or after, "floods": scene})
    source = recipe.floods[0]
    assert source.radar
    notes = radar_locally(
        source.model_copy(update={"radar": None}), source.radar, recipe.dem[0] if dem else None, Path(out)
    )
    return {"files": [str(out)], "notes": [asdict(note) for note in notes]}


def init(study: str | None = None, *, dem: PathLike | None = None, floods: PathLike | None = None) -> str:
    """The text of a recipe to start from: the defaults, or a published study's methods."""
    from floodprone.recipe.templates import starter

    return starter(study, [Path(dem)] if dem else None, [Path(floods)] if floods else None)


def example(name: str = "demo", folder: PathLike | None = None) -> Path:
    """Write the data of "demo" or "york" into a folder, and return the path of its recipe."""
    from floodprone.local.examples import write_example

    write_example(name, Path(folder or name))
    return Path(folder or name, "recipe.yaml")


def cache_info() -> dict[str, Any]:
    """The `folder` of this machine's cache, with its size in `bytes` and its `limit_bytes`."""
    from floodprone.tasks.pruning import cache_limit, cache_size, cache_store

    store = cache_store()
    return {"folder": str(store.root), "bytes": cache_size(store), "limit_bytes": cache_limit()}


def cache_prune(keep: str | int = 0, *, dry_run: bool = False) -> dict[str, int]:
    """Remove all but the most recently used `keep`, such as "5GB", from the cache. Runs' folders stay."""
    from floodprone.tasks.pruning import cache_store, parse_size, prune

    return asdict(prune(cache_store(), parse_size(str(keep), "keep"), dry_run))
