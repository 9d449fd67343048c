"""Rasters made tile by tile, in memory that does not grow with the grid."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.compute.cores import spread
from floodprone.compute.scratch import scratch_folder
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.store.blobs import Stored

KEPT_BYTES = 48 * 2**20


class TileShelf:
    """Holds tiles in memory up to `KEPT_BYTES`, and the rest in files that last as long as they do."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bytes = 0
        self._folder: TemporaryDirectory[str] | None = None

    def put(self, tile: Array) -> Stored[Array]:
        with self._lock:
            self._bytes += tile.nbytes
            if self._bytes <= KEPT_BYTES:
                return Stored(tile)
            self._folder = self._folder or scratch_folder()
            path = Path(self._folder.name, str(self._bytes))
        path.write_bytes(np.ascontiguousarray(tile).data)
        return Stored.deferred(partial(self._load, path, tile.dtype, tile.shape))

    def _load(self, path: Path, dtype: np.dtype, shape: tuple[int, ...]) -> Array:
        return np.asarray(np.memmap(str(path), dtype, "r", shape=shape))


def build_raster(
    grid: Grid, dtype: str, make: Callable[[Window], Array], shelf: TileShelf | None = None
) -> Raster:
    """The raster whose tiles `make` gives, on every core. Rasters that share a shelf share its memory."""
    put = (shelf or TileShelf()).put
    return Raster.from_tiles(grid, dtype, spread(lambda window: put(make(window)), grid.tiles()))


def count_cells(raster: Raster, test: Callable[[Array], Array]) -> int:
    return sum(spread(lambda tile: int(np.count_nonzero(test(tile.get()))), raster.tiles.get()))


def tile_at(raster: Raster, window: Window) -> Array:
    """The stored tile that fills `window`, one of `raster.grid.tiles()`, without a copy."""
    grid = raster.grid
    return raster.tile(window.row // grid.tile * grid.tile_counts[1] + window.column // grid.tile)


def area_km2(raster: Raster, values: Sequence[int]) -> float:
    """The ground under the cells that hold any of `values`."""
    areas = (
        np.isin(tile, values).sum(axis=1) @ raster.grid.cell_area_m2(at) for at, tile in raster.each_tile()
    )
    return float(sum(areas)) / 1e6
