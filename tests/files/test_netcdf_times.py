import numpy as np
import pytest
import rasterio
from scipy.io import netcdf_file

from floodprone.files.rasters.netcdf import band_times


@pytest.mark.parametrize(
    ("units", "calendar", "steps", "expected"),
    [
        ("days since 2020-02-28", "standard", [1, 1.9999999], ["2020-02-29T00:00", "2020-03-01T00:00"]),
        ("hours since 2020-1-1 6:00 +02:00", "gregorian", [0, 1], ["2020-01-01T04:00", "2020-01-01T05:00"]),
        # Year 1 of the standard calendar is Julian, and began two days before the proleptic one's.
        ("days since 1-1-1 00:00:0.0", "standard", [730121, 730122], ["2000-01-01", "2000-01-02"]),
        ("days since 1-1-1", "proleptic_gregorian", [730119, 730120], ["2000-01-01", "2000-01-02"]),
        ("months since 1960-01-31", "standard", [0.5, 13.5], ["1960-01-01", "1961-02-01"]),
        ("days since 2020-02-28", "julian", [1, 2], ["2020-02-29", "2020-03-01"]),
        ("days since 2020-02-28", "noleap", [0, 1], ["2020-02-28", "2020-03-01"]),
        ("days since 2020-02-28", "360_day", [2, 3], ["2020-02-29", "2020-03-01"]),
        ("days since 2021-02-28", "360_day", [2, 3], ["2021-03-01", "2021-03-02"]),
        ("days since the flood", "standard", [0, 1], []),
        ("hPa", "standard", [500, 850], []),
    ],
)
def test_a_time_axis_is_read_on_its_calendar(tmp_path, units, calendar, steps, expected):
    axes = {"time": (units, steps), "lat": ("degrees_north", [45, 46]), "lon": ("degrees_east", [2, 3])}
    with netcdf_file(tmp_path / "a.nc", "w") as file:
        for name, (unit, values) in axes.items():
            file.createDimension(name, 2)
            variable = file.createVariable(name, "d", [name])
            variable[:], variable.units = values, unit
        file.variables["time"].calendar = calendar
        file.createVariable("pr", "d", list(axes))[:] = 1

    with rasterio.open(tmp_path / "a.nc") as dataset:
        assert list(map(np.datetime64, band_times(dataset))) == list(map(np.datetime64, expected))
