import json

import numpy as np
import pytest

import floodprone
from floodprone.errors import InputError
from tests.sites import CELL, NORTH, WEST, centres, floodprone_cli, read_tif, write_tif
from tests.water.valleys import ROWS, under, valley

GROUND, BED = valley()
BEHIND = ROWS > 71


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run of two floods, one of them with surveyed depths, that a wall held off the south of the valley."""
    folder = tmp_path_factory.mktemp("water")
    y, (x, gauge_y) = NORTH - 71.5 * CELL, centres(60, 47)
    (folder / "wall.csv").write_text(f'height,wkt\n8,"LINESTRING ({WEST} {y}, {WEST + 140 * CELL} {y})"\n')
    (folder / "periods.csv").write_text("Return period;Level (cm)\n10;400\n1000;600\n")
    places = zip(*centres([60] * 3, [10, 50, 90]), (BED + 3 - GROUND)[60, [10, 50, 90]], strict=True)
    rows = "".join(f"{a},{b},{100 * metres:.0f}\n" for a, b, metres in places)
    (folder / "marks.csv").write_text("x,y,Depth (cm)\n" + rows)
    floods = [
        {"path": write_tif(folder / f"{n}.tif", under(GROUND, BED + stage) * ~BEHIND), "name": name}
        for n, (name, stage) in enumerate([("../Small one", 2), ("Большой", 3)])
    ]
    recipe = {
        "dem": write_tif(folder / "dem.tif", GROUND),
        "floods": [*floods, {"path": folder / "marks.csv", "name": "Большой", "crs": "EPSG:32616"}],
        "defences": {"path": folder / "wall.csv", "height": "height", "crs": "EPSG:32616"},
        "gauge": {
            "x": float(x),
            "y": float(gauge_y),
            "levels": {"../Small one": 3, "Большой": 4},
            "return_periods": folder / "periods.csv",
        },
        "scenarios": [0.5, {"name": "<b>Breach</b>", "return_period": 100, "without": "all"}],
        "sampling": {"size": 300},
        "classes": {"method": "natural-breaks"},
    }
    floodprone.run(recipe, folder / "run")
    return folder


def test_a_run_writes_each_flood_and_scenario_and_reports_them(folder):
    run = folder / "run"
    summary = json.loads((run / "summary.json").read_text())
    water = summary["water"]
    folders = [flood["folder"] for flood in water["events"] + water["scenarios"]]
    assert folders == ["events/small-one", "events/большой", "scenarios/rise-0.5-m", "scenarios/b-breach-b"]
    for name, stage in zip(["", *folders], (3, 2, 3, 3.5, 4), strict=True):
        truth = np.maximum(BED + stage - GROUND, 0) * (~BEHIND | ("breach" in name))
        assert np.abs(read_tif(run / name / "depth.tif") - truth)[truth > 0].mean() < 0.15
    assert any("3 surveyed depths" in note["text"] for note in summary["notes"])
    assert water["level_error_m"] < 0.2 and water["scenarios"][1]["return_period"] == "about 100 years"
    report = (run / "report.html").read_text("utf-8")
    assert "not a hydraulic model" in report and "<b>Breach" not in report


def test_defended_land_is_never_in_the_safest_class(folder):
    classes, protected = (read_tif(folder / "run" / f"{name}.tif") for name in ("classes", "protected"))
    assert protected[BEHIND & (GROUND < BED + 3)].all() and classes[protected == 1].min() > 1
    counted = [row["cells"] for row in json.loads((folder / "run" / "summary.json").read_text())["classes"]]
    assert counted == np.bincount(classes.ravel(), minlength=6)[1:].tolist()


def test_defended_land_keeps_its_class_when_the_model_is_used_again(folder):
    floodprone.predict(folder / "run", folder / "again")

    assert np.array_equal(*(read_tif(folder / name / "classes.tif") for name in ("run", "again")))


def test_an_explanation_of_defended_land_adds_up_to_the_map_s_score(folder):
    scores, protected = (read_tif(folder / "run" / f"{name}.tif") for name in ("susceptibility", "protected"))
    lowest = np.unravel_index(np.where(protected == 1, scores, 1).argmin(), scores.shape)
    found = floodprone.explain(folder / "run", *centres(*lowest))
    shares = {factor["name"]: factor["contribution"] for factor in found["factors"]}
    assert (found["susceptibility"], found["class"]) == (scores[lowest], "low")
    assert shares["behind a defence"] > 0
    assert found["typical"] + sum(shares.values()) == pytest.approx(scores[lowest], abs=1e-6)


def test_the_command_and_python_give_the_recipe_s_scenario_from_the_run_s_work(folder):
    ran = floodprone_cli("scenario", folder / "run", "--rise", "0.5", "--out", folder / "a")
    summary = floodprone.scenario(folder / "run", folder / "b", level=4.5)
    assert ran.status == 0 and "about 32 years" in ran.out and summary["tasks"]["run"] < 12
    for name in "ab":
        expected = read_tif(folder / "run/scenarios/rise-0.5-m/depth.tif")
        assert np.array_equal(read_tif(folder / name / "depth.tif"), expected)


def test_a_scenario_never_replaces_a_run_and_needs_one_size(folder):
    with pytest.raises(InputError, match="holds a run"):
        floodprone.scenario(folder / "run", folder / "run", rise=1)
    with pytest.raises(InputError, match="takes one of"):
        floodprone.scenario(folder / "run", folder / "c", rise=1, level=3)
    with pytest.raises(InputError, match="finite"):
        floodprone.scenario(folder / "run", folder / "c", rise=float("nan"))
