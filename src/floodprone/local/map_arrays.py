"""An array that knows where it lies."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike

from floodprone.compute.arrays import Array, FloatArray
from floodprone.geo.crs import crs_name
from floodprone.geo.grid import Grid
from floodprone.geo.positions import locate_points
from floodprone.geo.raster import nodata_of

if TYPE_CHECKING:
    from affine import Affine


@dataclass(frozen=True, eq=False, repr=False)
class MapArray(NDArrayOperatorsMixin):
    """A raster in memory. Arithmetic and indexing act on `values`, and give plain arrays.

    Nodata is NaN in `values` of floats. Integers are a masked array, so that nodata is in no class.
    """

    name: str
    values: Array
    grid: Grid

    @classmethod
    def of(cls, name: str, values: Array, grid: Grid) -> "MapArray":
        if values.dtype.kind != "f":
            values = np.ma.masked_equal(values, nodata_of(values.dtype.name))
        return cls(name, values, grid)

    @property
    def shape(self) -> tuple[int, int]:
        return self.grid.shape

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    @property
    def crs(self) -> str | None:
        """WKT, or None if the DEM had no CRS."""
        return self.grid.crs

    @property
    def transform(self) -> "Affine":
        return self.grid.transform

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east, north."""
        return self.grid.bounds

    @property
    def x(self) -> FloatArray:
        """The middle of each column."""
        return self.grid.centres(np.arange(self.grid.width))[0]

    @property
    def y(self) -> FloatArray:
        """The middle of each row, from north to south."""
        return self.grid.centres(np.arange(self.grid.height) * self.grid.width)[1]

    def at(self, x: ArrayLike, y: ArrayLike, crs: str | int | None = None) -> FloatArray:
        """The values at points in `crs`, or in the map's own. NaN for nodata, and off the map."""
        x, y = np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float))
        cells, inside = locate_points(
            self.grid, x.ravel(), y.ravel(), None if crs is None else str(crs), "points"
        )
        found = np.ma.filled(self.values.ravel()[cells].astype(float), np.nan)
        return np.where(inside, found, np.nan).reshape(x.shape)[()]

    def to_xarray(self) -> Any:
        """A DataArray with NaN for nodata, and with its CRS where rioxarray looks for it."""
        import xarray

        place = {"x": self.x, "y": self.y} | (
            {"spatial_ref": ((), 0, {"crs_wkt": self.crs})} if self.crs else {}
        )
        return xarray.DataArray(self.values, place, ("y", "x"), self.name)

    def __getitem__(self, index: Any) -> Any:
        return self.values[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        plain = (each.values if isinstance(each, MapArray) else each for each in operands)
        return getattr(ufunc, method)(*plain, **options)

    def __repr__(self) -> str:
        return (
            f"<{self.name}: {self.grid.height:,} x {self.grid.width:,} {self.dtype} in {crs_name(self.crs)}>"
        )
