from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from floodprone.maps.applicability.domain import fit_domain
from floodprone.samples.units import Split
from tests.tables import fitted, units, valley, with_gaps


def domain_of(values, labels, categorical=(), model="auto"):
    fold = np.arange(len(labels)) % 5
    outer = [Split(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(5)]
    return fit_domain(
        fitted(model, values, labels, categorical), units(values, labels, categorical), outer, 0
    )


@pytest.fixture(scope="module")
def domain():
    return domain_of(*valley(3000))


def test_the_samples_and_nearly_all_places_like_them_are_inside(domain):
    assert domain.contains(valley(3000)[0].T).all()
    assert 0.94 < domain.contains(valley(5000, seed=1)[0].T).mean() < 0.99


@pytest.mark.parametrize("rows", [10, 130, 3000])
def test_the_search_agrees_with_a_k_d_tree(rows):
    domain = domain_of(*valley(rows), model="logistic")
    domain = replace(domain, limits=np.float32([[-np.inf] * 5, [np.inf] * 5]), radius=domain.radius / 2)
    values = valley(4001, seed=2)[0]
    centres, scales, weights = domain.shapes.astype(float)
    scaled = (values[:, domain.columns] - centres) * scales
    distances = KDTree(domain.references.T).query(weights * scaled / (1 + np.abs(scaled)))[0]
    clear = np.abs(distances / domain.radius - 1) > 1e-4
    inside = domain.contains(values.T)
    assert 0.05 < inside.mean() < 0.95
    np.testing.assert_array_equal(inside[clear], distances[clear] < domain.radius)


@pytest.mark.parametrize("value", [1e4, -1e4, np.inf, np.nan])
def test_a_value_far_beyond_the_samples_or_newly_missing_is_outside(domain, value):
    values = valley(200)[0]
    values[:, 0] = value
    assert not domain.contains(values.T).any()


def test_gaps_that_the_samples_also_had_are_inside():
    values, labels = valley(2000)
    assert domain_of(with_gaps(values), labels).contains(with_gaps(values, seed=1).T).mean() > 0.9


def test_familiar_values_in_an_unfamiliar_pairing_are_outside():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(2000, 1)) + rng.normal(0, 0.05, (2000, 2))).astype(np.float32)
    domain = domain_of(values, (values.sum(axis=1) + rng.normal(size=2000) > 0).astype(np.int8))
    assert domain.contains(np.float32([[1, -1, 1], [1, -1, -1]])).tolist() == [True, True, False]


def test_an_unseen_class_is_outside():
    values, labels = valley(1000)
    values[:, 4] = 10 + 10 * (labels ^ (np.arange(1000) % 5 == 0))
    domain = domain_of(values, labels, categorical=[4])
    assert domain.contains(values.T).all()
    values[:, 4] = 15
    assert not domain.contains(values.T).any()


def test_factors_that_never_vary_leave_everything_inside():
    values = np.ones((50, 3), np.float32)
    assert domain_of(values, (np.arange(50) % 2).astype(np.int8)).contains(values.T).all()


def test_a_damaged_domain_is_refused_before_any_kernel_reads_it(domain):
    damage = {
        "columns": domain.columns + 5,
        "references": domain.references[:, 1:],
        "limits": domain.limits.T,
    }
    for name, array in damage.items():
        with pytest.raises(ValueError, match=name):
            replace(domain, **{name: array}).contains(valley(10)[0].T)
