"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

RecipeArgument = Annotated[
    Path | None, typer.Argument(metavar="RECIPE", help="A YAML recipe. `floodprone init` writes one.")
]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN_DIR", help="A folder that `floodprone run` wrote.")]
DemOption = Annotated[
    list[Path] | None, typer.Option("--dem", metavar="FILE", help="The elevation model. Repeat it for tiles.")
]
Floods = Annotated[
    list[Path] | None,
    typer.Option(
        "--floods", metavar="FILE", help="A past flood: a raster, polygons or points. Repeat it for more."
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the recipe: a dotted key and a YAML value."),
]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for the results.")]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Cores to use. By default, all.")]
Memory = Annotated[str | None, typer.Option(metavar="SIZE", help="Memory to stay within, such as 2GB.")]
X = typer.Option("--x", "--lon", metavar="X", help="Easting. For a longitude, add --crs EPSG:4326.")
Y = typer.Option("--y", "--lat", metavar="Y", help="Northing, or latitude.")
PlaceCrs = Annotated[
    str | None, typer.Option("--crs", metavar="CRS", help="The CRS of --x and --y. By default, the map's.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
