"""Depth and scenarios through the gateway."""

import numpy as np
import pytest

from tests.sites import CELL, NORTH, WEST, centres, write_tif
from tests.water.valleys import ROWS, under, valley

SETTINGS = {}


def test_a_recipe_s_scenario_is_mapped_and_looked_up(running, tmp_path):
    ground, bed = valley()
    recipe = {
        "dem": write_tif(tmp_path / "dem.tif", ground),
        "floods": write_tif(tmp_path / "flood.tif", under(ground, bed + 2)),
        "scenarios": [{"name": "higher", "rise": 1, "even": True}],
        "sampling": {"size": 200},
    }
    rows = [60, 77]
    with running.client() as client:
        found = client.look_up(client.run(recipe).id, *centres(rows, [47, 47])).layers

    below = (bed + 2 - ground)[rows, 47]
    assert found["depth"] == pytest.approx(np.maximum(below, 0), abs=0.1)
    assert found["rise"] == pytest.approx(np.maximum(-below, 0), abs=0.2)
    assert found["scenarios/higher/depth"] == pytest.approx(below + 1, abs=0.15)


def test_a_look_up_counts_the_lift_of_defended_land(running, tmp_path):
    (ground, bed), y = valley(), NORTH - 71.5 * CELL
    (tmp_path / "wall.csv").write_text(f'id,wkt\n1,"LINESTRING ({WEST} {y}, {WEST + 140 * CELL} {y})"\n')
    recipe = {
        "dem": write_tif(tmp_path / "dem.tif", ground),
        "floods": write_tif(tmp_path / "flood.tif", under(ground, bed + 2) * (ROWS <= 71)),
        "defences": {"path": tmp_path / "wall.csv", "height": 8, "crs": "EPSG:32616"},
        "sampling": {"size": 200},
    }
    with running.client() as client:
        found = client.look_up(client.run(recipe).id, *centres(range(120), [47] * 120), explain=True)

    assert found.contributions["behind a defence"].max() > 0
    assert np.ptp(found.susceptibility - sum(found.contributions.values())) < 1e-5
