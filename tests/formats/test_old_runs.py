"""Run folders that release 0.1.0 wrote, against what that release computed from them."""

import json

import numpy as np
import pytest
import rasterio

import floodprone
from floodprone.exports.map_folder import MapFolder
from floodprone.local.reasons import explain_place
from floodprone.maps.scoring import SPREAD_STEP
from floodprone.training.fitted import FittedModel

RUNS = [
    *("anfis-compact", "anfis-grid", "auto", "bagging", "blending", "boosting", "c45", "cart", "catchments"),
    *("cnn", "fr", "knn", "lmt", "logistic", "mlp", "random-subspace", "rf", "rf-blending", "svm", "svr"),
]
# Another kind of CPU rounds differently.
TOLERANCE = 1e-4


@pytest.mark.parametrize("name", RUNS)
def test_every_model_gives_the_same_scores_and_can_be_saved_again(old_runs, name):
    expected = np.load(old_runs / "expected" / f"{name}.npz")

    saved = MapFolder.open(old_runs / "runs" / name).saved_model()

    for stored, scores in zip([saved.model, *saved.committee], expected["scores"], strict=True):
        for model in (stored.get(), FittedModel.from_files(stored.get().to_files())):
            np.testing.assert_allclose(model.score(expected["values"]), scores, atol=TOLERANCE)


@pytest.mark.parametrize("name", ["auto", "logistic", "catchments"])
def test_a_run_maps_and_explains_as_it_did(old_runs, name, tmp_path):
    run = old_runs / "runs" / name
    place = json.loads((old_runs / "expected" / f"{name}.json").read_text())

    floodprone.predict(run, tmp_path / "again", workers=1)
    answer = explain_place(run, place["x"], place["y"], None)

    for file in ("susceptibility.tif", "classes.tif", "uncertainty.tif", "applicability.tif"):
        with rasterio.open(run / file) as then, rasterio.open(tmp_path / "again" / file) as now:
            differences = np.abs(now.read(masked=True).astype(float) - then.read(masked=True))
            assert np.array_equal(now.read_masks(), then.read_masks()), file
        # A spread is stored in steps, so the least difference can move it by a whole one.
        assert differences.max() <= (SPREAD_STEP if file == "uncertainty.tif" else TOLERANCE), file
        assert (differences > TOLERANCE).mean() < 0.01, file
    assert answer["susceptibility"] == pytest.approx(place["answer"]["susceptibility"], abs=TOLERANCE)
    assert contributions(answer) == pytest.approx(contributions(place["answer"]), abs=TOLERANCE)


def contributions(answer):
    return {factor["name"]: factor["contribution"] for factor in answer["factors"]}
