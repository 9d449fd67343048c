import numpy as np
import pytest
from affine import Affine
from scipy import ndimage

from floodprone.errors import InputError
from floodprone.geo.grid import Grid
from floodprone.inventory.labels import Label
from floodprone.inventory.open_water import without_open_water
from floodprone.recipe.inputs import Source
from floodprone.terrain import dem
from floodprone.terrain.cleaning.regions import find_regions
from tests.files.making import (
    AT,
    SHAPE,
    block,
    dem_of,
    hills,
    inputs,
    inventory_of,
    mask_of,
    said,
    section,
    write_raster,
    write_vector,
)

ROWS, COLUMNS = np.indices(SHAPE)


def rough():
    return hills() + np.random.default_rng(0).normal(0, 1, SHAPE).astype(np.float32)


@pytest.mark.parametrize("tile", [7, 32, 1024])
def test_regions_are_scipys_at_any_tile_size(tile):
    marked = np.random.default_rng(tile).random(SHAPE) < 0.4
    marked[:14, :14] = True
    grid = Grid(*SHAPE, 0, 0, 1, 1, tile=tile)
    regions, found = find_regions(grid, lambda window: marked[window.slices]), np.zeros(SHAPE, int)
    for window in grid.tiles():
        found[window.slices] = regions.tile(window)
    expected, count = ndimage.label(marked, np.ones((3, 3)))

    assert len(set(zip(found.flat, expected.flat, strict=True))) == count + 1 == regions.count + 1


def test_lakes_dropouts_and_rivers_are_bridged_but_not_the_outside(tmp_path):
    sea, lake = COLUMNS >= 70, (abs(ROWS - 20) < 12) & (abs(COLUMNS - 25) < 12)
    river, notch = (abs(ROWS - 45) < 3) & (COLUMNS > 5) & ~sea, (ROWS == 10) & (COLUMNS > 66)
    inner = lake | river | ((ROWS == 55) & (COLUMNS == 3))
    path = write_raster(tmp_path / "a.tif", np.where(inner | sea | notch, np.nan, hills()))

    found, tiled = (dem_of(path, bridged=True, tile=tile) for tile in (1024, 16))

    np.testing.assert_array_equal(np.isnan(found.elevation.read()), sea | notch)
    np.testing.assert_array_equal(np.isnan(found.measured.read()), sea | notch | inner)
    np.testing.assert_array_equal(found.elevation.read(), tiled.elevation.read())
    assert found.elevation.read()[55, 3] == pytest.approx(hills()[55, 3], abs=0.3)
    assert dem_of(path, bridged=True, grid={"voids": "outlets"}).unbridged is None


def test_a_nodata_value_among_the_heights_hides_no_ground(tmp_path):
    heights = np.rint((hills() - 110) / 4).astype(np.int16)
    path = write_raster(tmp_path / "a.tif", heights, nodata=0)

    np.testing.assert_array_equal(dem_of(path).elevation.read(), heights)
    assert np.isnan(dem_of(path, nodata=0).elevation.read()).sum() == (heights == 0).sum()


def tiles(tmp_path, east, overlap, **keys):
    west = write_raster(tmp_path / "w.tif", rough()[:, : 40 + overlap])
    east = write_raster(tmp_path / "e.tif", east[:, 40:], AT @ Affine.translation(40, 0))
    sources = [section(Source, west), section(Source, {"path": east, **keys})]
    return dem.read_dem(sources, None, inputs(sources))


def test_overlapping_tiles_on_two_datums_are_levelled(tmp_path):
    found = tiles(tmp_path, rough() + 45.5, 3)

    np.testing.assert_allclose(found.elevation.read(), rough(), atol=1e-4)
    assert "-45.500 m" in said(found, "repaired")


@pytest.mark.parametrize("overlap", [0, 3])
@pytest.mark.parametrize(("scale", "offset"), [(1 / 0.3048, 0), (1.02, 30)])
def test_any_other_cliff_stops_until_it_is_explained(tmp_path, overlap, scale, offset):
    east = (rough() * scale + offset).astype(np.float32)

    with pytest.raises(InputError, match=r"^e\.tif: the tiles do not meet.* above w\.tif"):
        tiles(tmp_path, east, overlap)
    found = tiles(tmp_path, east, overlap, scale=1 / scale, offset=-offset / scale)
    np.testing.assert_allclose(found.elevation.read(), rough(), atol=1e-3)


def test_a_stretched_picture_is_no_dem_but_low_bytes_are(tmp_path):
    stretched = np.rint((hills() - hills().min()) / np.ptp(hills()) * 255).astype(np.uint8)
    path = write_raster(tmp_path / "a.tif", stretched)

    with pytest.raises(InputError, match="grey picture"):
        dem_of(path)
    assert dem_of(path, unit="m").elevation.read().max() == 255
    assert dem_of(write_raster(path, (hills() + 60).astype(np.uint8))).elevation.read().max() > 200


@pytest.mark.parametrize("code", [-1, 0, -88.8, 255, -9998, 1e20])
def test_a_sheet_far_from_all_other_heights_is_a_void(tmp_path, code):
    hole = np.hypot(ROWS - 30, COLUMNS - 40) < 6
    found = dem_of(write_raster(tmp_path / "a.tif", np.where(hole, np.float32(code), rough())))

    np.testing.assert_array_equal(np.isnan(found.elevation.read()), hole)


def test_a_stated_nodata_value_keeps_a_deep_level_pit(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.where(np.hypot(ROWS - 30, COLUMNS - 40) < 6, 0, rough()))

    assert dem_of(path, nodata=-9999).elevation.read().min() == 0


def test_a_lone_spike_is_a_void_but_a_lone_peak_is_not(tmp_path):
    for rise, voids in ((8000, 1), (300, 0)):
        heights = rough() + np.float32(rise) * ((ROWS == 9) & (COLUMNS == 9))

        assert np.isnan(dem_of(write_raster(tmp_path / "a.tif", heights)).elevation.read()).sum() == voids


def test_a_raster_made_from_a_dem_is_no_dem(tmp_path):
    south, east = np.gradient(rough(), 30)
    codes = np.random.default_rng(0).choice([10, 30, 40, 50, 80], (12, 16)).repeat(5, 0).repeat(5, 1)
    derived = {
        "aspect": np.degrees(np.arctan2(east, -south)) % 360,
        "slope": np.degrees(np.arctan(np.hypot(south, east))),
        "hillshade": (0.707 + 0.5 * (south + east)) / np.sqrt(1 + south**2 + east**2),
        "classes": codes,
    }
    for name, values in derived.items():
        with pytest.raises(InputError, match=f"seems to be a (map of )?{name}"):
            dem_of(write_raster(tmp_path / f"{name}.tif", values.astype(np.float32)))
    assert dem_of(write_raster(tmp_path / "slope.tif", hills() // 10 * 10 - 50)).elevation.read().max() == 90


def labels_of(tmp_path, heights, flood=None, place=(), **profile):
    found = dem_of(write_raster(tmp_path / "a.tif", heights.astype(np.float32), *place, **profile))
    outline = flood and write_vector(tmp_path / "a.gpkg", [flood])
    inventory = flood and inventory_of(found.elevation, outline)
    _, mask, inventory = without_open_water("a.tif", found, mask_of(found.elevation), inventory)
    return (inventory or mask).labels.read()


def test_deep_ground_is_sea_unless_it_flooded_or_lies_in_a_known_basin(tmp_path):
    heights = np.where(COLUMNS < 20, 3.0 * (COLUMNS - 20), rough())
    dead_sea = Affine(0.001, 0, 35.4, 0, -0.001, 31.8), "EPSG:4326"

    np.testing.assert_array_equal(labels_of(tmp_path, heights) == Label.OUTSIDE, COLUMNS < 20)
    assert Label.OUTSIDE not in labels_of(tmp_path, heights, block(0, 10, 20, 20))
    assert Label.OUTSIDE not in labels_of(tmp_path, heights, place=dead_sea)
    assert Label.OUTSIDE not in labels_of(tmp_path, np.maximum(heights, heights / 10))


def test_a_sheet_of_zeros_is_mapped_but_never_dry(tmp_path):
    labels = labels_of(tmp_path, np.where(COLUMNS < 20, 0, rough()), block(5, 30, 9, 9), nodata=-9999)

    np.testing.assert_array_equal(labels == Label.UNOBSERVED, COLUMNS < 20)


def test_a_flat_in_a_whole_metre_or_filled_dem_is_land(tmp_path):
    import pyflwdir

    lake = np.hypot(ROWS - 42, COLUMNS - 22) < 12
    heights = np.where(lake, 70.3, rough())

    np.testing.assert_array_equal(labels_of(tmp_path, heights) == Label.WATER, lake)
    assert Label.WATER not in labels_of(tmp_path, np.rint(heights))
    assert Label.WATER not in labels_of(tmp_path, pyflwdir.dem.fill_depressions(heights)[0])
