import numpy as np
import pytest

from floodprone.errors import InputError
from floodprone.recipe.scenarios import RiverGauge
from floodprone.water.depth.gauges import ReturnPeriods, read_return_periods
from tests.files.making import opened, write_text
from tests.water.valleys import COLUMNS, depth, place, raised, under, valley, waters

GROUND, BED = valley()
GAUGE = place(60, 47)
PERIODS = ReturnPeriods("levels.csv", np.array([10.0, 1000.0]), np.array([4.0, 6.0]))


@pytest.fixture(scope="module")
def water():
    return waters(GROUND, under(GROUND, BED + 2))


def test_a_level_at_a_place_is_the_level_there(water):
    assert depth(water, level=102.5, **GAUGE)[60, 47] + GROUND[60, 47] == pytest.approx(102.5, abs=0.02)


def test_an_even_rise_is_the_same_everywhere(water):
    wet = depth(water) > 0.1
    assert np.allclose((depth(water, rise=0.5, even=True) - depth(water))[wet], 0.5, atol=0.011)


def test_events_with_gauge_levels_teach_how_the_level_grows():
    growth = 1 + (COLUMNS - 47) / 100
    gauge = RiverGauge(**GAUGE, levels={"0": 3.0, "1": 4.0})
    taught = waters(GROUND, under(GROUND, BED + 1), under(GROUND, BED + 1 + growth), gauge=gauge)
    found = raised(taught, gauge, PERIODS, level=5.0)
    truth = BED + 1 + 2 * growth - GROUND
    assert np.abs(found.depth.read() - truth)[truth > 0].mean() < 0.15
    assert found.facts["rise_m"] == 1 and found.facts["return_period"] == "about 100 years"
    assert raised(taught, gauge, PERIODS, return_period=100).facts["rise_m"] == 1
    assert raised(taught, gauge, PERIODS, rise=2.5).facts["return_period"] == "over 1000 years"
    with pytest.raises(InputError, match="says nothing of 5000"):
        raised(taught, gauge, PERIODS, return_period=5000)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"level": 103, "x": -1.1, "y": 53.9}, "outside the DEM"),
        ({"level": 103, **place(0, 23)}, "far from any water"),
        ({"level": 4.2, **GAUGE}, "below the river bed"),
        ({"level": 340, **GAUGE}, "far beyond the recorded flood"),
        ({"rise": 50}, "far beyond the recorded flood"),
        ({"level": 103}, "needs its place"),
        ({"return_period": 100}, "your own table"),
        ({"without": "wall"}, "no `defences`"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_cause(keys, cause):
    with pytest.raises(InputError, match=cause):
        raised(waters(GROUND, under(GROUND, BED + 0.5)), **keys)


def test_a_large_rise_draws_a_warning(water):
    assert not raised(water, rise=1).notes
    assert "only a sketch" in raised(water, rise=4).notes[0].text


def test_return_periods_may_give_their_unit_in_every_cell(tmp_path):
    path = write_text(tmp_path / "a.csv", "return period;level\n10;850 cm\n100;1010,5 cm\n")

    assert read_return_periods(*opened(path)).levels_m == pytest.approx([8.5, 10.105])
