"""Pieces of the Polish DEM, and floods simulated on them. The floods serve for timing only."""

import numpy as np
import rasterio
from rasterio.windows import Window
from scipy import ndimage

from benchmarks.timing import DATA

POLAND = DATA / "dem-poland-large" / "poland_3arcsec.tif"
NODATA = -32768
# From the lowlands, which are full of flats, down to the Carpathians.
_CORNER = (3104, 6000)


def piece(side):
    """Heights of a square of that many cells, and the profile to write them with."""
    with rasterio.open(POLAND) as file:
        window = Window(_CORNER[1], _CORNER[0], side, side)
        layout = {"height": side, "width": side, "transform": file.window_transform(window)}
        return file.read(1, window=window), file.profile | layout


def whole():
    """The whole DEM with the Baltic as nodata."""
    with rasterio.open(POLAND) as file:
        heights, profile = file.read(1), file.profile
    patches = ndimage.label(heights == 0)[0]
    heights[patches == np.bincount(patches[0])[1:].argmax() + 1] = NODATA
    return heights, profile


def simulated_flood(heights):
    """1 on ground within about two metres of the lowest nearby, 0 on other land and 255 on nodata."""
    land = heights != NODATA
    lowest = ndimage.minimum_filter(np.where(land, heights, np.iinfo(heights.dtype).max), 41)
    depth = np.random.default_rng(0).integers(0, 5, heights.shape, np.int8)
    return np.where(land, heights - lowest < depth, np.uint8(255))


def write(path, values, profile):
    nodata = 255 if values.dtype == np.uint8 else NODATA
    layout = {"dtype": values.dtype, "nodata": nodata, "height": len(values), "width": values.shape[1]}
    with rasterio.open(path, "w", **profile | layout | {"zlevel": 1, "bigtiff": "if_safer"}) as file:
        file.write(values, 1)
    return path


def job_files(folder, name, heights, profile):
    """A DEM and a flood on it, as files."""
    dem = write(folder / f"{name}.tif", heights, profile)
    return dem, write(folder / f"{name}-flood.tif", simulated_flood(heights), profile)


def mirrored(side):
    """A square of any size: the whole DEM, reflected to the south and east."""
    heights, profile = whole()
    return np.pad(heights, [(0, side - length) for length in heights.shape], "symmetric"), profile
