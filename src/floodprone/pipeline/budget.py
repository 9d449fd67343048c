"""The memory and disk that a job needs, and how many workers fit in the memory allowed."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

from floodprone.artefacts import Inputs
from floodprone.cores import machine_cores, machine_memory
from floodprone.errors import InputError
from floodprone.geo.grid import Grid
from floodprone.pipeline.store import FolderStore
from floodprone.recipe.recipe import Recipe

MB = 10**6
# Measured with the default recipe, and rounded up. docs/performance.md has the method.
BASE_BYTES = 450 * MB
WORKER_BYTES_PER_TILE_CELL = 200
BYTES_PER_GRID_CELL = 3
CACHE_BYTES_PER_CELL, CACHE_BYTES_PER_LAYER_CELL, OUT_BYTES_PER_CELL = 80, 8, 8
LEAST_BYTES_PER_CELL = 20


@dataclass(frozen=True)
class Budget:
    """`memory_bytes` is the expected peak with that many workers. `grid` is None for a table."""

    grid: Grid | None
    workers: int
    memory_bytes: int
    disk_bytes: int


def size_text(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{math.ceil(count / MB)} MB"


def estimate(recipe: Recipe, inputs: Inputs, workers: int | None, memory: int | None) -> Budget:
    """As many of the workers asked for as fit in `memory`, and never fewer than one."""
    workers, grid = workers or machine_cores(), None
    if recipe.dem:
        from floodprone.ingestion.dem import dem_grid

        grid = dem_grid(recipe.dem, recipe.grid, inputs)
    cells = grid.size if grid else 0
    shared = BASE_BYTES + BYTES_PER_GRID_CELL * cells
    each = WORKER_BYTES_PER_TILE_CELL * max(min(cells, grid.tile**2 if grid else 0), 100_000)
    workers = max(min(workers, ((memory or machine_memory()) - shared) // each), 1)
    per_cell = CACHE_BYTES_PER_CELL + OUT_BYTES_PER_CELL + CACHE_BYTES_PER_LAYER_CELL * len(recipe.layers)
    per_cell = (
        per_cell
        if recipe.factors == "auto"
        else min(per_cell, LEAST_BYTES_PER_CELL + 6 * len(recipe.factors))
    )
    return Budget(grid, workers, shared + workers * each, per_cell * cells + 50 * MB)


def budget_for(
    recipe: Recipe,
    inputs: Inputs,
    workers: int | None,
    memory: int | None,
    store: FolderStore,
    out: Path | None,
) -> Budget:
    """The estimate, once it is known to fit this machine."""
    budget = estimate(recipe, inputs, workers, memory)
    grid, allowed = budget.grid, memory or machine_memory()
    if grid is None:
        return budget
    job = f"{recipe.dem[0].path}: its {grid.size:,} cells need about"
    if budget.memory_bytes > allowed:
        spare = (allowed - BASE_BYTES) / (budget.memory_bytes - BASE_BYTES)
        coarser = f", or {_coarser(grid, spare * min(grid.tile**2 / grid.size, 1))}" if spare > 0.2 else ""
        raise InputError(
            f"{job} {size_text(budget.memory_bytes)} of memory, and {size_text(allowed)} is allowed. "
            f"Allow more with --memory{coarser}."
        )
    free = shutil.disk_usage(store.root).free
    if budget.disk_bytes > free:
        from floodprone.pipeline.retention import cache_size

        # What an interrupted run has already stored need not be found room for again.
        if budget.disk_bytes > free + cache_size(store):
            raise InputError(
                f"{job} {size_text(budget.disk_bytes)} of disk in {store.root}, which has {size_text(free)} "
                f"free. Free some, set FLOODPRONE_CACHE to a larger disk, or {_coarser(grid, free / budget.disk_bytes)}."
            )
    return budget


def _coarser(grid: Grid, share_of_cells: float) -> str:
    cell_m = (grid.cell_area_m2().mean() / max(share_of_cells * 0.9, 1e-9)) ** 0.5
    return f"use coarser cells with --set grid.cell_size={math.ceil(cell_m)}"
