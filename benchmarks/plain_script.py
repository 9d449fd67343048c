"""The job as an analyst would script it with pyflwdir, scikit-learn and rasterio, on every core.

Given a `stride`, it predicts only one strip of cells in that many, and summary.json holds the seconds
that the others would have taken.
"""

import json
import time
from pathlib import Path

import ckwrap
import numpy as np
import pyflwdir
import pyogrio.raw
import rasterio
import shapely
from scipy import ndimage, signal
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict, train_test_split

STREAM_M2 = 1e6
STRIP_CELLS = 1 << 17
METRES_IN_A_DEGREE = 111_320


def factors(file):
    heights = file.read(1, masked=True).astype(np.float32)
    land, degrees = ~np.ma.getmaskarray(heights), file.crs.is_geographic
    z = heights.filled(heights.mean())
    dx, dy = file.res
    if degrees:
        latitude = np.radians((file.bounds.top + file.bounds.bottom) / 2)
        dx, dy = float(dx * METRES_IN_A_DEGREE * np.cos(latitude)), dy * METRES_IN_A_DEGREE
    p, q = ndimage.sobel(z, 1) / (8 * dx), ndimage.sobel(z, 0) / (-8 * dy)
    r, t = (ndimage.correlate1d(z, [1, -2, 1], axis) / step**2 for axis, step in ((1, dx), (0, dy)))
    s = ndimage.correlate(z, [[-1, 0, 1], [0, 0, 0], [1, 0, -1]]) / (4 * dx * dy)
    steep = np.maximum(p * p + q * q, 1e-12)
    gradient = np.maximum(np.sqrt(steep), 1e-3)

    flow = pyflwdir.from_dem(heights.filled(-9999), -9999, transform=file.transform, latlon=degrees)
    cells = np.maximum(flow.upstream_area(), 1).astype(np.float32)
    streams = cells * (dx * dy) >= STREAM_M2
    rows, columns = np.ogrid[-int(1000 / dy) : int(1000 / dy) + 1, -int(1000 / dx) : int(1000 / dx) + 1]
    disc = (np.hypot(rows * dy, columns * dx) <= 1000).astype(np.float32)
    layers = [
        z,
        np.degrees(np.arctan(np.sqrt(steep))),
        np.degrees(np.arctan2(-p, -q)) % 360,
        -100 * (r + t),
        -100 * (q * q * r - 2 * p * q * s + p * p * t) / steep,
        100 * (p * p * r + 2 * p * q * s + q * q * t) / steep,
        cells,
        np.log(cells * dy / gradient),
        cells * dy * gradient,
        flow.hand(streams, z),
        ndimage.distance_transform_edt(~streams, (dy, dx)),
        signal.oaconvolve(streams.astype(np.float32), disc, "same") * (dy / 1000 / np.pi),
    ]
    return np.stack(layers, axis=-1, dtype=np.float32).reshape(z.size, -1), land


def main(dem, floods, out, stride="1"):
    out, rng = Path(out), np.random.default_rng(0)
    out.mkdir(exist_ok=True)
    with rasterio.open(dem) as file, rasterio.open(floods) as record:
        (table, land), labels = factors(file), record.read(1)
        grid = {key: file.profile[key] for key in ("height", "width", "crs", "transform", "count")}
    drawn = [rng.choice(np.flatnonzero(land & (labels == label)), 2000, replace=False) for label in (0, 1)]
    cells, y = np.concatenate(drawn), np.repeat([0, 1], 2000)
    x, (rows, columns) = table[cells], np.divmod(cells, land.shape[1])
    blocks = rows * 8 // land.shape[0] * 8 + columns * 8 // land.shape[1]

    forest = RandomForestClassifier(500, n_jobs=-1, random_state=0)
    held_out = cross_val_predict(forest, x, y, groups=blocks, cv=GroupKFold(5), method="predict_proba")[:, 1]
    fit, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=0)
    at_random = forest.fit(x[fit], y[fit]).predict_proba(x[test])[:, 1]
    forest.fit(x, y)

    scores, mapped = np.full(land.size, np.nan, np.float32), np.flatnonzero(land)
    strips = [mapped[start : start + STRIP_CELLS] for start in range(0, len(mapped), STRIP_CELLS)]
    wall, cpu, predicted = time.perf_counter(), time.process_time(), 0
    for number, strip in enumerate(strips):
        if number % int(stride) == 0:
            latest, predicted = forest.predict_proba(table[strip])[:, 1], predicted + len(strip)
        scores[strip] = latest[: len(strip)]
    spared = np.array([time.perf_counter() - wall, time.process_time() - cpu]) * (len(mapped) / predicted - 1)

    sample = rng.choice(scores[mapped], min(len(mapped), 1 << 18), replace=False).astype(float)
    members = ckwrap.ckmeans(sample, 5).labels
    breaks = [sample[members == number].max() for number in range(4)]
    classes = np.where(land.ravel(), np.searchsorted(breaks, scores) + 1, 255).astype(np.uint8)
    options = {"driver": "COG", "compress": "deflate", "level": 1, "num_threads": "all_cpus"}
    for name, values, nodata in (("susceptibility", scores, np.nan), ("classes", classes, 255)):
        layout = {"dtype": values.dtype, "nodata": nodata, "resampling": "nearest"}
        with rasterio.open(out / f"{name}.tif", "w", **grid, **options, **layout) as file:
            file.write(values.reshape(land.shape), 1)
    points = shapely.to_wkb(shapely.points(*(grid["transform"] * (columns + 0.5, rows + 0.5))))
    names = ["label", "held_out_score", *(f"factor_{number}" for number in range(x.shape[1]))]
    fields = [y, held_out, *np.ascontiguousarray(x.T)]
    pyogrio.raw.write(out / "samples.gpkg", points, fields, names, geometry_type="Point", crs=grid["crs"].wkt)
    summary = {"auc": roc_auc_score(y, held_out), "auc_random": roc_auc_score(y[test], at_random)}
    (out / "summary.json").write_text(json.dumps(summary | {"spared_seconds": spared.tolist()}))
