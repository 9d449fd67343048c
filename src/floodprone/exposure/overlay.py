"""Land and assets laid over a raster's classes and the zones, a tile at a time."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from floodprone.compute.arrays import Array, FloatArray, IntArray, concatenated, rows_of
from floodprone.compute.cores import spread
from floodprone.exposure.assets import Assets, FeatureAsset, RasterAsset, Zones
from floodprone.exposure.damage import Damage
from floodprone.geo.aligning import align
from floodprone.geo.grid import Window
from floodprone.geo.lines import Pieces, cut_lines, place_points
from floodprone.geo.placement import offset_in, place
from floodprone.geo.raster import Raster
from floodprone.geo.rasterising import Shapes, simple_parts
from floodprone.geo.tiling import build_raster, tile_at
from floodprone.maps.classes import NO_CLASS


@dataclass(frozen=True)
class Placed:
    """An asset's `amounts` and `damage` by zone and class.

    Features also have, each, the `highest` value under it (or NaN), its zone, and its own damage.
    """

    amounts: FloatArray
    damage: FloatArray | None = None
    highest: FloatArray = field(default_factory=lambda: np.empty(0))
    zones: IntArray = field(default_factory=lambda: np.empty(0, int))
    own_damage: FloatArray | None = None


@dataclass(frozen=True)
class Tally:
    """The mapped km² by zone and class, each zone's `mean` and `highest` value, and each asset by name."""

    area_km2: FloatArray
    mean: FloatArray
    highest: FloatArray
    assets: dict[str, Placed]


@dataclass(frozen=True)
class _Stretches:
    """Stretches of ground: the feature on each, its key, its metres or m², and its highest value.

    `lost` is the share of its value that is lost, or 0 if damage is not asked for.
    """

    owners: IntArray
    keys: IntArray
    weights: FloatArray
    highest: FloatArray
    lost: FloatArray


class Overlay:
    """Sums come as tables with a row for each zone and a last for none, and a column for each class.

    Column 0 is for cells with no class. A cell's key is its place in such a table, flattened. `classes`
    are uint8 from 1 to `count`, and grade `values`.
    """

    def __init__(self, classes: Raster, count: int, values: Raster, zones: Zones | None) -> None:
        self.grid, self.values = classes.grid, values
        self.zones = zones.geometries if zones else np.empty(0, object)
        self.shape = len(self.zones) + 1, count + 1
        shapes = Shapes(self.zones, self.grid)

        def keys(window: Window) -> IntArray:
            zone, codes = shapes.owners(window) % self.shape[0], tile_at(classes, window)
            return (zone * self.shape[1] + np.where(codes == NO_CLASS, 0, codes)).astype(np.int32)

        self.keys = build_raster(self.grid, "int32", keys)

    def _table(self, keys: IntArray, amounts: Array) -> FloatArray:
        sums = np.bincount(keys.ravel(), amounts.ravel(), math.prod(self.shape))
        return np.asarray(sums, np.float64).reshape(self.shape)

    def tally(self, assets: Assets, damage: bool = False) -> Tally:
        """`damage` is for values that are depths."""
        placed = {}
        for name, asset in assets.items():
            curves = asset.damage if damage else None
            if isinstance(asset, RasterAsset):
                placed[name] = self._of_raster(asset.amounts, curves)
            else:
                placed[name] = self._of_features(asset, curves)
        return Tally(*self._land(), placed)

    def _land(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        def of_tile(window: Window) -> tuple[Array, ...]:
            keys, values = tile_at(self.keys, window), tile_at(self.values, window).ravel()
            starts, m2 = self._runs(window, keys)
            met, of_run = np.unique(keys.ravel()[starts], return_inverse=True)
            highest = np.full(len(met), np.nan, np.float32)
            np.fmax.at(highest, of_run, np.fmax.reduceat(values, starts))
            sums = np.add.reduceat(np.where(np.isfinite(values), values, 0), starts, dtype=np.float64)
            cells = np.diff(starts, append=keys.size)
            return met, np.bincount(of_run, cells * m2), np.bincount(of_run, sums * m2), highest

        keys, m2, sums, highest = map(np.concatenate, zip(*spread(of_tile, self.grid.tiles()), strict=True))
        area, of_zone = self._table(keys, m2), np.full(self.shape[0], np.nan)
        area[:, 0] = 0
        np.fmax.at(of_zone, keys // self.shape[1], highest)
        with np.errstate(invalid="ignore"):
            return area / 1e6, self._table(keys, sums)[:, 1:].sum(axis=1) / area.sum(axis=1), of_zone

    def _runs(self, window: Window, *tiles: Array) -> tuple[IntArray, FloatArray]:
        """The first cell of each run along a row in which none of the tiles changes, and that cell's m²."""
        first = np.ones(window.shape, bool)
        first[:, 1:] = np.logical_or.reduce([tile[:, 1:] != tile[:, :-1] for tile in tiles])
        starts = np.flatnonzero(first)
        return starts, self.grid.cell_area_m2(window)[starts // window.width]

    def _of_raster(self, amounts: Raster, damage: Damage | None) -> Placed:
        """Each cell's amount is shared evenly over its ground, so totals are kept on any grid."""
        own = amounts.grid
        ratio = math.sqrt(own.cell_area_m2().mean() / self.grid.cell_area_m2().mean())
        # Cells are split until they are well under the map's, unless the two grids coincide.
        parts = 2 * math.ceil(ratio - 1e-6) if ratio > 0.25 and not offset_in(own, self.grid) else 1
        fine = replace(own, height=own.height * parts, width=own.width * parts)
        fine = replace(fine, x_step=own.x_step / parts, y_step=own.y_step / parts)
        over = place(fine, self.grid).under(self.grid.whole).overlap(fine.whole)
        keys = align(self.keys, fine.part(over), categorical=True)
        if damage:
            lost = build_raster(
                self.grid, "float32", lambda w: damage.share(tile_at(self.values, w)).astype(np.float32)
            )
            lost = align(lost, keys.grid, categorical=False)

        def of_tile(window: Window) -> FloatArray:
            rows = (over.row + window.row + np.arange(window.height)) // parts
            columns = (over.column + window.column + np.arange(window.width)) // parts
            under = Window(rows[0], columns[0], rows[-1] - rows[0] + 1, columns[-1] - columns[0] + 1)
            values = amounts.read(under)[rows - rows[0]][:, columns - columns[0]]
            tile = tile_at(keys, window)
            on_map = ~np.isnan(tile)
            weights = [values, values * np.nan_to_num(tile_at(lost, window))] if damage else [values]
            return np.array([self._table(tile[on_map].astype(np.intp), each[on_map]) for each in weights])

        return Placed(*np.sum(spread(of_tile, keys.grid.tiles()), axis=0) / parts**2)

    def _of_features(self, asset: FeatureAsset, damage: Damage | None) -> Placed:
        """A counted feature goes whole to its highest class. Any other amount is shared over its cells."""
        geometries, count = asset.geometries, len(asset.geometries)
        inside = self._clipped(geometries)
        anchors = shapely.point_on_surface(inside)
        ground = self._ground(inside, anchors, damage)
        owners, keys, weights = ground.owners, ground.keys, ground.weights
        zones = self._zones_at(anchors)
        highest = np.full(count, np.nan, np.float32)
        np.fmax.at(highest, owners, ground.highest)
        classes = keys % self.shape[1]
        if asset.measure == "count":
            worst = np.zeros(count, np.intp)
            np.maximum.at(worst, owners, classes)
            return Placed(self._table(zones * self.shape[1] + worst, np.ones(count)), None, highest, zones)
        if asset.measure == "length":
            return Placed(self._table(keys, weights / 1000), None, highest, zones)
        dimensions = shapely.get_dimensions(geometries)
        if asset.values is None:
            rows = self.grid.locate(*shapely.bounds(anchors).T[:2])[0] // self.grid.width
            m2_per_unit = self.grid.cell_area_m2()[rows] / (self.grid.x_step * self.grid.y_step)
            totals = shapely.area(inside) * m2_per_unit / 1e6
        else:
            totals = asset.values * _share(inside, geometries, dimensions)
        # A feature within one cell has a zone of its own, which near a border may not be the cell's.
        alone = (np.bincount(owners, minlength=count) == 1)[owners]
        keys = np.where(alone, zones[owners] * self.shape[1] + classes, keys)
        amounts = totals[owners] * weights / np.bincount(owners, weights, count)[owners]
        if not damage:
            return Placed(self._table(keys, amounts), None, highest, zones)
        lost = amounts * ground.lost
        own_damage = np.asarray(np.bincount(owners, lost, count), np.float64)
        return Placed(self._table(keys, amounts), self._table(keys, lost), highest, zones, own_damage)

    def _clipped(self, geometries: Array) -> Array:
        west, south, east, north = self.grid.bounds
        boxes = shapely.bounds(geometries)
        cut = ((boxes[:, :2] < (west, south)) | (boxes[:, 2:] > (east, north))).any(axis=1)
        inside = geometries.copy()
        inside[cut] = shapely.intersection(geometries[cut], shapely.box(*self.grid.bounds))
        return inside

    def _zones_at(self, points: Array) -> IntArray:
        found = np.full(len(points), -1)
        if len(self.zones):
            zones, hits = shapely.STRtree(points).query(self.zones, "intersects")
            np.maximum.at(found, hits, zones)
        return found % self.shape[0]

    def _ground(self, geometries: Array, anchors: Array, damage: Damage | None) -> _Stretches:
        grid, (parts, owners) = self.grid, simple_parts(geometries)
        dimensions = shapely.get_dimensions(parts)
        points = place_points(parts[dimensions == 0], grid, grid.whole)
        lines = cut_lines(parts[dimensions == 1], grid, grid.whole)
        found = [
            self._under(points, owners[dimensions == 0], damage),
            self._under(lines, owners[dimensions == 1], damage),
        ]
        if (dimensions == 2).any():
            # Smaller polygons are drawn later, so that a large one cannot hide them.
            polygons = np.flatnonzero(dimensions == 2)
            order = polygons[np.argsort(-shapely.area(parts[polygons]), kind="stable")]
            shapes = Shapes(parts[order], grid)
            found += spread(lambda window: self._covered(shapes, owners[order], window, damage), grid.tiles())
        # A polygon that holds no cell's centre stands on the cell of a point inside it.
        met = np.bincount(np.concatenate([part.owners for part in found]), minlength=len(geometries))
        missed = np.flatnonzero(met == 0)
        small = place_points(anchors[missed], grid, grid.whole)
        found.append(self._under(replace(small, amounts=small.amounts * 1e-9), missed, damage))
        return concatenated(found)

    def _under(self, pieces: Pieces, owners: IntArray, damage: Damage | None) -> _Stretches:
        """A stretch for each piece."""
        cells = pieces.rows.astype(np.int64) * self.grid.width + pieces.columns
        features, values = owners[pieces.owners], self.values.at(cells)
        lost = damage.share(values, features) if damage else np.zeros(len(cells))
        return _Stretches(features, self.keys.at(cells), pieces.amounts, values, lost)

    def _covered(self, shapes: Shapes, owners: IntArray, window: Window, damage: Damage | None) -> _Stretches:
        """A stretch for each run of cells along a row that share a polygon and a key."""
        polygons = shapes.owners(window)
        keys, values = tile_at(self.keys, window), tile_at(self.values, window)
        starts, m2 = self._runs(window, polygons, keys)
        cells, of_run = np.diff(starts, append=keys.size), polygons.ravel()[starts]
        highest, lost = np.fmax.reduceat(values.ravel(), starts), np.zeros(len(starts))
        if damage:
            lost = np.add.reduceat(damage.share(values, owners[polygons]).ravel(), starts) / cells
        return rows_of(
            _Stretches(owners[of_run], keys.ravel()[starts], cells * m2, highest, lost), of_run >= 0
        )


def _share(inside: Array, whole: Array, dimensions: IntArray) -> FloatArray:
    """How much of each feature's points, length or area lies on the grid."""
    part, full = (
        np.choose(dimensions, [shapely.get_num_coordinates(each), shapely.length(each), shapely.area(each)])
        for each in (inside, whole)
    )
    return np.divide(part, full, out=np.ones(len(whole)), where=full > 0)
