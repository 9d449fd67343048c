"""How good the default map is on ground whose labels it never saw, and whether it says so truly.

A 6 x 6 checkerboard is laid over the observed cells. The product gets the labels of one colour, its map
is scored on the other, and the two ways are averaged. Nothing is set for any site.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from rasterio.features import rasterize
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import floodprone
from benchmarks import plain_script
from benchmarks.timing import DATA, row

SQUARES = 6
FLOOD_POINTS = 200
# The baseline scores this many of the withheld cells, which gives its AUC to about 0.002.
BASELINE_CELLS = 100_000
HAND_COLUMN = 9


@dataclass
class Site:
    """`labels` is 1 flooded, 0 dry and NaN unobserved. `goal` is the share of the baseline's error."""

    name: str
    dem: Path
    labels: np.ndarray
    goal: int | None = None

    def colours(self):
        observed = np.isfinite(self.labels)
        rows, columns = np.nonzero(observed)
        down, across = ((at - at.min()) * SQUARES // (np.ptp(at) + 1) for at in (rows, columns))
        black = np.zeros_like(observed)
        black[rows, columns] = (down + across) % 2
        return [(black, observed & ~black), (observed & ~black, black)]

    def auc(self, scores, cells):
        return roc_auc_score(self.labels[cells], scores[cells])

    def write(self, path, values):
        with rasterio.open(self.dem) as dem:
            return write(path, values, dem.crs, dem.transform)


def read(path):
    with rasterio.open(path) as file:
        return file.read(1, masked=True).astype(np.float32).filled(np.nan)


def write(path, values, crs, transform):
    layout = {"height": len(values), "width": values.shape[1], "count": 1, "dtype": "float32"}
    with rasterio.open(path, "w", crs=crs, transform=transform, nodata=np.nan, **layout) as file:
        file.write(values.astype(np.float32), 1)
    return path


def observed_site(name, dem, labels, goal=None):
    return Site(name, dem, np.where(np.isnan(read(dem)), np.nan, labels), goal)


def small_grid(york, folder):
    """48 x 76 cells of 60 m over the middle of York."""
    top, left, size = 130, 60, 3

    def coarse(values):
        return values[top : top + 48 * size, left : left + 76 * size].reshape(48, size, 76, size).mean((1, 3))

    with rasterio.open(york.dem) as dem:
        transform = dem.transform * dem.transform.translation(left, top) * dem.transform.scale(size)
        path = write(folder / "small.tif", coarse(read(york.dem)), dem.crs, transform)
    return observed_site("York on 48 x 76 cells", path, np.round(coarse(york.labels)))


def lyons():
    dem = DATA / "lyons-2013/lyons_elevation.tif"
    outlines = shapely.from_wkb(pyogrio.raw.read(DATA / "lyons-2013/Lyons.gdb", layer="FloodExtent")[2])
    with rasterio.open(dem) as file:
        return observed_site(
            "Lyons (simulated)", dem, rasterize(outlines, file.shape, transform=file.transform)
        )


def baseline_auc(site):
    """The studies' DEM factors, made without floodprone, in a forest of 500 trees on 2,000 + 2,000 cells."""
    with rasterio.open(site.dem) as file:
        table = np.delete(plain_script.factors(file)[0], HAND_COLUMN, axis=1)
    rng, labels, scores = np.random.default_rng(0), site.labels.ravel(), []
    for given, withheld in site.colours():
        flooded, dry = (rng.permutation(np.flatnonzero(given & (site.labels == k)))[:2000] for k in (1, 0))
        fit = np.concatenate([flooded, dry[: len(flooded)]])
        forest = RandomForestClassifier(500, n_jobs=-1, random_state=0).fit(table[fit], labels[fit])
        cells = rng.permutation(np.flatnonzero(withheld))[:BASELINE_CELLS]
        scores.append(roc_auc_score(labels[cells], forest.predict_proba(table[cells])[:, 1]))
    return np.mean(scores)


def checkerboard(site, folder):
    """Prints the site's rows, and returns the folder of one of its runs."""
    aucs, gaps, errors, spreads, inside = [], [], [], [], []
    for colour, (given, withheld) in enumerate(site.colours()):
        floods = site.write(folder / "floods.tif", np.where(given, site.labels, np.nan))
        out = folder / f"{site.name} {colour}"
        summary = floodprone.run({"dem": str(site.dem), "floods": str(floods)}, out=out)
        scores = read(out / "susceptibility.tif")
        aucs.append(site.auc(scores, withheld))
        gaps.append(summary["models"][0]["auc"] - aucs[-1])
        errors.append((scores - site.labels)[withheld] ** 2)
        spreads.append(read(out / "uncertainty.tif")[withheld])
        inside.append(read(out / "applicability.tif")[withheld] == 1)

    ours, baseline = np.mean(aucs), baseline_auc(site)
    share = (1 - ours) / (1 - baseline)
    figure = f"AUC {ours:.4f}; baseline {baseline:.4f}; {share:.2f} of its error"
    row(f"{site.name}: checkerboard", figure, site.goal and f"1/{site.goal}", share <= 1 / (site.goal or 1))
    honest = all(-0.08 <= gap <= 0.03 for gap in gaps)
    figure = " and ".join(f"{gap:+.3f}" for gap in gaps)
    row(f"{site.name}: reported less withheld AUC", figure, "-0.08 to +0.03", honest)

    errors, spreads, inside = map(np.concatenate, (errors, spreads, inside))
    sure = spreads <= np.quantile(spreads, 0.75)
    for what, trusted in (("in the most uncertain quarter", sure), ("outside the applicable area", inside)):
        here, elsewhere = (errors[cells].mean() if cells.any() else np.nan for cells in (~trusted, trusted))
        figure = f"{here:.4f} on {1 - trusted.mean():.1%} of cells; {elsewhere:.4f} elsewhere"
        row(f"{site.name}: squared error {what}", figure, site.goal and "higher", here > elsewhere)
    return out


def flood_points(site, folder):
    """Only 200 flooded places of one colour, and nothing known to be dry."""
    rng, aucs, reported = np.random.default_rng(0), [], []
    for given, withheld in site.colours():
        places = rng.permutation(np.argwhere(given & (site.labels == 1)))[:FLOOD_POINTS]
        with rasterio.open(site.dem) as dem:
            points, crs = np.column_stack(rasterio.transform.xy(dem.transform, *places.T)), dem.crs.to_wkt()
        np.savetxt(folder / "points.csv", points, "%.2f", ",", header="x,y", comments="")
        recipe = {"dem": str(site.dem), "floods": {"path": str(folder / "points.csv"), "crs": crs}}
        reported.append(floodprone.run(recipe, out=folder / "points")["models"][0]["auc"])
        aucs.append(site.auc(read(folder / "points/susceptibility.tif"), withheld))
    figure = f"AUC {np.mean(aucs):.4f}; reported, against background, {np.mean(reported):.3f}"
    row(f"{site.name}: {FLOOD_POINTS} points and no dry labels", figure)


def carried(source, run_folder, site, folder):
    floodprone.predict(run_folder, folder / "carried", dem=site.dem)
    observed = np.isfinite(site.labels)
    ours = site.auc(read(folder / "carried/susceptibility.tif"), observed)
    applicable = np.mean(read(folder / "carried/applicability.tif")[observed] == 1)
    lowness = site.auc(-read(site.dem), observed)
    figure = f"AUC {ours:.3f}; elevation alone {lowness:.3f}; {applicable:.0%} called applicable"
    row(f"{source.name}'s model carried to {site.name}", figure)


def main(folder, quick):
    os.environ["FLOODPRONE_CACHE"] = str(folder / "cache")
    york, red = DATA / "york-2015", DATA / "red-river-2011"
    sites = [observed_site("York", york / "20mDTM.tif", read(york / "york_validation_buffer.tif"), 3)]
    if not quick:
        sites.append(observed_site("Red River", red / "DEM_cut_rs.tif", read(red / "Red_River_rc.tif"), 3))
    others = [small_grid(sites[0], folder), *([] if quick else [lyons()])]
    runs = [checkerboard(site, folder) for site in sites + others]
    for site, run_folder in zip(sites, runs, strict=False):
        flood_points(site, folder)
        for other in sites + others[1:]:
            if other is not site:
                carried(site, run_folder, other, folder)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), "--quick" in sys.argv)
