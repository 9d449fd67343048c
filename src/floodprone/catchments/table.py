"""A survey of catchments as a table of units."""

from dataclasses import replace

import numpy as np

from floodprone.catchments.polygons import Polygons
from floodprone.catchments.runoff import Storm, concentration_time, peak_discharge
from floodprone.catchments.survey import Survey
from floodprone.catchments.zonal import ClassAreas
from floodprone.compute.arrays import FloatArray, IntArray
from floodprone.errors import InputError
from floodprone.factor import Factor
from floodprone.geo.grid import Grid
from floodprone.inventory.labels import LAND, NOT_FLOODED, Label
from floodprone.notes import Note
from floodprone.recipe.catchments import CatchmentSettings
from floodprone.samples.units import Units

OWN_FACTORS = {
    factor.name: factor
    for factor in (
        Factor("area", "continuous", "km²", "Area of the catchment", "catchment size"),
        Factor("flow_length", "continuous", "m", "Longest flow path", "catchment size"),
        Factor("shape_width", "continuous", "m", "Area over the longest flow path", "catchment shape"),
        Factor(
            "shape_factor", "continuous", "", "Area over the longest flow path squared", "catchment shape"
        ),
        Factor("concentration_time", "continuous", "min", "Time of concentration (Kirpich)", "runoff"),
        Factor("peak_discharge", "continuous", "m³/s/km²", "Peak discharge of the storm (SCS)", "runoff"),
    )
}
_CURVE_NUMBER = Factor("curve_number", "continuous", "", "Mean SCS curve number", "runoff")
# A catchment is called dry only if this share of its land was seen, or stands in for dry land.
_SEEN_SHARE = 0.5
_WELL_COVERED = 0.8


def tabulate(
    settings: CatchmentSettings,
    storm: Storm,
    factors: list[Factor],
    survey: Survey,
    polygons: Polygons | None,
    grid: Grid,
) -> tuple[Units, IntArray, list[Note]]:
    """The catchments that have land to map, their numbers in the survey, and what to tell the user.

    The survey's labels are the mask's, then the whole inventory's and each event's, if there are any.
    """
    count = len(survey.cells)
    of_mask, *of_floods = survey.labels
    land_m2 = of_mask.covered(count, *LAND) * survey.unit_m2
    kept = np.flatnonzero(land_m2 > 0)
    source = polygons.source if polygons else "catchments"
    if not len(kept):
        raise InputError(
            f"{source}: no catchment holds a cell of land to map. Check `area` and the polygons' CRS, "
            "or use a finer DEM or a smaller `stream_area_km2`."
        )
    with np.errstate(invalid="ignore", divide="ignore"):
        cell_m2 = survey.area_m2 / survey.cells
        area_m2 = polygons.cells * cell_m2 if polygons else survey.area_m2
        columns = _columns(settings, storm, factors, survey, area_m2, np.sqrt(cell_m2))
    labels, events = _labels(of_floods, count, settings.flooded_share)
    rows, across = survey.rows[kept], survey.columns[kept]
    units = Units(
        polygons.rows[kept] if polygons else np.arange(1, len(kept) + 1),
        grid.west + (across + 0.5) * grid.x_step,
        grid.north - (rows + 0.5) * grid.y_step,
        *grid.ground_positions_m((np.rint(rows) * grid.width + np.rint(across)).astype(np.int64)),
        land_m2[kept],
        labels[kept],
        events[kept],
        np.stack([values[kept] for _, values in columns], axis=1, dtype=np.float32),
        [factor for factor, _ in columns],
        grid.crs,
    )
    if polygons:
        notes = _cover_notes(polygons, survey, kept)
    else:
        text = (
            f"Delineated {len(kept):,} catchments (median {np.median(area_m2[kept]) / 1e6:.3g} km²), "
            f"one for each reach of the streams that drain {settings.stream_area_km2:g} km² "
            "(`catchments.stream_area_km2`). Slivers that drain straight off the DEM are not mapped."
        )
        notes = [Note(source, "assumed", text)]
    if of_floods:
        flooded, dry, unknown = (int((units.labels == label).sum()) for label in (1, 0, -1))
        text = f"{flooded:,} catchments flooded, {dry:,} did not, and {unknown:,} were not observed."
        if flooded > dry and not settings.flooded_share:
            text += " One flooded cell counts: set `catchments.flooded_share` to ask for more."
        notes.append(Note(source, "read", text))
    return units, kept, notes


def _columns(
    settings: CatchmentSettings,
    storm: Storm,
    factors: list[Factor],
    survey: Survey,
    area_m2: FloatArray,
    cell_m: FloatArray,
) -> list[tuple[Factor, FloatArray]]:
    count = len(area_m2)
    columns = {
        factor.name: (
            replace(factor, description=f"{factor.description or factor.name}, over the catchment"),
            survey.means[factor.name]
            if factor.name in survey.means
            else survey.classes[factor.name].majority(count),
        )
        for factor in factors
    }
    length_m = np.maximum(survey.length_m, cell_m)
    minutes = concentration_time(length_m, survey.fall_m)
    own = {
        "area": area_m2 / 1e6,
        "flow_length": length_m,
        "shape_width": area_m2 / length_m,
        "shape_factor": area_m2 / length_m**2,
        "concentration_time": minutes,
    }
    curve = np.full(count, np.nan if isinstance(storm.curve_number, str | None) else storm.curve_number)
    if isinstance(storm.curve_number, str):
        curve = _curve_numbers(columns[storm.curve_number][0], settings.curve_numbers, survey)
        if storm.curve_number in survey.classes or storm.curve_number == _CURVE_NUMBER.name:
            columns[_CURVE_NUMBER.name] = (_CURVE_NUMBER, curve)
    if storm.depth is not None and storm.hours and storm.curve_number is not None:
        depth = survey.means[storm.depth] if isinstance(storm.depth, str) else np.full(count, storm.depth)
        own["peak_discharge"] = peak_discharge(depth * storm.to_mm, storm.hours, curve, minutes)
    return [*columns.values(), *((OWN_FACTORS[name], values) for name, values in own.items())]


def _curve_numbers(layer: Factor, by_class: dict[str, float], survey: Survey) -> FloatArray:
    """Each catchment's mean, from a layer of curve numbers or from one of classes."""
    if areas := survey.classes.get(layer.name):
        codes, positions = np.unique(areas.codes, return_inverse=True)
        keys = [str(int(code)) for code in codes]
        names = [(layer.labels or {}).get(key, key) for key in keys]
        numbers = [
            by_class.get(name, by_class.get(key, np.nan)) for key, name in zip(keys, names, strict=True)
        ]
        if layer.name == _CURVE_NUMBER.name and not by_class and not layer.labels:
            numbers = codes.tolist()
        if missing := [name for name, number in zip(names, numbers, strict=True) if np.isnan(number)]:
            raise InputError(
                f"recipe: `catchments.curve_numbers` has no number for these classes of '{layer.name}': "
                f"{', '.join(missing[:20])}. Give each a curve number from 1 to 100."
            )
        curve = areas.mean(len(survey.cells), np.array(numbers)[positions])
    else:
        curve = survey.means[layer.name]
    if (wrong := curve[(curve <= 0) | (curve > 100.001)]).size:
        raise InputError(
            f"recipe: '{layer.name}' averages {wrong[0]:g} over a catchment, and a curve number lies above 0 "
            "and up to 100. State the layer's `nodata`, or name another in `catchments.curve_number`."
        )
    return np.minimum(curve, 100)


def _labels(areas: list[ClassAreas], count: int, flooded_share: float) -> tuple[IntArray, IntArray]:
    """Each catchment's label, and for a flooded one the event that covered most of it."""
    labels, events = np.full(count, -1, np.int8), np.full(count, -1, np.int16)
    if areas:
        whole, *each = areas
        wet, dry = whole.covered(count, Label.FLOODED), whole.covered(count, *NOT_FLOODED)
        flooded = (wet > 0) & (wet >= flooded_share * (wet + dry))
        labels[wet + dry >= _SEEN_SHARE * whole.covered(count, *LAND)] = 0
        labels[flooded] = 1
        by_event = [event.covered(count, Label.FLOODED) for event in each] or [wet]
        events[flooded] = np.argmax(by_event, axis=0)[flooded]
    return labels, events


def _cover_notes(polygons: Polygons, survey: Survey, kept: IntArray) -> list[Note]:
    def listed(members: IntArray) -> str:
        names = [polygons.names[member] for member in members[:10]]
        return ", ".join([*names, "..."] if len(members) > 10 else names)

    notes = []
    if len(empty := np.setdiff1d(np.arange(len(survey.cells)), kept)):
        text = f"{len(empty):,} catchments hold no cell of land to map: {listed(empty)}."
        notes.append(Note(polygons.source, "dropped", text))
    # A few cells are won or lost along any outline, which says nothing of the DEM's cover.
    slack = np.sqrt(polygons.cells[kept])
    if len(thin := kept[survey.cells[kept] + slack < _WELL_COVERED * polygons.cells[kept]]):
        text = (
            f"The DEM covers under {_WELL_COVERED:.0%} of {len(thin):,} catchments, so their means and "
            f"flow paths describe only that part: {listed(thin)}."
        )
        notes.append(Note(polygons.source, "warning", text))
    return notes
