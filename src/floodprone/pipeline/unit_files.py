"""A run's samples and catchments, as files for a GIS."""

import numpy as np

from floodprone.catchments.catchments import Catchments
from floodprone.compute.arrays import Array
from floodprone.files.writing import csv_blob, gpkg_blob
from floodprone.maps.classes import classify
from floodprone.maps.outputs import Maps
from floodprone.store.blobs import Blob
from floodprone.tasks.task import task
from floodprone.validation.results import Validation


def samples_file(validation: Validation) -> dict[str, Blob]:
    import shapely

    samples, folds = validation.samples, validation.folds
    columns: dict[str, Array] = {
        "unit": samples.ids,
        "label": samples.labels.astype(np.int16),
        "fold": folds.numbers(),
        "block": folds.blocks,
        "random_hold_out": np.isin(np.arange(len(samples)), folds.random.held_out),
        "held_out_score": validation.held_out(validation.winner.outer),
    }
    for factor, values in zip(samples.factors, samples.values.T, strict=True):
        columns[f"{factor.name}_factor" if factor.name in columns else factor.name] = values
    if samples.located:
        return {
            "samples.gpkg": gpkg_blob("samples", shapely.points(samples.x, samples.y), columns, samples.crs)
        }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return {"samples.csv": csv_blob([dict(zip(columns, row, strict=True)) for row in rows])}


@task("prediction")
def catchments_file(catchments: Catchments, scores: dict[str, Array], maps: Maps) -> Blob:
    import shapely

    units, surface = catchments.units, maps.surfaces[0]
    classes = classify(scores["susceptibility"], surface.breaks)
    columns: dict[str, Array] = {
        "catchment": units.ids,
        "name": np.array(catchments.names, object),
        "label": units.labels.astype(np.int16),
        "susceptibility": scores["susceptibility"],
        "class": classes.astype(np.int16),
        "class_name": np.array(surface.class_names, object)[classes - 1],
        "uncertainty": scores["uncertainty"],
        "applicability": scores["applicability"].astype(np.int16),
    }
    factors = {factor.name: values for factor, values in zip(units.factors, units.values.T, strict=True)}
    columns |= {name: values for name, values in factors.items() if name not in columns}
    return gpkg_blob("catchments", shapely.from_wkb(catchments.outlines.get()), columns, units.crs)
