"""`floodprone jobs`, and `floodprone run --gateway`. gRPC is imported only once a command needs it."""

import math
import sys
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from floodprone.cli import options
from floodprone.cli.explaining import explanation_lines
from floodprone.cli.terminal import say
from floodprone.errors import InputError

if TYPE_CHECKING:
    from floodprone.api.job_pb2 import Job
    from floodprone.client.client import Client
    from floodprone.client.points import Points
    from floodprone.recipe.recipe import Recipe
    from floodprone.store.blobs import Inputs
    from floodprone.tasks.runner import Watcher

GatewayOption = Annotated[
    str | None,
    typer.Option(
        "--gateway",
        metavar="HOST:PORT",
        help="A gateway's address. Its token is read from FLOODPRONE_TOKEN.",
        show_default=False,
    ),
]
JsonOption = options.JsonFlag
JobArgument = Annotated[str, typer.Argument(metavar="JOB", help="A job's id.", show_default=False)]

jobs_app = typer.Typer(
    help="Start, follow and fetch jobs on a gateway (--gateway, FLOODPRONE_GATEWAY or 127.0.0.1:50051).",
    no_args_is_help=True,
)


def connect(address: str | None) -> "Client":
    from floodprone.client.client import Client

    return Client(address)


def print_json(message: Any, indent: int | None = 1) -> None:
    from google.protobuf.json_format import MessageToJson

    print(MessageToJson(message, preserving_proto_field_name=True, indent=indent))


def run_on_gateway(
    recipe: "Recipe", inputs: "Inputs | None", address: str, out: Path, watch: "Watcher | None" = None
) -> dict[str, Any]:
    """Write the folder that a local run would, and give its summary. `inputs` are gathered if None."""
    from floodprone.client.client import tally_of
    from floodprone.local.folder import check_folder

    check_folder(out)
    told = {""}

    def show(job: "Job") -> None:
        if job.waiting_for not in told:
            told.add(job.waiting_for)
            print(f"Job {job.id} is waiting for {job.waiting_for}.", file=sys.stderr)
        if watch:
            watch(tally_of(job))

    with connect(address) as client:
        job = client.create(client.submission(recipe, inputs))
        try:
            return client.save(client.wait(job.id, show), out)
        except KeyboardInterrupt:
            stop = f"floodprone jobs cancel {job.id} --gateway {address}"
            print(f"\nThe job goes on at the gateway. Stop it with: {stop}", file=sys.stderr)
            raise


@jobs_app.command()
def submit(
    recipe: options.RecipeArgument = None,
    dem: options.DemOption = None,
    floods: options.Floods = None,
    settings: options.SetOption = None,
    goal: Annotated[str, typer.Option(help="map, or stop after: ingest, sample, train, tune.")] = "map",
    model: Annotated[str, typer.Option(metavar="JOB", help="Apply this finished job's model.")] = "",
    request_id: Annotated[str, typer.Option(help="Repeating an id gives the same job again.")] = "",
    gateway: GatewayOption = None,
) -> None:
    """Upload what the store lacks, start a job, and print its id."""
    with connect(gateway) as client:
        job = client.submit(
            recipe,
            dem=dem,
            floods=floods,
            settings=settings or (),
            goal=goal,
            model_job=model,
            request_id=request_id,
        )
    print(job.id)


@jobs_app.command("list")
def list_jobs(
    limit: Annotated[int, typer.Option(min=1, help="How many to show.")] = 20,
    state: Annotated[str, typer.Option(help="Only running, succeeded, failed or cancelled ones.")] = "",
    goal: Annotated[str, typer.Option(help="Only those with this goal, such as map or train.")] = "",
    owner: Annotated[str, typer.Option(help="Only those of the token with this name.")] = "",
    schedule: Annotated[str, typer.Option(help="Only those of this schedule.")] = "",
    map_name: Annotated[str, typer.Option("--map", help="Only those for this published map.")] = "",
    since: Annotated[datetime | None, typer.Option(help="Only those created since then, in UTC.")] = None,
    as_json: JsonOption = False,
    gateway: GatewayOption = None,
) -> None:
    """Show the newest jobs."""
    with connect(gateway) as client:
        jobs = client.jobs(
            limit, state=state, goal=goal, owner=owner, schedule=schedule, map=map_name, since=since
        )
        for job in islice(jobs, limit):
            if as_json:
                print_json(job, indent=None)
            else:
                say([_headline(job)])


@jobs_app.command()
def get(job_id: JobArgument, as_json: JsonOption = False, gateway: GatewayOption = None) -> None:
    """Show one job as it stands."""
    with connect(gateway) as client:
        job = client.job(job_id)
    if as_json:
        return print_json(job)
    say(filter(None, [_headline(job), *_progress(job), job.error.message]))


@jobs_app.command()
def watch(job_id: JobArgument, gateway: GatewayOption = None) -> None:
    """Print a job's progress, its searches included, until it ends. The exit status says how it did."""
    shown: set[str] = set()

    def show(job: "Job") -> None:
        say(line for line in _progress(job) if line not in shown)
        shown.update(_progress(job))
        sys.stdout.flush()

    with connect(gateway) as client:
        say([_headline(client.wait(job_id, show))])


@jobs_app.command()
def cancel(job_id: JobArgument, gateway: GatewayOption = None) -> None:
    """Stop a job. Its finished tasks are kept, so running the recipe again goes on from there."""
    with connect(gateway) as client:
        say([_headline(client.cancel(job_id))])


@jobs_app.command()
def download(
    job_id: JobArgument,
    out: options.Out,
    gateway: GatewayOption = None,
) -> None:
    """Write a finished job's folder, as `floodprone run` would."""
    with connect(gateway) as client:
        client.save(job_id, out)
    say([f"Wrote {out}"])


@jobs_app.command()
def point(
    job_id: JobArgument,
    x: Annotated[float, options.X],
    y: Annotated[float, options.Y],
    crs: options.PlaceCrs = None,
    gateway: GatewayOption = None,
) -> None:
    """Show a finished map at one place, and which factors raised or lowered its score."""
    with connect(gateway) as client:
        print_point(client.look_up(job_id, [x], [y], crs, explain=True), x, y)


def print_point(found: "Points", x: float, y: float) -> None:
    """The first of some points that were looked up with `explain`."""
    if not found.classes[0]:
        raise InputError(f"({x}, {y}) is not on the map. Check the order of x and y, and --crs.")
    shares = {name: float(column[0]) for name, column in found.contributions.items()}
    values = {name: None if math.isnan(column[0]) else column[0] for name, column in found.factors.items()}
    factors = [
        {"name": name, "value": values.get(name, 1), "contribution": share, "unit": "", "description": ""}
        for name, share in sorted(shares.items(), key=lambda item: -abs(item[1]))
        # The lift behind a defence is no factor, and is listed only where there is one.
        if name in values or share
    ]
    explained = {
        "susceptibility": found.susceptibility[0],
        "class": f"class {found.classes[0]}",
        "applicable": found.applicability[0],
        "typical": found.susceptibility[0] - sum(shares.values()),
        "factors": factors,
    }
    layers = [f"{name}: {column[0]:.3g}" for name, column in found.layers.items()]
    say(explanation_lines(explained, len(factors)) + layers)


def _headline(job: "Job") -> str:
    from floodprone.api.job_pb2 import Goal, JobState

    state = JobState.Name(job.state).removeprefix("JOB_STATE_").lower()
    goal = Goal.Name(job.goal).removeprefix("GOAL_").lower() if job.goal else ""
    created = f"{job.create_time.ToDatetime():%Y-%m-%d %H:%M} UTC"
    return f"{job.id}  {state:<9}  {goal:<6}  {created}  {job.title}".rstrip()


def _progress(job: "Job") -> list[str]:
    lines = [f"{stage.stage}: {stage.run + stage.reused} of {stage.known} tasks" for stage in job.stages]
    for search in job.searches:
        planned = f" of {search.planned:,}" if search.HasField("planned") else ""
        loss = f", best loss {search.loss:.5g}" if search.HasField("loss") else ""
        lines.append(f"{search.model}, {search.tuner}: {search.evaluations:,}{planned} trials{loss}")
    return lines + ([f"waiting for {job.waiting_for}"] if job.waiting_for else [])
