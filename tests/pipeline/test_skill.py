"""The default map of York, scored on squares whose labels it never saw."""

import numpy as np
import pytest

import floodprone
from benchmarks.skill import observed_site, read

BASELINE_AUC = 0.966


@pytest.fixture(scope="module")
def withheld(data, tmp_path_factory):
    folder, york = tmp_path_factory.mktemp("york"), data / "york-2015"
    site = observed_site("York", york / "20mDTM.tif", read(york / "york_validation_buffer.tif"))
    runs = []
    for given, cells in site.colours():
        floods = site.write(folder / "floods.tif", np.where(given, site.labels, np.nan))
        summary = floodprone.run({"dem": str(site.dem), "floods": str(floods)}, out=folder / "run")
        names = ("susceptibility", "uncertainty", "applicability")
        scores, spread, applicable = (read(folder / f"run/{name}.tif") for name in names)
        runs.append(
            {"auc": site.auc(scores, cells), "reported": summary["models"][0]["auc"]}
            | {
                "error": (scores - site.labels)[cells] ** 2,
                "spread": spread[cells],
                "inside": applicable[cells],
            }
        )
    return runs


def test_the_map_has_at_most_a_third_of_the_baselines_error(withheld):
    assert 1 - np.mean([run["auc"] for run in withheld]) < (1 - BASELINE_AUC) / 3


def test_the_reported_score_is_close_to_the_withheld_one(withheld):
    assert all(-0.08 <= run["reported"] - run["auc"] <= 0.03 for run in withheld)


def test_error_is_higher_where_the_map_says_not_to_trust_it(withheld):
    for run in withheld:
        for doubtful in (run["spread"] > np.quantile(run["spread"], 0.75), run["inside"] == 0):
            assert run["error"][doubtful].mean() > 1.5 * run["error"][~doubtful].mean()
