"""xarray, GeoPandas and pandas objects in place of paths. None of those packages is imported here.

Each object is saved as a file, which is then checked, hashed, locked and read like any other.
"""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from floodprone.compute.process import quiet_libraries
from floodprone.compute.scratch import scratch_folder
from floodprone.errors import InputError
from floodprone.files.names import safe_name
from floodprone.local import xarrays
from floodprone.local.folder import check_folder, write_files
from floodprone.local.map_arrays import MapArray
from floodprone.store.blobs import Blob, file_digest

P = ParamSpec("P")
R = TypeVar("R")


def accepting_objects(keep: bool = False) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Let a function take such an object, at any depth of its arguments, where it takes a path.

    With `keep`, the files stay in the folder `out`, under `inputs/`, because the run's lock names them.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def accepting(*args: P.args, **kwargs: P.kwargs) -> R:
            bound = inspect.signature(function).bind(*args, **kwargs)
            blobs: list[Blob] = []

            def path_of(data: Any, name: str) -> str:
                blobs.append(blob := _saved(data, name))
                if not keep:
                    return str(blob.path())
                out, kept = Path(bound.arguments["out"]), f"inputs/{blob.digest[:10]}/{blob.path().name}"
                check_folder(out)
                write_files({kept: blob}, out)
                return str(out.absolute() / kept)

            for name, value in bound.arguments.items():
                bound.arguments[name] = _with_paths(value, name, path_of)
            return function(*bound.args, **bound.kwargs)

        return accepting

    return decorate


def _is_a(value: Any, package: str, *kinds: str) -> bool:
    """Whoever holds such an object has imported its package."""
    module = sys.modules.get(package)
    return isinstance(value, tuple(getattr(module, kind) for kind in kinds if hasattr(module, kind)))


def _is_array(value: Any) -> bool:
    return isinstance(value, MapArray) or _is_a(value, "xarray", "DataArray", "Dataset")


def _with_paths(value: Any, name: str, path_of: Callable[[Any, str], str]) -> Any:
    if _is_array(value) or _is_a(value, "pandas", "DataFrame", "Series"):
        return path_of(value, name)
    if isinstance(value, np.ndarray) and value.ndim > 1:
        raise InputError(
            f"{name}: a NumPy array does not say where it lies. Give an xarray DataArray with x and y."
        )
    if isinstance(value, Mapping):
        return {
            key: _with_paths(item, name if key == "path" else str(key), path_of)
            for key, item in value.items()
        }
    if type(value) in (list, tuple):
        numbers = [""] if len(value) == 1 else [f"_{number + 1}" for number in range(len(value))]
        return [_with_paths(item, name + end, path_of) for item, end in zip(value, numbers, strict=True)]
    return value


def _saved(data: Any, name: str) -> Blob:
    """The same values give the same bytes, so that a second run finds the first one's work."""
    if 0 in (data.sizes.values() if _is_a(data, "xarray", "Dataset") else data.shape):
        raise InputError(f"{name}: the {type(data).__name__} is empty. Check the selection that made it.")
    write: Callable[[Any, Path], None]
    if isinstance(data, MapArray):
        suffix, write = ".tif", _write_map_array
    elif _is_array(data) and xarrays.has_times(data):
        suffix, write = ".nc", xarrays.write_netcdf
    elif _is_array(data):
        suffix, write = ".tif", xarrays.write_geotiff
    elif _is_a(data, "geopandas", "GeoDataFrame", "GeoSeries"):
        suffix, write = ".fgb", _write_features
    else:
        suffix, write = ".csv", _write_table
    file_name = safe_name(name) + suffix
    folder = scratch_folder()
    path = Path(folder.name, file_name)
    try:
        write(data, path)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(f"{name}: the {type(data).__name__} cannot be used: {error}") from None
    # The scratch folder lives as long as the blob refers to it.
    return Blob(file_digest(path), path.stat().st_size, lambda: Path(folder.name, file_name))


def _has_own_index(table: Any) -> bool:
    """Row numbers are no data, but names, ids and times are."""
    return any(table.index.names) or table.index.dtype.kind not in "iu"


def _write_table(table: Any, path: Path) -> None:
    if not any(table.index.names) and _has_own_index(table):
        table = table.rename_axis("time" if table.index.dtype.kind == "M" else "id")
    table.to_csv(path, index=_has_own_index(table))


def _write_features(features: Any, path: Path) -> None:
    # With no spatial index, the rows keep their order, which messages count by.
    with quiet_libraries():
        features.to_file(
            path, "FlatGeobuf", index=_has_own_index(features), engine="pyogrio", SPATIAL_INDEX="NO"
        )


def _write_map_array(array: MapArray, path: Path) -> None:
    from floodprone.files.writing import write_raster
    from floodprone.geo.raster import Raster

    write_raster(Raster.from_array(array.grid, np.asarray(array)), path, array.name)
