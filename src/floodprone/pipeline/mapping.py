"""How a model is scored over the map, and which class bounds it gets."""

from dataclasses import replace

from floodprone.geo.raster import Raster
from floodprone.maps.applicability import transfer
from floodprone.maps.flood_sizes import (
    ClassBounds,
    described_classes,
    recorded_flood_classes,
    untested_classes,
)
from floodprone.maps.tasks import MappedModels, make_maps, paint_units, score_cells, score_units
from floodprone.pipeline.delivering import Product
from floodprone.pipeline.ingesting import Ingested
from floodprone.recipe.settings import ClassSettings


def with_maps(product: Product, scorers: MappedModels, ingested: Ingested, classes: ClassSettings) -> Product:
    readings, catchments = ingested.readings, ingested.catchments
    assert readings.mask and product.stack
    mask, columns = (readings.inventory or readings.mask).labels, None
    if catchments:
        columns = score_units(scorers, catchments.units.select([f.name for f in product.model.factors]))
        rasters = paint_units(columns, catchments.index, mask)
    else:
        if transfer.is_transfer(product.model):
            check = transfer.transfer_check(product.model.model, product.stack, mask)
            scorers = replace(scorers, domain=transfer.of_layers(product.model), transfer=check)
        rasters = score_cells(scorers, product.stack, mask)
    names = list(scorers.models)
    bounds = _bounds(product, names, rasters, ingested, classes)
    maps = make_maps(names, rasters, mask, classes, columns, bounds)
    return replace(product, maps=maps, unit_scores=columns)


def _bounds(
    product: Product,
    models: list[str],
    rasters: dict[str, Raster],
    ingested: Ingested,
    classes: ClassSettings,
) -> dict[str, ClassBounds]:
    """The bounds of those models that are not classed on their scores alone."""
    saved, readings = product.model, ingested.readings
    assert readings.mask and product.stack
    record = product.stack.terrain if "flood_rise" in product.stack.terrain_names else None
    if classes.breaks and (fixed := [*classes.breaks, 1.0]) != saved.breaks:
        bounds = dict.fromkeys(models, ClassBounds(fixed))
        if record and readings.inventory and not saved.breaks:
            bounds[saved.name] = described_classes(rasters, readings.inventory.labels, fixed, record)
        return bounds
    if saved.breaks:
        return {saved.name: ClassBounds(saved.breaks, saved.meanings)}
    if classes.method != "flood-size" or ingested.catchments:
        return {}
    if lowest := saved.origin.get("lowest_class"):
        return {saved.name: untested_classes(rasters, readings.mask.labels, classes.count, lowest)}
    if readings.inventory:
        return recorded_flood_classes(rasters, models, readings.inventory.labels, classes.count, record)
    return {}
