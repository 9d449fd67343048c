"""What NetCDF's conventions add to a raster: variables, coordinates and times."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.errors import InputError
from floodprone.files import limits
from floodprone.files.formats import Staged
from floodprone.recipe.inputs import Source

if TYPE_CHECKING:
    from affine import Affine

_NOT_DATA = re.compile(r"(?i).*_(bnds|bounds)|lat|lon|latitude|longitude")


def variable_address(file: Staged, source: Source, usual: str | None) -> str:
    """GDAL's name for the variable that `layer` or `band` names, or the only one, or the `usual` one."""
    import rasterio

    try:
        with rasterio.open(file.path, driver="netCDF") as dataset:
            addresses = [v for k, v in dataset.tags(ns="SUBDATASETS").items() if k.endswith("_NAME")]
            only = dataset.tags(1).get("NETCDF_VARNAME", "") if dataset.count else ""
    except rasterio.RasterioIOError as error:
        raise file.unreadable(error) from None
    variables = {address.rpartition('":')[2].strip('"'): address for address in addresses}
    variables = {name: a for name, a in variables.items() if not _NOT_DATA.fullmatch(name.rpartition("/")[2])}
    variables = variables or {only: str(file.path)}
    wanted = (file.layer or str(source.band)).lower()
    found = [name for name in variables if wanted in (name.lower(), name.lower().rpartition("/")[2])]
    if not found and not file.layer:
        found = [n for n in variables if usual and re.fullmatch(usual, n.lower().rpartition("/")[2])] or list(
            variables
        )
    if len(found) != 1:
        cause = f"none is '{file.layer}'" if file.layer else "nothing says which to read"
        raise InputError(
            f"{file.name}: its variables are {', '.join(variables)}, and {cause}. "
            "Choose one with `layer: NAME`."
        )
    return str(variables[found[0]])


def x_first_transform(file: Staged, variable: str) -> "Affine | None":
    """For a variable laid out (x, y), as in IMERG: where its cells lie once it is transposed.

    It is the identity if its coordinates are missing or uneven, and None for any other layout.
    """
    from affine import Affine

    dimensions, _ = _look_up(file, variable, [])
    if len(dimensions) < 2 or not re.fullmatch(r"(?i)[rn]?lat(itude)?|y|northing", dimensions[-1]):
        return None
    axes = _look_up(file, variable, dimensions[-2:])[1]
    if len(axes) < 2 or any(axis.ndim != 1 or len(axis) < 2 for axis in axes):
        return Affine.identity()
    steps = [(axis[-1] - axis[0]) / (len(axis) - 1) for axis in axes]
    if not all(np.allclose(np.diff(axis), step, rtol=0.01) for axis, step in zip(axes, steps, strict=True)):
        return Affine.identity()
    return Affine(steps[0], 0, axes[0][0] - steps[0] / 2, 0, steps[1], axes[1][0] - steps[1] / 2)


def _look_up(file: Staged, variable: str, others: list[str]) -> tuple[list[str], list[FloatArray]]:
    """The variable's dimensions, and the values of those `others` that lie beside it."""
    with file.path.open("rb") as stream:
        signature = stream.read(4)
    if signature == b"CDF\x05":
        return [], []
    return (_in_classic if signature.startswith(b"CDF") else _in_hdf5)(file, variable, others)


def _in_classic(file: Staged, variable: str, others: list[str]) -> tuple[list[str], list[FloatArray]]:
    """This also finds a truncated file, whose lost cells GDAL would read as zeros."""
    from scipy.io import netcdf_file

    try:
        with file.path.open("rb") as stream, netcdf_file(stream, mmap=True) as dataset:
            dimensions = {name: found.dimensions for name, found in dataset.variables.items()}
            values = [np.array(dataset.variables[name][:], float) for name in others if name in dimensions]
    except (ValueError, TypeError, LookupError):
        dimensions = None
    # Raised out here, the error does not keep SciPy's file, which would warn when it was dropped later.
    if dimensions is None:
        raise file.unreadable("it is shorter than its header declares")
    return list(dimensions.get(variable, [])), values


def _in_hdf5(file: Staged, variable: str, others: list[str]) -> tuple[list[str], list[FloatArray]]:
    import h5py

    with h5py.File(file.path, "r", locking=False) as root:
        path = root.visit(lambda name: name if name.rpartition("/")[2] == variable else None)
        if not path or not isinstance(found := root[path], h5py.Dataset):
            return [], []
        dimensions = [axis[0].name.rpartition("/")[2] if len(axis) else "" for axis in found.dims]
        beside = [found.parent[name] for name in others if name and name in found.parent]
        return dimensions, [np.array(one, float) for one in beside if one.size <= limits.MAX_SIDE]


def missing_values(tags: dict[str, str]) -> list[float]:
    """A variable may list these beside its _FillValue, and GDAL then knows only of that."""
    return [float(code) for code in re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", tags.get("missing_value", ""))]


def in_degrees(dataset: Any) -> bool:
    """True if the coordinate variables are longitude and latitude, which CF lets go without a CRS."""
    tags = {key.lower(): text.lower() for key, text in dataset.tags().items()}
    units = [text for key, text in tags.items() if key.endswith("#units")]
    named = any(key.startswith(("lon#", "longitude#")) for key in tags)
    return named or any(re.fullmatch(r"degrees?_?e(ast)?", unit) for unit in units)


def band_times(dataset: Any) -> list[str]:
    """Each band's time as ISO text; none unless one dimension counts it."""
    dimension = _time_dimension(dataset)
    try:
        return _as_times(
            dataset, [float(dataset.tags(b)[f"NETCDF_DIM_{dimension}"]) for b in dataset.indexes]
        )
    except (KeyError, ValueError):
        return []


def band_starts(file: Staged, dataset: Any) -> list[str]:
    """When each band's period begins, if the time axis has bounds."""
    name = _of_time(dataset, "bounds")
    bounds = _look_up(file, dataset.tags(1).get("NETCDF_VARNAME", ""), [name])[1] if name else []
    if not bounds or bounds[0].shape != (dataset.count, 2):
        return []
    return _as_times(dataset, bounds[0].min(axis=1).tolist())


def calendar_of(dataset: Any) -> str:
    return _of_time(dataset, "calendar").lower() or "standard"


def _time_dimension(dataset: Any) -> str:
    return str(dataset.tags().get("NETCDF_DIM_EXTRA", "")).strip("{}")


def _of_time(dataset: Any, attribute: str) -> str:
    """An attribute of the time axis, in whichever group that is."""
    wanted = f"{_time_dimension(dataset)}#{attribute}"
    return next((text for key, text in dataset.tags().items() if key.rpartition("/")[2] == wanted), "")


def _as_times(dataset: Any, steps: list[float]) -> list[str]:
    from cftime import num2date

    unit, since, origin = _of_time(dataset, "units").strip().partition(" since ")
    if not since:
        return []
    try:
        if unit.lower() in ("month", "months"):
            # cftime refuses months, which differ in length, yet monthly series often count in them.
            start = num2date(0, f"days since {origin}", calendar_of(dataset))
            months = [divmod(start.year * 12 + start.month - 1 + int(step), 12) for step in steps]
            return [datetime(year, month + 1, 1).isoformat() for year, month in months]
        # Fractions of a day are seldom exact, so times are rounded to the second.
        times = num2date(steps, f"{unit} since {origin}", calendar_of(dataset)) + timedelta(seconds=0.5)
        return [time.isoformat() for time in _on_real_days([time.timetuple()[:6] for time in times])]
    except (KeyError, ValueError, TypeError, OverflowError):
        return []


def _on_real_days(times: list[Any]) -> list[datetime]:
    """A 360-day calendar's February is too long, so its first three months are then counted from New Year."""
    with suppress(ValueError):
        return [datetime(*time) for time in times]
    if any(day > 30 for _, _, day, *_ in times):
        raise ValueError("these are no days of a 360-day calendar")
    return [
        datetime(year, 1, 1, *clock) + timedelta(days=30 * (month - 1) + day - 1)
        if month <= 3
        else datetime(year, month, day, *clock)
        for year, month, day, *clock in times
    ]
