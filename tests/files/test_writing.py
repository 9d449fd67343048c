import errno
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.shutil
import shapely

from floodprone.files.writing import csv_blob, gpkg_blob, write_raster
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster

GRID = Grid(700, 1100, 500_000.0, 5_000_000.0, 30.0, 30.0, rasterio.CRS.from_epsg(32633).to_wkt(), 300)
VALUES = np.random.default_rng(0).integers(0, 9, GRID.shape).astype(np.float32)
VALUES[:40, :50] = np.nan
RASTER = Raster.from_array(GRID, VALUES)


def test_windows_and_cells_are_read_across_tiles():
    cells = np.random.default_rng(0).integers(0, GRID.size, 500)
    padded = np.pad(VALUES, 400, constant_values=np.nan)

    for window in (Window(-3, 290, 320, 20), Window(650, 1050, 99, 99), Window(-50, -50, 10, 10)):
        np.testing.assert_array_equal(
            RASTER.read(window), padded[window.within(GRID.whole.grown(400)).slices]
        )
    np.testing.assert_array_equal(RASTER.at(cells), VALUES.ravel()[cells])


def test_a_raster_is_written_cloud_optimised_and_unchanged(tmp_path):
    write_raster(RASTER, tmp_path / "a.tif", "depth")

    with rasterio.open(tmp_path / "a.tif") as file:
        np.testing.assert_array_equal(file.read(1), VALUES)
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (file.transform, file.crs.to_epsg(), file.descriptions) == (GRID.transform, 32633, ("depth",))
        assert np.isnan(file.nodata)
        assert file.overviews(1)
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]


@pytest.mark.parametrize(("free", "raised"), [(0, OSError), (10**12, RuntimeError)])
def test_a_failed_write_is_called_a_full_disk_only_if_it_is_one(tmp_path, monkeypatch, free, raised):
    def fail(*arguments, **options):
        raise RuntimeError("TIFFRewriteDirectory:Error fetching directory count")

    usage = shutil.disk_usage(tmp_path)._replace(free=free)
    monkeypatch.setattr(rasterio.shutil, "copy", fail)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)

    with pytest.raises(raised) as caught:
        write_raster(RASTER, tmp_path / "a.tif")

    assert getattr(caught.value, "errno", errno.ENOSPC) == errno.ENOSPC
    assert list(tmp_path.iterdir()) == []


def test_text_in_a_table_is_never_a_formula():
    blob = csv_blob([{"name": "=1+1", "score": -0.5}, {"name": "Huế", "score": np.nan, "@x": 1}])

    assert blob.path().read_text("utf-8-sig").splitlines() == ["name,score,'@x", "'=1+1,-0.5,", "Huế,,1"]


def test_columns_that_a_geopackage_would_confuse_are_all_kept():
    columns = {name: np.array([number]) for number, name in enumerate(["fid", "Slope", "slope"])}

    blob = gpkg_blob("samples", shapely.points([1], [2]), columns, GRID.crs)

    about, _, _, values = pyogrio.raw.read(blob.path())
    assert about["fields"].tolist() == ["fid_", "Slope", "slope_"]
    assert np.ravel(values).tolist() == [0, 1, 2]


def test_a_geopackage_keeps_every_kind_of_column_and_its_gaps():
    columns = {
        "OGC_FID": np.array([7, 7]),
        "wkb_geometry": np.array(["Huế", None], object),
        "geometry": np.array(["", "b"]),
        "depth": np.array([[0.5, 1], [np.nan, 1]], np.float32)[:, 0],
        "held_out": np.array([True, False]),
        "count": np.array([2**60 + 1, 0], np.uint64),
    }

    blob = gpkg_blob("assets", shapely.points([1, 3], [2, 4]), columns, GRID.crs)

    with closing(sqlite3.connect(blob.path())) as database:
        rows = database.execute(f"SELECT {', '.join(columns)} FROM assets ORDER BY fid").fetchall()
    assert rows == [(7, "Huế", "", 0.5, 1, 2**60 + 1), (7, None, "b", None, 0, 0)]


def test_polygons_among_multipolygons_are_written_as_such():
    square = shapely.box(0, 0, 1, 1)
    shapes = np.array([square, shapely.MultiPolygon([square, shapely.box(2, 2, 3, 3)])])

    blob = gpkg_blob("zones", shapes, {}, GRID.crs)

    about, _, written, _ = pyogrio.raw.read(blob.path())
    assert about["geometry_type"] == "MultiPolygon"
    assert [len(shape.geoms) for shape in shapely.from_wkb(written)] == [1, 2]
    assert shapes[0] is square
