"""From a recipe's files to labels and factors on one grid."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from floodprone.catchments.catchments import Catchments
from floodprone.catchments.tasks import STACK_FACTORS, catchment_units, read_catchments
from floodprone.errors import InputError, unknown_name
from floodprone.exposure.tasks import read_exposure
from floodprone.factor import Factor
from floodprone.geo.raster import Raster
from floodprone.hydrology.tasks import route
from floodprone.inventory.labels import Inventory
from floodprone.inventory.leaks import refuse_flood_file, refuse_flood_shape
from floodprone.inventory.mask import Mask
from floodprone.inventory.open_water import without_open_water
from floodprone.inventory.tasks import read_inventory, read_mask
from floodprone.layers.layer import Layer
from floodprone.layers.stack import FactorStack
from floodprone.layers.tasks import read_layer
from floodprone.models.catalogue import model_class
from floodprone.notes import Note
from floodprone.recipe.recipe import Recipe
from floodprone.recipe.section import inputs_of
from floodprone.samples.record import with_record
from floodprone.samples.table import TableOfSamples
from floodprone.samples.tasks import CELL_BASELINES, read_sample_table
from floodprone.store.blobs import Inputs
from floodprone.tasks.task import task
from floodprone.terrain.catalogue import FAMILIES, RECORD_FACTORS, TERRAIN_FACTORS, default_factors
from floodprone.terrain.dem import Dem
from floodprone.terrain.tasks import build_terrain, read_dem
from floodprone.training.rating import rated_factors
from floodprone.water.depth.events import check_defences
from floodprone.water.record_tasks import surveyed

if TYPE_CHECKING:
    from floodprone.catchments.polygons import Polygons


@dataclass(frozen=True)
class Readings:
    """Every input, read and checked, before anything is derived from it."""

    dem: Dem | None
    mask: Mask | None
    inventory: Inventory | None
    layers: dict[str, Layer]
    table: TableOfSamples | None
    polygons: "Polygons | None" = None
    exposure_notes: list[Note] = field(default_factory=list)
    defence_notes: list[Note] = field(default_factory=list)

    @property
    def notes(self) -> list[Note]:
        parts = [self.dem, self.mask, self.inventory, *self.layers.values(), self.table, self.polygons]
        notes = [note for part in parts if part for note in part.notes]
        return notes + self.exposure_notes + self.defence_notes

    @property
    def counts(self) -> dict[str, Any]:
        """The `inventory` of summary.json."""
        if found := self.inventory:
            return {
                "flooded": found.flooded,
                "dry": found.dry,
                "background": found.background,
                "dropped": found.dropped,
            }
        labels = self.table.units.labels.tolist() if self.table else []
        dropped = self.table.dropped if self.table else {}
        return {"flooded": labels.count(1), "dry": labels.count(0), "background": 0, "dropped": dropped}


@dataclass(frozen=True)
class Ingested:
    """`stack` holds the factors in `names`, and the baselines' too. It is None without a DEM."""

    readings: Readings
    stack: FactorStack | None
    names: list[str]
    catchments: Catchments | None


def read_inputs(recipe: Recipe, inputs: Inputs) -> Readings:
    if not recipe.dem:
        assert recipe.samples
        table = read_sample_table(recipe.samples, inputs_of(inputs, recipe.samples))
        return Readings(None, None, None, {}, table)
    return _read_on_grid(recipe, inputs, read_dem(recipe.dem, recipe.grid, inputs_of(inputs, recipe.dem)))


@task("ingestion")
def _read_on_grid(recipe: Recipe, inputs: Inputs, dem: Dem) -> Readings:
    mask = read_mask(recipe.area, recipe.water, inputs_of(inputs, recipe.area, recipe.water), dem.measured)
    return _read_on_mask(recipe, inputs, dem, mask)


@task("ingestion")
def _read_on_mask(recipe: Recipe, inputs: Inputs, dem: Dem, mask: Mask) -> Readings:
    grid, floods, table = dem.elevation.grid, recipe.floods, recipe.samples
    exposed = recipe.assets, recipe.zones
    readings = Readings(
        dem,
        mask,
        read_inventory(floods, inputs_of(inputs, floods), mask.labels, dem.measured) if floods else None,
        {
            name: read_layer(name, layer, inputs_of(inputs, layer), grid, dem.measured)
            for name, layer in recipe.layers.items()
        },
        read_sample_table(table, inputs_of(inputs, table), grid) if table else None,
        read_catchments(recipe.catchments, inputs, grid) if recipe.units == "catchments" else None,
        read_exposure(*exposed, inputs_of(inputs, exposed), grid) if any(exposed) else [],
        check_defences(recipe.defences, inputs, dem.elevation),
    )
    if dem.open_water or recipe.layers:
        readings = _reconcile(recipe, inputs, readings)
    return _survey(recipe, readings) if floods else readings


@task("ingestion")
def _reconcile(recipe: Recipe, inputs: Inputs, readings: Readings) -> Readings:
    """What only shows when one input is set against another."""
    assert readings.dem and readings.mask
    name = inputs[recipe.dem[0].path].name
    dem, mask, inventory = without_open_water(name, readings.dem, readings.mask, readings.inventory)
    if inventory:
        for name, layer in readings.layers.items():
            source = recipe.layers[name]
            refuse_flood_file(name, source, layer, recipe.floods, inputs)
            for raster in layer.rasters:
                refuse_flood_shape(inputs[source.path].name, name, raster, inventory)
    return replace(readings, dem=dem, mask=mask, inventory=inventory)


@task("ingestion")
def _survey(recipe: Recipe, readings: Readings) -> Readings:
    assert readings.dem and readings.inventory
    # Land that the recipe itself says was seen to be dry stays so.
    stated = any(
        source.observed or source.dry or source.radar or source.every == "dry" for source in recipe.floods
    )
    find_ends = not stated and recipe.units == "cells"
    return replace(readings, inventory=surveyed(readings.inventory, readings.dem.elevation, find_ends))


def factor_names(recipe: Recipe, readings: Readings) -> list[str]:
    """The factors to make as rasters. For a table, those of its columns that a raster is named for."""
    layers = [factor.name for layer in readings.layers.values() for factor in layer.factors]
    if repeated := next((name for name in layers if layers.count(name) > 1), None):
        raise InputError(f"recipe: two layers both give the factor '{repeated}'. Rename one of them.")
    known = [*TERRAIN_FACTORS, *layers]
    if readings.table:
        columns = {factor.name.casefold() for factor in readings.table.units.factors}
        return list(dict.fromkeys(name for name in known if name.casefold() in columns))
    if recipe.units == "catchments":
        return list(dict.fromkeys([*STACK_FACTORS, *layers]))
    names: list[str] = []
    for name in ["auto"] if recipe.factors == "auto" else recipe.factors:
        if name == "auto":
            takes_record = any(model_class(settings.model).takes_record for settings in recipe.models)
            of_record = RECORD_FACTORS if takes_record and readings.inventory else ()
            names += [*default_factors(), *of_record, *layers]
            names += [name for model in recipe.models for name in rated_factors(model) if name in known]
        elif name == "layers":
            names += layers
        elif name in known or name in RECORD_FACTORS:
            names.append(name)
        elif name in readings.layers:
            names += [factor.name for factor in readings.layers[name].factors]
        else:
            raise InputError(
                f"recipe: `factors`: {unknown_name('factor', name, known)} A layer goes under `layers`."
            )
    return list(dict.fromkeys(names))


def ingest(recipe: Recipe, inputs: Inputs) -> Ingested:
    # Nothing long starts until every input has been read, so that a fault in one is told at once.
    return _derive(recipe, read_inputs(recipe, inputs))


@task("ingestion")
def _derive(recipe: Recipe, readings: Readings) -> Ingested:
    if readings.dem is None:
        return Ingested(readings, None, [], None)
    elevation, names = readings.dem.elevation, factor_names(recipe, readings)
    baselines = CELL_BASELINES if readings.inventory and recipe.units == "cells" else ()
    wanted = list(dict.fromkeys([*names, *baselines]))
    layers: dict[str, tuple[Factor, Raster | str]] = {
        factor.name: (factor, raster)
        for layer in readings.layers.values()
        for factor, raster in zip(layer.factors, layer.rasters, strict=True)
    }
    burn = burnt_layer(readings)
    derived = [name for name in wanted if name not in layers]
    terrain = build_terrain(elevation, [name for name in derived if name in TERRAIN_FACTORS], burn)
    if any(name in RECORD_FACTORS for name in derived):
        labels = readings.inventory.labels if readings.inventory else None
        terrain = with_record(terrain, labels, recipe.validation.reserve)
    pairs = [layers.get(name) or (FAMILIES[name].factor(name), name) for name in wanted]
    stack = FactorStack(
        elevation.grid, [factor for factor, _ in pairs], [source for _, source in pairs], terrain
    )
    ingested = Ingested(readings, stack, names, None)
    if recipe.units == "cells":
        return ingested
    assert readings.mask
    mask, drainage = readings.mask.labels, route(elevation, burn)
    units = catchment_units(recipe.catchments, readings.polygons, mask, drainage, stack, readings.inventory)
    return replace(ingested, catchments=units)


def burnt_layer(readings: Readings) -> Raster | None:
    burnt = {name: layer.burn for name, layer in readings.layers.items() if layer.burn}
    if len(burnt) > 1:
        raise InputError(
            f"recipe: {' and '.join(burnt)} are all burnt into the DEM. Merge them, or burn only one."
        )
    return next(iter(burnt.values()), None)
