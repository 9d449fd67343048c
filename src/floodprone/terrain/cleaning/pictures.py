"""Pictures of terrain, and rasters made from it, which people often take for the terrain itself."""

from pathlib import PurePath

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.errors import InputError
from floodprone.files.rasters.opening import RasterFile

# Under the usual sun, 45 degrees high, level ground is this bright.
_LEVEL_GROUND = 180
_MOST_CLASSES = 30


def refuse_picture(file: RasterFile) -> None:
    """A stated unit or scale says that the values are heights, whatever they look like."""
    if file.source.unit or file.source.scale:
        return
    if kind := "a colour picture" if file.is_coloured else _likeness(file):
        raise InputError(
            f"{file.name}: it seems to be {kind}, whose values are not heights. Give the "
            "elevation data that it was drawn from. If these really are heights, state their `unit: UNIT`."
        )


def _likeness(file: RasterFile) -> str | None:
    if file.count > 1 or file.units[0] or file.scales[0] != 1:
        return None
    values = file.sample(1)
    known, steps = values[~np.isnan(values)], np.diff(values, axis=1)
    if np.isnan(steps).all() or known.min() < -1 or known.max() > 1000:
        return None
    # Heights vary little from cell to cell, against their whole spread. Shading and slope vary as much.
    rough = bool(np.nanmean(steps**2) > 0.2 * known.var())
    if rough and known.min() < 1 and 358 < known.max() <= 360:
        return "a map of aspect"
    if rough and known.max() <= 90 and "slope" in PurePath(file.name).name.lower():
        return "a map of slope"
    if rough and known.max() <= 1 and 0.6 < np.median(known) < 0.8:
        return "a hillshade"
    return "a map of classes" if _are_classes(values) else _grey_picture(file, known, rough)


def _are_classes(values: FloatArray) -> bool:
    """A few codes such as 10, 20 and 50, any of which may lie beside any other. Contours come in order."""
    codes = np.unique(values[~np.isnan(values)])
    if not 4 <= len(codes) <= _MOST_CLASSES or (codes % 1).any() or np.median(np.diff(codes)) < 2:
        return False
    steps = np.abs(np.diff(np.where(np.isnan(values), np.nan, codes.searchsorted(values)), axis=1))
    return bool((steps > 1).sum() > (steps > 0).sum() / 4)


def _grey_picture(file: RasterFile, known: FloatArray, rough: bool) -> str | None:
    if known.min() < 0 or not _LEVEL_GROUND <= known.max() <= 255:
        return None
    median, bytes_ = float(np.median(known)), file.dtype == "uint8"
    rough = rough and known.min() < 120 < median < 215
    if (rough and (bytes_ or known.max() > 230)) or (
        bytes_ and file.nodata == 0 and abs(median - _LEVEL_GROUND) <= 2
    ):
        return "a hillshade"
    return (
        "a grey picture, stretched from 0 to 255"
        if bytes_ and known.min() <= 1 and known.max() == 255
        else None
    )
