"""Which places become samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, FloatArray, IntArray, concatenated, rows_of
from floodprone.compute.splitmix import STEP, mix
from floodprone.errors import InputError
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import LAND, NOT_FLOODED, Inventory, Label
from floodprone.recipe.settings import Reserve, SamplingSettings
from floodprone.samples.units import Units

AUTO_FLOODED_SAMPLES = 8000
POPULATION_SIZE = 10_000


@dataclass(frozen=True)
class Draw:
    """Cells, with each one's label, event and the ground in m² that it stands for."""

    cells: IntArray
    labels: IntArray
    events: IntArray
    area_m2: FloatArray


def random_keys(ids: IntArray, seed: int) -> Array:
    """A uniform uint64 for each id that depends on nothing else, so not on tiles or on order."""
    return mix((ids.astype(np.uint64) + salt_of(seed)) * STEP)


def salt_of(seed: int) -> np.uint64:
    return np.uint64((seed + 1) * 0xD1342543DE82EF95 % 2**64)


def _drawn(ids: IntArray, count: int, seed: int) -> IntArray:
    """Positions of the `count` ids with the lowest keys."""
    if len(ids) <= count:
        return np.arange(len(ids))
    return np.argpartition(random_keys(ids, seed), count)[:count]


def reserved(reserve: Reserve, x: FloatArray, y: FloatArray) -> BoolArray:
    """Whether each point, in the map's CRS, lies in a reserved block."""
    column, row = (np.floor(np.asarray(v) / reserve.block).astype(np.int64) for v in (x, y))
    return np.asarray(random_keys((row << 32) + column, reserve.seed) / 2.0**64 < reserve.share)


def draw_cells(
    labels: Raster,
    wanted: Sequence[int],
    count: int,
    seed: int,
    barred: Callable[[IntArray], BoolArray] | None = None,
) -> tuple[IntArray, float]:
    """Up to `count` cells drawn evenly from those with a wanted label, rising, and all their m²."""
    from floodprone.samples.candidates import candidates

    grid = labels.grid
    is_wanted = np.isin(np.arange(256), wanted)
    kept, row_counts = np.empty(0, np.int64), np.zeros(grid.height, np.int64)
    highest_key = np.uint64(2**64 - 1)
    for window, tile in labels.each_tile():
        cells, counts = candidates(tile, window, grid.width, is_wanted, seed, highest_key)
        row_counts[window.slices[0]] += counts
        kept = np.concatenate([kept, cells[~barred(cells)] if barred else cells])
        if len(kept) > count:
            kept = kept[_drawn(kept, count, seed)]
            highest_key = random_keys(kept, seed).max(initial=0)
    return np.sort(kept), float(row_counts @ grid.cell_area_m2())


def _uniform(cells: IntArray, area_m2: float, label: int, event: int) -> Draw:
    def column(value: float, dtype: type) -> Array:
        return np.full(len(cells), value, dtype)

    share_m2 = area_m2 / max(len(cells), 1)
    return Draw(cells, column(label, np.int8), column(event, np.int16), column(share_m2, np.float64))


def _draw_patches(
    labels: Raster, count: int, seed: int, barred: Callable[[IntArray], BoolArray] | None, event: int
) -> Draw:
    from floodprone.samples.patches import one_cell_each

    cells, area_m2 = one_cell_each(labels, seed)
    free = np.flatnonzero(~barred(cells)) if barred else np.arange(len(cells))
    # Under the same seed a large patch would be drawn first, since the least of its keys is lower.
    kept = np.sort(free[_drawn(cells[free], count, seed + 1)])
    scale = area_m2.sum() / max(area_m2[kept].sum(), 1e-9)
    return replace(_uniform(cells[kept], 0.0, 1, event), area_m2=area_m2[kept] * scale)


def _flooded_wanted(settings: SamplingSettings) -> int:
    return AUTO_FLOODED_SAMPLES if settings.size == "auto" else settings.size


def _dry_wanted(settings: SamplingSettings, flooded: int) -> int:
    return max(round(flooded * settings.ratio), 1)


def draw_samples(
    inventory: Inventory,
    settings: SamplingSettings,
    by_event: bool,
    reserve: Reserve | None,
    seed: int,
    fewest_dry: int = 0,
) -> Draw:
    """Flooded cells and `ratio` times as many others, or `fewest_dry`. Each cell is drawn at most once."""
    grid = inventory.labels.grid
    if by_event and len(inventory.events) < 2:
        raise InputError(
            f"{inventory.name}: `validation.scheme: events` holds out one flood at a time, but there is "
            "only one. List several under `floods`, or use the spatial scheme."
        )
    barred = (lambda cells: reserved(reserve, *grid.centres(cells))) if reserve else None
    sources = dict(enumerate(e.labels for e in inventory.events)) if by_event else {-1: inventory.labels}
    draws = []
    for event, labels in sources.items():
        count, salt = -(-_flooded_wanted(settings) // len(sources)), seed + ((event + 1) << 32)
        if settings.per_polygon:
            flooded = _draw_patches(labels, count, salt, barred, event)
        else:
            flooded = _uniform(*draw_cells(labels, [Label.FLOODED], count, salt, barred), 1, event)
        count = max(_dry_wanted(settings, len(flooded.cells)), fewest_dry // len(sources))
        draws += [flooded, _uniform(*draw_cells(labels, NOT_FLOODED, count, salt, barred), 0, event)]
    drawn = concatenated(draws)
    # A cell drawn for several events goes to one of them at random, so none is left without samples.
    order = np.argsort(random_keys(np.arange(len(drawn.cells)), seed))
    return rows_of(drawn, order[np.unique(drawn.cells[order], return_index=True)[1]])


def draw_population(mask: Raster, seed: int) -> Draw:
    """Land cells drawn evenly, whatever is known of them."""
    return _uniform(*draw_cells(mask, LAND, POPULATION_SIZE, seed + (1 << 62)), -1, -1)


def draw_rows(units: Units, settings: SamplingSettings, reserve: Reserve | None, seed: int) -> Units:
    """Samples from a table. All its labelled rows serve unless `size` or `ratio` is changed."""
    open_rows = ~reserved(reserve, units.x, units.y) if reserve else np.ones(len(units), bool)
    flooded, dry = (np.flatnonzero(open_rows & (units.labels == label)) for label in (1, 0))
    if settings.size != "auto" or settings.ratio != 1:
        flooded = flooded[_drawn(units.ids[flooded], _flooded_wanted(settings), seed)]
        dry = dry[_drawn(units.ids[dry], _dry_wanted(settings, len(flooded)), seed)]
    samples = units.take(np.sort(np.concatenate([flooded, dry])))
    area_m2 = samples.area_m2.astype(np.float64)
    for label, rows in ((1, flooded), (0, dry)):
        area_m2[samples.labels == label] *= np.sum(units.labels == label) / max(len(rows), 1)
    return replace(samples, area_m2=area_m2)
