"""`floodprone schedules`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from floodprone.cli.listing import LimitOption, moment, show, show_each, word
from floodprone.cli.remote import GatewayOption, JsonOption, connect
from floodprone.errors import InputError

if TYPE_CHECKING:
    from floodprone.api.schedules_pb2 import Run, Schedule

app = typer.Typer(help="Keep a map on a gateway current, behind its release gate.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The schedule's name.", show_default=False)]
EXIT_STATUS = {"failed": 1, "held": 3}
CRON = typer.Option(help="Such as '30 2 * * 1', for Mondays at 02:30.", show_default=False)
TIME_ZONE = typer.Option("--time-zone", "--timezone", help="Such as Europe/London.")
ON_PUSH = typer.Option("--on-push/--no-on-push", help="Run whenever one of the recipe's datasets is pushed.")
MODE = typer.Option(help="retrain, or apply the live model to new layers.")
APPROVAL = typer.Option(help="Hold every version until a person promotes it.")
Gate = Annotated[list[str] | None, typer.Option(metavar="LIMIT=SHARE", help="Such as auc_margin=0.01.")]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change the recipe.")]


@app.command()
def create(
    name: Name,
    recipe: Annotated[Path, typer.Argument(help="A recipe's YAML file.", show_default=False)],
    cron: Annotated[str, CRON] = "",
    time_zone: Annotated[str, TIME_ZONE] = "UTC",
    on_push: Annotated[bool, ON_PUSH] = False,
    map_name: Annotated[str, typer.Option("--map", help="The map to publish to, if not NAME.")] = "",
    mode: Annotated[str, MODE] = "retrain",
    gate: Gate = None,
    require_approval: Annotated[bool, APPROVAL] = False,
    settings: Settings = None,
    paused: Annotated[bool, typer.Option("--paused", help="Skip ticks until it is resumed.")] = False,
    as_json: JsonOption = False,
    gateway: GatewayOption = None,
) -> None:
    """Check a recipe, upload its files, and run it at each tick with the latest of its datasets."""
    limits = dict(map(_limit, gate or ()))
    with connect(gateway) as client:
        schedule = client.schedules.create(
            name,
            recipe,
            cron,
            time_zone=time_zone,
            map=map_name,
            mode=mode,
            gate=limits,
            paused=paused,
            run_on_push=on_push,
            require_approval=require_approval,
            settings=settings or (),
        )
    show(schedule, _details, as_json)


@app.command()
def edit(
    name: Name,
    recipe: Annotated[Path | None, typer.Option(metavar="FILE", help="A recipe to run instead.")] = None,
    cron: Annotated[str | None, CRON] = None,
    time_zone: Annotated[str | None, TIME_ZONE] = None,
    on_push: Annotated[bool | None, ON_PUSH] = None,
    mode: Annotated[str | None, MODE] = None,
    gate: Gate = None,
    require_approval: Annotated[bool | None, APPROVAL] = None,
    settings: Settings = None,
    as_json: JsonOption = False,
    gateway: GatewayOption = None,
) -> None:
    """Change the settings that are given. The rest stay, as do the map and the past runs."""
    limits = dict(map(_limit, gate or ()))
    with connect(gateway) as client:
        schedule = client.schedules.edit(
            name,
            recipe=recipe,
            settings=settings or (),
            cron=cron,
            time_zone=time_zone,
            mode=mode,
            gate=limits,
            run_on_push=on_push,
            require_approval=require_approval,
        )
    show(schedule, _details, as_json)


def _limit(setting: str) -> tuple[str, float]:
    name, _, share = setting.partition("=")
    try:
        return name.strip().replace("-", "_"), float(share)
    except ValueError:
        raise InputError(
            f"--gate {setting}: write it as LIMIT=SHARE, such as --gate auc_margin=0.01."
        ) from None


@app.command("list")
def list_schedules(as_json: JsonOption = False, gateway: GatewayOption = None) -> None:
    """Show every schedule."""
    with connect(gateway) as client:
        show_each(client.schedules.list(), _headline, as_json)


@app.command()
def get(name: Name, as_json: JsonOption = False, gateway: GatewayOption = None) -> None:
    """Show a schedule with its gate and its latest run. --json adds its recipe."""
    with connect(gateway) as client:
        show(client.schedules.get(name), _details, as_json)


@app.command()
def pause(name: Name, gateway: GatewayOption = None) -> None:
    """Skip ticks until it is resumed. A run in progress goes on."""
    with connect(gateway) as client:
        print(_headline(client.schedules.pause(name)))


@app.command()
def resume(name: Name, gateway: GatewayOption = None) -> None:
    """Run again from the next tick."""
    with connect(gateway) as client:
        print(_headline(client.schedules.resume(name)))


@app.command()
def run(
    name: Name,
    wait: Annotated[
        bool,
        typer.Option("--wait", help="Wait for its end. Exits with 1 if it failed, and 3 if it was held."),
    ] = False,
    as_json: JsonOption = False,
    gateway: GatewayOption = None,
) -> None:
    """Start a run now, even if the schedule is paused."""
    with connect(gateway) as client:
        started = client.schedules.run(name)
        started = client.schedules.wait(started) if wait else started
    show_each([started], _run_line, as_json)
    raise typer.Exit(EXIT_STATUS.get(word(started, "outcome"), 0))


@app.command()
def history(
    name: Name, limit: LimitOption = 20, as_json: JsonOption = False, gateway: GatewayOption = None
) -> None:
    """Show a schedule's newest runs."""
    with connect(gateway) as client:
        show_each(islice(client.schedules.history(name), limit), _run_line, as_json)


@app.command()
def delete(name: Name, gateway: GatewayOption = None) -> None:
    """Cancel a run in progress and free the name. The map and its versions stay."""
    with connect(gateway) as client:
        print(f"Deleted {name}. The map {client.schedules.delete(name).map} stays.")


def _headline(schedule: "Schedule") -> str:
    parts = [schedule.name, f"map {schedule.map}", f"mode {word(schedule, 'mode')}"]
    if schedule.cron:
        parts.append(f"'{schedule.cron}' {schedule.time_zone}")
    if schedule.run_on_push:
        parts.append("on push")
    if schedule.paused:
        parts.append("paused")
    elif schedule.cron:
        parts.append(f"next at {moment(schedule.next_run_time)}")
    if schedule.last_run.number:
        parts.append(f"last run: {word(schedule.last_run, 'outcome')}")
    return "  ".join(parts)


def _details(schedule: "Schedule") -> Iterator[str]:
    yield _headline(schedule)
    yield "gate: " + " ".join(f"{field.name}={value:g}" for field, value in schedule.gate.ListFields())
    if schedule.require_approval:
        yield "every version waits for a person's approval"
    if schedule.last_run.number:
        yield _run_line(schedule.last_run)


def _run_line(found: "Run") -> str:
    parts = [f"run {found.number}", moment(found.start_time), f"{word(found, 'outcome'):<9}"]
    if found.version:
        parts.append(f"version {found.version}")
    if found.job_id:
        parts.append(f"job {found.job_id}")
    return "  ".join([*parts, found.message])
