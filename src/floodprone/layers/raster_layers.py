"""A raster file as factors: a band, a stack of named bands, an index, a rainfall series or a river mask."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.errors import InputError
from floodprone.factor import Factor
from floodprone.files.products import with_conventions
from floodprone.files.rasters.bands import read_aligned, settle_crs
from floodprone.files.rasters.opening import RasterFile, open_raster
from floodprone.geo.grid import Grid
from floodprone.layers.class_codes import LARGEST_CODE
from floodprone.layers.layer import (
    MOST_GUESSED_CLASSES,
    Layer,
    are_few_whole_numbers,
    guessed_classes,
    may_be_classes,
    stated_factor,
)
from floodprone.layers.meanings import RAINFALL, Meaning, is_a_change, is_rainfall, meaning_of
from floodprone.layers.possible_values import VoidCodes, read_possible
from floodprone.layers.rainfall.series import most_rain_mm, seconds_of
from floodprone.layers.spectral import index_layer, index_of
from floodprone.notes import Note
from floodprone.recipe.layers import LayerSource
from floodprone.recipe.periods import Period
from floodprone.store.blobs import Input, Inputs

MOST_NAMED_BANDS = 64
MOST_CLASSES = 4096
# Of IMERG, TRMM, CHIRPS, ERA5 and climate models, whose files hold other variables too.
_RAIN_VARIABLES = r"precipitation(cal)?|precip|tp|pr"


def raster_layer(name: str, layer: LayerSource, inputs: Inputs, grid: Grid) -> Layer:
    layer, said = with_conventions(layer, inputs[layer.path], "layer")
    found = _read_layer(name, layer, inputs, grid)
    return replace(found, notes=found.notes + said)


def _read_layer(name: str, layer: LayerSource, inputs: Inputs, grid: Grid) -> Layer:
    given = inputs[layer.path]
    if layer.series or layer.time or layer.id:
        raise InputError(
            f"{given.name}: `series`, `time` and `id` are for gauges, and this is a raster. Remove them."
        )
    if layer.value:
        raise InputError(f"{given.name}: a raster has no columns. Choose with `band:`, in place of `value:`.")
    with open_raster(layer, given, _RAIN_VARIABLES if is_rainfall(name) or layer.statistic else None) as file:
        variable = file.tags.get("NETCDF_VARNAME", "").lower()
        several = file.count > 1 and (layer.band is None or str(layer.band).lower() == variable)
        if variable and layer.layer is None and layer.band is None:
            layer = layer.model_copy(update={"band": variable})
        if layer.index or layer.bands or (several and index_of(name, layer)):
            return index_layer(name, layer, inputs, grid)
        if (layer.start or layer.end) and not several:
            raise InputError(
                f"{given.name}: one band is no series, so `start` and `end` choose nothing. Remove them."
            )
        if layer.interpolate or (several and (layer.statistic or layer.period)):
            from floodprone.layers.rainfall.gridded import gridded_layer

            return gridded_layer(name, layer, file, grid, several)
        if layer.measures or layer.burn:
            return _mask_layer(name, layer, file, given, grid)
        bands = _named_bands(file) if several else {}
        units = {factor: file.units[band - 1] for factor, band in (bands or {name: file.band()}).items()}
    parts = [
        _band_layer(
            factor, layer.model_copy(update={"band": bands.get(factor, layer.band)}), given, grid, unit
        )
        for factor, unit in units.items()
    ]
    notes = [note for part in parts for note in part.notes]
    return Layer([part.factors[0] for part in parts], [part.rasters[0] for part in parts], None, notes)


def _named_bands(file: RasterFile) -> dict[str, int]:
    """Each band by its name, in the order of the names. Empty if any is only numbered."""
    from floodprone.layers.rainfall.conventions import band_times

    if band_times(file) is not None or file.count > MOST_NAMED_BANDS:
        raise InputError(
            f"{file.name}: its {file.count:,} bands are a series. Choose one with `band:`, or total the "
            "rainfall with `statistic: total`, `annual` or `max`."
        )
    names = [name.strip() for name in file.band_names]
    if any(re.fullmatch(r"(?i)((band|layer|lyr)[ _.]?\d+)?", name) for name in names):
        return {}
    for name, count in Counter(map(str.casefold, names)).items():
        if count > 1:
            raise InputError(
                f"{file.name}: the band name '{name}' is repeated, so its bands cannot be told apart. "
                "Rename one, or choose by number with `band:`."
            )
    return {name: names.index(name) + 1 for name in sorted(names)}


class _Codes:
    """Collects a file's own values as they are read, until there are too many to be classes."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.found: set[float] = set()

    def __call__(self, values: FloatArray) -> FloatArray:
        for part in (values[len(values) // 2], values):
            if len(self.found) <= self.most:
                # Classes come in runs, and only the first cell of each needs sorting.
                cells = part.ravel()
                starts = cells[np.append(True, cells[1:] != cells[:-1])]
                self.found.update(np.unique(starts[~np.isnan(starts)])[: self.most + 1].tolist())
        return values


def _band_layer(name: str, layer: LayerSource, given: Input, grid: Grid, unit: str) -> Layer:
    factor, guessed = stated_factor(name, layer, unit), []
    if layer.kind != "categorical":
        doubtful = may_be_classes(name, layer) and factor.unit in ("", "1")
        codes, meaning = _Codes(MOST_GUESSED_CLASSES), meaning_of([name], factor.unit)
        stated = layer.scale is not None or layer.offset is not None or is_a_change(name)
        limited = meaning if meaning and meaning.limits and not stated else None
        # An index may have been cut into classes. Curve numbers are few and whole, yet ordered.
        doubtful = doubtful and not (meaning and meaning.trend and limited)
        # Earth Engine writes 0 where it has no data.
        voids = VoidCodes(zero_is_a_code=limited is RAINFALL)
        if doubtful or not limited:
            watch = (lambda values: voids(codes(values))) if doubtful else voids
            raster, notes = read_aligned(layer, given, grid, False, watch)
        if not (doubtful and are_few_whole_numbers(np.array(list(codes.found)))):
            if limited:
                raster, notes = read_possible(layer, given, grid, _in_period(limited, factor), voids)
            if layer.nodata is None and not stated and (void := voids.found()) is not None:
                return _without_void(void, name, layer, given, grid, unit)
            return Layer([factor], [raster], None, notes)
        guessed = [guessed_classes(given.name, len(codes.found))]
    codes = _Codes(MOST_CLASSES)
    raster, notes = read_aligned(layer, given, grid, True, codes)
    if len(codes.found) > MOST_CLASSES or max(map(abs, codes.found)) > LARGEST_CODE:
        raise InputError(
            f"{given.name}: a categorical layer can have at most {MOST_CLASSES:,} classes, with codes up to "
            f"{LARGEST_CODE:,}. Merge or renumber its classes, or state `kind: continuous`."
        )
    return Layer([replace(factor, kind="categorical", unit="")], [raster], None, notes + guessed)


def _in_period(meaning: Meaning, factor: Factor) -> Meaning:
    if meaning is not RAINFALL or factor.unit not in ("", "mm") or not factor.period:
        return meaning
    most = most_rain_mm(np.array(seconds_of(Period.parse(factor.period))))
    return replace(meaning, limits=(0, round(float(most))))


def _without_void(void: float, name: str, layer: LayerSource, given: Input, grid: Grid, unit: str) -> Layer:
    found = _band_layer(name, layer.model_copy(update={"nodata": void}), given, grid, unit)
    text = f"{void:g} lies far from all its other values, and is read as nodata. `nodata:` overrules this."
    return replace(found, notes=[*found.notes, Note(given.name, "warning", text)])


def _mask_layer(name: str, layer: LayerSource, file: RasterFile, given: Input, grid: Grid) -> Layer:
    """Cells above zero are the features. For a density, each counts as one cell's width of line."""
    from floodprone.geo.lines import Pieces
    from floodprone.layers.measures import measure_marks

    settle_crs(file, grid)
    share, notes = read_aligned(layer, given, grid, False, lambda values: (values > 0).astype(np.float32))
    # A line one cell wide fills only this much of a larger cell that it crosses.
    least = 0.5 * min(1.0, float(np.sqrt(file.grid.cell_area_m2().mean() / grid.cell_area_m2().mean())))
    found = [
        np.add(np.argwhere(tile >= least), (window.row, window.column)) for window, tile in share.each_tile()
    ]
    rows, columns = np.concatenate(found).astype(np.int32).T
    if not len(rows):
        raise InputError(f"{file.name}: none of its cells on the DEM is above 0. Mark the features with 1.")
    marks = Pieces(rows, columns, np.sqrt(grid.cell_area_m2())[rows], np.zeros(len(rows), np.intp))
    return replace(
        measure_marks(name, layer, grid, layer.measures or ["distance"], marks, marks), notes=notes
    )
