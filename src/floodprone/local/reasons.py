"""Why one place in a finished run has the score that it has."""

from pathlib import Path
from typing import Any

import numpy as np

from floodprone.compute.arrays import Table
from floodprone.errors import InputError
from floodprone.exports.map_folder import MapFolder
from floodprone.geo.crs import extent_text
from floodprone.geo.positions import locate_points
from floodprone.local.predicting import read_again
from floodprone.maps.defended import LIFT, lift_of
from floodprone.maps.explaining import contributions
from floodprone.maps.lookup import factor_values


def explain_place(folder: Path, x: float, y: float, crs: str | None) -> dict[str, Any]:
    """The run's inputs are read again, and must be as they were. Factors fall by their effect.

    The score, class and applicability are the map's own, since the model alone does not decide them.
    """
    run = MapFolder.open(folder)
    grid = run.grid
    cells, inside = locate_points(grid, np.array([x]), np.array([y]), crs, "points")
    score = run.raster("susceptibility").at(cells)
    if not inside[0] or np.isnan(score[0]):
        remedy = (
            "Check that x is east and y north" if crs else "For longitude and latitude, add --crs EPSG:4326"
        )
        raise InputError(
            f"{folder}: has no score at x {x:.9g}, y {y:.9g}, which is water or off the map "
            f"({extent_text(grid.bounds)}). {remedy}."
        )
    with read_again(run) as (model, ingested):
        assert ingested.stack
        values = factor_values(model, ingested.stack, ingested.catchments, cells)
    fitted = model.model.get()
    shares = contributions(fitted, model.typical, values)[0]
    rows: Table = [
        {"name": factor.name, "value": None if np.isnan(value) else value, "unit": factor.unit}
        | {"contribution": share, "description": factor.description}
        for factor, value, share in zip(model.factors, values[0].tolist(), shares.tolist(), strict=True)
    ]
    if run.has("protected"):
        modelled = fitted.score(np.ascontiguousarray(values.T))
        if lift := float(lift_of(score, modelled, run.raster("protected").at(cells))[0]):
            why = "A defence can fail, so this land is kept out of the lowest class"
            rows.append({"name": LIFT, "value": 1.0, "unit": "", "contribution": lift, "description": why})
    return {
        "susceptibility": float(score[0]),
        "class": run.class_names[run.raster("classes").at(cells)[0] - 1],
        "applicable": bool(run.raster("applicability").at(cells)[0]),
        "typical": float(fitted.score(model.typical.T).mean()),
        "factors": sorted(rows, key=lambda row: -abs(row["contribution"])),
    }
