"""From fitted models to rasters of scores, classes, uncertainty and applicability."""

import threading
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import LAND, Label
from floodprone.layers.stack import FactorStack
from floodprone.maps.applicability.domain import Domain
from floodprone.maps.applicability.transfer import TransferCheck
from floodprone.maps.classes import class_breaks, class_names, classify
from floodprone.maps.flood_sizes import ClassBounds
from floodprone.maps.output_layers import layer_of, score_rasters
from floodprone.maps.outputs import Maps, Surface
from floodprone.recipe.settings import ClassSettings
from floodprone.samples.drawing import draw_cells
from floodprone.samples.units import Units
from floodprone.store.blobs import Stored
from floodprone.tasks.task import task
from floodprone.validation.calibration import calibrate

if TYPE_CHECKING:
    from floodprone.maps.scoring import Scorer
    from floodprone.training.fitted import FittedModel

# One tile of each raster, by name.
Tiles = dict[str, Stored[Array]]

# A map of up to this many cells is classed on all of them, and a larger one on an even sample.
BREAKS_SAMPLE = 1 << 18
_loading = threading.Lock()
_last_loaded: "dict[object, FittedModel]" = {}


@dataclass(frozen=True)
class MappedModels:
    """The models to map, by name, with the committee and domain of the first."""

    models: "dict[str, Stored[FittedModel]]"
    committee: "list[Stored[FittedModel]]"
    domain: Domain
    transfer: TransferCheck | None = None

    def scorer(self) -> "Scorer":
        from floodprone.maps.scoring import Scorer

        loaded = _shared([*self.models.values(), *self.committee])
        models, committee = loaded[: len(self.models)], loaded[len(self.models) :]
        names = score_rasters(list(self.models)).values()
        return Scorer(dict(zip(names, models, strict=True)), committee, self.domain, self.transfer)


def _shared(models: "list[Stored[FittedModel]]") -> "list[FittedModel]":
    """Every tile scores with the same models, so a process loads and holds them once."""
    keys = [model.reference["digest"] if model.reference else model for model in models]
    with _loading:
        for key in _last_loaded.keys() - keys:
            del _last_loaded[key]
        for key, model in zip(keys, models, strict=True):
            _last_loaded[key] = _last_loaded.get(key) or model.get()
        return [_last_loaded[key] for key in keys]


@task("prediction")
def score_cells(mapped: MappedModels, stack: FactorStack, mask: Raster) -> dict[str, Raster]:
    """Each model's scores, uncertainty and applicability, by name."""
    return _gather(mask, [_score_tile(mapped, stack, mask, index) for index in range(len(mask.grid.tiles()))])


@task("prediction")
def _score_tile(mapped: MappedModels, stack: FactorStack, mask: Raster, index: int) -> Tiles:
    layers = mapped.scorer().of_window(stack, mask, mask.grid.tiles()[index])
    return {name: Stored(values) for name, values in layers.items()}


@task("prediction")
def score_units(mapped: MappedModels, units: Units) -> dict[str, Array]:
    """As `score_cells`, for each row."""
    return mapped.scorer().of_rows(np.ascontiguousarray(units.values.T))


@task("prediction")
def paint_units(columns: dict[str, Array], rows: Raster, mask: Raster) -> dict[str, Raster]:
    """Each column as a raster, where `rows` gives every cell's row."""
    return _gather(mask, [_paint_tile(columns, rows, mask, index) for index in range(len(mask.grid.tiles()))])


@task("prediction")
def _paint_tile(columns: dict[str, Array], rows: Raster, mask: Raster, index: int) -> Tiles:
    row, count = rows.tile(index), len(columns["susceptibility"])
    row = np.where((mask.tile(index) < Label.WATER) & (row >= 0) & (row < count), row, -1)
    return {
        name: Stored(np.append(column, layer_of(name).blank((1,)))[row]) for name, column in columns.items()
    }


@task("prediction")
def _gather(mask: Raster, tiles: list[Tiles]) -> dict[str, Raster]:
    return {
        name: Raster.from_tiles(mask.grid, layer_of(name).dtype, [tile[name] for tile in tiles])
        for name in tiles[0]
    }


@task("prediction")
def make_maps(
    models: list[str],
    rasters: dict[str, Raster],
    labels: Raster,
    settings: ClassSettings,
    columns: dict[str, Array] | None,
    bounds: dict[str, ClassBounds],
) -> Maps:
    """`rasters` are those of `score_cells`. Given `columns`, classes are cut on units and not on cells.

    A model that has no `bounds` is classed by `settings`.
    """
    names, surfaces = score_rasters(models), []
    for model, name in names.items():
        raster, units = rasters[name], None
        if model in bounds:
            own = bounds[model]
        elif columns:
            own = ClassBounds(class_breaks(columns[name], settings))
        else:
            cells, _ = draw_cells(labels, LAND, BREAKS_SAMPLE, seed=0)
            own = ClassBounds(class_breaks(raster.at(cells), settings))
        if columns:
            counts = np.bincount(classify(columns[name], own.breaks), minlength=256)
            units = counts[1 : len(own.breaks) + 1].tolist()
        tiles = [_class_tile(raster, labels, own.breaks, index) for index in range(len(raster.grid.tiles()))]
        surfaces.append(_surface(model, raster, own, tiles, units))
    others = {name: raster for name, raster in rasters.items() if name not in names.values()}
    return Maps(surfaces, others, _applicable_share(rasters["applicability"]))


@task("prediction")
def calibrate_scores(scores: Raster, knots: list[list[float]]) -> Raster:
    def calibrated(index: int) -> Array:
        return calibrate(scores.tile(index), knots)

    tiles = [Stored.deferred(partial(calibrated, index)) for index in range(len(scores.grid.tiles()))]
    return Raster.from_tiles(scores.grid, "float32", tiles)


@task("prediction")
def _class_tile(
    scores: Raster, labels: Raster, breaks: list[float], index: int
) -> tuple[Stored[Array], FloatArray]:
    """The tile's classes, and for each class its cells, its m² and its flooded m²."""
    classes, flooded = classify(scores.tile(index), breaks), labels.tile(index) == Label.FLOODED
    area_m2, totals = scores.grid.cell_area_m2(scores.grid.tiles()[index]), []
    for number in range(1, len(breaks) + 1):
        members = classes == number
        by_row = members.sum(axis=1, dtype=np.int32), (members & flooded).sum(axis=1, dtype=np.int32)
        totals.append([by_row[0].sum(), by_row[0] @ area_m2, by_row[1] @ area_m2])
    return Stored(classes), np.array(totals, np.float64).T


@task("prediction")
def _surface(
    name: str,
    scores: Raster,
    bounds: ClassBounds,
    tiles: list[tuple[Stored[Array], FloatArray]],
    units: list[int] | None,
) -> Surface:
    classes = Raster.from_tiles(scores.grid, "uint8", [tile for tile, _ in tiles])
    cells, area_m2, flooded_m2 = np.sum([totals for _, totals in tiles], axis=0).tolist()
    return Surface(
        name,
        scores,
        classes,
        bounds.breaks,
        class_names(len(bounds.breaks)),
        [int(count) for count in cells],
        area_m2,
        flooded_m2,
        units,
        bounds.meanings,
    )


@task("prediction")
def _applicable_share(applicability: Raster) -> float:
    counts = [
        (np.count_nonzero(tile == 1), np.count_nonzero(tile <= 1)) for _, tile in applicability.each_tile()
    ]
    inside, land = np.sum(counts, axis=0)
    return float(inside / max(land, 1))
