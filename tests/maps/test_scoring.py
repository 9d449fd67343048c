from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr

from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import Label
from floodprone.layers.stack import FactorStack
from floodprone.local.examples import simulate_flood
from floodprone.maps import scoring
from floodprone.maps.applicability.domain import fit_domain
from floodprone.maps.classes import NO_CLASS
from floodprone.maps.uncertainty import spread_between, spread_over
from floodprone.samples.units import Split
from floodprone.store.records import FolderStore
from floodprone.tasks.runner import compute
from floodprone.terrain.catalogue import TERRAIN_FACTORS, default_factors
from floodprone.terrain.tasks import build_terrain
from tests.sites import heights
from tests.tables import fitted, units

GRID = Grid(*heights().shape, 0, 0, 90, 90)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    names, store = default_factors(), FolderStore(tmp_path_factory.mktemp("store"))
    terrain = compute(build_terrain(Raster.from_array(GRID, heights()), names), store)
    return FactorStack(GRID, [TERRAIN_FACTORS[name] for name in names], names, terrain)


@pytest.fixture(scope="module")
def scorer(stack):
    cells = np.random.default_rng(0).permutation(GRID.size)[:2000]
    values, labels = stack.at(cells), simulate_flood(heights()).ravel()[cells].astype(np.int8)
    fold = cells // (GRID.width * 15) % 3
    outer = [Split(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]
    model = fitted("auto", values, labels)
    committee = [fitted("auto", values[split.fit], labels[split.fit]) for split in outer]
    return scoring.Scorer(
        {"susceptibility": model}, committee, fit_domain(model, units(values, labels), outer, 0)
    )


def mask():
    labels = np.full(GRID.shape, Label.UNOBSERVED, np.uint8)
    labels[:70, :9], labels[90:100, 30:80] = Label.OUTSIDE, Label.WATER
    labels[92, 33] = Label.UNOBSERVED
    return labels


def test_a_window_scores_its_land_as_a_table_would_and_nothing_else(stack, scorer):
    land = mask() < Label.WATER
    found = scorer.of_window(stack, Raster.from_array(GRID, mask()), GRID.whole)
    scores, spread, applicable = found["susceptibility"], found["uncertainty"], found["applicability"]
    by_row = scorer.of_rows(stack.at(np.flatnonzero(land)).T)
    np.testing.assert_array_equal(scores[land], by_row["susceptibility"])
    np.testing.assert_allclose(spread[land], by_row["uncertainty"], atol=scoring.SPREAD_STEP)
    np.testing.assert_array_equal(applicable[land], by_row["applicability"])
    assert np.isnan([scores[~land], spread[~land]]).all()
    assert (applicable[~land] == NO_CLASS).all()


@pytest.mark.parametrize("stride", [1, 3, 5])
def test_tiles_of_any_size_join_into_the_same_maps(stack, scorer, stride, monkeypatch):
    monkeypatch.setattr(scoring, "lattice_stride", lambda cells: stride)
    labels = Raster.from_array(GRID, mask())
    whole = scorer.of_window(stack, labels, GRID.whole)
    assert np.isfinite(whole["uncertainty"][mask() < Label.WATER]).all()
    for tile in replace(GRID, tile=57).tiles():
        for name, part in scorer.of_window(stack, labels, tile).items():
            np.testing.assert_array_equal(part, whole[name][tile.slices])


def test_the_spread_is_the_standard_deviation_between_the_models(stack, scorer):
    values = stack.at(np.arange(0, GRID.size, 7)).T
    expected = np.std([model.score(values) for model in scorer.committee], axis=0, ddof=1)
    np.testing.assert_allclose(spread_between(scorer.committee, values), expected, atol=1e-6)


@pytest.mark.parametrize("stride", [3, 5])
def test_the_lattice_ranks_places_as_the_exact_spread_does(stack, scorer, stride):
    values = stack.read(GRID.whole)
    scores = scorer.models["susceptibility"].score(values.reshape(len(values), -1)).reshape(GRID.shape)
    exact, quick = (spread_over(scorer.committee, values, scores, step) for step in (1, stride))
    assert spearmanr(exact.ravel(), quick.ravel()).statistic > 0.9
    assert quick.mean() == pytest.approx(exact.mean(), rel=0.3)
