"""The whole job on this machine: from a recipe's files to a folder of results."""

import errno
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from floodprone.compute.cores import single_threaded_libraries, use_cores, use_spare_memory
from floodprone.compute.first_run import parallel_compiling
from floodprone.compute.process import quiet_libraries
from floodprone.compute.scratch import scratch_in
from floodprone.errors import InputError
from floodprone.files.sidecars import gather_inputs
from floodprone.local.budget import Budget, budget_for, factor_count
from floodprone.local.folder import check_folder, write_files, write_folder
from floodprone.local.forecast import Forecast, expected_work, sample_count
from floodprone.models.catalogue import require_extras
from floodprone.notes import Note
from floodprone.pipeline import plan
from floodprone.pipeline.factor_files import factor_files
from floodprone.recipe.recipe import Recipe
from floodprone.store.blobs import Inputs
from floodprone.store.records import FolderStore
from floodprone.tasks.graph import TaskCounts
from floodprone.tasks.pruning import cache_in_use, cache_store, parse_size, record_use
from floodprone.tasks.runner import Watcher, run_graph
from floodprone.terrain.catalogue import TERRAIN_FACTORS

T = TypeVar("T")

# A job is budgeted as if it had the process's cores and memory to itself.
_one_job_at_a_time = threading.RLock()


@dataclass(frozen=True)
class Machine:
    """How much of this machine a job may use. None stands for all that it has."""

    workers: int | None = None
    memory: int | None = None
    watch: Watcher | None = None

    @classmethod
    def limited(
        cls, workers: int | None, memory: str | int | None, watch: Watcher | None = None
    ) -> "Machine":
        """From the limits as a user gives them."""
        if workers is not None and workers < 1:
            raise InputError(f"workers: {workers} is too few. Give 1 or more.")
        return cls(workers, parse_size(memory, "memory") if isinstance(memory, str) else memory, watch)

    @contextmanager
    def job(self, recipe: Recipe, inputs: Inputs, out: Path | None = None, files: int = 0) -> Iterator["Job"]:
        """The cache is not pruned, and a full disk is told plainly, until the block ends."""
        store = cache_store()
        with _one_job_at_a_time, quiet_libraries():
            try:
                # The system's temporary folder is often in memory, and the cache's disk was sized.
                with cache_in_use(store):
                    with scratch_in(store.staging):
                        budget = budget_for(recipe, inputs, self.workers, self.memory, store, out, files)
                    with scratch_in(store.scratch), _process_within(budget):
                        yield Job(store, budget, self.watch)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                places = ", ".join(str(place) for place in (store.root, out) if place)
                raise InputError(
                    f"The disk is full. The job writes to {places}. Free some space and run it again: "
                    "finished work is kept, so it will go on from where it stopped."
                ) from None


@contextmanager
def _process_within(budget: Budget) -> Iterator[None]:
    """Set the process's threads and memory for a job, and then put them back."""
    with ExitStack() as undo:
        use_cores(budget.workers)
        undo.callback(use_cores, None)
        use_spare_memory(budget.spare_bytes)
        undo.callback(use_spare_memory, None)
        if budget.grid:
            from rasterio.env import get_gdal_config, set_gdal_config

            # Each writer of a raster sets and restores this, and so may restore another's setting.
            undo.callback(set_gdal_config, "GDAL_CACHEMAX", get_gdal_config("GDAL_CACHEMAX"))
        with single_threaded_libraries(), parallel_compiling():
            yield


@dataclass(frozen=True)
class Job:
    store: FolderStore
    budget: Budget
    watch: Watcher | None

    def compute(self, call: T) -> tuple[T, TaskCounts]:
        value, graph = run_graph(call, self.store, self.budget.workers, self.watch)
        record_use(self.store, graph.keys)
        return value, graph.tally


def run_locally(recipe: Recipe, out: Path, machine: Machine) -> dict[str, Any]:
    """Fit, validate and map. Returns what summary.json holds."""
    check_folder(out)
    inputs = gather_inputs(recipe)
    call = plan.run(recipe, inputs)
    require_extras(recipe.models)
    with machine.job(recipe, inputs, out) as job:
        job = _with_forecast(job, recipe)
        outputs, tally = job.compute(call)
        return write_folder(outputs.files, outputs.summary, tally, out)


def _with_forecast(job: Job, recipe: Recipe) -> Job:
    if not job.watch:
        return job
    cells, folds = job.budget.grid.size if job.budget.grid else 0, recipe.validation.folds
    work = expected_work(recipe, cells, sample_count(recipe), factor_count(recipe), folds)
    return replace(job, watch=Forecast(work, job.budget.workers, job.watch))


def factors_locally(
    recipe: Recipe, names: list[str], out: Path, machine: Machine
) -> tuple[list[str], list[Note]]:
    """Write NAME.tif for each of `names`, or else each of the recipe's factors. Returns the files' names."""
    if not recipe.dem:
        raise InputError("recipe: factors need an elevation model. Give one with --dem FILE.")
    changes: dict[str, Any] = {"samples": None, "assets": {}, "zones": None}
    if names:
        changes |= {"factors": names, "units": "cells"}
    recipe = recipe.model_copy(update=changes)
    count = len(TERRAIN_FACTORS if "auto" in recipe.factors else recipe.factors) + len(recipe.layers)
    check_folder(out, [f"{name}.tif" for name in names])
    inputs = gather_inputs(recipe)
    with machine.job(recipe, inputs, out, count) as job:
        (files, notes), _ = job.compute(factor_files(recipe, inputs))
        check_folder(out, list(files))
        write_files(files, out)
    return list(files), notes
