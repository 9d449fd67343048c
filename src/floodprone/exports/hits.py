"""A map against a flood that it did not see: its ranking, and its hits and misses, all by area."""

import math
from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, FloatArray
from floodprone.compute.cores import spread, spread_in_turns
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, tile_at
from floodprone.inventory.labels import Label
from floodprone.maps.classes import NO_CLASS
from floodprone.maps.styles import Swatches
from floodprone.models.metrics import Ranking

# A code is 2 if the cell flooded, plus 1 if the map flagged it.
DRY, FALSE_ALARM, MISS, HIT = range(4)
HITS_STYLE = Swatches(
    {
        DRY: ("rightly left dry", "#f7f7f7"),
        FALSE_ALARM: ("false alarm", "#f0c24b"),
        MISS: ("miss", "#b2182b"),
        HIT: ("hit", "#2166ac"),
    }
)
_MOST_LEVELS = 2**17
_TILES_AT_ONCE = 4


@dataclass(frozen=True)
class Outcome:
    """`hits` is uint8 of the codes above, and `areas_km2` has the area of each."""

    hits: Raster
    areas_km2: FloatArray

    def measures(self) -> dict[str, float | None]:
        dry, false_alarms, misses, hits = self.areas_km2.tolist()
        ratios = {
            "csi": (hits, hits + misses + false_alarms),
            "hit_rate": (hits, hits + misses),
            "false_alarm_ratio": (false_alarms, hits + false_alarms),
            "false_positive_rate": (false_alarms, dry + false_alarms),
            "bias": (hits + false_alarms, hits + misses),
        }
        return {name: part / whole if whole else None for name, (part, whole) in ratios.items()}


def _judged(scores: FloatArray, labels: Array) -> BoolArray:
    return (labels <= Label.BACKGROUND) & ~np.isnan(scores)


def rank_cells(scores: Raster, labels: Raster) -> Ranking:
    """Flooded and dry km² by score, in memory that does not grow with the map.

    Scores are grouped between the values of an even sample of the cells.
    """
    grid = scores.grid
    stride = math.ceil(grid.size / _MOST_LEVELS) | 1
    sample = np.concatenate([tile.ravel()[::stride] for _, tile in scores.each_tile()])
    levels = np.unique(sample[~np.isnan(sample)])
    # A value that many cells share has a group to itself.
    with np.errstate(over="ignore"):
        levels = np.union1d(np.append(levels, np.float32("inf")), np.nextafter(levels, np.float32("-inf")))

    def areas_in(window: Window) -> Array:
        tile, seen = tile_at(scores, window), tile_at(labels, window)
        judged = _judged(tile, seen)
        values = tile[judged]
        order = np.argsort(values)
        groups = 2 * levels.searchsorted(values[order]) + (seen[judged][order] == Label.FLOODED)
        km2 = np.repeat(grid.cell_area_m2(window) / 1e6, judged.sum(axis=1))[order]
        return np.bincount(groups, km2, 2 * len(levels))

    areas = sum(spread_in_turns(areas_in, grid.tiles(), _TILES_AT_ONCE), np.zeros(2 * len(levels)))
    dry, flooded = areas.reshape(-1, 2)[::-1].T
    held = dry + flooded > 0
    return Ranking(levels[::-1][held], flooded[held], dry[held])


def threshold_for_area(ranking: Ranking, km2: float) -> float:
    """The score above which the land comes nearest to that area."""
    above = (ranking.flooded + ranking.dry).cumsum()[:-1]
    return float(ranking.scores[np.abs(above - km2).argmin() + 1 if len(above) else 0])


def hits_and_misses(scores: Raster, labels: Raster, threshold: float) -> Outcome:
    """The map flags the cells above `threshold`."""
    grid = scores.grid

    def codes(window: Window) -> Array:
        tile, seen = tile_at(scores, window), tile_at(labels, window)
        found = np.uint8(2) * (seen == Label.FLOODED) + (tile > np.float32(threshold))
        return np.where(_judged(tile, seen), found, np.uint8(NO_CLASS))

    hits = build_raster(grid, "uint8", codes)

    def areas(window: Window) -> list[float]:
        tile = tile_at(hits, window)
        return [(tile == code).sum(axis=1) @ grid.cell_area_m2(window) / 1e6 for code in HITS_STYLE.entries]

    return Outcome(hits, np.sum(spread(areas, grid.tiles()), axis=0))
