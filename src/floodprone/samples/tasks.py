"""From labels and factors to a table of samples and its folds."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from floodprone.compute.arrays import FloatArray, IntArray
from floodprone.errors import InputError, unknown_name
from floodprone.geo.grid import Grid
from floodprone.geo.raster import group_positions
from floodprone.inventory.labels import Inventory
from floodprone.layers.stack import FactorStack
from floodprone.notes import Note
from floodprone.recipe.inputs import SampleTable
from floodprone.recipe.settings import SamplingSettings, ValidationSettings
from floodprone.samples import table
from floodprone.samples.drawing import POPULATION_SIZE, Draw, draw_population, draw_rows, draw_samples
from floodprone.samples.folds import Folds, make_folds
from floodprone.samples.units import Units
from floodprone.store.blobs import Inputs
from floodprone.tasks.task import task

# Each plain rule, and the factors that it may be read from. A map of cells makes those in the second list.
BASELINE_FACTORS = {
    "elevation": ("elevation",),
    "hand": ("hand", "hand_4", "river_height_3", "river_height_4", "river_height_5"),
    "river_distance": ("river_distance", "river_distance_3", "river_distance_4", "river_distance_5"),
}
CELL_BASELINES = [name for names in BASELINE_FACTORS.values() for name in names if name != "river_distance"]


@dataclass(frozen=True)
class Sampled:
    """`baselines` holds the samples' values of the factors that each model is set against."""

    samples: Units
    population: Units
    baselines: dict[str, FloatArray]
    folds: Folds
    dry_observed: bool
    notes: list[Note]


@task("sampling")
def sample_table(
    units: Units,
    factors: Literal["auto"] | list[str],
    source: str,
    dry_observed: bool,
    sampling: SamplingSettings,
    validation: ValidationSettings,
    seed: int,
) -> Sampled:
    columns = {factor.name.casefold(): factor.name for factor in units.factors}
    names = list(columns.values()) if factors == "auto" or "auto" in factors else factors
    for name in names:
        if name.casefold() not in columns:
            raise InputError(f"{source}: `factors`: {unknown_name('factor', name, columns.values())}")
    population = units.take(np.sort(np.random.default_rng(seed).permutation(len(units))[:POPULATION_SIZE]))
    population = replace(population, labels=np.full(len(population), -1, np.int8))
    samples = draw_rows(units, sampling, validation.reserve, seed)
    names = list(dict.fromkeys(columns[name.casefold()] for name in names))
    return _sampled(samples, population, names, source, dry_observed, validation, seed)


@task("sampling")
def sample_cells(
    inventory: Inventory,
    stack: FactorStack,
    names: list[str],
    fewest_dry: int,
    sampling: SamplingSettings,
    validation: ValidationSettings,
    seed: int,
) -> Sampled:
    by_event = validation.scheme == "events"
    draws = [
        draw_samples(inventory, sampling, by_event, validation.reserve, seed, fewest_dry),
        draw_population(inventory.labels, seed),
    ]
    cells = np.unique(np.concatenate([draw.cells for draw in draws]))
    groups = [cells[members] for _, members in group_positions(stack.grid.tile_of(cells))]
    values = [_factor_values(stack, group) for group in groups]
    source, dry_observed = inventory.name, not inventory.background
    return _tabulate(
        stack, draws, np.concatenate(groups), values, names, source, dry_observed, validation, seed
    )


@task("sampling")
def _factor_values(stack: FactorStack, cells: IntArray) -> FloatArray:
    return stack.at(cells)


@task("sampling")
def _tabulate(
    stack: FactorStack,
    draws: list[Draw],
    cells: IntArray,
    values: list[FloatArray],
    names: list[str],
    source: str,
    dry_observed: bool,
    validation: ValidationSettings,
    seed: int,
) -> Sampled:
    grid, order, rows = stack.grid, np.argsort(cells), np.concatenate(values)
    samples, population = (
        Units(
            draw.cells,
            *grid.centres(draw.cells),
            *grid.ground_positions_m(draw.cells),
            draw.area_m2,
            draw.labels,
            draw.events,
            rows[order[np.searchsorted(cells, draw.cells, sorter=order)]],
            stack.factors,
            grid.crs,
        )
        for draw in draws
    )
    return _sampled(samples, population, names, source, dry_observed, validation, seed)


def _sampled(
    samples: Units,
    population: Units,
    names: list[str],
    source: str,
    dry_observed: bool,
    validation: ValidationSettings,
    seed: int,
) -> Sampled:
    columns = {factor.name.casefold(): factor.name for factor in samples.factors}
    of_rules = [name for names in BASELINE_FACTORS.values() for name in names if name in columns]
    baselines = {name: samples.column(columns[name]) for name in of_rules}
    folds = make_folds(samples, validation, seed, source)
    return Sampled(
        samples.select(names), population.select(names), baselines, folds, dry_observed, folds.notes
    )


@task("ingestion")
def read_sample_table(source: SampleTable, inputs: Inputs, grid: Grid | None = None) -> table.TableOfSamples:
    return table.read_sample_table(source, inputs[source.path], grid)
