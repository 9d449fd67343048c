"""`floodprone fetch`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from floodprone.cli import options
from floodprone.cli.terminal import note_lines, say


def fetch(
    area: Annotated[Path, typer.Option(metavar="FILE", help="Polygons around the land to map.")],
    out: options.Out,
    source: Annotated[
        str, typer.Option(metavar="NAME", help="The DEM: copernicus, or gedtm30 for bare earth.")
    ] = "copernicus",
    margin_km: Annotated[
        float, typer.Option(metavar="KM", help="Land to add on each side, for the rivers that flow in.")
    ] = 10,
    layer: Annotated[str | None, typer.Option(metavar="NAME", help="If the file has several.")] = None,
    crs: Annotated[str | None, typer.Option("--crs", metavar="CRS", help="If the file states none.")] = None,
) -> None:
    """Download an open DEM, land cover and permanent water for a boundary, and write a recipe."""
    from rich.console import Console
    from rich.progress import Progress

    from floodprone.open_data import fetching

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        bar = bars.add_task("downloading", total=None)

        def show(done: int, total: int) -> None:
            bars.update(bar, completed=done, total=total)
            if not console.is_terminal:
                console.print(f"downloaded {done}/{total} pieces")

        found = fetching.fetch(
            area, out, source=source, margin_km=margin_km, layer=layer, crs=crs, progress=show
        )
    say(note_lines(found["notes"], but="read"))
    command = ["floodprone", "run", found["recipe"], "--out", str(out / "run")]
    say([f"The data's licences are in {out / 'CREDITS.txt'}.", f"Map it with: {shlex.join(command)}"])
