"""How one version of a map differs from another. The two share a CRS, but need not share a grid."""

from functools import partial

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, FloatArray
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.maps.classes import NO_CLASS
from floodprone.release.gate import Change
from floodprone.store.blobs import Blob, Stored

UNCOMPARED = np.iinfo(np.int16).max


def open_map_file(file: Blob) -> Raster:
    """A raster that floodprone wrote. Unlike a task's result, a GeoTIFF outlasts any upgrade."""
    import rasterio

    def read(window: Window) -> Array:
        with rasterio.open(file.path(), driver="GTiff") as source:
            return np.asarray(source.read(1, window=window.slices))

    with rasterio.open(file.path(), driver="GTiff") as source:
        grid = Grid.from_transform(
            source.shape, source.transform, source.crs.to_wkt() if source.crs else None
        )
        dtype = source.dtypes[0]
    return Raster.from_tiles(grid, dtype, [Stored.deferred(partial(read, tile)) for tile in grid.tiles()])


def scores_at(scores: Raster, x: FloatArray, y: FloatArray) -> FloatArray:
    """NaN off the map."""
    cells, inside = scores.grid.locate(x, y)
    found = np.full(len(x), np.nan, np.float32)
    found[inside] = scores.at(cells[inside])
    return found


def class_steps(new: Raster, old: Raster, flooded: BoolArray, index: int) -> tuple[Array, FloatArray]:
    """For a tile of `new`: how many classes each cell rose, and five areas in m².

    They are the land that fell, stayed and rose; the `flooded` land; and that times the classes it fell.
    """
    window = new.grid.tiles()[index]
    now, before = new.tile(index), values_under(old, new.grid.part(window))
    both = (now != NO_CLASS) & (before != NO_CLASS)
    steps, area_m2 = now.astype(np.int16) - before, new.grid.cell_area_m2(window)
    counted = [*(np.sign(steps) == way for way in (-1, 0, 1)), flooded, flooded * np.maximum(-steps, 0)]
    moved_m2 = [(both * cells).sum(axis=1) @ area_m2 for cells in counted]
    return np.where(both, steps, UNCOMPARED).astype(np.int16), np.array(moved_m2)


def values_under(raster: Raster, grid: Grid) -> Array:
    """The value at the centre of each of the grid's cells."""
    source = raster.grid
    x = grid.west + (np.arange(grid.width) + 0.5) * grid.x_step
    y = grid.north - (np.arange(grid.height) + 0.5) * grid.y_step
    # One row and one column beyond the source stand for all that is off it.
    rows = np.floor((source.north - y) / source.y_step).clip(-1, source.height).astype(np.int64)
    columns = np.floor((x - source.west) / source.x_step).clip(-1, source.width).astype(np.int64)
    down, across = rows - rows[0], columns - columns[0]
    window = Window(int(rows[0]), int(columns[0]), int(down[-1]) + 1, int(across[-1]) + 1)
    return raster.read(window)[np.ix_(down, across)]


def measure_change(moved_m2: FloatArray, new_km2: float, old_km2: float) -> Change:
    """`moved_m2` is that of `class_steps`, summed over the tiles."""
    fell, stayed, rose, flooded, flooded_fall = (moved_m2 / 1e6).tolist()
    both_km2 = fell + stayed + rose
    lost, gained = (max(round((km2 - both_km2) / old_km2, 9), 0.0) for km2 in (old_km2, new_km2))
    return Change(lost, gained, rose / (both_km2 or 1), fell / (both_km2 or 1), flooded_fall / (flooded or 1))
