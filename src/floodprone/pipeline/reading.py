"""The tasks that read a recipe's DEM, masks, floods and samples."""

from typing import TYPE_CHECKING

from floodprone.artefacts import Inputs
from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.ingestion import dem, inventory, mask, sample_table
from floodprone.ingestion.flood_features import Record
from floodprone.ingestion.labels import Inventory
from floodprone.pipeline.tasks import task
from floodprone.recipe.floods import FloodSource
from floodprone.recipe.inputs import GridSettings, MaskSource, SampleTable, Source
from floodprone.recipe.section import inputs_of

if TYPE_CHECKING:
    from floodprone.ingestion.radar import RadarFlood


@task("ingestion")
def read_dem(tiles: list[Source], settings: GridSettings | None, inputs: Inputs) -> dem.Dem:
    return dem.read_dem(tiles, settings, inputs)


@task("ingestion")
def read_mask(
    area: MaskSource | None, water: MaskSource | None, inputs: Inputs, elevation: Raster
) -> mask.Mask:
    return mask.read_mask(area, water, inputs, elevation)


@task("ingestion")
def read_inventory(floods: list[FloodSource], inputs: Inputs, land: Raster, elevation: Raster) -> Inventory:
    """`land` is the mask's labels. Of several files, only one that has changed is read again."""
    files = [inputs[source.path].name for source in floods]
    shared = land, elevation, any(source.every == "dry" for source in floods)
    if len(floods) == 1 and not floods[0].radar:
        return inventory.join_records(floods, files, [inventory.read_record(floods[0], inputs, *shared)])
    records = [_read_record(source, inputs_of(inputs, source), *shared) for source in floods]
    return _join_records(floods, files, records)


@task("ingestion")
def _read_record(
    source: FloodSource, inputs: Inputs, land: Raster, elevation: Raster, dry_given: bool
) -> Record:
    if not source.radar:
        return inventory.read_record(source, inputs, land, elevation, dry_given)
    from floodprone.pipeline.radar import radar_flood

    return _radar_record(source, inputs, land, radar_flood(source, source.radar, inputs, land, elevation))


@task("ingestion")
def _radar_record(source: FloodSource, inputs: Inputs, land: Raster, flood: "RadarFlood") -> Record:
    return inventory.extent_record(source, inputs, land, flood.extent, flood.notes, flood.date)


@task("ingestion")
def _join_records(floods: list[FloodSource], files: list[str], records: list[Record]) -> Inventory:
    return inventory.join_records(floods, files, records)


@task("ingestion")
def read_sample_table(
    source: SampleTable, inputs: Inputs, grid: Grid | None = None
) -> sample_table.TableOfSamples:
    return sample_table.read_sample_table(source, inputs[source.path], grid)
