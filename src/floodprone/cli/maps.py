"""`floodprone maps`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from floodprone.cli import options, remote
from floodprone.cli.listing import LimitOption, VersionOption, moment, show, show_each, word
from floodprone.cli.remote import GatewayOption, JsonOption, connect

if TYPE_CHECKING:
    from floodprone.api.maps_pb2 import Map, MapEvent, MapVersion

app = typer.Typer(help="Published maps on a gateway, and their versions.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="MAP", help="The map's name.", show_default=False)]
Number = Annotated[int, typer.Argument(min=1, max=2**31 - 1, help="Its number.", show_default=False)]
Reason = Annotated[
    str, typer.Option(help="Kept in the map's history, with your token's name.", show_default=False)
]


@app.command("list")
def list_maps(as_json: JsonOption = False, gateway: GatewayOption = None) -> None:
    """Show every map, and which version is live."""
    with connect(gateway) as client:
        show_each(client.maps.list(), _map_line, as_json)


@app.command()
def get(
    name: Name, version: VersionOption = 0, as_json: JsonOption = False, gateway: GatewayOption = None
) -> None:
    """Show one version, or the live one: its inputs, its scores and what changed."""
    with connect(gateway) as client:
        show(client.maps.version(name, version), _details, as_json)


@app.command()
def versions(
    name: Name, limit: LimitOption = 20, as_json: JsonOption = False, gateway: GatewayOption = None
) -> None:
    """Show a map's newest versions."""
    with connect(gateway) as client:
        show_each(islice(client.maps.versions(name), limit), _version_line, as_json)


@app.command()
def download(
    name: Name,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.", show_default=False)],
    version: VersionOption = 0,
    gateway: GatewayOption = None,
) -> None:
    """Write the folder of one version, or of the live one."""
    with connect(gateway) as client:
        found = client.maps.download(name, out, version)
    print(f"Wrote version {found.number} of {name} to {out}")


@app.command()
def point(
    name: Name,
    x: Annotated[float, options.X],
    y: Annotated[float, options.Y],
    crs: options.PlaceCrs = None,
    version: VersionOption = 0,
    gateway: GatewayOption = None,
) -> None:
    """Show the map at one place, and which factors raised or lowered its score."""
    with connect(gateway) as client:
        remote.print_point(client.maps.look_up(name, [x], [y], crs, explain=True, version=version), x, y)


@app.command()
def history(name: Name, as_json: JsonOption = False, gateway: GatewayOption = None) -> None:
    """Show all that has happened to a map, with who did it and why."""
    with connect(gateway) as client:
        show_each(islice(client.maps.watch(name, 0), client.maps.get(name).sequence), _event_line, as_json)


@app.command()
def watch(
    name: Name,
    after: Annotated[int | None, typer.Option(min=0, max=2**31 - 1, help="Resume after this event.")] = None,
    as_json: JsonOption = False,
    gateway: GatewayOption = None,
) -> None:
    """Print each event as it happens, until Ctrl-C: published, held, declined, failed or rolled back."""
    with connect(gateway) as client:
        show_each(client.maps.watch(name, after), _event_line, as_json)


@app.command()
def promote(
    name: Name,
    version: Number,
    reason: Reason,
    new_baseline: Annotated[
        bool,
        typer.Option(
            "--new-baseline", help="Withdraw the floods that it lacks, and judge later versions from it on."
        ),
    ] = False,
    as_json: JsonOption = False,
    gateway: GatewayOption = None,
) -> None:
    """Make a version live, whatever the gate said. Needs the release role."""
    with connect(gateway) as client:
        show_each([client.maps.promote(name, version, reason, new_baseline)], _event_line, as_json)


@app.command()
def rollback(
    name: Name,
    reason: Reason,
    to: VersionOption = 0,
    as_json: JsonOption = False,
    gateway: GatewayOption = None,
) -> None:
    """Withdraw the live version in favour of the one before it. Needs the release role."""
    with connect(gateway) as client:
        show_each([client.maps.roll_back(name, reason, to)], _event_line, as_json)


@app.command()
def decline(
    name: Name, version: Number, reason: Reason, as_json: JsonOption = False, gateway: GatewayOption = None
) -> None:
    """Turn a held version down. Needs the release role."""
    with connect(gateway) as client:
        show_each([client.maps.decline(name, version, reason)], _event_line, as_json)


@app.command()
def delete(name: Name, reason: Reason, as_json: JsonOption = False, gateway: GatewayOption = None) -> None:
    """Remove a map that no schedule publishes to, with all its versions. Needs the release role."""
    with connect(gateway) as client:
        show_each([client.maps.delete(name, reason)], _event_line, as_json)


def _map_line(found: "Map") -> str:
    live = f"version {found.live_version} is live, made {moment(found.live_create_time)}"
    held = f"; version {found.held_version} is held" if found.held_version else ""
    return f"{found.name}  {live if found.live_version else 'no version is live'}{held}"


def _event_line(event: "MapEvent") -> str:
    kind = word(event, "kind")
    if event.version:
        what = f"version {event.version} {kind}"
    else:
        what = "a run failed" if kind == "failed" else f"the map was {kind}"
    back = f", {event.live_version} is live" if event.live_version not in (0, event.version) else ""
    why = f": {event.reason}" if event.reason else ""
    return f"{event.sequence}  {moment(event.time)}  {what}{back}  ({event.actor}){why}"


def _version_line(version: "MapVersion") -> str:
    scores = version.scores
    auc = f"reserved-ground AUC {scores.reserve_auc:.3f}" if scores.HasField("reserve_auc") else "no AUC"
    changed = list(version.changed_inputs)
    if version.recipe_changed:
        changed.append("the recipe")
    head = (
        f"{version.map}@{version.number}  {word(version, 'state'):<11}  {moment(version.create_time)}  {auc}"
    )
    return f"{head}  changed: {', '.join(changed)}" if changed else head


def _details(version: "MapVersion") -> Iterator[str]:
    scores = version.scores
    yield _version_line(version)
    yield from (f"held because {reason}" for reason in version.held_reasons)
    yield f"run {version.run} of {version.schedule}, job {version.job_id}"
    yield f"with the model of version {version.model_version}"
    for given in version.inputs:
        yield f"input {given.path}" + (f" (version {given.dataset_version})" if given.dataset_version else "")
    best = (
        f"; version {scores.best_version} scores {scores.best_auc:.3f}" if scores.HasField("best_auc") else ""
    )
    yield f"reserved ground: {scores.flooded_labels:,} flooded and {scores.dry_labels:,} dry labels{best}"
    shares = ", ".join(f"{share:.1%}" for share in scores.class_shares)
    yield f"{scores.mapped_km2:,.1f} km², {scores.applicable_share:.1%} applicable; by class {shares}"
    if version.HasField("inventory_change"):
        floods = version.inventory_change
        yield (
            f"floods: {floods.kept_km2:,.2f} km² kept, {floods.added_km2:,.2f} km² added, "
            f"{floods.missing_km2:,.2f} km² missing"
        )
    if version.compared_version:
        moved = f"{scores.raised_share:.1%} rose in class and {scores.lowered_share:.1%} fell"
        yield f"since version {version.compared_version}, {moved}"
