import csv
from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference
from sklearn.isotonic import IsotonicRegression

from floodprone.maps import areas
from floodprone.models import metrics
from floodprone.samples.units import Split
from floodprone.validation import comparison
from floodprone.validation.calibration import calibrate, fit_calibration, reliability
from floodprone.validation.intervals import Bootstrap, interval


def vectors(shared, name):
    with (shared / "vectors" / f"{name}.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows
    return rows


def scored(seed, rows=600, decimals=2):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2, rows).astype(np.int8)
    return labels, np.clip(rng.normal(0.35 + 0.3 * labels, 0.2), 0, 1).round(decimals)


@pytest.mark.parametrize("name", ["dadu_confusion", "vanban_confusion"])
def test_confusion_measures_match_the_studies_corrected_tables(shared, name):
    for row in vectors(shared, name):
        counts = [int(row[key]) for key in ("tp", "tn", "fp", "fn")]
        found = metrics.measures(np.repeat([1, 0, 0, 1], counts), np.repeat([0.9, 0.1, 0.9, 0.1], counts))
        for key in (
            "tp",
            "tn",
            "fp",
            "fn",
            "sensitivity",
            "specificity",
            "ppv",
            "npv",
            "accuracy",
            "f1",
            "kappa",
        ):
            assert found[key] == pytest.approx(float(row[key]), abs=1e-5)


def test_hues_rmse_is_an_mse_and_its_accuracy_is_r2(shared):
    rows = vectors(shared, "hue_metrics")
    for row in rows:
        variance = np.median([float(r["implied_label_variance"]) for r in rows if r["split"] == row["split"]])
        found = metrics.error_measures(float(row["rmse_printed"]), variance)
        assert (found["rmse"], found["r2"]) == pytest.approx((float(row["rmse"]), float(row["r2"])), abs=1e-5)


def test_wilcoxon_p_values_match_van_ban(shared):
    for row in vectors(shared, "vanban_wilcoxon"):
        p = comparison.two_sided_p(float(row["z"]))
        assert p == pytest.approx(float(row["p"]), rel=1e-5)
        assert (p < comparison.SIGNIFICANT_BELOW) == bool(int(row["significant"]))


def test_high_shares_match_hue_and_dadu(shared):
    for row in vectors(shared, "hue_class_areas"):
        km2 = [float(row[f"{name}_km2"]) for name in ("very_low", "low", "moderate", "high", "very_high")]
        assert areas.high_share_pct(km2) == pytest.approx(float(row["high_plus_pct"]), abs=1e-5)
    for row in vectors(shared, "dadu_class_areas"):
        shares = [
            0,
            *(float(row[f"{name}_pct"]) for name in ("very_low_plus_low", "moderate", "high", "very_high")),
        ]
        # Dadu's shares are rounded, so they do not add up to exactly 100.
        found = areas.high_share_pct(shares) * float(row["total_pct"]) / 100
        assert found == pytest.approx(float(row["high_plus_pct"]), abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_measures_match_scikit_learn_with_ties_and_weights(seed):
    labels, scores = scored(seed)
    weights, found = 1 + 9 * (labels == 0), metrics.measures(labels, scores)
    assert found["auc"] == pytest.approx(reference.roc_auc_score(labels, scores))
    assert found["kappa"] == pytest.approx(reference.cohen_kappa_score(labels, scores > 0.5))
    assert found["rmse"] == pytest.approx(reference.root_mean_squared_error(labels, scores))
    assert found["mae"] == pytest.approx(reference.mean_absolute_error(labels, scores))
    assert found["r2"] == pytest.approx(reference.r2_score(labels, scores))
    expected = reference.average_precision_score(labels, scores, sample_weight=weights)
    assert metrics.Ranking.of(labels, scores, weights).average_precision() == pytest.approx(expected)


def test_a_measure_with_no_denominator_is_undefined():
    found = metrics.measures(np.zeros(4, np.int8), np.zeros(4))
    assert [found[key] for key in ("auc", "sensitivity", "ppv", "f1", "kappa", "r2")] == [None] * 6


def test_floods_caught_counts_area_and_not_samples():
    # One flooded hectare outranks 19 dry ones; the other lies below them.
    ranking = metrics.Ranking.of(
        np.array([1, 0, 1, 0]), np.array([0.9, 0.8, 0.7, 0.1]), np.array([1, 19, 1, 79.0])
    )
    assert ranking.caught([0.01, 0.2, 0.21]) == pytest.approx([0.5, 0.5, 1])


def test_wilcoxon_tests_match_scipy():
    labels, scores = (
        scored(0)[0],
        {name: scored(0, decimals=d)[1] ** p for name, d, p in (("a", 1, 1), ("b", 2, 1), ("c", 1, 2))},
    )
    table = comparison.wilcoxon_tests(labels, scores)
    errors = {name: np.abs(values - labels) for name, values in scores.items()}
    pairs = list(combinations(scores, 2))
    paired = [
        stats.wilcoxon(errors[a], errors[b], alternative="greater", method="asymptotic") for a, b in pairs
    ]
    unpaired = [stats.ranksums(scores[a], scores[b]) for a, b in pairs]
    assert [row["z"] for row in table] == pytest.approx(
        [t.zstatistic for t in paired] + [t.statistic for t in unpaired]
    )
    assert [row["p"] for row in table[3:]] == pytest.approx([t.pvalue for t in unpaired])


def test_holm_steps_down_and_never_falls():
    assert comparison.holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_block_intervals_cover_the_truth_where_row_intervals_do_not():
    blocks, labels = np.repeat(np.arange(60), 30), np.repeat(np.arange(60) % 2, 30).astype(np.int8)
    truth, covered = stats.norm.cdf(1 / np.sqrt(2 * 1.09)), {"blocks": 0, "rows": 0}
    for seed in range(40):
        rng = np.random.default_rng(seed)
        scores = labels + rng.normal(size=60)[blocks] + rng.normal(0, 0.3, len(blocks))
        for name, groups in (("blocks", blocks), ("rows", np.arange(len(blocks)))):
            low, high = interval(Bootstrap.of_blocks(labels, groups, seed).aucs(scores))
            covered[name] += low <= truth <= high
    assert covered["blocks"] >= 34
    assert covered["rows"] <= 22


def test_calibration_steps_match_scikit_learns_isotonic_regression():
    labels, scores = scored(0, decimals=1)
    labels, area = np.where(scores == 0.6, 0, labels), 1.0 + 5 * (labels == 0)
    expected = np.unique(IsotonicRegression().fit(scores, labels, area).predict(scores))
    assert fit_calibration(labels, scores, area)[1] == pytest.approx(expected)


def test_calibration_recovers_the_true_share_from_balanced_samples():
    rng = np.random.default_rng(0)
    scores = rng.random(200_000)
    flooded = rng.random(len(scores)) < 0.4 * scores**3
    rows = np.concatenate([np.flatnonzero(flooded), np.flatnonzero(~flooded)[: flooded.sum()]])
    labels, area = flooded[rows].astype(np.int8), np.where(flooded[rows], 1, (~flooded).sum() / flooded.sum())

    probes = np.array([0.2, 0.5, 0.8, np.nan])
    found = calibrate(probes, fit_calibration(labels, scores[rows], area))
    assert found == pytest.approx(0.4 * probes**3, abs=0.015, nan_ok=True)
    halves = np.arange(len(rows)).reshape(-1, 2).T
    table = reliability(labels, scores[rows], area, [Split(*halves), Split(*halves[::-1])])
    assert [row["flooded_share"] for row in table] == pytest.approx(
        [row["calibrated"] for row in table], abs=0.04
    )
