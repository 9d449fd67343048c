"""Exposure to a flood, against the cells under each feature as NumPy slices them."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
import shapely
from pyproj import CRS, Geod
from shapely import LineString, MultiLineString, Point, box

from floodprone.errors import InputError
from floodprone.exposure.sections import cut_into_sections
from floodprone.exposure.tables import Water
from floodprone.exposure.tasks import assess_exposure, assess_reached, read_exposure
from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.recipe.exposure import AssetSource, ZoneSource
from floodprone.tasks.runner import compute
from tests.exposure.test_exposure import DISTRICTS, features, surface
from tests.layers.files import GRID, at, inputs_for, write_features, write_raster

# Ground that falls towards the east, where water stands up to 3 m deep.
FREEBOARD = (
    (6 - np.arange(80) * 0.11 + np.random.default_rng(0).uniform(0, 0.1, GRID.shape))
    .round(2)
    .astype(np.float32)
)
FREEBOARD[55:] = np.nan
DEPTH, RISE = np.maximum(-FREEBOARD, 0), np.maximum(FREEBOARD, 0)
CURVE = "depth,damage\n0.5,0.3\n1,0.4\n2,0.8\n"


def share_lost(depths):
    return np.interp(np.nan_to_num(depths), [0, 0.5, 1, 2], [0, 0.3, 0.4, 0.8])


def cells(row, column, height=1, width=1):
    return box(*at(30 * column, 30 * (row + height)), *at(30 * (column + width), 30 * row))


def rows_of(blob):
    return list(csv.DictReader(io.StringIO(blob.path().read_text("utf-8-sig"))))


@pytest.fixture
def assess(tmp_path, store):
    zones = ZoneSource(
        path=write_features(tmp_path / "z.gpkg", list(DISTRICTS.values()), name=list(DISTRICTS))
    )

    def run(grid=GRID, scenario=False, **assets):
        assets = {name: AssetSource.model_validate(source) for name, source in assets.items()}
        depth, rise = Raster.from_array(grid, DEPTH), Raster.from_array(grid, RISE)
        given = assets, zones, inputs_for(assets, zones)
        call = (
            assess_reached(*given, depth)
            if scenario
            else assess_exposure(*given, surface(grid), Water(depth, rise, []))
        )
        return compute(call, store)

    return run


@pytest.fixture
def table(tmp_path):
    def write(text=CURVE):
        (tmp_path / "curve.csv").write_text(text, "utf-8")
        return str(tmp_path / "curve.csv")

    return write


@pytest.mark.parametrize("grid", [GRID, replace(GRID, tile=16)])
def test_each_building_has_the_depth_rise_and_damage_of_its_cells(tmp_path, assess, table, grid):
    rng = np.random.default_rng(0)
    corners = [(row, column) for row in range(0, 52, 4) for column in range(0, 77, 4)]
    values = rng.uniform(1e5, 5e5, len(corners))
    path = write_features(
        tmp_path / "a.gpkg", [cells(*c, 2, 3) for c in corners], n=range(len(corners)), worth=values
    )
    exposure = assess(
        grid, homes=path, insured={"path": path, "value": "worth", "unit": "EUR", "damage": table()}
    )

    under = [np.s_[row : row + 2, column : column + 3] for row, column in corners]
    depths, rises = np.array([DEPTH[s].max() for s in under]), np.array([RISE[s].min() for s in under])
    damages = values * [share_lost(DEPTH[s]).mean() for s in under]
    found = features(exposure.files["exposure/assets/insured.gpkg"], tmp_path)
    for column, expected in (("depth_m", depths), ("rise_m", rises), ("damage", damages)):
        assert found[column] == pytest.approx(expected[found["n"]], abs=0.011)
    assert exposure.by_flood[0]["homes"] == (depths > 0).sum()
    assert exposure.by_flood[0]["damage to insured (EUR)"] == pytest.approx(damages.sum())
    assert exposure.by_flood[0]["area (km²)"] == pytest.approx((DEPTH > 0).sum() * 900e-6, abs=1e-3)
    assert {row["depth"]: row["homes"] for row in exposure.by_depth}["1 to 2 m"] == (
        (depths > 1) & (depths <= 2)
    ).sum()
    assert all(row["homes"] == (rises <= row["rise (m)"]).sum() for row in exposure.by_rise)
    zones = {row["zone"]: row for row in exposure.by_zone}
    assert zones["Upton"]["first reached at a rise of (m)"] == pytest.approx(np.nanmin(RISE[:, :50]))
    assert zones["=Đồng Hới"]["greatest depth (m)"] == pytest.approx(DEPTH[:30].max())


def test_a_scenario_lists_only_what_it_reaches(tmp_path, assess):
    path = write_features(
        tmp_path / "a.gpkg", [Point(at(x, 15)) for x in (15, 2000, 2300)], name=["hill", "mill", "quay"]
    )
    reached = assess(scenario=True, homes=path, dry=write_features(tmp_path / "b.gpkg", [Point(at(15, 15))]))
    assert features(reached.files["exposure/assets/homes.gpkg"], tmp_path)["name"].tolist() == [
        "quay",
        "mill",
    ]
    assert not len(features(reached.files["exposure/assets/dry.gpkg"], tmp_path)["geometry"])
    assert (reached.totals["homes"], reached.totals["dry"]) == (2, 0)
    assert [row["homes"] for row in rows_of(reached.files["exposure/reached_by_zone.csv"])] == ["2", "0", "0"]


def test_a_road_is_judged_section_by_section(tmp_path, assess, table):
    road = write_features(tmp_path / "a.gpkg", [LineString([at(0, 45), at(2400, 45)])], cost=[8000.0])
    exposure = assess(road={"path": road, "value": "cost", "section_m": 120, "damage": table()})
    found = features(exposure.files["exposure/assets/road.gpkg"], tmp_path)
    order = np.argsort(found["section"])
    assert found["depth_m"][order] == pytest.approx(DEPTH[1].reshape(20, 4).max(axis=1))
    assert found["rise_m"][order] == pytest.approx(RISE[1].reshape(20, 4).min(axis=1))
    assert found["class"][order][[0, -1]].tolist() == ["very low", "very high"]
    assert set(found["length_m"]) == {120} and found["value"].sum() == pytest.approx(8000)
    assert found["damage"].sum() == pytest.approx(100 * share_lost(DEPTH[1]).sum(), abs=0.1)


def test_sections_join_up_into_their_lines_and_are_measured_on_the_ground():
    grid, rng = Grid(100, 100, 10, 60, 0.001, 0.001, CRS(4326).to_wkt()), np.random.default_rng(0)
    lines = [LineString(rng.uniform((10, 59.9), (10.1, 60), (count, 2))) for count in (2, 9, 4, 3)]
    lines = np.array(
        [lines[0], MultiLineString(lines[1:3]), lines[3], LineString([(10, 60), (10, 60), (10, 59.9999)])]
    )
    cut = cut_into_sections(lines, grid, 250)
    on_ground = [Geod(ellps="WGS84").geometry_length(section) for section in cut.geometries]
    assert cut.lengths_m == pytest.approx(on_ground, 0.01) and cut.lengths_m.max() <= 250
    for number, line in enumerate(lines):
        own = shapely.multilinestrings(cut.geometries[cut.owners == number])
        assert own.length == pytest.approx(line.length) and own.hausdorff_distance(line) < 1e-9


def test_a_raster_of_values_has_damage_cell_by_cell(tmp_path, assess, table):
    values = np.random.default_rng(0).uniform(0, 100, GRID.shape).astype(np.float32)
    exposure = assess(crops={"path": write_raster(tmp_path / "a.tif", values), "damage": table()})
    assert exposure.by_flood[0]["damage to crops"] == pytest.approx((values * share_lost(DEPTH)).sum(), 1e-5)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("Water depth (cm);Schaden\n200;80%\n50;30%\n100;40 %\n", {}),
        ("\ufeffTiefe;Anteil\n0;0\n0,5;0,3\n1;0,4\n1,5;\n2;0,8\n", {}),
        ("depth,loss,remarks\n0.5,0.3,floors\n1,0.4,\n2,0.8,all of it\n", {}),
        ("depth,loss\n0,0\n50 cm,0.3\n100cm,0.4\n200 cm,0.8\n", {}),
        ("shop,h,home\n1,500,30\n1,1000,40\n1,2000,80\n", {"depth": "h", "column": "home", "unit": "mm"}),
        ("depth_m,Shop,Home (%)\n0.5,1,30\n1,1,40\n2,1,80\n", {"by": "use"}),
    ],
)
def test_a_damage_table_is_read_as_people_write_it(tmp_path, assess, table, text, keys):
    path = write_features(
        tmp_path / "a.gpkg", [cells(0, 65), cells(0, 3)], worth=[1000, 50], use=["home", "shop"]
    )
    exposure = assess(homes={"path": path, "value": "worth", "damage": {"path": table(text)} | keys})
    assert exposure.by_flood[0]["damage to homes (worth)"] == pytest.approx(1000 * share_lost(DEPTH[0, 65]))


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        ("depth,damage\n50,0.3\n100,0.4\n", {}, "too deep for metres"),
        ("depth,damage\n1,3000\n2,9000\n", {}, "not a share of value"),
        ("depth,damage\n1,0.5\n2,0.4\n", {}, "rows 2 and 3 give less"),
        ("depth,damage\n1,0.5\n1,0.6\n", {}, "have the same depth"),
        ("depth,damage\n1,0.5\nn/a,0.6\n2,0.7\n", {}, "row 3.*has no depth"),
        ("depth,home,shop\n1,0.5,0.2\n", {}, "which holds the damage"),
        ("depth,shop\n1,0.5\n", {"by": "use"}, "whose 'use' is 'home'"),
    ],
)
def test_a_faulty_damage_table_is_refused_before_the_run(tmp_path, table, text, keys, cause):
    path = write_features(tmp_path / "a.gpkg", [cells(0, 65)], worth=[1000], use=["home"])
    assets = {"homes": AssetSource(path=path, value="worth", damage={"path": table(text)} | keys)}
    with pytest.raises(InputError, match=cause):
        read_exposure.function(assets, None, inputs_for(assets), GRID)
