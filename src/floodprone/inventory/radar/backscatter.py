"""A radar file as one filtered band: decibels if it is calibrated, or else its own stretched values."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.errors import InputError
from floodprone.files.rasters.bands import read_onto
from floodprone.files.rasters.opening import SAMPLED_SIDE, RasterFile
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster
from floodprone.inventory.radar.speckle import lee_filter, window_mean
from floodprone.inventory.radar.water_threshold import Levels
from floodprone.notes import Note
from floodprone.recipe.radar import RadarSettings

SAMPLED_CELLS = 250_000
# Far below the sensor's own noise, so it is the dark border of a swath, and not water.
FLOOR_DB = -40.0
# Land returns about 7 dB less across polarisations (VH, HV) than along them (VV, HH).
BRIGHTEST_WATER_DB = {"like": -15.0, "cross": -20.0}
SURELY_WATER_DB = {"like": -20.0, "cross": -27.0}
BRIGHT_CROSS_POLARISED_DB = -12.5
LEAST_CONTRAST_DB = 5.0
# What amplitude looks like when it is taken for power.
_DARKEST_AMPLITUDE_DB, _DIMMEST_AMPLITUDE_DB, _BRIGHTEST_LAND_DB, _LEAST_SPECKLE_DB = -18.5, -11.0, -5.0, 1.4
_SCALES = {
    "db": "decibels",
    "linear": "linear power",
    "amplitude": "amplitude",
    "stretched": "stretched values",
}


@dataclass(frozen=True)
class Scene:
    """Below `surely_water` a cell is water even where no shore shows. It is None unless calibrated."""

    name: str
    values: Raster
    levels: Levels
    surely_water: float | None
    notes: list[Note]


def polarisations(file: RasterFile) -> dict[int, str]:
    """The bands to read, each with 'VV', 'VH', 'HH', 'HV' or, where its name does not say, ''."""
    found = [re.search(r"(?<![a-z])[vh]{2}(?![a-z])", name.lower()) for name in file.band_names]
    named = {band: match[0].upper() for band, match in enumerate(found, 1) if match}
    if file.source.band is None and named and len(set(named.values())) == len(named):
        return named
    if file.source.band is None and file.count == 2 and not any(file.band_names) and file.dtype != "uint8":
        # A second band may be a mask of the swath or of shadow.
        return {band: "" for band in (1, 2) if not _is_mask(file, band)} or {1: ""}
    band = file.band()
    return {band: named.get(band, "")}


def _is_mask(file: RasterFile, band: int) -> bool:
    values = file.sample(band)
    known = values[~np.isnan(values)]
    return bool(len(known) and (known == np.rint(known)).all() and len(np.unique(known)) <= 4)


def read_scene(file: RasterFile, bands: dict[int, str], grid: Grid, settings: RadarSettings) -> Scene:
    """Two polarisations are averaged in decibels, which parts water from land better than either."""
    if settings.threshold is not None and len(bands) > 1:
        raise InputError(
            f"{file.name}: a stated threshold suits one polarisation. Choose its `band`, such as VH."
        )
    rasters = [read_onto(file, band, grid, categorical=False) for band in bands]
    samples = [_sample(raster) for raster in rasters]
    if not all(map(len, samples)):
        raise InputError(
            f"{file.name}: it holds nothing but zeros and nodata over the ground to be mapped. Check its "
            "band "
            "and its extent."
        )
    scale = settings.scale or _scale_of(file, samples[0])
    for sample in samples if scale != "stretched" else ():
        _require_calibrated(file.name, sample, scale)
    if scale == "linear" and not settings.scale:
        _require_power(file.name, rasters[0], samples[0])

    def filtered(window: Window) -> FloatArray:
        parts = [raster.read(window.grown(settings.window // 2)) for raster in rasters]
        if scale == "stretched":
            return np.mean([window_mean(part, settings.window) for part in parts], axis=0)
        powers = [lee_filter(_power(part, scale), settings.window, settings.looks) for part in parts]
        decibels = np.mean([_decibels(power) for power in powers], axis=0)
        return np.where(decibels < FLOOR_DB, np.float32("nan"), decibels)

    values = build_raster(grid, "float32", filtered)
    which = " and ".join(kind or f"band {band}" for band, kind in bands.items())
    how = "mean" if scale == "stretched" else "Lee"
    text = f"Read {which} as {_SCALES[scale]}, with a {settings.window} x {settings.window} {how} filter."
    notes = [*file.account(next(iter(bands))), Note(file.name, "read" if settings.scale else "assumed", text)]
    if scale == "stretched":
        low, high = (
            (0.0, 255.0) if file.dtype == "uint8" else np.percentile(samples[0], [0.01, 99.9]).tolist()
        )
        span = (high - low) or 1.0
        return Scene(file.name, values, Levels(low, low + span, low + 0.4 * span, 0.25 * span), None, notes)
    kinds = list(map(partial(_kind, scale), bands.values(), samples))
    brightest, surely = (
        float(np.mean([db[k] for k in kinds])) for db in (BRIGHTEST_WATER_DB, SURELY_WATER_DB)
    )
    return Scene(file.name, values, Levels(FLOOR_DB, 10.0, brightest, LEAST_CONTRAST_DB), surely, notes)


def _sample(raster: Raster) -> FloatArray:
    """An even sample of the cells, without the zeros that fill the ground beyond a swath."""
    step = max(1, int((raster.grid.size / SAMPLED_CELLS) ** 0.5))
    parts = [tile[-w.row % step :: step, -w.column % step :: step].ravel() for w, tile in raster.each_tile()]
    values = np.concatenate(parts)
    return values[np.abs(values) > 0]


def _scale_of(file: RasterFile, sample: FloatArray) -> str:
    if np.median(sample) < 0:
        return "db"
    return "stretched" if file.dtype == "uint8" and file.scales[0] == 1 else "linear"


def _require_calibrated(name: str, sample: FloatArray, scale: str) -> None:
    middle = np.median(sample, keepdims=True)
    if not FLOOR_DB < _decibels(_power(middle, scale))[0] < 3:
        raise InputError(
            f"{name}: its median value, {middle[0]:.4g}, is not calibrated backscatter in {_SCALES[scale]}. "
            "Calibrate it to sigma or gamma nought, or state its scale: db, linear, amplitude, or stretched "
            "for an image that is only brighter and darker."
        )


def _require_power(name: str, raster: Raster, sample: FloatArray) -> None:
    """Amplitude is the root of power, so taken for power it is too bright, and has half the speckle."""
    dark, bright = _decibels(np.maximum(np.quantile(sample, [0.02, 0.75]), 1e-6))
    if dark < _DARKEST_AMPLITUDE_DB or bright < _DIMMEST_AMPLITUDE_DB:
        return
    decibels = _decibels(_power(raster.read(raster.grid.middle(SAMPLED_SIDE)), "linear"))
    speckle = np.abs(decibels[:, 3:] - decibels[:, :-3])
    if bright > _BRIGHTEST_LAND_DB or not np.nanmedian(np.append(speckle, 0)) > _LEAST_SPECKLE_DB:
        raise InputError(
            f"{name}: its values could be amplitude or linear power, and as power they show nothing dark "
            "enough to be water. State `radar.scale: amplitude` or `radar.scale: linear`."
        )


def _power(values: FloatArray, scale: str) -> FloatArray:
    """Exact zeros lie beyond the swath. Noise removal can leave dark water a little below zero."""
    with np.errstate(over="ignore"):
        power = np.exp(values * np.float32(np.log(10) / 10)) if scale == "db" else values
    power = np.clip(power * power if scale == "amplitude" else power, 1e-6, 1e6)
    return np.where(values == 0, np.float32("nan"), power)


def _decibels(power: FloatArray) -> FloatArray:
    return np.asarray(10 * np.log10(power))


def _kind(scale: str, polarisation: str, sample: FloatArray) -> str:
    """Where the file does not say, a band whose brighter land is still dim is cross-polarised."""
    if polarisation:
        return "like" if polarisation[0] == polarisation[1] else "cross"
    bright = _decibels(_power(np.quantile(sample, [0.85]).astype(np.float32), scale))[0]
    return "cross" if bright < BRIGHT_CROSS_POLARISED_DB else "like"
