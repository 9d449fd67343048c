"""What is known of each cell: flooded, dry, or one of the ways of being neither."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, FloatArray, IntArray
from floodprone.geo.raster import Raster
from floodprone.notes import Note


class Label(IntEnum):
    DRY = 0  # seen, and not flooded
    FLOODED = 1
    BACKGROUND = 2  # around flood points or polygons: it stands in for dry land
    UNOBSERVED = 3  # land to map, of which nothing is known
    WATER = 4  # permanent water
    OUTSIDE = 255  # no elevation, or beyond the area


LAND = (Label.DRY, Label.FLOODED, Label.BACKGROUND, Label.UNOBSERVED)
NOT_FLOODED = (Label.DRY, Label.BACKGROUND)


def not_flooded(labels: Array) -> BoolArray:
    """Where the land was seen to be dry, or stands in for such land."""
    # Plain bytes, since numpy compares an array with an enum many times more slowly.
    return np.asarray((labels == np.uint8(Label.DRY)) | (labels == np.uint8(Label.BACKGROUND)))


@dataclass(frozen=True)
class Event:
    """One flood. `date` is ISO text or empty, and `labels` is uint8 of `Label`.

    `marks` are the cells where its level was surveyed, and those levels in metres.
    """

    name: str
    date: str
    labels: Raster
    marks: tuple[IntArray, FloatArray] | None = None


@dataclass(frozen=True)
class Inventory:
    """All events together: a cell is flooded if any event flooded it.

    `flooded`, `dry` and `background` count cells of `labels`; `dropped` counts records by cause.
    `fault` says why the record cannot be a flood on this terrain, if it cannot.
    """

    name: str
    labels: Raster
    events: list[Event]
    flooded: int
    dry: int
    background: int
    dropped: dict[str, int]
    notes: list[Note]
    fault: str | None = None


def background_note(name: str) -> Note:
    text = (
        "It does not say where it stayed dry, so the rest of the map is background, which stands in for "
        "dry land. Give the surveyed area as `observed:`, if it is known."
    )
    return Note(name, "assumed", text)
