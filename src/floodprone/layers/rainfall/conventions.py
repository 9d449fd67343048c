"""What ERA5, CHIRPS and climate models mean by the times and units of their bands."""

import re
from dataclasses import dataclass, replace

import numpy as np

from floodprone.compute.arrays import Array, FloatArray, IntArray
from floodprone.errors import InputError
from floodprone.files.rasters.opening import RasterFile
from floodprone.geo.grid import Window
from floodprone.layers.rainfall.series import DAY_S, Reduction, plan_reduction, usual_step
from floodprone.notes import Note
from floodprone.recipe.layers import LayerSource
from floodprone.recipe.periods import Period

_DATED = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-._/]?(\d\d)(?:[-._/]?(\d\d)(?:[T _.](\d\d)(?:[:.]?(\d\d))?)?)?(?!\d)"
)
# The days on which the parts of a month begin. The last part runs to the month's end.
_PARTS_OF_MONTH = {"dekad": (1, 11, 21), "pentad": (1, 6, 11, 16, 21, 26)}
_LACKED_DAYS = {"noleap": "02-29", "365_day": "02-29", "360_day": "-31"}
# As a daily mean this would be 11 m a year, so monthly values above it have been added up already.
_WETTEST_DAILY_MEAN_M = 0.03


@dataclass(frozen=True)
class BandSeries:
    """Each of the plan's records is one of `bands` times its `shares`."""

    plan: Reduction
    bands: IntArray
    shares: FloatArray


def band_times(file: RasterFile) -> Array | None:
    """From the file's time axis, or from band names such as 2020-01-31 or X2020.01.31."""
    if file.times:
        return np.array(file.times, "datetime64[s]")
    found = [_DATED.search(name) for name in file.band_names]
    try:
        spelt = [f"{m[1]}-{m[2]}-{m[3] or '01'}T{m[4] or '00'}:{m[5] or '00'}" for m in found if m]
        return np.array(spelt, "datetime64[s]") if len(set(spelt)) == file.count else None
    except ValueError:
        return None


def plan_bands(name: str, layer: LayerSource, file: RasterFile, window: Window) -> BandSeries:
    """`window` holds the file's cells that bear on the map."""
    (starts, calendar), unit, said = file.time_axis(), file.units[0], []
    times = np.array(starts, "datetime64[s]") if starts else band_times(file)
    bands: IntArray = np.arange(1, file.count + 1)
    shares: FloatArray = np.ones(file.count, np.float32)
    step = None if times is None else usual_step(times)
    era5 = _is_era5(file)
    hourly = bool(era5 and step and not step.in_months and step.count < DAY_S)
    if hourly and not starts and times is not None and step:
        times = times - np.timedelta64(step.count, "s")
        said.append("As in ERA5, each time is the end of its reading.")
    if era5 and step == Period(1, True) and not layer.unit and _mean(file, window) < _WETTEST_DAILY_MEAN_M:
        unit = "m/day"
        said.append("As in ERA5's monthly means, its unit 'm' means metres a day.")
    if times is not None and not layer.step and (part := _part_of_month(times)):
        unit = re.sub(rf" ?(/|per) ?{part}", "", unit)
        bands, shares, times = _by_day(file.name, layer, times, part)
        shares = np.ones_like(shares) if re.search(r"/ ?[dhs]|per |-1", unit) else shares
        said.append(f"Each {part}'s rain is spread evenly over its days.")
    plan = plan_reduction(name, layer, times, len(bands), file.name, unit)
    plan.assumed.extend(Note(file.name, "assumed", text) for text in said)
    if plan.starts is not None:
        days = plan.starts.astype("datetime64[D]")
        if hourly and not layer.unit:
            plan = replace(plan, restarts=plan.starts == days)
        if calendar in _LACKED_DAYS:
            absent = np.char.endswith(days.astype(str), _LACKED_DAYS[calendar])
            absent[plan.slots[plan.slots >= 0]] = False
            plan = replace(plan, absent=absent)
    return BandSeries(plan, bands, shares)


def _is_era5(file: RasterFile) -> bool:
    """Its total precipitation is called tp, and is in metres."""
    names = file.tags.get("NETCDF_VARNAME", ""), file.tags.get("long_name", ""), file.band_names[0]
    named = any(re.search(r"(?i)^tp$|total[ _]precipitation$", name) for name in names)
    return named and file.tags.get("units", file.units[0]) == "m"


def _mean(file: RasterFile, window: Window) -> float:
    corner = Window(window.row, window.column, 16, 16).overlap(window)
    values = np.array([file.sample(band, corner) for band in range(1, min(file.count, 12) + 1)])
    return float(np.nansum(values) / max(np.isfinite(values).sum(), 1))


def _days_of_month(times: Array) -> IntArray:
    return (times.astype("datetime64[D]") - times.astype("datetime64[M]")).astype(np.int64) + 1


def _part_of_month(times: Array) -> str | None:
    days = set(_days_of_month(times).tolist())
    if len(days) < 3 or len(np.unique(times.astype("datetime64[D]"))) < len(times):
        return None
    return next((part for part, firsts in _PARTS_OF_MONTH.items() if days <= set(firsts)), None)


def _by_day(name: str, layer: LayerSource, times: Array, part: str) -> tuple[IntArray, FloatArray, Array]:
    """A record for every day: its band, its share of that band, and its date."""
    firsts, days = _PARTS_OF_MONTH[part], times.astype("datetime64[D]")
    usual = firsts[1] - firsts[0]
    if layer.period and not (period := Period.parse(layer.period)).in_months and period.count < usual * DAY_S:
        raise InputError(
            f"{name}: a total over {period} cannot be made from {part}s of {usual} days. Choose a longer "
            "`period`, or give daily rainfall."
        )
    to_month_end = ((times.astype("datetime64[M]") + 1).astype("datetime64[D]") - days).astype(np.int64)
    lengths = np.where(_days_of_month(times) == firsts[-1], to_month_end, usual)
    each_day = np.concatenate([day + np.arange(length) for day, length in zip(days, lengths, strict=True)])
    bands = np.repeat(np.arange(1, len(times) + 1), lengths)
    return bands, np.repeat(1 / lengths, lengths).astype(np.float32), each_day
