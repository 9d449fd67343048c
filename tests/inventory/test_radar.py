from dataclasses import replace

import numpy as np
import pytest
import rasterio
from scipy import ndimage
from typer.testing import CliRunner

from floodprone.cli import build_app
from floodprone.errors import InputError
from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import Label
from floodprone.inventory.radar.extent import detect_flood
from floodprone.inventory.radar.speckle import lee_filter
from floodprone.inventory.tasks import read_inventory
from floodprone.recipe.floods import FloodSource
from floodprone.recipe.inputs import Source
from floodprone.recipe.radar import RadarSettings
from floodprone.tasks.runner import compute
from tests.layers.files import NORTH, UTM, WEST, grid_of, inputs_for, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

SCENE = Grid(240, 240, WEST, NORTH, 10, 10, UTM)
MAP = Grid(80, 80, WEST, NORTH, 30, 30, UTM)
ROWS, COLUMNS = np.indices(SCENE.shape)
NONE = np.zeros(SCENE.shape, bool)
LAKE = np.hypot(ROWS - 50, COLUMNS - 60) < 25
FLOOD = (np.hypot(ROWS - 165, COLUMNS - 65) < 45) & ~LAKE
SHADOW = np.hypot(ROWS - 120, COLUMNS - 200) < 20
# A plain in the west, and a hillside of 17 degrees in the east.
HEIGHTS = (np.maximum(np.arange(80) - 50, 0) * 9 + np.arange(80)[:, None] * 0.02).astype(np.float32)


def backscatter(water, seed=0, land_db=-9):
    rng = np.random.default_rng(seed)
    fields = 8 * ndimage.gaussian_filter(np.random.default_rng(9).normal(size=water.shape), 2)
    speckle = 10 * np.log10(rng.gamma(4.4, 1 / 4.4, water.shape))
    return (np.where(water, land_db - 12, land_db + fields) + speckle).astype(np.float32)


def iou(found, truth):
    return (found & truth).sum() / (found | truth).sum()


@pytest.fixture
def radar(tmp_path):
    """Runs the command on arrays or files, and gives the raster that it wrote."""

    def run(**options):
        words = ["radar", "--out", str(tmp_path / "out" / "flood.tif")]
        for name, value in options.items():
            if isinstance(value, np.ndarray):
                value = write_raster(tmp_path / f"{name}.tif", value, MAP if name == "dem" else SCENE)
            words += [f"--{name}", str(value)]
        result = CliRunner().invoke(build_app("radar"), words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        with rasterio.open(tmp_path / "out" / "flood.tif") as file:
            return file.read(1)

    return run


def test_the_lee_filter_follows_its_formula():
    power = 10 ** (backscatter(FLOOD).astype(float) / 10)
    mean = ndimage.uniform_filter(power, 5)
    weight = np.maximum(0, 1 - mean**2 / (4.4 * (ndimage.uniform_filter(power**2, 5) - mean**2)))
    assert lee_filter(power) == pytest.approx((mean + weight * (power - mean))[2:-2, 2:-2], rel=1e-5)


def test_decibels_power_and_amplitude_give_the_same_water(radar):
    decibels = backscatter(FLOOD)
    found = radar(after=decibels) == 1
    assert iou(found, FLOOD) > 0.97
    assert iou(radar(after=10 ** (decibels / 10)) == 1, found) > 0.999
    assert iou(radar(after=10 ** (decibels / 20), scale="amplitude") == 1, found) > 0.999


@pytest.mark.parametrize("land_db", [-7, -12, -17])
def test_a_scene_with_no_water_yields_none_even_with_a_bright_town(radar, land_db):
    assert not radar(after=backscatter(NONE, land_db=land_db) + np.float32(9) * LAKE).any()


@pytest.mark.parametrize("land_db", [-7, -17])
def test_a_pond_is_found_where_one_threshold_for_the_scene_would_split_the_land(radar, land_db):
    pond = np.hypot(ROWS - 100, COLUMNS - 110) < 9
    assert iou(radar(after=backscatter(pond, land_db=land_db)) == 1, pond) > 0.8


def test_only_new_water_on_low_level_ground_is_flood(radar):
    scenes = {"after": backscatter(LAKE | FLOOD | SHADOW), "before": backscatter(LAKE, seed=1)}
    assert iou(radar(**scenes) == 1, FLOOD | SHADOW) > 0.96
    assert iou(radar(**scenes, dem=HEIGHTS) == 1, FLOOD) > 0.96
    assert not radar(after=backscatter(LAKE), before=backscatter(LAKE, seed=1)).any()


@pytest.mark.parametrize("fill", [0, np.nan, -9999])
def test_ground_beyond_the_swath_is_nodata_and_not_water(radar, fill):
    power = 10 ** (backscatter(FLOOD) / 10)
    power[:, 150:] = fill
    found = radar(after=power)
    assert (found[:, 150:] == 255).all() and iou(found == 1, FLOOD) > 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"after": (10 ** (backscatter(FLOOD) / 20) * 600).astype(np.uint16)}, "not calibrated"),
        ({"threshold": 0.02}, "in decibels"),
        ({"after": np.array([backscatter(FLOOD)] * 2), "threshold": -20}, "one polarisation"),
        ({"after": np.array([backscatter(FLOOD), 35 + ROWS / 100], np.float32)}, "not calibrated"),
        ({"after": np.zeros(SCENE.shape, np.float32)}, "nothing but zeros"),
        ({"window": 4}, "--window: .*odd"),
        ({"before": np.where(LAKE, 20, 150).astype(np.uint8)}, "only one of it"),
        ({"out": "flood.png"}, "ends in .tif"),
    ],
)
def test_what_cannot_be_mapped_is_refused(radar, options, message):
    with pytest.raises(InputError, match=message):
        radar(**{"after": backscatter(FLOOD)} | options)


def test_on_the_spanish_chip_water_beats_a_plain_otsu_threshold(radar, data):
    from benchmarks.layers import otsu_threshold

    chip = data / "sar-sen1floods11-spain/Spain_7370579_S1Hand.tif"
    with rasterio.open(chip) as scene, rasterio.open(chip.with_name("Spain_7370579_LabelHand.tif")) as labels:
        bands, truth = scene.read(), labels.read(1)
    plain = max(iou((band < otsu_threshold(band)) & (truth >= 0), truth == 1) for band in bands)
    for options in ({}, {"band": "VV"}, {"band": 2}):
        assert iou((radar(after=chip, **options) == 1) & (truth >= 0), truth == 1) > plain + 0.03


def test_stretched_pairs_leave_out_the_lake_that_was_there_before(radar, data):
    after, before = (data / f"sar-ombria-albania/{name}_23.png" for name in ("imafter", "imbefore"))
    change = radar(after=after, before=before)
    assert radar(after=after)[:200, :50].mean() > 0.95 and not change[:200, :50].any() and change.mean() > 0.1
    assert not radar(after=after, before=after).any()


def test_tiles_leave_no_trace(data, monkeypatch):
    source = Source(path=str(data / "sar-sen1floods11-spain/Spain_7370579_S1Hand.tif"))
    whole = detect_flood(source, RadarSettings(), inputs_for(source), None).extent.read()
    monkeypatch.setattr(
        "floodprone.inventory.radar.extent.north_up_grid", lambda _: replace(grid_of(source.path), tile=100)
    )
    assert np.array_equal(
        detect_flood(source, RadarSettings(), inputs_for(source), None).extent.read(), whole
    )


def inventory(store, water=None, **keys):
    source, land = FloodSource.model_validate(keys), np.full(MAP.shape, Label.UNOBSERVED, np.uint8)
    if water is not None:
        land[water[1::3, 1::3]] = Label.WATER
    rasters = Raster.from_array(MAP, land), Raster.from_array(MAP, HEIGHTS)
    return compute(read_inventory([source], inputs_for(source), *rasters), store)


@pytest.mark.parametrize("lake_known_from", ["before", "water"])
def test_as_an_inventory_neither_lake_nor_shadow_is_flooded_or_dry(tmp_path, store, lake_known_from):
    after = write_raster(tmp_path / "S1A_20151226T061500.tif", backscatter(LAKE | FLOOD | SHADOW), SCENE)
    before = write_raster(tmp_path / "before.tif", backscatter(LAKE, seed=1), SCENE)
    keys = {"radar": {"before": before}} if lake_known_from == "before" else {"radar": True, "water": LAKE}
    found = inventory(store, path=after, **keys)
    labels = found.labels.read()
    assert iou(labels == Label.FLOODED, FLOOD[1::3, 1::3]) > 0.93
    assert (
        labels[17, 20] >= Label.UNOBSERVED
        and labels[40, 66] == Label.UNOBSERVED
        and labels[5, 45] == Label.DRY
    )
    assert found.events[0].date == "2015-12-26"


def test_one_scene_is_no_inventory_without_permanent_water(tmp_path, store):
    with pytest.raises(InputError, match="`water: FILE`"):
        inventory(store, path=write_raster(tmp_path / "a.tif", backscatter(FLOOD), SCENE), radar=True)


def test_a_second_band_that_is_a_mask_changes_nothing(radar):
    scene = backscatter(FLOOD)

    np.testing.assert_array_equal(radar(after=np.array([scene, ROWS > 9], np.float32)), radar(after=scene))


@pytest.mark.parametrize("land_db", [-7, -10, -17])
def test_amplitude_is_never_taken_for_power(radar, land_db):
    with pytest.raises(InputError, match="amplitude or linear power"):
        radar(after=10 ** (backscatter(FLOOD, land_db=land_db) / 20))


def test_a_bright_town_is_not_known_to_be_dry(tmp_path):
    scene = Source(path=write_raster(tmp_path / "a.tif", backscatter(FLOOD) + 12 * SHADOW, SCENE))

    labels = detect_flood(scene, RadarSettings(), inputs_for(scene), None).extent.read()

    assert iou(labels == Label.UNOBSERVED, SHADOW) > 0.8


def test_a_wood_that_brightens_may_be_flooded_and_is_not_dry(tmp_path):
    before = write_raster(tmp_path / "a.tif", backscatter(NONE, 1, -12), SCENE)
    after = Source(path=write_raster(tmp_path / "b.tif", backscatter(FLOOD, 2, -12) + 5 * LAKE, SCENE))
    settings = RadarSettings(before=before)

    labels = detect_flood(after, settings, inputs_for(after, settings), None).extent.read()

    assert iou(labels == Label.UNOBSERVED, LAKE) > 0.8
