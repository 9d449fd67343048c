"""`floodprone explain`."""

import json
from typing import Annotated, Any

from floodprone.cli import options
from floodprone.cli.terminal import say

LISTED = 10


def explain(
    run_dir: options.RunArgument,
    x: Annotated[float, options.X],
    y: Annotated[float, options.Y],
    crs: options.PlaceCrs = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Say which factors raised or lowered one place's score, against the map's average."""
    from floodprone.local.reasons import explain_place

    found = explain_place(run_dir, x, y, crs)
    say([json.dumps(found, indent=1)] if as_json else explanation_lines(found, LISTED))


def explanation_lines(found: dict[str, Any], most: int) -> list[str]:
    """For what `floodprone.explain` returns. The factors after the first `most` share one line."""
    listed, rest = found["factors"][:most], found["factors"][most:]
    width = max(len(factor["name"]) for factor in listed)
    score, average = found["susceptibility"], found["typical"]
    lines = [f"Score {score:.3f} ({found['class']}); the map's average is {average:.3f}."]
    if not found["applicable"]:
        lines.append("The model does not apply to this place, so do not trust its score.")
    lines.append(f"effect  {'factor':{width}}  value here")
    for factor in listed:
        value = "missing" if factor["value"] is None else f"{factor['value']:.4g} {factor['unit']}"
        line = f"{factor['contribution']:+.3f}  {factor['name']:{width}}  {value:12} {factor['description']}"
        lines.append(line.rstrip())
    if rest:
        lines.append(f"{sum(factor['contribution'] for factor in rest):+.3f}  {len(rest)} other factors")
    return lines
