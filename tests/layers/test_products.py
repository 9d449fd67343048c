"""Rainfall grids and imagery in their publishers' conventions."""

from dataclasses import replace

import h5py
import numpy as np
import pytest
from scipy.io import netcdf_file

from floodprone.errors import InputError
from tests.layers.files import GRID, at, read, said, values_of, write_raster, write_rows

LON, LAT = np.linspace(2.8, 3.3, 6), np.linspace(44.9, 45.3, 5)


def series(path, depths, times, since, name="tp", unit="m", bounds=None, calendar="standard", x_first=False):
    """`depths` broadcasts over (time, lat, lon)."""
    values = np.broadcast_to(
        np.reshape(depths, (-1, 1, 1)) if np.ndim(depths) < 2 else depths, (len(times), 5, 6)
    )
    axes = {"time": (since, times), "lat": ("degrees_north", LAT), "lon": ("degrees_east", LON)}
    with netcdf_file(path, "w") as file:
        for axis, (units, places) in axes.items():
            file.createDimension(axis, len(places))
            variable = file.createVariable(axis, "d", [axis])
            variable[:], variable.units = places, units
        file.variables["time"].calendar = calendar
        if bounds is not None:
            file.createDimension("nv", 2)
            file.createVariable("time_bnds", "d", ["time", "nv"])[:] = bounds
            file.variables["time"].bounds = "time_bnds"
        variable = file.createVariable(name, "f", ["time", "lon", "lat"] if x_first else list(axes))
        variable[:], variable.units = values.transpose(0, 2, 1) if x_first else values, unit
    return path


def depth(path, **keys):
    return float(values_of(read("rainfall", path, **{"statistic": "total", **keys})).mean())


SHOWERS = np.random.default_rng(0).gamma(0.3, 3, 72).round(1)
HOURS, SINCE = np.arange(1, 73), "hours since 2015-12-24"


def test_era5s_monthly_means_are_per_day(tmp_path):
    firsts = np.arange("2015-01", "2016-01", dtype="datetime64[M]").astype("datetime64[D]").astype(int)
    path = series(tmp_path / "a.nc", 0.003, firsts, "days since 1970-01-01")

    assert depth(path, statistic="annual") == pytest.approx(3 * 365, rel=1e-4)
    assert depth(path, statistic="annual", unit="m") == pytest.approx(36, rel=1e-4)


@pytest.mark.parametrize("kind", ["ERA5", "ERA5-Land", "bounds"])
def test_an_hour_belongs_to_the_day_in_which_it_began(tmp_path, kind):
    hourly = np.where(HOURS == 48, 9, SHOWERS)
    stored = hourly.reshape(3, 24).cumsum(axis=1).ravel() if kind == "ERA5-Land" else hourly
    keys = {"name": "rain", "bounds": np.column_stack([HOURS - 1, HOURS])} if kind == "bounds" else {}
    path = series(tmp_path / "a.nc", stored / 1000, HOURS, SINCE, **keys)

    assert depth(path, start="2015-12-25", end="2015-12-25") == pytest.approx(hourly[24:48].sum(), rel=1e-4)
    assert depth(path, statistic="max", period="1h") == pytest.approx(hourly.max(), rel=1e-4)


def test_era5_with_hours_left_out_is_asked_about(tmp_path):
    path = series(tmp_path / "a.nc", SHOWERS[5::6] / 1000, HOURS[5::6], SINCE)

    with pytest.raises(InputError, match="6 hours apart"):
        depth(path)
    assert depth(path, unit="m/h") == pytest.approx(6 * SHOWERS[5::6].sum(), rel=1e-4)


@pytest.mark.parametrize("days", [1, 3])
def test_other_running_totals_are_asked_about(tmp_path, days):
    path = series(
        tmp_path / "a.nc", SHOWERS.reshape(days, -1).cumsum(axis=1).ravel(), HOURS, SINCE, "rain", "mm"
    )

    with pytest.raises(InputError, match="accumulated: true"):
        depth(path)
    assert depth(path, accumulated=True) == pytest.approx(SHOWERS.sum(), rel=1e-4)


@pytest.mark.parametrize(("calendar", "days"), [("julian", 366), ("noleap", 365)])
def test_other_calendars_have_their_own_days(tmp_path, calendar, days):
    path = series(tmp_path / "a.nc", 2, range(days), "days since 2016-01-01", "pr", "mm", calendar=calendar)

    assert depth(path, statistic="annual") == pytest.approx(2 * days)
    assert depth(path, start="2016-12-01") == pytest.approx(62)


@pytest.mark.parametrize("year", [2015, 2016])
def test_a_year_of_360_days_has_no_gaps(tmp_path, year):
    daily = np.random.default_rng(0).gamma(0.3, 9, 360)
    daily[149:151] = 80  # The last of May and the first of June.
    path = series(
        tmp_path / "a.nc", daily, range(360), f"days since {year}-01-01", "pr", "mm", None, "360_day"
    )

    assert depth(path, statistic="annual") == pytest.approx(daily.sum(), rel=1e-4)
    assert depth(path, statistic="max", period="2d") == pytest.approx(160)
    assert depth(path, start=f"{year}-07-01", end=f"{year}-08-31") == pytest.approx(daily[180:240].sum())


def test_imergs_geotiffs_are_in_tenths_of_a_millimetre(tmp_path):
    name = "3B-DAY-GIS.MS.MRG.3IMERG.20170101-S000000-E235959.0000.V07B.total.accum.tif"
    found = read("rainfall", write_raster(tmp_path / name, np.uint16(np.where(SHARES < 0.2, 29_999, 425))))

    np.testing.assert_allclose(values_of(found), np.where(SHARES < 0.2, np.nan, 42.5))


def test_a_renamed_landsat_scene_at_level_1_is_known_by_its_cells_and_its_darkest_value(tmp_path):
    red, nir = 0.03 + 0.1 * SHARES, 0.3 - 0.2 * SHARES
    numbers = np.uint16((np.array([red, nir]) + 0.1) / 2e-5)
    finer = replace(GRID, x_step=3, y_step=3)

    found = read("ndvi", write_raster(tmp_path / "a.tif", numbers, names=["red", "nir"]))

    np.testing.assert_allclose(values_of(found), (nir - red) / (nir + red), atol=1e-3)
    with pytest.raises(InputError, match="may carry an offset"):
        read("ndvi", write_raster(tmp_path / "b.tif", numbers, finer, ["red", "nir"]), finer)


def test_pentads_have_their_own_lengths(tmp_path):
    firsts = [month + day for month in (0, 31, 59) for day in range(0, 26, 5)]
    path = series(tmp_path / "a.nc", SHOWERS[:18], firsts, "days since 2015-01-01", "precip", "mm/pentad")

    assert depth(path) == pytest.approx(SHOWERS[:18].sum(), rel=1e-4)
    assert depth(path, start="2015-02-01", end="2015-02-28") == pytest.approx(SHOWERS[6:12].sum(), rel=1e-4)
    with pytest.raises(InputError, match="pentads"):
        depth(path, statistic="max", period="1d")


def imerg(path, values):
    with h5py.File(path, "w") as file:
        grid = file.create_group("Grid")
        axes = {"time": ("days since 2015-01-01", np.arange(3.0)), "lon": ("degrees_east", LON)}
        for name in ("precipitation", "randomError"):
            grid[name] = values.transpose(0, 2, 1)
            grid[name].attrs["units"] = np.bytes_("mm/day")
        for position, (name, (unit, places)) in enumerate((axes | {"lat": ("degrees_north", LAT)}).items()):
            grid[name] = places
            grid[name].attrs["units"] = np.bytes_(unit)
            grid[name].make_scale(name)
            for variable in ("precipitation", "randomError"):
                grid[variable].dims[position].attach_scale(grid[name])
    return path


def test_a_series_may_store_longitude_first(tmp_path):
    values, days = (
        np.random.default_rng(0).uniform(0, 40, (3, 5, 6)).astype(np.float32),
        "days since 2015-01-01",
    )
    clean, turned = (
        series(tmp_path / f"{x_first}.nc", values, range(3), days, "rain", "mm", x_first=x_first)
        for x_first in (False, True)
    )
    expected = values_of(read("rainfall", clean, statistic="total"))

    for path in (turned, imerg(tmp_path / "a.HDF5", values)):
        np.testing.assert_allclose(values_of(read("rainfall", path, statistic="total")), expected, rtol=1e-4)


SHARES = np.random.default_rng(0).uniform(0, 1, GRID.shape).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "top", "code"), [("rainfall", 900, -99), ("impervious", 100, 254), ("ndvi", 1, -3000)]
)
def test_an_impossible_code_is_a_void(tmp_path, name, top, code):
    found = read(name, write_raster(tmp_path / "a.tif", np.where(SHARES < 0.2, code, SHARES * top)))

    np.testing.assert_array_equal(np.isnan(values_of(found)), SHARES < 0.2)
    assert str(code) in said(found, "repaired")


@pytest.mark.parametrize(("name", "code"), [("clay", -999), ("rain", 9999), ("rain", 0)])
def test_a_code_far_from_all_other_values_is_a_void(tmp_path, name, code):
    path = write_raster(tmp_path / "a.tif", np.where(SHARES < 0.2, code, 800 + 99 * SHARES))

    np.testing.assert_array_equal(np.isnan(values_of(read(name, path))), SHARES < 0.2)
    assert not np.isnan(values_of(read(name, path, nodata=-1))).any()


def test_a_storm_that_missed_some_ground_keeps_its_zeros(tmp_path):
    assert (
        values_of(read("rain", write_raster(tmp_path / "a.tif", np.maximum(99 * SHARES - 20, 0)))).min() == 0
    )


def test_more_rain_than_has_ever_fallen_is_in_another_unit(tmp_path):
    for unit in ("m", "kg m-2 s-1"):
        with pytest.raises(InputError, match="true `unit: UNIT`"):
            depth(series(tmp_path / "a.nc", SHOWERS, range(72), "days since 2015-01-01", "pr", unit))
    with pytest.raises(InputError, match="rainfall lies between 0 and 2,3"):
        read("rain", write_raster(tmp_path / "a.tif", 3000 + 999 * SHARES), period="1d")


def test_a_packed_index_is_unpacked_if_that_is_certain(tmp_path):
    packed = write_raster(tmp_path / "a.tif", (SHARES * 10_000).astype(np.int16))
    stretched = write_raster(tmp_path / "b.tif", (SHARES * 250).astype(np.uint8))

    np.testing.assert_allclose(values_of(read("ndvi", packed)), SHARES, atol=1e-4)
    with pytest.raises(InputError, match=r"from 0 to 249.*scale: NUMBER"):
        read("ndvi", stretched)
    np.testing.assert_allclose(
        values_of(read("ndvi", stretched, scale=0.008, offset=-1)), 2 * SHARES - 1, atol=0.01
    )


def test_rain_is_not_negative_unless_it_is_an_anomaly(tmp_path):
    path = write_raster(tmp_path / "a.tif", SHARES * 200 - 100)

    with pytest.raises(InputError, match="rainfall lies between"):
        read("rainfall", path)
    assert values_of(read("rain_anomaly", path)).min() < -99


def test_gauges_take_a_scale_and_one_unit(tmp_path):
    def gauges(*cells):
        rows = [[*at(900 * place, 300 * place), cell] for place, cell in enumerate(cells)]
        return write_rows(tmp_path / "a.csv", [["x", "y", "rain"], *rows])

    assert values_of(read("rainfall", gauges(120, 120, 120), scale=0.1)).mean() == pytest.approx(12)
    assert read("rainfall", gauges("2 in", "3in", "4")).factors[0].unit == "in"
    with pytest.raises(InputError, match="mixes in and mm"):
        read("rainfall", gauges("2 in", "30 mm", "4 mm"))


@pytest.mark.parametrize(
    ("names", "red", "nir", "clear", "cloud"),
    [
        (["B4", "B8", "B8A", "SCL"], 500, 3000, 4, 9),
        (["SR_B4", "SR_B5", "SR_B6", "QA_PIXEL"], 9091, 18_182, 21_824, 22_280),
    ],
)
def test_a_scenes_own_cloud_band_is_honoured(tmp_path, names, red, nir, clear, cloud):
    bands = np.uint16(np.broadcast_arrays(red, nir, nir, np.where(SHARES < 0.3, cloud, clear)))

    found = values_of(read("ndvi", write_raster(tmp_path / "a.tif", bands, names=names)))

    np.testing.assert_allclose(found, np.where(SHARES < 0.3, np.nan, 0.25 / 0.35), atol=1e-3)
