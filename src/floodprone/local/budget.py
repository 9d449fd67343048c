"""The memory and disk that a job needs, and how many workers fit in the memory allowed.

Memory is the program itself, a tile's worth for each worker, and a spare part. The few tasks that
hold more than a tile take turns in that part, through `cores.reserved`.
"""

import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from floodprone.compute.cores import machine_cores, machine_memory
from floodprone.errors import InputError
from floodprone.geo.grid import Grid
from floodprone.models.catalogue import configure
from floodprone.recipe.catchments import CatchmentSettings
from floodprone.recipe.recipe import Recipe
from floodprone.samples.drawing import AUTO_FLOODED_SAMPLES
from floodprone.store.blobs import Inputs
from floodprone.store.records import FolderStore, blob_key
from floodprone.tasks.pruning import cache_size
from floodprone.training.memory import MB, fit_bytes, size_text

# Peaks measured on grids of up to 400 million cells, and rounded up.
PROGRAM_BYTES = 450 * MB
WORKER_BYTES, WORKER_BYTES_PER_TILE_CELL, WORKER_BYTES_PER_COLUMN = 30 * MB, 45, 5000
JOIN_BYTES_PER_CELL, BYTES_PER_BLOCK, OUTLINE_BYTES = 1, 100, 520
DISK_BYTES_PER_CELL = {
    "source": 8,
    "routing": 16,
    "factor": 4,
    "layer": 8,
    "maps": 22,
    "water": 24,
    "file": 4,
}

_STORED_FACTORS_AT_MOST, _USUAL_FACTORS = 6, 52
_USUAL_FIT_BYTES = 30 * MB
_WIDEST_STRIP = 25_000


@dataclass(frozen=True)
class Budget:
    """`memory_bytes` is the expected peak with that many workers. `grid` is None for a table."""

    grid: Grid | None
    workers: int
    memory_bytes: int
    spare_bytes: int
    disk_bytes: int


def estimate(recipe: Recipe, grid: Grid | None, workers: int, allowed: int, files: int = 0) -> Budget:
    """As many of the workers as fit in `allowed` bytes, and never fewer than one.

    `files` counts the factors that are written as rasters, for a job that makes no map.
    """
    from floodprone.terrain.blocks import block_step

    cells, factors = grid.size if grid else 0, factor_count(recipe)
    extras = [configure(settings).extra for settings in recipe.models]
    libraries = max(extra.library_bytes if extra else 0 for extra in extras)
    shared = PROGRAM_BYTES + libraries + JOIN_BYTES_PER_CELL * cells
    each, largest = WORKER_BYTES, 0
    if grid:
        each += WORKER_BYTES_PER_TILE_CELL * min(cells, grid.tile**2)
        each += WORKER_BYTES_PER_COLUMN * min(grid.width, _WIDEST_STRIP)
        largest = BYTES_PER_BLOCK * cells // block_step(grid) ** 2
        largest = max(largest, _outline_bytes(recipe, grid))
    # Only the inventory can tell how many samples there are, so a fit that is too large is refused later.
    flooded = AUTO_FLOODED_SAMPLES if recipe.sampling.size == "auto" else recipe.sampling.size
    rows = int(flooded * (1 + recipe.sampling.ratio))
    fit = max(fit_bytes(settings, rows, factors) for settings in recipe.models)
    largest = max(largest, min(fit, _USUAL_FIT_BYTES))
    kept_back = max(largest, min(fit, (allowed - shared) // 2))
    workers = max(min(workers, (allowed - shared - kept_back) // each), 1)
    spare = max(allowed - shared - workers * each, largest)
    peak = shared + workers * each + min(spare, max(largest * (workers + 1) // 2, fit * workers))
    return Budget(grid, workers, peak, spare, _disk_bytes(recipe, cells, files))


def _outline_bytes(recipe: Recipe, grid: Grid) -> int:
    """Delineated catchments are traced cell by cell, and all their outlines are held at once."""
    settings = recipe.catchments or CatchmentSettings()
    if recipe.units != "catchments" or settings.polygons:
        return 0
    from floodprone.catchments.delineation import default_stream_area_km2

    stream_m2 = 1e6 * (settings.stream_area_km2 or default_stream_area_km2(grid))
    return int(OUTLINE_BYTES * grid.size / math.sqrt(stream_m2 / grid.cell_area_m2().mean()))


def factor_count(recipe: Recipe) -> int:
    named = [] if recipe.factors == "auto" else recipe.factors
    usual = _USUAL_FACTORS if not named or "auto" in named else 0
    return len(named) + len(recipe.layers) + usual


def _disk_bytes(recipe: Recipe, cells: int, files: int) -> int:
    """Each finished raster counts twice, in the cache and in the folder of results."""
    counts = {
        "source": 1,
        "routing": 1,
        "factor": min(factor_count(recipe), _STORED_FACTORS_AT_MOST),
        "layer": len(recipe.layers),
        "maps": not files,
        "water": 0 if files or not recipe.floods else len(recipe.floods) + (len(recipe.floods) > 1),
        "file": 2 * files or 4 * sum(settings.map for settings in recipe.models),
    }
    return 50 * MB + cells * sum(DISK_BYTES_PER_CELL[part] * count for part, count in counts.items())


def budget_for(
    recipe: Recipe,
    inputs: Inputs,
    workers: int | None,
    memory: int | None,
    store: FolderStore,
    out: Path | None,
    files: int = 0,
) -> Budget:
    """The estimate, from the DEM's header alone, once it is known to fit this machine."""
    from floodprone.terrain.dem import dem_grid

    allowed = min(machine_memory(), math.inf if memory is None else memory)
    grid = dem_grid(recipe.dem, recipe.grid, inputs) if recipe.dem else None

    def on(grid: Grid | None) -> Budget:
        return estimate(recipe, grid, workers or machine_cores(), int(allowed), files)

    budget = on(grid)
    job = f"{recipe.dem[0].path}: its {grid.size:,} cells need" if grid else "The job needs"
    if budget.memory_bytes > allowed:
        remedy = "Allow more with --memory" if allowed == memory else "Use a larger machine"
        raise InputError(
            f"{job} {size_text(budget.memory_bytes)} of memory, and {size_text(allowed)} is allowed. "
            f"{remedy}{_or_coarser(grid, lambda coarse: on(coarse).memory_bytes <= allowed)}."
        )
    if grid is None:
        return budget
    free = shutil.disk_usage(store.root).free
    # An interrupted run on this DEM need not find room again for what it has stored.
    digests = (blob.digest for blob in inputs[recipe.dem[0].path].files.values())
    resumed = budget.disk_bytes > free and all(store.stat(blob_key(digest)) for digest in digests)
    if budget.disk_bytes > free + (cache_size(store) if resumed else 0):
        # The DEM is stored at its own cell size before it is resampled.
        source = DISK_BYTES_PER_CELL["source"] * dem_grid(recipe.dem, None, inputs).size
        raise InputError(
            f"{job} {size_text(budget.disk_bytes)} of disk in {store.root}, which has {size_text(free)} "
            "free. Free some, as with `floodprone cache prune`, or set FLOODPRONE_CACHE to a larger disk"
            f"{_or_coarser(grid, lambda coarse: on(coarse).disk_bytes + source <= free)}."
        )
    if out:
        free = shutil.disk_usage(next(part for part in (out, *out.absolute().parents) if part.exists())).free
        if (wanted := DISK_BYTES_PER_CELL["file"] * (files or 2) * grid.size) > free:
            raise InputError(
                f"{job} {size_text(wanted)} of disk in {out}, which has {size_text(free)} free. "
                "Free some, or give --out a folder on a larger disk."
            )
    return budget


def _or_coarser(grid: Grid | None, fits: Callable[[Grid], bool]) -> str:
    """The end of a sentence that names the finest cell size which fits, if any does."""
    if grid is None:
        return ""
    own_m = cell_m = grid.mean_cell_m()
    while (cell_m := float(f"{cell_m * 1.1:.2g}")) < own_m * min(grid.shape) / 100:
        # With a margin, since the cells asked for are square and those of this grid may not be.
        height, width = (math.ceil(1.05 * side * own_m / cell_m) for side in grid.shape)
        if fits(replace(grid, height=height, width=width)):
            return f", or use coarser cells with --set grid.cell_size={cell_m:g}"
    return ""
