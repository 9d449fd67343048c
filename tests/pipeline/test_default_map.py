"""The default map of York, given a part of what is known and scored on the rest."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine
from sklearn.metrics import roc_auc_score

import floodprone
from floodprone.errors import InputError
from tests.sites import heights, make_site, read_tif, write_tif

UNSEEN = 255


class York:
    def __init__(self, data, folder):
        self.folder, self.dem = folder, str(data / "york-2015/20mDTM.tif")
        with rasterio.open(self.dem) as file:
            self.heights, self.profile = file.read(1), file.profile
        labels = read_tif(data / "york-2015/york_validation_buffer.tif")
        self.labels = np.where(labels >= 0, labels, UNSEEN).astype(np.uint8)
        self.wet, self.dry = self.labels == 1, self.labels == 0
        self.north = np.indices(labels.shape)[0] < np.median(np.nonzero(self.wet)[0])

    def write(self, name, values, row=0, column=0):
        layout = {"dtype": values.dtype, "height": len(values), "width": values.shape[1]}
        layout["transform"] = self.profile["transform"] @ Affine.translation(column, row)
        layout["nodata"] = UNSEEN if values.dtype == np.uint8 else self.profile["nodata"]
        with rasterio.open(self.folder / f"{name}.tif", "w", **self.profile | layout) as file:
            file.write(values, 1)
        return str(self.folder / f"{name}.tif")

    def run(self, name, labels=None, **recipe):
        if labels is not None:
            recipe["floods"] = self.write(name, labels.astype(np.uint8))
        return floodprone.run({"dem": self.dem} | recipe, out=self.folder / name)

    def read(self, name, layer="classes"):
        return read_tif(self.folder / name / f"{layer}.tif")

    def auc(self, scores, where=True):
        cells = (self.labels != UNSEEN) & where
        return roc_auc_score(self.labels[cells], scores[cells])


@pytest.fixture(scope="module")
def york(data, tmp_path_factory):
    return York(data, tmp_path_factory.mktemp("york"))


@pytest.fixture(scope="module")
def whole(york):
    return york.run("whole", york.labels)


def test_classes_are_graded_and_each_means_a_size_of_flood(york, whole):
    classes = whole["classes"]
    assert min(row["area_pct"] for row in classes) > 3
    assert classes[-1]["floods_pct"] > 85
    assert "the recorded flood" in classes[-1]["meaning"]
    rises = [float(row["meaning"].split("typically ")[1].split()[0]) for row in classes[1:-1]]
    assert 4 > rises[0] > rises[1] > rises[2] > 0
    assert york.heights[york.read("whole") == 5].max() < np.quantile(york.heights[york.dry], 0.95)


def test_fixed_bounds_keep_their_meanings_only_while_those_hold(york, whole):
    breaks = [row["up_to"] for row in whole["classes"][:-1]]
    kept = york.run("fixed", york.labels, classes={"breaks": breaks})["classes"]
    assert [row["meaning"] for row in kept] == [row["meaning"] for row in whole["classes"]]
    assert "meaning" not in york.run("fixed", york.labels, classes={"breaks": [0.99]})["classes"][0]


def test_response_curves_are_not_flat(york, whole):
    table = pd.read_csv(york.folder / "whole/tables/responses.csv")
    assert table.groupby("factor")["mean_score"].agg(np.ptp).max() > 0.2


def test_the_unseen_end_of_the_valley_is_ranked_about_as_well_as_is_claimed(york):
    summary = york.run("half", np.where(york.north, UNSEEN, york.labels))
    found = york.auc(york.read("half", "susceptibility"), york.north)
    assert found > york.auc(-york.heights, york.north)
    assert summary["models"][0]["auc"] - found < 0.04


def test_an_unseen_part_written_as_dry_is_not_called_safe(york):
    summary = york.run("cut", np.where(york.north & york.wet, 0, york.labels))
    assert np.mean(york.read("cut")[york.wet & york.north] == 1) < 0.05
    assert any("where a survey ends" in note["text"] for note in summary["notes"])


def test_a_circle_across_a_ridge_is_unsupported_and_its_summit_is_not_rated_high(york):
    rows, columns = np.indices(york.labels.shape)
    circle = np.hypot(rows - 330, columns - 320) < 60
    verdict = york.run("circle", np.where(york.labels == UNSEEN, UNSEEN, circle))["verdict"]
    assert verdict["level"] == "unsupported"
    assert "does not follow the terrain" in verdict["headline"]
    assert york.read("circle")[circle & (york.heights > 22)].max() < 4


def test_the_reports_give_the_same_classes_and_verdict_with_any_seed(york, data):
    reports = str(data / "york-2015/flood_reports.csv")
    levels = {york.run(f"seed{seed}", floods=reports, seed=seed)["verdict"]["level"] for seed in (0, 1)}
    assert len(levels) == 1
    assert np.mean((york.read("seed0") != york.read("seed1"))[york.labels != UNSEEN]) < 0.05


def test_with_no_record_the_map_is_untested_but_finds_the_flood(york):
    verdict = york.run("none")["verdict"]
    assert verdict["level"] == "untested"
    assert "untested here" in verdict["headline"]
    assert york.auc(york.read("none", "susceptibility")) > 0.96
    assert np.mean(york.read("none")[york.wet] == 1) < 0.02


def test_a_crop_of_the_models_own_dem_keeps_its_classes(york, whole):
    crop = york.write("crop", york.heights[141:390, 103:350], 141, 103)
    summary = floodprone.predict(york.folder / "whole", out=york.folder / "cropped", dem=crop)
    assert np.mean(york.read("cropped") == york.read("whole")[141:390, 103:350]) > 0.97
    assert summary["applicable_share"] > 0.9


def test_other_ground_at_the_same_place_takes_nothing_from_the_record(york, whole):
    land = york.heights > 0
    raised = york.write("raised", np.where(land, york.heights + 500, york.heights))
    summary = floodprone.predict(york.folder / "whole", out=york.folder / "carried", dem=raised)
    assert any("rests on the terrain alone" in note["text"] for note in summary["notes"])
    assert summary["verdict"]["level"] == "untested"
    assert summary["high_area_pct"] == pytest.approx(whole["high_area_pct"], abs=3)
    assert york.auc(york.read("carried", "susceptibility")) > 0.97


def test_a_model_does_not_apply_to_a_plain_too_level_to_steer_a_flood(york, whole):
    level = york.write("level", np.where(york.heights > 0, york.heights / 30, york.heights))
    summary = floodprone.predict(york.folder / "whole", out=york.folder / "plain", dem=level)
    assert summary["verdict"]["level"] == "unsupported"
    assert summary["applicable_share"] < 0.1
    with rasterio.open(york.folder / "plain" / "applicability.tif") as file:
        place = file.xy(*np.argwhere(file.read(1) == 0)[5000])
    assert not floodprone.explain(york.folder / "plain", *place)["applicable"]


def test_more_rain_never_lowers_a_score_even_where_the_record_says_otherwise(tmp_path):
    rain = (heights() * 2 + np.random.default_rng(0).normal(0, 20, heights().shape)).astype(np.float32)
    recipe = make_site(tmp_path, layers={"rainfall": str(write_tif(tmp_path / "rain.tif", rain))})
    floodprone.run(recipe, out=tmp_path / "run")
    wetter = write_tif(tmp_path / "wetter.tif", rain * 1.2)
    floodprone.predict(tmp_path / "run", out=tmp_path / "wetter", settings=[f"layers.rainfall={wetter}"])
    before, after = (read_tif(tmp_path / name / "susceptibility.tif") for name in ("run", "wetter"))
    assert (after >= before).all()

    contrary = floodprone.run(recipe | {"models": "knn", "factors": ["layers"]}, out=tmp_path / "knn")
    assert any("rainfall runs against" in caution for caution in contrary["verdict"]["cautions"])


def test_it_learns_from_a_layer_that_the_terrain_cannot_explain(tmp_path):
    blocked = np.random.default_rng(0).random(heights().shape, np.float32)
    floods = write_tif(tmp_path / "streets.tif", (np.abs(blocked - 0.5) < 0.03).astype(np.uint8))
    recipe = make_site(
        tmp_path, floods=str(floods), layers={"drains": str(write_tif(tmp_path / "d.tif", blocked))}
    )
    assert floodprone.run(recipe, out=tmp_path / "run")["models"][0]["auc"] > 0.9


def test_a_model_that_must_learn_is_refused_with_no_record(tmp_path):
    with pytest.raises(InputError, match="no floods for rf to learn from"):
        floodprone.run({"dem": make_site(tmp_path)["dem"], "models": "rf"}, out=tmp_path / "run")
