"""A flood's shoreline and level, on a valley whose flood is known exactly."""

import numpy as np
import pytest

from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import Event, Inventory, Label
from floodprone.tasks.inline import inline
from floodprone.terrain.stack import Terrain
from floodprone.water.level import flood_level
from floodprone.water.outline import measure_outline
from floodprone.water.record import record_fields
from floodprone.water.record_tasks import joined_shoreline, read_shoreline, surveyed

GRID = Grid(240, 200, 0, 0, 20, 20, tile=64)
ROWS, COLUMNS = np.indices(GRID.shape)
BED = 50 - ROWS / 200
GROUND = (BED + np.abs(COLUMNS - 100 - 25 * np.sin(ROWS / 25)) / 8).astype(np.float32)
LEVEL = BED + 2.5
WET = GROUND < LEVEL


def raster(values, dtype=np.uint8):
    return Raster.from_array(GRID, np.asarray(values, dtype))


def shoreline_of(labels, ground=GROUND):
    return joined_shoreline(GRID, inline(read_shoreline(raster(ground, np.float32), raster(labels))))


def factors_of(labels, ground=GROUND):
    fields = record_fields(GRID, shoreline_of(labels, ground), None)
    names = ["flood_rise", "nearby_flooding", "shoreline_weight"]
    values = Terrain(raster(ground, np.float32), {}, fields).read(names, GRID.whole)
    return dict(zip(names, values, strict=True))


def surveyed_labels(labels):
    dry = int(np.sum(labels != Label.FLOODED))
    given = Inventory(
        "flood", raster(labels), [Event("", "", raster(labels))], labels.size - dry, dry, 0, {}, []
    )
    return inline(surveyed(given, raster(GROUND, np.float32), True))


def test_the_level_is_that_of_the_water():
    level = flood_level(GRID, shoreline_of(WET))
    assert np.abs(level - LEVEL[2::4, 2::4])[WET[2::4, 2::4]].mean() < 0.05


def test_the_sums_agree_with_a_count_of_every_edge():
    shoreline = shoreline_of(WET)
    assert shoreline.edges.sum() == np.sum(WET[1:] != WET[:-1]) + np.sum(WET[:, 1:] != WET[:, :-1])
    assert (shoreline.wet.sum(), shoreline.seen.sum()) == (WET.sum(), WET.size)


def test_hidden_blocks_give_nothing_whatever_they_hold():
    hidden = (ROWS // 40 == 2)[::4, ::4]
    spoilt = np.where(ROWS // 40 == 2, np.random.default_rng(0).random(GRID.shape) < 0.5, WET)
    one, other = (record_fields(GRID, shoreline_of(labels).without(hidden), None) for labels in (WET, spoilt))
    for name in one:
        np.testing.assert_array_equal(one[name].values.get(), other[name].values.get())


def test_a_hollow_behind_a_ridge_needs_the_rise_that_crosses_the_ridge():
    hollow = np.hypot(ROWS - 120, COLUMNS - 180) < 12
    rise = factors_of(WET, np.where(hollow, LEVEL - 1, GROUND))["flood_rise"]
    assert rise[120, 180] > 5
    assert np.median(rise[WET]) < -0.5


def test_what_was_seen_counts_for_less_the_further_it_is():
    found = factors_of(np.where(ROWS < 80, WET, Label.UNOBSERVED))
    assert np.abs(found["nearby_flooding"][-1]).max() < 0.01 < 1 < found["nearby_flooding"][:70].max()
    assert np.all(np.diff(found["shoreline_weight"][84:, 100]) <= 0)


def test_a_lack_of_reports_counts_for_less_than_reports_do():
    town = WET & (ROWS < 40)
    reported = town & (np.random.default_rng(0).random(GRID.shape) < 40 / town.sum())

    of_reports = factors_of(np.where(reported, Label.FLOODED, Label.BACKGROUND))["nearby_flooding"]

    assert 0 < -of_reports.min() < of_reports[reported].mean()


@pytest.mark.parametrize("centre", [(60, 60), (120, 100), (170, 140)])
def test_a_circle_is_no_flood_and_adds_nothing_to_the_map(centre):
    circle = np.hypot(ROWS - centre[0], COLUMNS - centre[1]) < 45
    ground = GROUND / 50 + 3 * np.sin(ROWS / 7) * np.cos(COLUMNS / 9)
    assert "does not follow the terrain" in measure_outline(shoreline_of(circle, ground)).fault
    assert not factors_of(circle, ground)["nearby_flooding"].any()


def test_flooded_and_dry_points_amid_unobserved_land_are_no_faulty_outline():
    surveyed_cells = np.random.default_rng(0).random(GRID.shape) < 0.03
    outline = measure_outline(shoreline_of(np.where(surveyed_cells, WET, Label.UNOBSERVED)))
    assert outline.cells > 200 and outline.edges > 0
    assert (outline.fault, outline.is_extent) == (None, False)
    assert outline.width_cells < 2


def test_a_flood_whose_edge_was_hardly_seen_is_not_faulted_for_it():
    labels = np.where(WET | (ROWS < 3), WET, Label.UNOBSERVED)
    assert measure_outline(shoreline_of(labels)).fault is None


def test_an_inverted_mask_is_named_and_the_true_one_is_a_shoreline():
    assert "wrong way round" in measure_outline(shoreline_of(~WET)).fault
    assert measure_outline(shoreline_of(WET)).is_shoreline


@pytest.mark.parametrize("rest", [Label.DRY, Label.BACKGROUND])
@pytest.mark.parametrize("surveyed_part", [ROWS < 130, ROWS >= 101, ROWS + COLUMNS / 2 < 170])
def test_land_beyond_the_end_of_a_survey_is_not_observed(surveyed_part, rest):
    found = surveyed_labels(np.where(WET & surveyed_part, Label.FLOODED, rest))
    labels = found.labels.read()
    assert np.mean(labels[WET & ~surveyed_part] == Label.UNOBSERVED) > 0.99
    assert np.mean(labels[~WET & surveyed_part] == rest) > 0.9
    assert "where a survey ends" in found.notes[0].text


def test_a_whole_flood_keeps_all_its_dry_land():
    np.testing.assert_array_equal(surveyed_labels(WET.astype(np.uint8)).labels.read(), WET)
