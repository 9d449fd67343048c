"""The commands that come before a run: `check`, `init` and `example`."""

import json
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from floodprone.cli import options
from floodprone.cli.terminal import duration_text, say


def check(
    recipe: options.RecipeArgument = None,
    dem: options.DemOption = None,
    floods: options.Floods = None,
    settings: options.SetOption = None,
    workers: options.Workers = None,
    memory: options.Memory = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Say what is read, assumed, repaired and dropped from each input, and what a run would need."""
    from floodprone.local.checking import check_locally
    from floodprone.local.running import Machine
    from floodprone.recipe.loading import load_recipe

    found = check_locally(load_recipe(recipe, dem, floods, settings or ()), Machine.limited(workers, memory))
    say([json.dumps(found, indent=1)] if as_json else _check_lines(found))


def _check_lines(found: dict[str, Any]) -> Iterator[str]:
    from floodprone.training.memory import size_text

    for source in dict.fromkeys(note["source"] for note in found["notes"]):
        yield source
        yield from (
            f"  {note['kind']:9} {note['text']}" for note in found["notes"] if note["source"] == source
        )
    yield ""
    if grid := found["grid"]:
        yield f"Grid      {grid['rows']:,} rows x {grid['columns']:,} columns of {grid['cell_m']:.3g} m"
    counts = found["inventory"]
    yield "Floods    " + ", ".join(f"{counts[kind]:,} {kind}" for kind in ("flooded", "dry", "background"))
    yield f"Factors   {', '.join(found['factors'])}"
    for model in found["models"]:
        count, control = model["evaluations"], model["control_evaluations"]
        line = f"Model     {model['name']}"
        if count is None:
            line += ", tuned for a set time"
        elif count:
            line += f", {count:,} evaluations over all folds"
        if control:
            line += f", and at most {control:,} by random search"
        yield line
    yield (
        f"Needs     about {size_text(found['memory_bytes'])} of memory with {found['workers']} workers, and "
        f"{size_text(found['disk_bytes'])} of disk"
    )
    yield f"Time      roughly {duration_text(found['seconds'])} with an empty cache"


def init(
    study: Annotated[
        str | None, typer.Option(metavar="NAME", help="dadu, jiangxi, van-ban, hue or ha-tinh.")
    ] = None,
    dem: options.DemOption = None,
    floods: options.Floods = None,
) -> None:
    """Print a recipe to save and edit: the defaults, or a published study's methods."""
    from floodprone.recipe.templates import starter

    sys.stdout.buffer.write(starter(study, dem, floods).encode())


def example(
    name: Annotated[str, typer.Argument(help="demo (a simulated flood) or york (a real one, downloaded).")],
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="By default, the example's name.")
    ] = None,
) -> None:
    """Write an elevation model, a flood record and a recipe into a folder."""
    from floodprone.local.examples import write_example

    folder = folder or Path(name)
    about = write_example(name, folder)
    command = ["floodprone", "run", str(folder / "recipe.yaml"), "--out", str(folder / "run")]
    # Windows' command prompt would take a shell's single quotes for part of the path.
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    say([about, f"Map it with: {join(command)}"])
