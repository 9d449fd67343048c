"""`floodprone export`."""

from pathlib import Path
from typing import Annotated

import typer

from floodprone.cli import options
from floodprone.cli.imports import import_pyogrio_alone
from floodprone.cli.terminal import say


def export(
    run_dir: options.RunArgument,
    out: Annotated[
        Path, typer.Option("--out", metavar="FILE", help="A .gpkg, .shp, .geojson, .kmz, .xlsx or .pdf.")
    ],
    layer: Annotated[
        str | None, typer.Option(metavar="NAME", help="One raster of the folder, such as classes or depth.")
    ] = None,
    min_cells: Annotated[
        int, typer.Option(metavar="N", help="The smallest polygon, in cells. 1 keeps every cell.")
    ] = 4,
    words: Annotated[
        Path | None, typer.Option(metavar="FILE", help="YAML with your words for the sheet and the classes.")
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="By default, the recipe's.")] = None,
    logo: Annotated[Path | None, typer.Option(metavar="FILE", help="A PNG or JPEG for the sheet.")] = None,
    paper: Annotated[str, typer.Option(metavar="SIZE", help="The sheet's: A4 or A3.")] = "A4",
    fonts: Annotated[
        list[Path] | None,
        typer.Option("--font", metavar="FILE", help="A font for the sheet, before this machine's."),
    ] = None,
    memory: options.Memory = None,
) -> None:
    """Write a run or a scenario as polygons, a workbook or a PDF map sheet."""
    from floodprone.local import exporting

    import_pyogrio_alone()
    done = exporting.export(
        run_dir,
        out,
        layer=layer,
        min_cells=min_cells,
        words=words,
        title=title,
        logo=logo,
        paper=paper,
        fonts=fonts or (),
        memory=memory,
    )
    say(
        f"{each['name']}: {each['polygons']:,} polygons. "
        f"Removing specks changed {each['changed_share']:.2%} of the cells."
        for each in done.get("layers", [])
    )
    say(f"Wrote {name}" for name in done["files"])
