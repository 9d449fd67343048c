"""The files of a run's folder, as blobs."""

from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

from floodprone.compute.arrays import Array
from floodprone.exposure.tables import Exposure, ScenarioReached, Water
from floodprone.exposure.tasks import assess_exposure, assess_reached
from floodprone.files.writing import raster_blob
from floodprone.geo.raster import Raster
from floodprone.hydrology.tasks import route
from floodprone.inventory.labels import Inventory
from floodprone.layers.layer import Layer
from floodprone.layers.stack import FactorStack
from floodprone.maps.outputs import Maps, Outputs
from floodprone.maps.saved.model import SavedModel, model_files
from floodprone.maps.tasks import calibrate_scores
from floodprone.notes import Note
from floodprone.pipeline.flooding import WaterMaps, map_water, with_water, without_water
from floodprone.pipeline.ingesting import Ingested, burnt_layer
from floodprone.pipeline.unit_files import catchments_file, samples_file
from floodprone.recipe.loading import recipe_mapping, recipe_text
from floodprone.recipe.recipe import Recipe
from floodprone.recipe.section import inputs_of
from floodprone.report.paper.tasks import PaperFigures, paper_charts, paper_maps, wants_paper_figures
from floodprone.report.tasks import Assessed, Findings, Illustrated, assess, illustrate, write_findings
from floodprone.store.blobs import Blob, Inputs
from floodprone.tasks.task import task
from floodprone.validation.results import Validation
from floodprone.validation.row_sets import predictions_file


@dataclass(frozen=True)
class Product:
    """A model and what was made with it. `unit_scores` are the scored rasters of `maps`, by catchment."""

    model: SavedModel
    stack: FactorStack | None
    notes: list[Note]
    assessed: Assessed | None = None
    maps: Maps | None = None
    unit_scores: dict[str, Array] | None = None
    validation: Validation | None = None


def deliver(recipe: Recipe, inputs: Inputs, ingested: Ingested, product: Product) -> Outputs:
    water = without_water(recipe)
    if product.maps and ingested.readings.inventory:
        water = map_water(recipe, inputs, ingested.readings)
        product = replace(product, maps=with_water(product.maps, water, ingested.readings.inventory.labels))
    return _deliver(recipe, inputs, ingested, product, water)


@task("prediction")
def _deliver(
    recipe: Recipe, inputs: Inputs, ingested: Ingested, product: Product, water: WaterMaps
) -> Outputs:
    readings, maps, model, notes = ingested.readings, product.maps, product.model, product.notes
    notes = notes + water.notes + (ingested.catchments.notes if ingested.catchments else [])
    if recipe.units == "cells":
        notes += _unused_layers(readings.layers, model)
    files, exposure, illustrated = {"recipe.lock.yaml": _lock(recipe, inputs, model)}, None, None
    if maps:
        if not model.breaks:
            model = replace(model, breaks=maps.surfaces[0].breaks, meanings=maps.surfaces[0].meanings)
        if recipe.assets or recipe.zones:
            exposure = _exposure(recipe, inputs, maps, water)
    if maps and ingested.catchments and product.unit_scores:
        files["catchments.gpkg"] = catchments_file(ingested.catchments, product.unit_scores, maps)
    if product.assessed:
        files |= product.assessed.files
        origin = model.origin | {"events": _events(recipe, readings.inventory)} | product.assessed.origin
        model = replace(model, origin=origin, calibration=product.assessed.card.calibration)
    if maps and recipe.calibrated:
        calibrated = calibrate_scores(maps.surfaces[0].susceptibility, model.calibration)
        maps = maps.with_rasters({"calibrated": calibrated})
    if maps:
        files = _map_files(maps) | files
    if maps and readings.dem:
        illustrated = _illustrated(maps, ingested, exposure)
    paper = _paper_figures(product, ingested) if wants_paper_figures(recipe) else []
    findings = write_findings(
        recipe,
        model,
        product.assessed,
        maps,
        illustrated,
        readings.counts,
        notes,
        exposure,
        paper,
        water.summary,
    )
    outputs = Outputs(files, {}, maps, product.stack, ingested.catchments, readings.inventory, model)
    # Tasks start in this order, and the report's are the ones that cannot share out their work.
    return _assemble(findings, outputs, _model_files(model))


def _exposure(recipe: Recipe, inputs: Inputs, maps: Maps, water: WaterMaps) -> Exposure:
    exposed = recipe.assets, recipe.zones, inputs_of(inputs, recipe.assets, recipe.zones)
    if not water.summary or "depth" not in water.rasters:
        return assess_exposure(*exposed, maps.surfaces[0])
    scenarios = [
        ScenarioReached(
            each["name"], each["folder"], assess_reached(*exposed, water.rasters[f"{each['folder']}/depth"])
        )
        for each in water.summary["scenarios"]
    ]
    flood = Water(water.rasters["depth"], water.rasters["rise"], scenarios)
    return assess_exposure(*exposed, maps.surfaces[0], flood)


def _illustrated(maps: Maps, ingested: Ingested, exposure: Exposure | None) -> Illustrated:
    readings = ingested.readings
    assert readings.dem and readings.mask
    elevation, mask = readings.dem.elevation, readings.mask.labels
    # The terrain's factors asked for this same drainage, so it is not routed again.
    drainage = route(elevation, burnt_layer(readings))
    return illustrate(maps, elevation, drainage, mask, readings.inventory, ingested.catchments, exposure)


def _paper_figures(product: Product, ingested: Ingested) -> list[PaperFigures]:
    validation, dem, mask = product.validation, ingested.readings.dem, ingested.readings.mask
    if not (validation and product.assessed):
        return []
    parts = [paper_charts(validation, product.assessed.card)]
    if product.maps and product.stack and dem and mask:
        ground = ingested.catchments, dem.elevation, mask.labels
        parts.insert(0, paper_maps(validation, product.maps, product.stack, *ground))
    return parts


@task("prediction")
def _assemble(findings: Findings, outputs: Outputs, model_files: dict[str, Blob]) -> Outputs:
    return replace(outputs, files=outputs.files | findings.files | model_files, summary=findings.summary)


def _unused_layers(layers: dict[str, Layer], model: SavedModel) -> list[Note]:
    used = {factor.name.casefold() for factor in model.factors}
    cause = "it is not among the model's `factors`"
    if model.origin.get("no_record") and not model.origin.get("judged"):
        cause = "there is no flood record to learn from"
    return [
        Note(f"layer {name}", "warning", f"{cause}, so it has no effect.")
        for name, layer in layers.items()
        if not layer.burn and used.isdisjoint(factor.name.casefold() for factor in layer.factors)
    ]


def _events(recipe: Recipe, inventory: Inventory | None) -> list[list[str]]:
    """The name and date of each flood learnt from."""
    if recipe.samples:
        return [[PureWindowsPath(recipe.samples.path).name, ""]]
    if not inventory:
        return []
    # An event with no name of its own is called after its file's stem, which reads badly in a sentence.
    files = {PureWindowsPath(source.path).stem: PureWindowsPath(source.path).name for source in recipe.floods}
    return [[files.get(event.name, event.name), event.date] for event in inventory.events]


def _lock(recipe: Recipe, inputs: Inputs, model: SavedModel) -> Blob:
    mapping = recipe_mapping(recipe)
    if recipe.units == "cells":
        mapping["factors"] = [factor.name for factor in model.factors]
    mapping["checksums"] = {path: given.checksum for path, given in sorted(inputs.items())}
    return Blob.of_bytes(recipe_text(mapping).encode())


def _map_files(maps: Maps) -> dict[str, Blob]:
    files = {}
    for name, (layer, raster) in maps.layers(every_model=True).items():
        files[f"{name}.tif"] = _layer_file(raster, layer.name, layer.dtype, layer.style.palette)
        files[f"{name}.qml"] = Blob.of_bytes(layer.style.qml().encode())
    return files


@task("prediction")
def _layer_file(raster: Raster, layer: str, dtype: str, palette: dict[int, tuple[int, ...]] | None) -> Blob:
    if raster.dtype != dtype:
        raise TypeError(f"the layer {layer} is declared as {dtype}, but its raster holds {raster.dtype}")
    return raster_blob(raster, layer, palette)


@task("prediction")
def _model_files(model: SavedModel) -> dict[str, Blob]:
    return {f"model/{name}": Blob.of_bytes(data) for name, data in model_files(model).items()}


@task("training")
def appraise(validation: Validation, record_fault: str | None, seed: int) -> Assessed:
    """All this holds the GIL, so it is one task, which runs beside the map's tiles."""
    files = samples_file(validation) | {"tables/predictions.csv": predictions_file(validation)}
    return replace(assess(validation, record_fault, seed), files=files)
