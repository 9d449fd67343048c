"""Rasters that are made by a task for each tile."""

from typing import TypeVar

from floodprone.compute.arrays import Array
from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.store.blobs import Stored
from floodprone.tasks.inline import inline
from floodprone.tasks.task import task

T = TypeVar("T")

# Up to this many tiles, storing and sending every step costs more than sharing the work gains.
TILES_IN_ONE_TASK = 6


def inline_if_small(grid: Grid, calls: T) -> T:
    """The calls themselves on a large grid, and their results on a small one."""
    return inline(calls) if len(grid.tiles()) <= TILES_IN_ONE_TASK else calls


@task("ingestion")
def assemble(grid: Grid, dtypes: list[str], tiles: list[list[Stored[Array]]]) -> list[Raster]:
    """Rasters from tasks that each give one tile of them all."""
    layers = zip(dtypes, zip(*tiles, strict=True), strict=True)
    return [Raster.from_tiles(grid, dtype, layer) for dtype, layer in layers]


@task("ingestion")
def float_raster(grid: Grid, tiles: list[Stored[Array]]) -> Raster:
    return Raster.from_tiles(grid, "float32", tiles)
