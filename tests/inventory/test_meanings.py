"""Flood records whose columns, codes or publishers say what each feature or cell is."""

import json
import zipfile

import numpy as np
import pytest
import shapely
from pyproj import Transformer

from floodprone.errors import InputError
from floodprone.inventory.labels import Label
from tests.files.making import (
    SHAPE,
    block,
    centres,
    csv_text,
    dem_of,
    features_of,
    hills,
    inventory_of,
    mask_of,
    write_raster,
    write_text,
    write_vector,
)

CELLS = np.arange(24) * 170 + 405
BLOCKS = [block(10 * row, 10, 5, 10) for row in range(3)]


@pytest.fixture(scope="module")
def elevation(tmp_path_factory):
    return dem_of(write_raster(tmp_path_factory.mktemp("dem") / "dem.tif", hills())).elevation


def points(tmp_path, column, values):
    return write_text(
        tmp_path / "a.csv", csv_text(["x", "y", column], *centres(CELLS), np.resize(values, 24))
    )


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("überflutet", ["ja", "nein", "nein"]),
        ("类型", ["洪水", "滑坡"]),
        ("tipo", [1, 2, 3]),
        ("event", ["Flood", "Landslide"]),
        ("hazard", ["Wildfire"]),
        ("state", ["flood water", "pre-flood water"]),
        ("description", ["Zone inondée", "Eau permanente"]),
        ("class_name", ["banjir", "sungai", "longsor"]),
        ("class_id", [1, 2, 3]),
        ("code", [1100, 2200]),
        ("flooded_site", [0, 1]),
        ("state", ["wet", "dry"]),
        ("site_type", ["flood report", "control"]),
        ("water_level", [0, 0, 0.3]),
        ("profundidad", [0, 0, 0.4, 1.3, 0.25]),
    ],
)
def test_a_column_of_kinds_is_asked_about(tmp_path, elevation, column, values):
    path = points(tmp_path, column, values)

    with pytest.raises(InputError, match=rf"'{column}' holds .*'{values[-1]}' \(\d+ rows\)"):
        inventory_of(elevation, path)
    assert inventory_of(elevation, {"path": path, "every": "flooded"}).flooded == 24


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("type", ["Flash flood", "River flooding"]),
        ("district", ["Fulford", "Clifton"]),
        ("depth_cm", [10, 20, 50]),
        ("deaths", [0, 0, 1]),
        ("name", ["Storm of 2000", "Storm of 2015"]),
        ("state", ["Texas", "Louisiana"]),
        ("flood_source", ["main river", "sewer"]),
        ("jahr", [2000, 2015]),
        ("quand", ["2015-12-26", "2015-12-27"]),
        ("lugar", [f"calle {number}" for number in range(24)]),
    ],
)
def test_a_column_about_something_else_is_not(tmp_path, elevation, column, values):
    assert inventory_of(elevation, points(tmp_path, column, values)).flooded == 24


def test_water_classes_of_unknown_origin_are_asked_about(tmp_path, elevation):
    with pytest.raises(InputError, match="'water_class' holds '0'"):
        inventory_of(elevation, write_vector(tmp_path / "a.gpkg", BLOCKS, water_class=[0, 1, 2]))


def ems_package(tmp_path, kinds):
    write_vector(tmp_path / "E_observedEventA_v1.shp", BLOCKS, event_type=kinds, notation=["x"] * 3)
    write_vector(tmp_path / "E_areaOfInterestA_v1.shp", [block(0, 0, 30, 30)])
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for path in tmp_path.glob("E_*"):
            archive.write(path, path.name)
    return tmp_path / "a.zip"


def test_a_landslide_in_an_ems_package_is_neither_flooded_nor_dry(tmp_path, elevation):
    found = inventory_of(elevation, ems_package(tmp_path, ["5-Flood", "6-Mass Movement", "5-Flood"]))

    assert (found.flooded, found.dry) == (100, 900 - 150)
    with pytest.raises(InputError, match=r"'6-Mass Movement' \(3 rows\)"):
        inventory_of(elevation, ems_package(tmp_path, ["6-Mass Movement"] * 3))


def test_an_ems_packages_rivers_and_cloud_are_not_dry(tmp_path, elevation):
    river, island, cloud = block(0, 18, 30, 4), block(0, 24, 2, 2), block(0, 0, 30, 2)
    write_vector(
        tmp_path / "E_hydrographyA_v1.shp", [river, island], obj_type=["BH140-River", "BA030-Island"]
    )
    write_vector(tmp_path / "E_notAnalysedA_v1.shp", [cloud])

    found = inventory_of(elevation, ems_package(tmp_path, ["5-Flood"] * 3))

    assert (found.flooded, found.dry) == (150, 900 - 150 - 90 - 60)
    assert (found.labels.read() == Label.WATER).sum() == 120 - 30


def stripes(*codes):
    return np.broadcast_to(np.repeat(np.uint8(codes), SHAPE[1] // len(codes)), SHAPE)


def test_nasas_flood_product_is_known_by_its_name(tmp_path, elevation):
    path = write_raster(tmp_path / "MCDWD_L3_F2_NRT.A2015362.h17v03.061.tif", stripes(0, 1, 2, 3, 255))
    expected = stripes(Label.DRY, Label.WATER, Label.FLOODED, Label.FLOODED, Label.UNOBSERVED)

    np.testing.assert_array_equal(inventory_of(elevation, path).labels.read(), expected)
    assert inventory_of(elevation, {"path": path, "flooded": [3]}).flooded == 60 * 16


def test_noaas_flood_product_holds_fractions_and_its_1_is_no_flood(tmp_path, elevation):
    path = tmp_path / "VIIRS-Flood-1day-GLB019_v2r0_blend_s202505301737140.tif"
    write_raster(path, stripes(1, 30, 110, 16, 17, 99, 15, 180))
    expected = stripes(
        *[Label.UNOBSERVED] * 3, Label.DRY, Label.DRY, Label.WATER, Label.FLOODED, Label.FLOODED
    )

    np.testing.assert_array_equal(inventory_of(elevation, path).labels.read(), expected)


def test_ground_that_gfm_excludes_is_not_dry(tmp_path, elevation):
    flood = write_raster(tmp_path / "ENSEMBLE_FLOOD_20240828T010203_VV.tif", stripes(0, 0, 1, 255))
    excluded = write_raster(tmp_path / "ENSEMBLE_EXCLAYER_20240828T010203_VV.tif", stripes(1, 0, 0, 0))

    found = inventory_of(elevation, {"path": flood, "observed": excluded}).labels.read()

    np.testing.assert_array_equal(
        found, stripes(Label.UNOBSERVED, Label.DRY, Label.FLOODED, Label.UNOBSERVED)
    )


def test_the_global_flood_database_has_rivers_and_cloud(tmp_path, elevation):
    bands = {
        "flooded": stripes(0, 0, 1, 1),
        "duration": stripes(0, 0, 2, 9),
        "clear_views": stripes(0, 3, 2, 9),
        "jrc_perm_water": stripes(0, 0, 0, 1),
    }
    path = write_raster(tmp_path / "a.tif", np.uint16([*bands.values()]), declare={"descriptions": [*bands]})
    expected = stripes(Label.UNOBSERVED, Label.DRY, Label.FLOODED, Label.WATER)

    np.testing.assert_array_equal(inventory_of(elevation, path).labels.read(), expected)


def test_jrcs_occurrence_is_water_where_it_is_nearly_always_wet(tmp_path, elevation):
    path = write_raster(tmp_path / "occurrence_10W_60Nv1_4_2021.tif", stripes(0, 30, 95, 255))

    np.testing.assert_array_equal(
        mask_of(elevation, water=path).labels.read() == Label.WATER, stripes(0, 0, 1, 0)
    )


def test_esri_rings_keep_their_holes_and_a_short_answer_is_refused(tmp_path, elevation):
    rings = [
        shapely.get_coordinates(ring).tolist() for ring in (block(0, 0, 9, 9), block(2, 2, 3, 3), BLOCKS[2])
    ]
    answer = {"spatialReference": {"wkid": 32630}, "features": [{"geometry": {"rings": rings}}]}

    assert inventory_of(elevation, write_text(tmp_path / "a.json", json.dumps(answer))).flooded == 81 - 9 + 50
    with pytest.raises(InputError, match="cut its answer short"):
        features_of(write_text(tmp_path / "a.json", json.dumps(answer | {"exceededTransferLimit": True})))


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("S_LON,S_LAT", (70.5, 33.5)),
        ("LON_S,LAT_S", (70.5, 33.5)),
        ("Gauge's longitude,Gauge's latitude", (70.5, 33.5)),
        ("Longitude (°W),Latitude (°S)", (-70.5, -33.5)),
        ("W_LON,N_LAT", (-70.5, 33.5)),
        ("Lon,Lat_S", (70.5, -33.5)),
    ],
)
def test_only_a_hemisphere_turns_a_sign(tmp_path, header, expected):
    path, (x, y) = write_text(tmp_path / "a.csv", f"{header}\n70.5,33.5\n70.6,33.6\n"), header.split(",")

    for keys in ({}, {"x": x, "y": y, "crs": "EPSG:4326"}):
        assert features_of(path, **keys).geometries[0].coords[0] == expected


def test_stated_axes_are_never_exchanged(tmp_path, elevation):
    with pytest.raises(InputError, match="seem to be swapped"):
        inventory_of(elevation, {"path": points(tmp_path, "id", range(24)), "x": "y", "y": "x"})


def grid_in(tmp_path, crs, x, y):
    from affine import Affine

    path = write_raster(tmp_path / "dem.tif", hills(), Affine(3e-4, 0, x - 0.01, 0, -3e-4, y + 0.01), crs)
    return dem_of(path).elevation.grid


def test_a_published_datum_shift_is_applied_beyond_its_own_region(tmp_path):
    path = write_text(tmp_path / "a.csv", "lon,lat\n105.9,18.3\n105.901,18.301\n")
    hanoi = "+proj=longlat +ellps=krass +towgs84=-17.51,-108.32,-62.39"
    expected = Transformer.from_crs(4326, hanoi, always_xy=True).transform(105.9, 18.3)

    found = features_of(path, grid_in(tmp_path, "EPSG:4147", 105.9, 18.3)).geometries[0].coords[0]

    assert found == pytest.approx(expected, abs=1e-5)


def test_an_unknown_datum_shift_stops_unless_both_datums_are_modern(tmp_path):
    path = write_text(tmp_path / "a.csv", "lon,lat\n116.0,28.7\n116.001,28.701\n")

    with pytest.raises(InputError, match=r"no shift is published.*Xian 1980"):
        features_of(path, grid_in(tmp_path, "EPSG:4610", 116, 28.7))
    assert len(features_of(path, grid_in(tmp_path, "EPSG:4490", 116, 28.7)).geometries) == 2
