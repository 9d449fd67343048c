"""Fits the default model's constants on the shared sites, and judges them with each site left out.

    python -m benchmarks.default_map [--write]

An error is 1 - AUC over that of the best plain rule, as in ../shared/trials, to which this adds
`reports`: flood points that are clustered and partly misplaced. `--write` replaces
src/floodprone/models/monotone/constants.json.
"""

import json
import sys
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from itertools import product
from unittest.mock import patch

import numpy as np
from scipy import ndimage
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.timing import DATA
from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import Label
from floodprone.models.metrics import auc
from floodprone.models.model import TrainingSet
from floodprone.models.monotone import auto, prior
from floodprone.tasks.inline import inline
from floodprone.terrain.catalogue import RECORD_FACTORS, RIVER_SURFACE, TERRAIN_FACTORS, default_factors
from floodprone.terrain.tasks import build_terrain
from floodprone.water.record import record_fields
from floodprone.water.record_tasks import joined_shoreline, read_shoreline

sys.path.append(str(DATA.parent / "trials"))
import sites
import trials

NAMES, CELLS, PAIRS, POINTS = default_factors(), 4000, 6000, 40
FACTORS = [TERRAIN_FACTORS[name] for name in NAMES] + list(RECORD_FACTORS.values())
TRENDS = np.array([TERRAIN_FACTORS[name].trend for name in NAMES])
# The weights add up to this, which only sets how steep the index is.
TOTAL_WEIGHT = 12
# Weights are drawn towards an even mean of the factors that place a cell in the valley as a whole, since
# freer ones do worse on a site that is left out.
VALLEY_SHAPES = prior.ABOVE_RIVERS, prior.LOWEST_GROUND, prior.SHAPES["river_distance_4"]
OF_VALLEY = np.array([prior.SHAPES[name] in VALLEY_SHAPES for name in NAMES])
# How hard they are drawn, and how nearly their loss counts misranked pairs.
EXPECTED_FIT, NO_RECORD_FIT = (3.0, 10), (10.0, 25)
TRIAL_WEIGHTS = {"half": 1.0, "gaps": 0.3, "larger": 1.3, "points": 0.35, "reports": 0.35}
# With no record, the lowest class holds this share of the flood at the median site.
MISSED = 0.03


class Site:
    """A site's factors at cells drawn from each depth of flooding. Sites on one DEM share a `place`."""

    def __init__(self, site):
        self.site, self.name = site, site.name
        self.place = site.name.removeprefix("modelled ").removesuffix(" years")
        self.weight = 1.0 if "no-record" in site.trials else 0.2
        self.grid = Grid(*site.dem.shape, 0, 0, site.cell, site.cell)
        self.terrain = inline(build_terrain(Raster.from_array(self.grid, site.dem), NAMES))
        times = np.where(site.floods[0] == sites.UNSEEN, -1, sum(flood == 1 for flood in site.floods))
        rng, strata = np.random.default_rng(0), [np.flatnonzero(times == n) for n in range(times.max() + 1)]
        drawn = [rng.choice(cells, CELLS * (1 if n else 3)) for n, cells in enumerate(strata)]
        self.cells = np.concatenate(drawn)
        shares = [len(cells) / len(own) for cells, own in zip(strata, drawn, strict=True)]
        self.areas = np.repeat(shares, [len(own) for own in drawn])
        self.values = self.terrain.at(NAMES, self.cells)
        self.rules = [np.nan_to_num(self.at(rule)) for rule in site.rules.values()]
        self.labels = self.at(site.floods[0])

    def at(self, raster):
        return raster.ravel()[self.cells]

    def draw(self, rows, count):
        chances = rows * self.areas
        return np.random.default_rng(0).choice(len(rows), count, p=chances / chances.sum())

    def margins(self, weights):
        return prior.weighted_curves(NAMES, weights).margin(self.values.T)

    def factors(self, labels, cells):
        """Every factor at these cells, had only these labels been given."""
        codes = np.where(labels == sites.UNSEEN, Label.UNOBSERVED, labels).astype(np.uint8)
        parts = inline(read_shoreline(self.terrain.elevation, Raster.from_array(self.grid, codes)))
        river = self.terrain.fields[RIVER_SURFACE]
        fields = record_fields(self.grid, joined_shoreline(self.grid, parts), river)
        return self.terrain.with_fields(fields).at([*NAMES, *RECORD_FACTORS], cells)


@dataclass
class Case:
    """One run of a trial: the rows that it learns from, and those that it is scored on."""

    trial: str
    site: Site
    values: np.ndarray
    data: TrainingSet
    truth: np.ndarray
    rule_error: float


def lyons():
    """The only site with fine cells. Its outline is cut off at both ends, which are left out."""
    import pyogrio.raw
    import shapely
    from rasterio.features import rasterize

    site = sites.Site("lyons", DATA / "lyons-2013/lyons_elevation.tif", [])
    outline = shapely.from_wkb(pyogrio.raw.read(DATA / "lyons-2013/Lyons.gdb", layer="FloodExtent")[2])
    flood = rasterize(list(outline), site.dem.shape, transform=site.place["transform"]).astype("u1")
    columns = np.flatnonzero(flood.any(axis=0))
    flood[:, : columns[0] + 25] = flood[:, columns[-1] - 25 :] = flood[np.isnan(site.dem)] = sites.UNSEEN
    site.floods = [flood]
    return site


def case(trial, site, labels, wet, dry, truth, scored, rules=()):
    tested = np.concatenate([site.draw(scored & (truth == label), CELLS) for label in (0, 1)])
    best = max(auc(truth[tested], rule[tested]) for rule in [*site.rules, *rules])
    known = np.repeat(np.int8([1, 0]), [len(wet), len(dry)])
    learnt, values = np.split(
        site.factors(labels, np.concatenate([wet, dry, site.cells[tested]])), [len(known)]
    )
    data = TrainingSet(learnt, known, FACTORS, *np.zeros((2, len(known))))
    return Case(trial, site, np.ascontiguousarray(values.T), data, truth[tested], 1 - best)


def reported(site, wet, rng):
    """Points as people report them: three quarters come from three towns, and a fifth are 200 m out."""
    shape = site.grid.shape
    places = np.column_stack(np.unravel_index(wet, shape))
    chances = np.full(len(wet), 1 / len(wet))
    for town in rng.choice(places, 3):
        near = np.exp(-0.5 * np.square((places - town) / (0.04 * max(shape))).sum(axis=1))
        chances += near / near.sum()
    points = rng.choice(places, POINTS, replace=False, p=chances / chances.sum())
    errors = rng.normal(0, 200 / site.site.cell, points.shape) * (rng.random((POINTS, 1)) < 0.2)
    cells = np.ravel_multi_index((points + errors).round().astype(int).T, shape, mode="clip")
    return cells[~np.isnan(site.site.dem.ravel()[cells])]


def cases(site):
    flood, labels, wanted = site.site.floods[0], site.labels, site.site.trials.split()
    rows, columns = np.indices(flood.shape)
    squares = (rows * 6 // flood.shape[0] + columns * 6 // flood.shape[1]) % 2 == 0

    def shown_rows(shown):
        return [site.cells[site.draw(shown & (labels == label), 2000)] for label in (1, 0)]

    for trial, side in (("half", trials.one_end(site.site)), ("gaps", squares)):
        for shown in (side, ~side) if trial in wanted else ():
            given = np.where(shown, flood, sites.UNSEEN)
            yield case(trial, site, given, *shown_rows(site.at(shown)), labels, ~site.at(shown))
    for larger in site.site.floods[1:]:
        nearness = -site.at(ndimage.distance_transform_edt(flood != 1))
        yield case("larger", site, flood, *shown_rows(True), site.at(larger), labels == 0, [nearness])
    land = np.flatnonzero(~np.isnan(site.site.dem))
    for trial, seed in product(("points", "reports"), range(6)) if "points" in wanted else ():
        rng, given = np.random.default_rng(seed), np.full(flood.shape, Label.BACKGROUND)
        wet = np.flatnonzero(flood == 1)
        points = rng.choice(wet, POINTS) if trial == "points" else reported(site, wet, rng)
        given.ravel()[points] = 1
        yield case(trial, site, given, points, rng.choice(land, 4000), labels, True)
    if "no-record" in wanted:
        yield case("no-record", site, flood, *shown_rows(True), labels, True)


def fit_weights(known, pull, sharpness):
    """Weights that rank a flooded cell above a dry one, with each site's error counting by its log."""
    gaps, even = [], OF_VALLEY / OF_VALLEY.sum()
    for site in known:
        curves = np.column_stack(
            [site.margins({name: trend}) for name, trend in zip(NAMES, TRENDS, strict=True)]
        )
        labels = site.at(site.site.floods[len(site.site.floods) // 2])
        gap = curves[site.draw(labels == 1, PAIRS)] - curves[site.draw(labels == 0, PAIRS)[::-1]]
        gaps.append(sharpness * gap / np.abs(gap.mean(axis=1)).mean())
    site_weights = np.array([site.weight for site in known]) / sum(site.weight for site in known)

    def loss(raw):
        shares = raw / raw.sum()
        value, slope = pull * np.sum((shares - even) ** 2), 2 * pull * (shares - even)
        for gap, weight in zip(gaps, site_weights, strict=True):
            wrong = expit(-(gap @ shares))
            value += weight * np.log(wrong.mean())
            slope -= weight * (wrong * (1 - wrong)) @ gap / wrong.sum()
        return value, (slope - slope @ shares) / raw.sum()

    raw = minimize(loss, even, jac=True, bounds=[(0, 1)] * len(NAMES)).x
    return dict(zip(NAMES, np.round(TOTAL_WEIGHT * TRENDS * raw / raw.sum(), 2).tolist(), strict=True))


def fitted(one, constants):
    with patch.object(prior, "constants", lambda: constants):
        if one.trial == "no-record":
            return auto.Auto().without_record(FACTORS)[0]
        return auto.Auto().fit(one.data, 0)


def error(one, scores):
    return (1 - auc(one.truth, scores)) / one.rule_error


def fit_record(known, constants):
    """The record's weights, by a search that doubles and halves each in turn."""
    names, known = list(constants.record), [one for one in known if one.trial in TRIAL_WEIGHTS]
    models = [fitted(one, replace(constants, record=dict.fromkeys(names, 0))) for one in known]
    columns = [factor.name for factor in FACTORS]

    def loss(weights):
        record = dict(zip(names, weights, strict=True))
        errors = [
            np.log(error(one, prior.with_record(model, columns, record).score(one.values)))
            for one, model in zip(known, models, strict=True)
        ]
        by_trial = {
            trial: np.compress([one.trial == trial for one in known], errors) for trial in TRIAL_WEIGHTS
        }
        return sum(TRIAL_WEIGHTS[trial] * (own.mean() + 0.3 * own.max()) for trial, own in by_trial.items())

    weights = np.array(list(constants.record.values()), float)
    for factor in (2, 1.4, 1.2):
        for changed in np.eye(len(names)):
            weights = min((weights * factor ** (power * changed) for power in (0, 1, -1)), key=loss)
    return dict(zip(names, weights.round(1).tolist(), strict=True))


def fit_constants(known, known_cases):
    no_record, start = (
        fit_weights(known, *NO_RECORD_FIT),
        {"nearby_flooding": 40, "flood_rise": -13},
    )
    floods = [site.margins(no_record)[site.labels == 1] for site in known if site.weight == 1]
    lowest = expit(auto.GRADING * np.median([np.quantile(own, MISSED) for own in floods]))
    constants = prior.Constants(
        fit_weights(known, *EXPECTED_FIT), start, [no_record], round(float(lowest), 3)
    )
    return replace(constants, record=fit_record(known_cases, constants))


def report(title, every_case, constants_for):
    print(title)
    for trial in (*TRIAL_WEIGHTS, "no-record"):
        errors = {}
        for one in (one for one in every_case if one.trial == trial):
            scores = fitted(one, constants_for(one.site.place)).score(one.values)
            errors.setdefault(one.site.name, []).append(error(one, scores))
        means = {name: trials.average("error", own) for name, own in errors.items()}
        by_site = ", ".join(f"{name} {mean:.2f}" for name, mean in means.items())
        print(f"  {trial:10} {trials.average('error', list(means.values())):.2f}   {by_site}", flush=True)


def main(every_site, write):
    every_case = [one for site in every_site for one in cases(site)]
    constants = fit_constants(every_site, every_case)
    report("Fitted on every site", every_case, lambda place: constants)
    without = {
        place: fit_constants(
            [site for site in every_site if site.place != place],
            [one for one in every_case if one.site.place != place],
        )
        for place in dict.fromkeys(site.place for site in every_site)
    }
    report("With each site left out", every_case, without.get)
    variants = [own.no_record[0] for own in without.values()]
    text = json.dumps(asdict(replace(constants, no_record=constants.no_record + variants)), indent=1)
    if write:
        (files("floodprone.models.monotone") / "constants.json").write_text(text + "\n")
    print(constants.expected, constants.record, constants.no_record, constants.lowest_class, sep="\n")


if __name__ == "__main__":
    main([Site(site) for site in (*sites.open_sites(), lyons())], "--write" in sys.argv)
