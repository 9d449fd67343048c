"""`floodprone scenario`."""

import json
from typing import Annotated

import typer

from floodprone.cli import options
from floodprone.cli.terminal import note_lines, progress, say
from floodprone.errors import InputError


def scenario(
    run_dir: options.RunArgument,
    out: options.Out,
    rise: Annotated[float | None, typer.Option(metavar="METRES", help="Above the recorded flood.")] = None,
    level: Annotated[
        float | None, typer.Option(metavar="METRES", help="At --x and --y, or else at the recipe's gauge.")
    ] = None,
    x: Annotated[float | None, options.X] = None,
    y: Annotated[float | None, options.Y] = None,
    crs: options.PlaceCrs = None,
    return_period: Annotated[
        float | None, typer.Option(metavar="YEARS", help="From the table at the recipe's gauge.")
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Remove this defence, or `all`.")
    ] = None,
    even: Annotated[bool, typer.Option("--even", help="Raise small streams as far as large ones.")] = False,
    workers: options.Workers = None,
    memory: options.Memory = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Raise a run's recorded flood, and write how deep it then is as DIR/depth.tif.

    This is not a hydraulic model: it knows no timing, speed or volume.
    """
    from floodprone.local.running import Machine
    from floodprone.local.scenarios import scenario_locally

    if rise is None and level is None and return_period is None and not without:
        raise InputError(
            "say how high the water is, with --rise METRES, --level METRES or --return-period YEARS."
        )
    keys = {"rise": rise, "level": level, "x": x, "y": y, "crs": crs, "return_period": return_period}
    with progress() as watch:
        machine = Machine.limited(workers, memory, watch)
        summary = scenario_locally(run_dir, keys | {"without": without, "even": even}, out, machine)
    if as_json:
        return say([json.dumps(summary, indent=1)])
    facts = summary["scenario"]
    lines = [
        *note_lines(summary["notes"], but="read"),
        f"A rise of {facts['rise_m']:.2f} m floods {facts['area_km2']:,.2f} km², of which "
        f"{facts['beyond_record_km2']:,.2f} km² is beyond the record. The mean depth is "
        f"{facts['mean_depth_m']:.1f} m.",
    ]
    if reached := list(summary.get("reached", {}).items())[1:]:
        lines.append(f"It reaches: {'; '.join(f'{label} {amount:,}' for label, amount in reached)}.")
    if facts.get("return_period"):
        lines.append(
            f"By your table, {facts['gauge_level_m']:.2f} m at the gauge is {facts['return_period']}."
        )
    say([*lines, "This is not a hydraulic model: it knows no timing, speed or volume.", f"Wrote {out}"])
