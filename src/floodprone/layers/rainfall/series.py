"""A rainfall series reduced to one depth: its total, its annual total, or its largest total in a period."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, FloatArray, IntArray
from floodprone.errors import InputError
from floodprone.factor import Factor
from floodprone.layers.layer import stated_factor
from floodprone.layers.rainfall import running_totals
from floodprone.notes import Note
from floodprone.recipe.layers import LayerSource
from floodprone.recipe.periods import Period

DAY_S = 86400
MONTH_S = 365.25 * DAY_S / 12
MOST_STEPS = 20_000_000
VALUES_AT_ONCE = 1 << 22
# Codes for "no reading" that a day's rain could only just reach.
_VOIDS = (999.0, 999.9, 999.99)
_WETTEST_MM_A_MONTH = 2500
# A product marks voids with a code or two, such as 254 for cloud and 255 for sea.
MOST_VOID_CODES = 3
# A kilogram of water on a square metre is a millimetre deep.
_DEPTHS_MM = {r"mm|millimet(?:re|er)s?|kg ?(?:/ ?m2|m-2)": 1.0, "cm": 10.0, "m|met(?:re|er)s?": 1e3}
_DEPTHS_MM |= {"in|inch|inches": 25.4}


@dataclass(frozen=True)
class Reduction:
    """How a series is reduced. It counts what it meets, for `notes`.

    Parameters
    ----------
    slots : Each record's place on an even run of steps, or -1 if it is left out.
    to_mm : What turns each step's reading into millimetres.
    most_mm, most_in_all_mm : The deepest rain that each step, and the whole record, can have had.
    window : The steps in one total. The largest total is taken, and divided by `years`.
    starts : When each step begins, if the records are dated.
    accumulated : Whether the readings are running totals, if the recipe says.
    restarts : The steps at which totals start again, if the readings are of a product that may add up.
    absent : The steps that a climate model's calendar does not have.
    """

    source: str
    slots: IntArray
    to_mm: FloatArray
    most_mm: FloatArray
    most_in_all_mm: float
    window: int
    years: int
    max_gaps: float
    factor: Factor
    assumed: list[Note]
    starts: Array | None = None
    accumulated: bool | None = None
    restarts: BoolArray | None = None
    absent: BoolArray | None = None
    _met: list[tuple[int, int, int, int]] = field(default_factory=list)

    @property
    def steps(self) -> int:
        return len(self.to_mm)

    @property
    def gappy(self) -> int:
        """How many of the places met so far had readings, but too few."""
        return sum(met[1] for met in self._met)

    def apply(self, readings: FloatArray) -> FloatArray:
        """One depth for each column of (steps, places). A gap counts as the place's mean step."""
        depths = self._own_rain(readings * self.to_mm[:, None])
        # A weather model's running sums leave specks of negative rain.
        false = (depths < -0.01) | (depths > self.most_mm[:, None])
        false |= np.isin(readings, np.array(_VOIDS, readings.dtype)) & (self.most_mm[:, None] < 2500)
        missing = np.isnan(depths) | false
        self._require_possible(depths, missing)
        if self.absent is not None:
            depths, missing = depths[~self.absent], missing[~self.absent]
        steps, window = len(depths), min(self.window, len(depths))
        known, gaps = np.where(missing, 0.0, np.maximum(depths, 0)), missing.sum(axis=0)
        with np.errstate(invalid="ignore"):
            sums = np.cumsum(np.where(missing, known.sum(axis=0) / (steps - gaps), known), axis=0)
        totals = sums[window - 1 :].copy()
        totals[1:] -= sums[:-window]
        kept = gaps <= self.max_gaps * steps
        self._met.append((kept.sum(), (~kept & (gaps < steps)).sum(), gaps[kept].sum(), false.sum()))
        return np.where(kept, totals.max(axis=0) / self.years, np.nan)

    def _require_possible(self, depths: FloatArray, missing: BoolArray) -> None:
        """A code or a slip spoils a few readings. A wrong unit spoils most of the wet ones, or their sum."""
        excess = depths[depths > self.most_mm[:, None]]
        mostly = 2 * len(excess) > np.count_nonzero(depths > 0) and len(np.unique(excess)) > MOST_VOID_CODES
        if mostly or np.median(np.where(missing, 0, depths).sum(axis=0)) > self.most_in_all_mm:
            raise InputError(
                f"{self.source}: its readings reach {np.nanmax(depths):,.0f} mm in one step, and are more "
                "rain than has ever fallen. State their true `unit: UNIT`, or `scale: NUMBER`."
            )

    def _own_rain(self, depths: FloatArray) -> FloatArray:
        if self.accumulated is False or self.steps < 2:
            return depths
        step_s = 0 if self.starts is None else int((self.starts[1] - self.starts[0]).astype(np.int64))
        steps_a_day, known = step_s and DAY_S // step_s, np.where(depths < -0.1, np.nan, depths)
        restarts = self.restarts
        if self.accumulated or (restarts is not None and running_totals.add_up_between(known, restarts)):
            text = "Its readings are running totals, so each step's rain is the rise since the last."
            self.assumed.append(Note(self.source, "read" if self.accumulated else "repaired", text))
            restarts = running_totals.daily_restarts(known, steps_a_day) if restarts is None else restarts
            return running_totals.differenced(known, restarts)
        if restarts is not None and step_s > 3600 and np.nanmax(known, initial=0) > 0:
            raise InputError(
                f"{self.source}: ERA5 gives one hour's rain at each time, but these are "
                f"{step_s / 3600:g} hours apart. If hours are left out, state `unit: m/h`. If each holds its "
                "whole step, state `unit: m`."
            )
        if restarts is None and running_totals.look_accumulated(known, steps_a_day):
            raise InputError(
                f"{self.source}: its readings rise and hold as running totals do, and to add those up would "
                "count the same rain many times. State `accumulated: true` if each is the rain so far, or "
                "`accumulated: false` if each is the rain of its own step."
            )
        return depths

    def notes(self, places: str) -> list[Note]:
        kept, gappy, gaps, false = np.sum(self._met, axis=0)
        told: list[tuple[int, Literal["read", "repaired", "dropped", "warning"], str]] = [
            (1, "read", f"{self.factor.description}, at {kept:,} {places}."),
            (false, "warning", f"{false:,} readings are negative or cannot be rain, and count as missing."),
            (gappy, "dropped", f"{gappy:,} {places} lack more than {self.max_gaps:.0%} of their readings."),
            (gaps, "repaired", f"{gaps:,} missing readings were each taken as the mean of their series."),
        ]
        return list(dict.fromkeys(self.assumed)) + [
            Note(self.source, kind, text) for count, kind, text in told if count
        ]

    def too_many_gaps(self, place: str) -> InputError:
        return InputError(
            f"{self.source}: every {place} lacks more than {self.max_gaps:.0%} of its {self.steps:,} "
            "readings. "
            "Choose a fuller stretch with `start` and `end`, fill in 0 where it did not rain, or raise "
            "`max_gaps`."
        )


def _to_mm(unit: str, seconds: FloatArray, source: str) -> FloatArray:
    """What turns a reading in `unit`, a depth or a rate, into millimetres in steps of these lengths."""
    text = re.sub(r"\*\*|\^| of water( equivalent)?", "", unit.lower().replace("²", "2")).strip()
    for depth, mm in _DEPTHS_MM.items():
        rate = r"(?: ?(?:/|per ) ?(\d* ?[a-z]+)|[ .]([a-z]+)-1)?"
        if not (match := re.fullmatch(rf"(\d*\.?\d+)? ?(?:{depth}){rate}", text)):
            continue
        scale = np.full(len(seconds), mm * float(match[1] or 1))
        if not (per := match[2] or match[3]):
            return scale
        try:
            period = Period.parse(per if per[0].isdigit() else f"1{per}")
        except ValueError:
            break
        if np.isnan(seconds[0]):
            raise InputError(
                f"{source}: '{unit}' is a rate, but steps are of unknown length. Add `step: LENGTH`."
            )
        monthly = period.in_months and abs(seconds.mean() / seconds_of(period) - 1) < 0.1
        return scale if monthly else scale * seconds / seconds_of(period)
    raise InputError(
        f"{source}: '{unit}' is not a depth or rate of rain. State the readings' `unit: UNIT`, such as "
        "mm, 0.1 mm, in or mm/h."
    )


def most_rain_mm(seconds: FloatArray) -> FloatArray:
    """A quarter above the envelope of the world's record falls (Jennings 1950), or no limit."""
    envelope = 1.25 * 422 * (seconds / 3600) ** 0.475
    # Over decades, the wettest places outrun the envelope.
    return np.nan_to_num(np.maximum(envelope, _WETTEST_MM_A_MONTH * seconds / MONTH_S), nan=np.inf)


def plan_reduction(
    name: str, layer: LayerSource, times: Array | None, count: int, source: str, unit: str
) -> Reduction:
    """For `count` records, at `times` (datetime64, in any order, repeats allowed) or undated and in order."""
    step = Period.parse(layer.step) if layer.step else None
    statistic = layer.statistic or ("max" if layer.period else "total")
    if times is None and step and layer.first:
        times = _after(np.datetime64(layer.first, "s"), step, np.arange(count))
    if times is not None:
        slots, step, begin = _dated_slots(times.astype("datetime64[s]"), step, layer, source)
    elif layer.first or layer.start or layer.end:
        raise InputError(f"{source}: its bands have no dates. Give them some: `first: DATE, step: LENGTH`.")
    else:
        slots, begin = np.arange(count), None
    steps = int(slots.max()) + 1
    if step is None and statistic != "total":
        raise InputError(f"{source}: nothing says how long each reading lasts. State `step: LENGTH`.")

    years, period = 1, step.times(steps) if step else None
    if step and statistic == "annual":
        years, steps = _whole_years(step, steps, begin, source)
        slots, period = np.where(slots < steps, slots, -1), Period(12, True)
    window = steps
    if step and statistic == "max":
        period = Period.parse(layer.period or "")
        window = _steps_in(period, step, steps, source)
    elif (
        layer.period and period and abs(seconds_of(Period.parse(layer.period)) / seconds_of(period) - 1) > 0.1
    ):
        raise InputError(
            f"{source}: the {statistic} rainfall spans {period}, not `period: {layer.period}`. Remove "
            "`period`, choose dates with `start` and `end`, or use `statistic: max` for the wettest period."
        )

    seconds = np.full(steps, seconds_of(step) if step else np.nan)
    starts = None
    span = f"{steps:,} steps" + (f" of {step}" if step else "")
    if step and begin is not None:
        edges = _after(begin, step, np.arange(steps + 1))
        starts = edges[:-1]
        seconds = np.diff(edges).astype(np.float64)
        span += f" from {edges[0].astype('datetime64[D]')} to {edges[-2].astype('datetime64[D]')}"
    what = {"total": "Total", "annual": "Mean annual", "max": f"Largest {period}"}[statistic]
    factor = replace(stated_factor(name, layer), unit="mm", statistic=statistic)
    factor = replace(
        factor, period=layer.period or str(period or ""), description=f"{what} rainfall in {span}"
    )
    text = "It states no unit, so each reading is taken as a depth in mm."
    assumed = [] if unit else [Note(source, "assumed", text)]
    to_mm = _to_mm(unit or "mm", seconds, source)
    most_in_all = np.inf if layer.unit else float(most_rain_mm(seconds.sum()))
    limits = most_rain_mm(seconds), most_in_all, window, years, layer.max_gaps
    return Reduction(source, slots, to_mm, *limits, factor, assumed, starts, layer.accumulated)


def seconds_of(period: Period) -> float:
    return period.count * (MONTH_S if period.in_months else 1)


def _after(begin: np.datetime64, step: Period, counts: Array) -> Array:
    unit = "M" if step.in_months else "s"
    later = begin.astype(f"datetime64[{unit}]") + (counts * step.count).astype(f"timedelta64[{unit}]")
    return np.asarray(later.astype("datetime64[s]"))


def usual_step(times: Array) -> Period | None:
    distinct = np.unique(times)
    if len(distinct) < 2:
        return None
    seconds, months = (np.diff(distinct.astype(f"datetime64[{unit}]").astype(np.int64)) for unit in "sM")
    monthly = bool(seconds.min() >= 28 * DAY_S and months.min() > 0)
    lengths, counts = np.unique(months if monthly else seconds, return_counts=True)
    return Period(int(lengths[counts.argmax()]), monthly)


def _dated_slots(
    times: Array, step: Period | None, layer: LayerSource, source: str
) -> tuple[IntArray, Period | None, np.datetime64]:
    step = step or usual_step(times)
    days = times.astype("datetime64[D]")
    chosen = (days >= np.datetime64(layer.start or days.min())) & (
        days <= np.datetime64(layer.end or days.max())
    )
    if not chosen.any():
        raise InputError(
            f"{source}: its readings run from {days.min()} to {days.max()}, and none is between `start` "
            "and `end`. Choose dates within the record."
        )
    begin = times[chosen].min()
    ticks = times.astype("datetime64[M]" if step and step.in_months else "datetime64[s]").astype(np.int64)
    places = (ticks - ticks[chosen].min()) / (step.count if step else 1)
    slots = np.where(chosen, np.rint(places), -1).astype(np.int64)
    # A quarter of a step lets through a reading taken late, or in summer time.
    if (uneven := chosen & (np.abs(places - slots) > 0.25)).any() or slots.max() >= MOST_STEPS:
        odd = times[uneven][0] if uneven.any() else times[chosen].max()
        raise InputError(
            f"{source}: the reading at {odd} does not fit steps of {step} from {begin}. Correct it, or "
            "state the true `step`."
        )
    return slots, step, begin


def _whole_years(step: Period, steps: int, begin: np.datetime64 | None, source: str) -> tuple[int, int]:
    """The whole years in a record, and their steps. Part of a year would favour one season."""
    length = seconds_of(step)
    # A year on a 360-day calendar ends on 30 December.
    years = int((steps * length + 2 * DAY_S) // (12 * MONTH_S))
    if not years:
        raise InputError(
            f"{source}: the record spans {step.times(steps)}, and an annual total needs a whole year. "
            "Use `statistic: total`, or a longer record."
        )
    span_s = years * 12 * MONTH_S
    if begin is not None and not step.in_months:
        span_s = float(np.diff(_after(begin, Period(12, True), np.array([0, years])))[0].astype(np.int64))
    return years, min(steps, round(span_s / length))


def _steps_in(period: Period, step: Period, steps: int, source: str) -> int:
    window = seconds_of(period) / seconds_of(step)
    # Months hold no fixed number of days, so the nearest number will do.
    if period.in_months and not step.in_months:
        window = round(window)
    if window < 1 or abs(window - round(window)) > 1e-9 or round(window) > steps:
        raise InputError(
            f"{source}: a total over {period} cannot be made from {steps:,} readings of {step} each. "
            "Choose a `period` that is a whole number of steps, and no longer than the record."
        )
    return round(window)
