"""A run's folder with known rasters, made without a run."""

import json

import numpy as np
import yaml
from scipy.ndimage import gaussian_filter

from floodprone.files.writing import write_raster
from floodprone.geo.raster import Raster
from floodprone.maps.classes import class_names, classify
from floodprone.maps.output_layers import layer_of
from tests.layers.files import GRID

BREAKS = [0.3, 0.45, 0.55, 0.7, 1.0]
VERDICT = {"headline": "This map is good.", "faults": [], "findings": ["AUC 0.9."], "cautions": []}


def noisy_scores(seed=0, shape=GRID.shape):
    """Broad valleys under cell-by-cell noise, with a lake."""
    rng = np.random.default_rng(seed)
    broad = gaussian_filter(rng.normal(size=shape), 5)
    scores = np.clip(0.5 + 0.2 * broad / broad.std() + 0.05 * rng.normal(size=shape), 0, 1)
    scores[20:28, 30:45] = np.nan
    return scores.astype(np.float32)


def write_run(path, scores, grid=GRID, breaks=BREAKS, **rasters):
    classes = classify(scores, breaks)
    for name, values in ({"susceptibility": scores, "classes": classes} | rasters).items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        write_raster(Raster.from_array(grid, values), path / f"{name}.tif", layer_of(name).name)
        (path / f"{name}.qml").write_text(layer_of(name).style.qml())
    km2 = [(classes == n + 1).sum(axis=1) @ grid.cell_area_m2() / 1e6 for n in range(len(breaks))]
    rows = [
        {"class": n + 1, "name": name, "above": [0, *breaks][n], "up_to": breaks[n], "area_km2": km2[n]}
        for n, name in enumerate(class_names(len(breaks)))
    ]
    (path / "summary.json").write_text(json.dumps({"verdict": VERDICT, "classes": rows, "notes": []}))
    recipe = {"title": "Upton", "dem": [{"path": "/private/dem.tif"}], "floods": [{"path": "C:\\2015.shp"}]}
    recipe["credits"] = "Heights by the Upton Survey."
    (path / "recipe.lock.yaml").write_text(yaml.safe_dump(recipe))
    return path
