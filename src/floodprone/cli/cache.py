"""`floodprone cache`: the finished tasks that later runs reuse, on this machine or behind a gateway."""

from typing import Annotated

import typer

from floodprone.cli.listing import moment, show, word
from floodprone.cli.remote import GatewayOption, JsonOption, connect

app = typer.Typer(help="See and trim the stored results that later runs reuse.", no_args_is_help=True)
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")]


@app.command()
def info() -> None:
    """Show where this machine's cache is, and its size."""
    from floodprone.tasks.pruning import cache_limit, cache_size, cache_store

    store = cache_store()
    print(f"{store.root}: {_size(cache_size(store))}, with a limit of {_size(cache_limit())}")


@app.command()
def prune(
    keep: Annotated[
        str, typer.Option(metavar="SIZE", help="How much of the most recently used to keep.")
    ] = "0",
    dry_run: DryRun = False,
) -> None:
    """Remove results from this machine's cache. No run's folder is touched."""
    from floodprone.tasks import pruning

    pruned = pruning.prune(pruning.cache_store(), pruning.parse_size(keep, "--keep"), dry_run)
    removed = f"{_size(pruned.removed_bytes)} in {pruned.removed_files:,} files"
    print(f"{'Would remove' if dry_run else 'Removed'} {removed}, leaving {_size(pruned.kept_bytes)}.")


@app.command()
def retention(dry_run: DryRun = False, as_json: JsonOption = False, gateway: GatewayOption = None) -> None:
    """Take retention's next step on a gateway's store: mark what nothing refers to, or sweep it."""
    with connect(gateway) as client:
        report = client.retention(dry_run)
    blobs = f"{report.blobs:,} blobs ({_size(report.blob_bytes)})"
    records = f"{report.jobs:,} jobs and {report.results:,} results"
    awaited = f", once {len(report.awaited_jobs):,} jobs have ended" if report.awaited_jobs else ""
    sweep = f"The sweep comes after {moment(report.sweep_time)}{awaited}."
    sentences = {
        "dry run": f"Would remove {records}, and {blobs}.",
        "marked": f"Removed {records}, and marked {blobs}. {sweep}",
        "swept": f"Removed {blobs}.",
    }
    show(report, lambda _: [sentences.get(word(report, "step"), sweep)], as_json)


def _size(count: int) -> str:
    from pydantic import ByteSize

    return ByteSize(count).human_readable(decimal=True, separator=" ")
