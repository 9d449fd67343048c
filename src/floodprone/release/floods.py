"""The floods that a map has accepted, and how a new inventory differs from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from floodprone.compute.arrays import Array, FloatArray, IntArray
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, tile_at
from floodprone.inventory.labels import Label
from floodprone.layers.stack import FactorStack
from floodprone.models.metrics import auc
from floodprone.release.change import scores_at, values_under
from floodprone.release.gate import Banks
from floodprone.samples.drawing import draw_cells
from floodprone.samples.units import Units

DRAWN_CELLS = 20_000
FEWEST_CELLS = 30
BINS = 16
# Over one cell, a gentle bank rises by less than a DEM's noise.
BANK_CELLS = 3
# Cells in one block share their banks, so each block counts as one observation.
BLOCK_CELLS = 8
# No real cause of floods sorts the two sides of an outline this well, or a whole map that well.
LEAKING_EDGE_AUC, LEAKING_AUC = 0.85, 0.999


class Flood(IntEnum):
    """The values of accepted_floods.tif, whose nodata is ground that the map leaves out."""

    NONE = 0
    KEPT = 1
    ADDED = 2
    MISSING = 3


PALETTE = {0: (0, 0, 0, 0), 1: (33, 102, 172, 255), 2: (27, 158, 119, 255), 3: (215, 48, 39, 255)}
IN_INVENTORY = (Flood.KEPT, Flood.ADDED)


@dataclass(frozen=True)
class Accepted:
    """Floods were accepted wherever `raster` holds one of `values`."""

    raster: Raster
    values: list[int]


def with_rows(mask: Raster, units: Units) -> Raster:
    """The mask's labels, flooded under each flooded row of a table."""
    cells, inside = mask.grid.locate(units.x, units.y)
    rows, columns = np.divmod(cells[inside & (units.labels == 1)], mask.grid.width)

    def label(window: Window) -> Array:
        labels, down, across = tile_at(mask, window).copy(), rows - window.row, columns - window.column
        here = (down >= 0) & (down < window.height) & (across >= 0) & (across < window.width)
        labels[down[here], across[here]] = Label.FLOODED
        return labels

    return build_raster(mask.grid, "uint8", label)


def compare_floods(labels: Raster, accepted: Accepted | None, learnt: bool) -> Raster:
    """uint8 of `Flood`. If the version has not `learnt` from `labels`, they give only its land."""

    def compare(window: Window) -> Array:
        now = tile_at(labels, window)
        floods = np.where(now < Label.WATER, np.uint8(Flood.NONE), np.uint8(Label.OUTSIDE))
        if learnt:
            floods[now == Label.FLOODED] = Flood.ADDED
        if accepted:
            then = values_under(accepted.raster, labels.grid.part(window))
            before = np.isin(then, accepted.values)
            kept = now == Label.FLOODED if learnt else then != Flood.MISSING
            floods[before] = np.where(kept[before], Flood.KEPT, Flood.MISSING)
        return floods

    return build_raster(labels.grid, "uint8", compare)


def _draw(floods: Raster, kinds: Sequence[int]) -> IntArray:
    return draw_cells(floods, kinds, DRAWN_CELLS, 0)[0]


def _edge_pairs(
    floods: Raster, wet: IntArray, reach: int, dry_kinds: Sequence[int] = (Flood.NONE,)
) -> tuple[IntArray, IntArray]:
    """Each of these flooded cells that has dry land `reach` cells away, paired with that land."""
    grid = floods.grid
    rows, columns = np.divmod(np.tile(wet, 4), grid.width)
    rows, columns = (
        rows + np.repeat([-reach, reach, 0, 0], len(wet)),
        columns + np.repeat([0, 0, -reach, reach], len(wet)),
    )
    on_grid = (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
    wet, beside = np.tile(wet, 4)[on_grid], (rows * grid.width + columns)[on_grid]
    dry = np.isin(floods.at(beside), dry_kinds)
    return wet[dry], beside[dry]


def _auc_between(flooded: FloatArray, dry: FloatArray) -> float | None:
    flooded, dry = flooded[np.isfinite(flooded)], dry[np.isfinite(dry)]
    if not len(flooded) or not len(dry):
        return None
    return auc(np.repeat([1, 0], [len(flooded), len(dry)]), np.concatenate([flooded, dry]))


def foreseen_auc(floods: Raster, live: Raster) -> float | None:
    """How well the `live` scores foresaw the added floods."""
    added, dry = _draw(floods, [Flood.ADDED]), _draw(floods, [Flood.NONE])
    return _auc_between(*(scores_at(live, *floods.grid.centres(cells)) for cells in (added, dry)))


def measure_banks(
    floods: Raster, elevation: Raster, wet_kinds: Sequence[int], dry_kinds: Sequence[int]
) -> Banks | None:
    """How the cells of `wet_kinds` lie against those of `dry_kinds` beside them. None if too few are."""
    drawn = _draw(floods, wet_kinds)
    wet, bank = _edge_pairs(floods, drawn, BANK_CELLS, dry_kinds)
    signs = np.sign(elevation.at(bank) - elevation.at(wet))
    sloping = np.abs(signs) == 1
    if sloping.sum() < FEWEST_CELLS:
        return None
    cells, cell_of_pair = np.unique(wet[sloping], return_inverse=True)
    by_cell = np.bincount(cell_of_pair, signs[sloping]) / np.bincount(cell_of_pair)
    rows, columns = np.divmod(cells, floods.grid.width)
    blocks = rows // BLOCK_CELLS * floods.grid.width + columns // BLOCK_CELLS
    by_block = np.bincount(np.unique(blocks, return_inverse=True)[1], by_cell)
    return Banks(
        below_share=float((signs[sloping] > 0).mean()),
        lowness=float(by_block.sum() / len(drawn)),
        standard_error=float(np.linalg.norm(by_block) / len(drawn)),
    )


def leaking_layers(floods: Raster, stack: FactorStack) -> list[str]:
    """The user's layers that alone tell flooded cells from dry ones, as a copy of the record would."""
    wet, dry = _draw(floods, IN_INVENTORY), _draw(floods, [Flood.NONE])
    tests = ((_edge_pairs(floods, wet, 1), LEAKING_EDGE_AUC), ((wet, dry), LEAKING_AUC))
    return [
        factor.name
        for factor, source in zip(stack.factors, stack.sources, strict=True)
        if isinstance(source, Raster)
        and any(_separation(source, factor.kind, *cells) >= bar for cells, bar in tests)
    ]


def _separation(layer: Raster, kind: str, wet: IntArray, dry: IntArray) -> float:
    """The best AUC of the layer's order, either way, or of its classes. Gaps can trace a flood too."""
    wet, dry = np.unique(wet), np.unique(dry)
    if min(len(wet), len(dry)) < FEWEST_CELLS:
        return 0.5
    labels = np.repeat([1, 0], [len(wet), len(dry)])
    values = np.nan_to_num(layer.at(np.concatenate([wet, dry])), nan=float(np.finfo(np.float32).min))
    bounds = np.unique(values) if kind == "categorical" else np.sort(values)[:: -(-len(values) // BINS)]
    classes, count = np.searchsorted(bounds, values, side="right"), len(bounds) + 1
    # A class scores its share of floods in the other half of the cells, as many classes fit anything.
    half = np.arange(len(labels)) % 2
    flooded, cells = (np.bincount(half * count + classes, weights, 2 * count) for weights in (labels, None))
    shares = ((flooded + labels.mean()) / (cells + 1))[(1 - half) * count + classes]
    return max(0.5 + abs(auc(labels, values) - 0.5), auc(labels, shares))
