import json
import zipfile

import numpy as np
import pytest
import shapely
from pyproj import CRS

from floodprone.errors import InputError
from floodprone.files.tables.columns import find_column, texts
from floodprone.files.vectors import opening, vector_file
from floodprone.geo.grid import Grid
from tests.files.making import (
    NORTH,
    SHAPE,
    STEP,
    UTM,
    WEST,
    block,
    centres,
    csv_text,
    features_of,
    in_degrees,
    moved,
    said,
    write_text,
    write_vector,
)

GRID = Grid(*SHAPE, WEST, NORTH, STEP, STEP, CRS(UTM).to_wkt())
X, Y = centres([5, 333, 1234, 2500, 4700])
LON, LAT = in_degrees(X, Y)
POINTS = shapely.points(X, Y)
OUTLINES = np.array([block(2, 2, 20, 20) - block(5, 5, 4, 4), block(30, 30, 5, 5) | block(40, 50, 9, 3)])
PLACES = ["Huế", "=1+1"]


def assert_same(found, expected, metres=0.05):
    assert shapely.hausdorff_distance(found.geometries, expected).max() < metres
    np.testing.assert_allclose(shapely.area(found.geometries), shapely.area(expected), rtol=1e-3)
    assert not shapely.has_z(found.geometries).any()


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for member in members:
            archive.write(member, f"export/{member.relative_to(path.parent)}")
            archive.writestr(f"__MACOSX/export/._{member.name}", "resource fork")
    return path


@pytest.mark.parametrize("heights", [False, True])
@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("a.shp", "EPSG:27700"),
        ("a.gpkg", "EPSG:3857"),
        ("a.gpkg", "EPSG:4258"),
        ("a.geojson", "EPSG:4326"),
        ("a.geojson", "EPSG:3035"),
        ("a.kml", "EPSG:4326"),
        ("a.gdb", "EPSG:32631"),
        ("a.fgb", UTM),
    ],
)
def test_every_format_in_any_crs_plain_or_zipped(tmp_path, name, crs, heights):
    outlines = shapely.force_3d(moved(OUTLINES, crs), 12) if heights else moved(OUTLINES, crs)
    outlines[0] = shapely.MultiPolygon([outlines[0]])
    path = write_vector(tmp_path / name, outlines, crs, place=PLACES)
    archive = zipped(tmp_path / "a.zip", [file for file in tmp_path.rglob("*") if file.is_file()])

    for found in (features_of(path, GRID), features_of(archive, GRID)):
        places = texts(found.table, find_column(found.table, "place"))
        assert sorted(places) == sorted(PLACES)
        assert_same(found, OUTLINES[[PLACES.index(place) for place in places]])


def sixtieths(values, pattern, letters):
    return [
        pattern.format(
            d=int(abs(v)), m=int(abs(v) * 60 % 60), s=abs(v) * 3600 % 60, dm=abs(v) * 60 % 60, dd=abs(v),
            h=letters[int(v < 0)], sign="-" * int(v < 0),
        )
        for v in values
    ]  # fmt: skip


@pytest.mark.parametrize(
    "pattern",
    [
        "{d}°{m}'{s:.4f}\"{h}",
        "{d}° {m}\N{PRIME} {s:.4f}\N{DOUBLE PRIME} {h}",
        "{d}º{m}\N{RIGHT SINGLE QUOTATION MARK}{s:.4f}''{h}",
        "{h} {d} {m} {s:.4f}",
        "{sign}{d}:{m}:{s:.4f}",
        "{d}-{m}-{s:.4f}{h}",
        "{sign}{d}d{m}m{s:.4f}s",
        "{d}d {m}m {s:.4f}s {h}",
        "{d} deg {m}' {s:.4f}\" {h}",
        "{h}{d}° {dm:.6f}'",
        "{sign}{d} {dm:.6f}",
        "{dd:.8f}°{h}",
        "{h}{dd:.8f}",
        "{sign}{dd:.8f}°",
    ],
)
@pytest.mark.parametrize("mark", ".,")
def test_angles_as_people_write_them(tmp_path, pattern, mark):
    lat, lon = (
        [c.replace(".", mark) for c in sixtieths(v, pattern, h)] for v, h in ((LAT, "NS"), (LON, "EW"))
    )
    two = csv_text(["Latitude", "Longitude"], lat, lon, separator=";")
    one = csv_text(
        ["id", "Coordinates"], range(5), map(", ".join, zip(lat, lon, strict=True)), separator="\t"
    )

    for text in (two, one):
        assert_same(features_of(write_text(tmp_path / "a.csv", text), GRID), POINTS)


IN_DEGREES = shapely.points(LON, LAT)
COLUMNS = {
    "lon,lat": [LON, LAT],
    "LAT_DD,LONG_DD": [LAT, LON],
    "Latitude (°N),Longitude (°W)": [LAT, -LON],
    "decimalLatitude,decimalLongitude": [LAT, LON],
    "site_lat,site_lng": [LAT, LON + 360],
    "lat,lon,photo_lat,photo_lon": [LAT, LON, LAT + 1e-3, LON],
    "Breite,Länge": [LAT, LON],
    "Vĩ độ,Kinh độ": [LAT, LON],
    "纬度,经度": [LAT, LON],
    "lat,ns,lon,ew": [LAT, "NNNNN", -LON, "WWWWW"],
    "lat_deg,lat_min,lat_sec,lon_deg,lon_min,lon_sec": [
        part for v in (LAT, LON) for part in (np.trunc(v), abs(v) * 60 % 60 // 1, abs(v) * 3600 % 60)
    ],
    "X,Y": [LON, LAT],
    "POINT_X,POINT_Y": [X, Y],
    "Northing (m),Easting (m)": [Y, X],
    "lon,lat,note": [X, Y, "abcde"],
    "x,y,epsg": [*shapely.get_coordinates(moved(POINTS, 27700)).T, [27700] * 5],
    "lat/lon,id": [[f'"({y}, {x})"' for x, y in zip(LON, LAT, strict=True)], range(5)],
    "WKT": [shapely.to_wkt(shapely.force_3d(POINTS, 5))],
    "id,outline": [range(5), [f"SRID=3857;{point.wkt}" for point in moved(POINTS, 3857)]],
    "id,geom": [range(5), shapely.to_wkb(shapely.set_srid(IN_DEGREES, 4326), hex=True, include_srid=True)],
    "system:index,.geo": [
        range(5),
        ['"{}"'.format(t.replace('"', '""')) for t in shapely.to_geojson(IN_DEGREES)],
    ],
}


@pytest.mark.parametrize("header", COLUMNS)
def test_columns_as_people_name_them(tmp_path, header):
    found = features_of(write_text(tmp_path / "a.csv", csv_text([header], *COLUMNS[header])), GRID)

    assert_same(found, POINTS)
    assert not said(found, "warning")


def test_columns_and_crs_can_be_stated(tmp_path):
    east, north = shapely.get_coordinates(moved(POINTS, 27700)).T
    path = write_text(tmp_path / "a.csv", csv_text("ab", east, north))

    with pytest.raises(InputError, match=r"no columns of coordinates were found among a, b.*x: "):
        features_of(path, GRID)
    assert_same(features_of(path, GRID, x="A", y="B", crs=27700), POINTS)
    write_text(tmp_path / "a.prj", CRS(27700).to_wkt("WKT1_ESRI"))
    assert_same(features_of(path, GRID, x="A", y="B"), POINTS)


@pytest.mark.parametrize("kind", ["degrees", "metres", "geojson"])
def test_swapped_axes_are_put_right_with_a_warning(tmp_path, kind):
    if kind == "geojson":
        path = write_vector(tmp_path / "a.geojson", shapely.points(LAT, LON), "EPSG:4326")
    else:
        text = csv_text(["lon", "lat"], LAT, LON) if kind == "degrees" else csv_text("xy", Y, X)
        path = write_text(tmp_path / "a.csv", text)

    assert_same(found := features_of(path, GRID), POINTS)
    assert "swapped" in said(found, "warning")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            csv_text(["lon", "lat"], LON + 9, LAT),
            r"span x 7\.8.*DEM spans x 620000 to 622400.*CRS.*axis order",
        ),
        (csv_text(["from_lat", "from_lon", "to_lat", "to_lon"], LAT, LON, LAT, LON), "several columns"),
        (csv_text(["x", "y", "utm zone"], X, Y, [30, 30, 31, 30, 30]), "different CRSs or zones"),
        ("lat,lon\n53.9,-1.1\n53°75'N,-1.1\n", "row 3, column 'lat'.*not a coordinate"),
        ('id,wkt\n1,POINT (1 2)\n2,"POLYGON ((1 2, 3"\n', "row 3, column 'wkt'.*cut it short"),
    ],
)
def test_positions_that_make_no_sense_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"^a\.csv: .*{cause}"):
        features_of(write_text(tmp_path / "a.csv", text), GRID)


def test_a_shapefile_without_a_crs_is_ambiguous_until_it_is_stated(tmp_path):
    path = write_vector(tmp_path / "a.shp", OUTLINES)
    (tmp_path / "a.prj").unlink()

    with pytest.raises(InputError, match=r"CRS is missing.*\.prj.*crs: "):
        features_of(path, GRID)
    assert_same(features_of(path, GRID, crs=UTM), OUTLINES)


def test_both_halves_of_a_bow_tie_are_kept(tmp_path):
    a, b, c, d, _ = block(10, 10, 20, 20).exterior.coords
    found = features_of(write_vector(tmp_path / "a.gpkg", [shapely.Polygon([a, b, d, c])]), GRID)

    assert found.geometries[0].is_valid
    assert found.geometries[0].area == pytest.approx(200 * STEP**2)
    assert "rows 1" in said(found, "repaired")


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson"])
def test_null_and_empty_geometries_are_dropped_by_row(tmp_path, name):
    path = write_vector(
        tmp_path / name, [OUTLINES[0], None, shapely.Polygon(), block(1, 1, 2, 2)], n=[1, 2, 3, 4]
    )

    found = features_of(path, GRID)

    assert (texts(found.table, "n"), found.dropped) == (["1", "4"], {"without a geometry": 2})
    assert "rows 2, 3" in said(found, "dropped")


def test_geojson_as_people_write_it(tmp_path):
    ring = [list(xy) for xy in moved(block(3, 3, 9, 9), 4326).exterior.coords][:-1]
    ring[1].append(12.5)
    polygon = {"type": "Polygon", "coordinates": [ring]}
    feature = {"type": "Feature", "geometry": {"type": "GeometryCollection", "geometries": [polygon]}}

    for document, encoding in ((polygon, "utf-8-sig"), (feature, "utf-16")):
        assert_same(
            features_of(write_text(tmp_path / "a.json", json.dumps(document), encoding), GRID),
            [block(3, 3, 9, 9)],
        )


def test_geojson_in_the_dems_own_metres_needs_no_crs(tmp_path):
    found = features_of(write_text(tmp_path / "a.geojson", shapely.to_geojson(OUTLINES[0])), GRID)

    assert_same(found, OUTLINES[:1])
    assert "states no CRS" in said(found, "assumed")


@pytest.mark.parametrize("day", [b"00000000", b"        "])
def test_an_empty_date_or_no_attributes_loses_no_outline(tmp_path, day):
    path = write_vector(tmp_path / "a.shp", OUTLINES, day=np.array(["2015-12-26"] * 2, "datetime64[D]"))
    (dbf := tmp_path / "a.dbf").write_bytes(dbf.read_bytes().replace(b"20151226", day, 1))

    assert_same(features_of(path, GRID), OUTLINES)
    dbf.unlink()
    assert_same(features_of(path, GRID), OUTLINES)


def test_kml_folders_are_layers(tmp_path):
    marks = [
        f"<Placemark><Point><coordinates>\n {x}, {y},0 </coordinates></Point></Placemark>"
        for x, y in zip(LON, LAT, strict=True)
    ]
    folders = (
        f"<Folder><name>Été</name>{marks[0]}{marks[1]}</Folder><Folder><name>b</name>{marks[2]}</Folder>"
    )
    text = f'<?xml version="1.0" encoding="ISO-8859-1"?><kml><Document>{folders}</Document></kml>'
    path = zipped(tmp_path / "a.kmz", [write_text(tmp_path / "doc.kml", text, "latin-1")])

    assert texts(features_of(path, GRID).table, "folder") == ["Été", "Été", "b"]
    assert_same(features_of(path, GRID, layer="ete"), POINTS[:2])


def test_one_of_several_layers_must_be_chosen(tmp_path):
    write_vector(tmp_path / "a.gpkg", OUTLINES, layer="extent")
    package = write_vector(tmp_path / "a.gpkg", POINTS, layer="reports", append=True)
    write_vector(tmp_path / "extent.shp", OUTLINES[:1])
    write_vector(tmp_path / "reports.shp", POINTS)
    archive = zipped(tmp_path / "a.zip", [file for file in tmp_path.iterdir() if file != package])

    for path in (package, archive):
        with pytest.raises(InputError, match=r"extent.*reports.*layer: "):
            features_of(path, GRID)
        assert_same(features_of(path, GRID, layer="Reports"), POINTS)


@pytest.mark.parametrize(
    "cut", ["a.shp", "a.shx", "a.dbf", "a.gpkg", "a.geojson", "a.kml", "a.fgb", "a.gdb/a00000009.gdbtable"]
)
def test_a_truncated_file_is_refused(tmp_path, cut):
    path = tmp_path / cut.split("/")[0].replace("shx", "shp").replace("dbf", "shp")
    write_vector(path, moved(np.tile(POINTS, 60), 4326), "EPSG:4326", n=np.arange(300.0))
    (tmp_path / cut).write_bytes((tmp_path / cut).read_bytes()[: (tmp_path / cut).stat().st_size * 4 // 5])

    with pytest.raises(InputError, match=f"^{path.name}: .*truncated"):
        features_of(path, GRID)


def test_a_long_edge_bends_as_it_is_reprojected(tmp_path):
    north_of = shapely.box(-40, LAT[2], 40, 70)
    (found,) = features_of(write_vector(tmp_path / "a.gpkg", [north_of], "EPSG:4326"), GRID).geometries

    assert shapely.contains_xy(found, X[2], Y[2] + np.array([2, -2])).tolist() == [True, False]


@pytest.mark.filterwarnings("ignore:Field day of type Date")
@pytest.mark.parametrize("heights", [False, True])
@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.gdb", "a.geojson"])
def test_a_long_layer_of_points_reads_like_a_short_one(tmp_path, monkeypatch, name, heights):
    points = shapely.force_3d(POINTS, 7) if heights else POINTS
    columns = {
        "place": [*PLACES, "a", None, "a", "b"],
        "depth": [0.5, 1, np.nan, 2, 3, 4],
        "n": np.arange(6, dtype=np.int32),
        "day": np.array(["2015-12-26"] * 6, "datetime64[D]"),
    }
    path = write_vector(tmp_path / name, [points[0], None, *points[1:]], **columns)
    short = features_of(path, GRID)
    monkeypatch.setattr(vector_file, "BLOCK_ROWS", 2)
    monkeypatch.setattr(opening, "LONG_LAYER", 2)
    monkeypatch.delattr("pyogrio.raw.read")
    long = features_of(path, GRID)

    assert_same(long, POINTS)
    assert list(long.table.index) == [1, 3, 4, 5, 6]
    assert texts(long.table, "place") == ["Huế", "a", "", "a", "b"]
    for column in columns:
        assert texts(long.table, column) == texts(short.table, column)
