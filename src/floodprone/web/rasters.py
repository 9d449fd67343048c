"""One of floodprone's own GeoTIFFs, read at points and as Web Mercator tiles.

A tile's pixel is the cell under its centre, never a blend, so its colour is that of a value in the file.
"""

import math
from functools import cache, cached_property
from pathlib import Path
from threading import Lock

import morecantile
import numpy as np
import rasterio
from cachetools import LRUCache

from floodprone.compute.arrays import Array, FloatArray
from floodprone.errors import InputError
from floodprone.geo.crs import WGS84, Bounds, is_geographic, is_local, near_longitude, transform
from floodprone.geo.grid import Grid, Window

TILE_PIXELS = 256
MAX_ZOOM = 24
MATRICES = morecantile.tms.get("WebMercatorQuad")
_EARTH_RADIUS_M = 6_378_137
_MOST_LATITUDE = 85.0511
_BLOCK_CELLS = 512
# Only the corners of a mesh are reprojected, and the pixels between them are interpolated. From this
# zoom, that is right to a hundredth of a pixel.
_MESH_SIDE, _MESH_FROM_ZOOM = 9, 7
_blocks: LRUCache[tuple[object, int, int, int], Array] = LRUCache(256 << 20, lambda block: block.nbytes)
_blocks_lock = Lock()


class WebRaster:
    """Threads may share one. Values are float32, with NaN for nodata and beyond the edge.

    `bounds` is in degrees, and None if nothing ties the file's coordinates to the earth.
    """

    def __init__(self, path: Path) -> None:
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
            file = rasterio.open(path, driver="GTiff")
            overviews = range(len(file.overviews(1)))
            self._levels = [file, *(rasterio.open(path, driver="GTiff", overview_level=i) for i in overviews)]
        self.crs: str | None = file.crs.to_wkt(version="WKT2_2019") if file.crs else None
        self.shape, self.transform, self.dtype = file.shape, file.transform, file.dtypes[0]
        self._nodata, self._identity, self._reading = file.nodata, object(), Lock()
        self._middle_x = (file.bounds.left + file.bounds.right) / 2
        self.bounds: Bounds | None = None if is_local(self.crs) else self._bounds_in_degrees()

    def _bounds_in_degrees(self) -> Bounds:
        """East passes 180 if the map crosses that meridian."""
        rows, columns = np.meshgrid(*(np.linspace(0, cells, 21) for cells in self.shape))
        x, y = self.transform @ (columns, rows)
        longitudes, latitudes = transform(np.asarray(x), np.asarray(y), self.crs, WGS84)
        longitudes = near_longitude(longitudes, float(near_longitude(longitudes[10, 10], 0)))
        if longitudes.min() < -180:
            longitudes += 360
        return (
            float(longitudes.min()),
            float(latitudes.min()),
            float(longitudes.max()),
            float(latitudes.max()),
        )

    @property
    def grid(self) -> Grid:
        return Grid.from_transform(self.shape, self.transform, self.crs)

    def require_bounds(self) -> Bounds:
        if self.bounds is None:
            raise InputError(
                "the map has no CRS, so it has no place on a web map. State the DEM's with `crs:`."
            )
        return self.bounds

    @cached_property
    def native_zoom(self) -> int:
        """The first zoom at which a pixel is no larger than a cell."""
        west, south, east, north = self.require_bounds()
        low, high = np.radians(np.clip([south, north], -_MOST_LATITUDE, _MOST_LATITUDE))
        area = math.radians(east - west) * (math.asinh(math.tan(high)) - math.asinh(math.tan(low)))
        cell = math.sqrt(area / math.prod(self.shape))
        return min(max(math.ceil(math.log2(math.tau / TILE_PIXELS / cell)), 0), MAX_ZOOM)

    def at(self, x: FloatArray, y: FloatArray, crs: str | None = None) -> Array:
        """The cells at points in `crs` (WKT), or in the file's own coordinates."""
        if crs:
            self.require_bounds()
        values = np.full(len(x), np.nan, np.float32)
        for i, (column, row) in enumerate(zip(*self._positions(x, y, crs), strict=True)):
            if 0 <= row < self.shape[0] and 0 <= column < self.shape[1]:
                block = self._block(0, int(row) // _BLOCK_CELLS, int(column) // _BLOCK_CELLS)
                values[i] = block[int(row) % _BLOCK_CELLS, int(column) % _BLOCK_CELLS]
        return values

    def tile(self, zoom: int, x: int, y: int) -> Array:
        """The XYZ tile, from the overview that suits its zoom."""
        if not (0 <= zoom <= MAX_ZOOM and 0 <= x < 2**zoom and 0 <= y < 2**zoom):
            raise InputError(
                f"there is no tile {zoom}/{x}/{y}. Zooms run to {MAX_ZOOM}, and x and y stay below 2^zoom."
            )
        west, south, east, north = self.require_bounds()
        edges = MATRICES.xy_bounds(morecantile.Tile(x, y, zoom))
        side = _MESH_SIDE if zoom >= _MESH_FROM_ZOOM else TILE_PIXELS
        steps = np.linspace(0.5, TILE_PIXELS - 0.5, side) * (edges.right - edges.left) / TILE_PIXELS
        longitudes = near_longitude(np.degrees((edges.left + steps) / _EARTH_RADIUS_M), (west + east) / 2)
        latitudes = np.degrees(np.arctan(np.sinh((edges.top - steps) / _EARTH_RADIUS_M)))
        if (
            longitudes.min() > east
            or longitudes.max() < west
            or latitudes[-1] > north
            or latitudes[0] < south
        ):
            return np.full((TILE_PIXELS, TILE_PIXELS), np.nan, np.float32)
        mesh = np.meshgrid(longitudes, latitudes)
        if side == TILE_PIXELS:
            # A tile this large reaches where the map's projection folds back on itself, or has no answer.
            mesh[0][:, (longitudes < west) | (longitudes > east)] = np.nan
            mesh[1][(latitudes < south) | (latitudes > north)] = np.nan
        columns, rows = self._positions(mesh[0], mesh[1], WGS84)
        # An overview's cells are then at most two to a pixel, so the work does not grow with the ground.
        level = min(max(self.native_zoom - zoom - 1, 0), len(self._levels) - 1)
        height, width = self._levels[level].shape
        top, down, in_rows = _cells_shown(rows * (height / self.shape[0]), height)
        left, across, in_columns = _cells_shown(columns * (width / self.shape[1]), width)
        return self._window(level, top, left, down, across).take(in_rows * across + in_columns)

    def _positions(self, x: FloatArray, y: FloatArray, crs: str | None) -> tuple[FloatArray, FloatArray]:
        x, y = transform(x, y, crs, self.crs)
        if is_geographic(self.crs):
            x = near_longitude(x, self._middle_x)
        with np.errstate(invalid="ignore"):
            return ~self.transform @ (x, y)

    def _window(self, level: int, top: int, left: int, down: int, across: int) -> Array:
        """Cells from a corner that may lie just beyond the edge."""
        wanted, values = Window(top, left, down, across), np.full((down, across), np.nan, np.float32)
        rows, columns = wanted.overlap(Window(0, 0, *self._levels[level].shape)).slices
        for row in range(rows.start // _BLOCK_CELLS, math.ceil(rows.stop / _BLOCK_CELLS)):
            for column in range(columns.start // _BLOCK_CELLS, math.ceil(columns.stop / _BLOCK_CELLS)):
                block = self._block(level, row, column)
                held = Window(row * _BLOCK_CELLS, column * _BLOCK_CELLS, *block.shape)
                part = held.overlap(wanted)
                values[part.within(wanted).slices] = block[part.within(held).slices]
        return values

    def _block(self, level: int, row: int, column: int) -> Array:
        """Panning asks for each one many times, and inflating it is slow."""
        key = self._identity, level, row, column
        with self._reading:
            with _blocks_lock:
                if (block := _blocks.get(key)) is not None:
                    return block
            spans = [(index * _BLOCK_CELLS, (index + 1) * _BLOCK_CELLS) for index in (row, column)]
            cells = self._levels[level].read(1, window=tuple(spans))
            block = np.where(cells == self._nodata, np.float32(np.nan), cells).astype(np.float32)
            with _blocks_lock:
                _blocks[key] = block
            return block


def _cells_shown(mesh: FloatArray, length: int) -> tuple[int, int, Array]:
    """Along one axis: the first cell that a tile shows, how many it spans, and each pixel's among them.

    All ground beyond an edge counts as the one cell next to it.
    """
    mesh = np.where(np.isfinite(mesh), mesh, -1)
    first, last = (int(np.clip(np.floor(end), -1, length)) for end in (mesh.min(), mesh.max()))
    # Counted from the first cell, positions are small enough for float32, which is several times quicker.
    pixels = (mesh - first).astype(np.float32)
    if len(mesh) != TILE_PIXELS:
        pixels = _mesh_weights() @ pixels @ _mesh_weights().T
    return first, last - first + 1, pixels.clip(0, last - first).astype(np.int32)


@cache
def _mesh_weights() -> Array:
    """Of shape (pixels, mesh lines): how much each line of the mesh counts at each pixel."""
    pixels = np.linspace(0, _MESH_SIDE - 1, TILE_PIXELS)
    return np.maximum(1 - np.abs(pixels[:, None] - np.arange(_MESH_SIDE)), 0).astype(np.float32)
