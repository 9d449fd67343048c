"""Classes that each stand for a size of flood.

The top class is as large as the recorded flood and the ground like it. Each class below takes in the
land that a flood of about twice the area would reach next.
"""

from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import BoolArray, FloatArray, IntArray
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import LAND, Label
from floodprone.maps.classes import classify
from floodprone.maps.output_layers import score_rasters
from floodprone.samples.drawing import draw_cells
from floodprone.tasks.task import task
from floodprone.terrain.stack import Terrain

SAMPLED_CELLS = 1 << 16
# The least shares of the recorded flood that lie in the top class, and above the lowest.
IN_TOP_CLASS, ABOVE_LOWEST_CLASS = 0.7, 0.97
# From the top class to all but the lowest, the odds that land lies within a flood grow this many times.
GROWTH = 6.0
# Ground that is only like the flood already holds a margin of doubt, and so grows less.
UNSURE_GROWTH = 4.5
# Where the model cannot lean on the record, its picks are right about half as often.
UNSEEN_PRECISION = 0.5
MOST_REACHED = 0.75
# With no record, the share of the land above the lowest class is kept within these bounds.
UNTESTED_SHARES = (0.33, MOST_REACHED)
# With a weaker shoreline, most of a rise is the head that is taken to be lost, which nothing measured.
LEAST_SHORELINE_WEIGHT, FEWEST_FOR_METRES = 0.6, 30


@dataclass(frozen=True)
class ClassBounds:
    """Upper bounds of every class from the lowest up, and what each means, if that is known."""

    breaks: list[float]
    meanings: list[str] | None = None


@task("prediction")
def recorded_flood_classes(
    rasters: dict[str, Raster], models: list[str], labels: Raster, count: int, record: Terrain | None
) -> dict[str, ClassBounds]:
    """By model, the selected one first. `record` has the record's factors, and lets meanings give metres."""
    names = score_rasters(models)
    return {model: _sized_by_record(rasters[name], labels, count, record) for model, name in names.items()}


def _sized_by_record(scores: Raster, labels: Raster, count: int, record: Terrain | None) -> ClassBounds:
    cells, land_m2 = draw_cells(labels, LAND, SAMPLED_CELLS, seed=0)
    flooded, flooded_m2 = draw_cells(labels, [Label.FLOODED], SAMPLED_CELLS, seed=0)
    land = scores.at(cells)
    wet, unseen = scores.at(flooded), labels.at(cells) == Label.UNOBSERVED
    flood = flooded_m2 / land_m2
    flood += _unseen_flood(land > 0.5, unseen, flood * float(np.mean(wet > 0.5)))
    like_it = float(np.mean(land >= np.quantile(wet, 1 - IN_TOP_CLASS)))
    holding_it = float(np.mean(land >= np.quantile(wet, 1 - ABOVE_LOWEST_CLASS)))
    reached = max(_grown(min(flood, 1), GROWTH), _grown(like_it, UNSURE_GROWTH), holding_it)
    breaks = flood_size_breaks(land, max(flood, like_it), reached, count)
    return ClassBounds(breaks, _meanings(classify(land, breaks), cells, count, record))


@task("prediction")
def described_classes(
    rasters: dict[str, Raster], labels: Raster, breaks: list[float], record: Terrain
) -> ClassBounds:
    """Bounds that are fixed, as a schedule's are, with their meanings if they still hold on this record."""
    scores, count = rasters["susceptibility"], len(breaks)
    cells, _ = draw_cells(labels, LAND, SAMPLED_CELLS, seed=0)
    flooded, _ = draw_cells(labels, [Label.FLOODED], SAMPLED_CELLS, seed=0)
    wet = classify(scores.at(flooded), breaks)
    if np.mean(wet == count) < 0.5 or np.mean(wet > 1) < ABOVE_LOWEST_CLASS:
        return ClassBounds(breaks)
    return ClassBounds(breaks, _meanings(classify(scores.at(cells), breaks), cells, count, record))


def _meanings(classes: IntArray, cells: IntArray, count: int, record: Terrain | None) -> list[str]:
    rises = _typical_rises(record, cells, classes, count) if record else [""] * count
    sizes = [f"{size}{rise}" for size, rise in zip(_sizes(classes, count), rises, strict=True)]
    return [
        "beyond any flood that this record suggests",
        *sizes[1:-1],
        "the recorded flood, and ground like it",
    ]


@task("prediction")
def untested_classes(rasters: dict[str, Raster], labels: Raster, count: int, lowest: float) -> ClassBounds:
    """For land with no record, from the `lowest` score that floods reached elsewhere."""
    land = rasters["susceptibility"].at(draw_cells(labels, LAND, SAMPLED_CELLS, seed=0)[0])
    reached = float(np.clip(np.mean(land > lowest), *UNTESTED_SHARES))
    breaks = flood_size_breaks(land, _grown(reached, 1 / GROWTH), reached, count)
    top, bottom = "where a flood would come first", "the least likely to flood, by the terrain alone"
    return ClassBounds(breaks, [bottom, *_sizes(classify(land, breaks), count)[1:-1], top])


def _unseen_flood(likely: BoolArray, unseen: BoolArray, caught: float) -> float:
    """The share of the land that flooded unobserved. `caught` is the share that is flooded and `likely`."""
    precision = min(caught / max(float(np.mean(likely & ~unseen)), 1e-6), 1)
    return UNSEEN_PRECISION * precision * float(np.mean(likely & unseen))


def flood_size_breaks(land_scores: FloatArray, top_share: float, reached: float, count: int) -> list[float]:
    """Bounds that give the top class `top_share` of the land, and all but the lowest `reached`."""
    top_share = min(top_share, 0.99)
    reached = max(min(reached, MOST_REACHED), _grown(top_share, 2))
    growth = reached / (1 - reached) * (1 - top_share) / top_share
    shares = [_grown(top_share, growth**power) for power in np.linspace(0, 1, count - 1)[::-1]]
    bounds = np.quantile(land_scores, 1 - np.array(shares), method="inverted_cdf")
    # A model that gives much of the land its highest score must still have a top class.
    highest = np.nextafter(land_scores.max(), np.float32(0))
    return [*map(float, np.minimum(bounds, highest)), 1.0]


def _grown(share: float, growth: float) -> float:
    """The share whose odds are `growth` times as great."""
    return growth * share / (1 - share + growth * share)


def _sizes(classes: IntArray, count: int) -> list[str]:
    reached = [int(np.count_nonzero(classes >= number)) for number in range(1, count + 1)]
    return [
        f"reached by a flood of up to {cells / max(reached[-1], 1):.1f} times that area" for cells in reached
    ]


def _typical_rises(record: Terrain, cells: IntArray, classes: IntArray, count: int) -> list[str]:
    rise_m, weight = record.at(["flood_rise", "shoreline_weight"], cells).T
    by_class = [rise_m[(classes == n) & (weight >= LEAST_SHORELINE_WEIGHT)] for n in range(1, count + 1)]
    middles = [float(np.median(own)) if len(own) >= FEWEST_FOR_METRES else 0.0 for own in by_class]
    return [f", typically {middle:.1f} m higher" if middle >= 0.05 else "" for middle in middles]
