"""A map's catchments, as a finished job keeps them."""

from dataclasses import dataclass

from floodprone.geo.raster import Raster
from floodprone.notes import Note
from floodprone.samples.units import Units
from floodprone.store.blobs import Stored


@dataclass(frozen=True)
class Catchments:
    """`index` is int32 and holds each cell's row of `units`. `outlines` are hex WKB in the grid's CRS."""

    units: Units
    index: Raster
    outlines: Stored[list[str]]
    names: list[str]
    notes: list[Note]
