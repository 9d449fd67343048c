"""An open raster file, seen as north-up float32 bands with all that it declares applied."""

import logging
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.compute.process import SharedSetting
from floodprone.errors import InputError
from floodprone.files import formats, limits, references
from floodprone.files.formats import Staged, staged
from floodprone.files.rasters import netcdf
from floodprone.geo.crs import WGS84, crs_name, height_unit_m, is_geographic, parse_crs, within_degrees
from floodprone.geo.grid import Grid, Window
from floodprone.notes import Note
from floodprone.recipe.inputs import Source
from floodprone.store.blobs import Input

VOIDS = (-9999.0, -32768.0, -32767.0, -99999.0, -999999.0, -2147483648.0)
HUGE = 1e30
SAMPLED_SIDE = 512

_SETTINGS = {
    "GTIFF_REPORT_COMPD_CS": "YES",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "YES",
    "GDAL_NETCDF_VERIFY_DIMS": "YES",
    "RAW_CHECK_FILE_SIZE": "YES",
    "AAIGRID_DATATYPE": "Float64",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}

_COUNTING = threading.Lock()
_lost_tags = threading.local()


def _watch_for_lost_tags(record: logging.LogRecord) -> bool:
    """A TIFF that is cut short can lose its nodata value or its scale, of which GDAL only warns."""
    if "IO error during reading" in record.getMessage():
        _lost_tags.found = True
    return True


@SharedSetting
def _watching_tags() -> Iterator[None]:
    log = logging.getLogger("rasterio._env")
    log.addFilter(_watch_for_lost_tags)
    yield
    log.removeFilter(_watch_for_lost_tags)


@contextmanager
def open_raster(source: Source, input: Input, usual: str | None = None) -> Iterator["RasterFile"]:
    """Of several bands or variables, the one whose name matches `usual` is read if the recipe names none."""
    with staged(source, input) as file:
        file.require("raster", needed="a raster, such as a GeoTIFF,")
        references.refuse_in_raster(file)
        address = (
            netcdf.variable_address(file, source, usual) if file.format is formats.NETCDF else str(file.path)
        )
        with _opened(file, address) as dataset:
            variable = dataset.tags(1).get("NETCDF_VARNAME") if dataset.count else None
            x_first = (
                netcdf.x_first_transform(file, variable or "") if file.format is formats.NETCDF else None
            )
            if x_first is None:
                yield RasterFile(source, file, address, dataset, usual)
                return
        with _opened(file, address, as_stored=True) as dataset:
            yield RasterFile(source, file, address, dataset, usual, x_first)


@contextmanager
def _opened(file: Staged, address: str, as_stored: bool = False) -> Iterator[Any]:
    """Unless `as_stored`, GDAL turns a NetCDF variable's rows round as it thinks fit."""
    import rasterio
    from rasterio.errors import CRSError, RasterioError

    try:
        _lost_tags.found = False
        with (
            _watching_tags(),
            rasterio.Env(**_SETTINGS, **({"GDAL_NETCDF_BOTTOMUP": "NO"} if as_stored else {})),
            rasterio.open(address, driver=file.format.driver) as dataset,
        ):
            if _lost_tags.found:
                raise file.unreadable("some of its tags lie beyond its end")
            references.refuse_overview_file(file, dataset)
            yield dataset
    except (RasterioError, CRSError, UnicodeDecodeError) as error:
        raise file.unreadable(error.__cause__ or error) from None


def void_note(name: str, value: str, count: int) -> Note:
    return Note(
        name, "warning", f"{count:,} cells hold {value}, not declared as nodata; they are read as nodata."
    )


class RasterFile:
    """Bands count from 1. Cells read as NaN where they are nodata, masked, not finite or plainly void.

    `grid` is the file's own, with rows and columns turned to run south and east. For a rotated file it
    only counts the cells, and `rotation` takes a column and a row to x and y.
    """

    def __init__(
        self, source: Source, file: Staged, address: str, dataset: Any, usual: str | None, x_first: Any = None
    ) -> None:
        self.name, self.format, self.source = file.name, file.format, source
        self._file, self._address, self._dataset = file, address, dataset
        self._lock, self._usual, self._x_first = threading.Lock(), usual, x_first
        self._require_plausible()
        self.notes: list[Note] = []
        self.voids: tuple[float, ...] = VOIDS
        self.voids_met: Counter[str] = Counter()
        self.count: int = dataset.count
        self.dtype: str = dataset.dtypes[0]
        self.band_names: list[str] = [text or "" for text in dataset.descriptions]
        self.times: list[str] = netcdf.band_times(dataset) if self.format is formats.NETCDF else []
        self.tags: dict[str, str] = dataset.tags(1)
        self.units = [str(source.unit or text or self.tags.get("units", "")) for text in dataset.units]
        self.nodata: float | None = dataset.nodata
        self.block_shape: tuple[int, int] = dataset.block_shapes[0]
        self.scales = dataset.scales if source.scale is None else (source.scale,) * self.count
        self.offsets = dataset.offsets if source.offset is None else (source.offset,) * self.count
        self._packed = [pair != (1, 0) for pair in zip(dataset.scales, dataset.offsets, strict=True)]
        self._alpha = [n for n, use in enumerate(dataset.colorinterp, 1) if use.name == "alpha"]
        self.is_coloured = self.dtype == "uint8" and dataset.colorinterp[0].name in ("red", "palette")
        self._masked = {flag.name for flag in dataset.mask_flag_enums[0]} <= {"per_dataset"}
        if not self._masked and file.path.with_name(f"{file.path.name}.msk").exists():
            raise file.unreadable("its .msk sidecar is no mask of it")
        self.marks_nodata = self._masked or bool(self._alpha) or bool(self._nodata_codes())
        self._place()

    def _require_plausible(self) -> None:
        dataset, path = self._dataset, self._file.path
        if not dataset.count or "complex" in dataset.dtypes[0]:
            raise InputError(f"{self.name}: it has no band of real numbers. Export the band that is needed.")
        size = sum(part.stat().st_size for part in (path.iterdir() if path.is_dir() else [path]))
        cells = dataset.height * dataset.width * dataset.count
        if cells > max(limits.ALWAYS_PLAUSIBLE_CELLS, limits.MAX_CELLS_PER_BYTE * size):
            raise InputError(
                f"{self.name}: it declares {dataset.height:,} rows x {dataset.width:,} columns, {cells:,} "
                f"cells in all, too many for a file of {size:,} bytes: it is truncated or nearly empty. "
                "Crop it to the land that has data, or use a larger cell size."
            )
        limits.require_at_most(self.name, dataset.count, limits.MAX_BANDS, "bands", "Split it by period.")
        together = dataset.count if dataset.profile.get("interleave") == "pixel" else 1
        block = int(np.prod(dataset.block_shapes[0])) * np.dtype(dataset.dtypes[0]).itemsize * together
        limits.require_at_most(self.name, block, limits.MAX_BLOCK_BYTES, "bytes in a block", "Save it tiled.")

    def _place(self) -> None:
        from affine import Affine

        dataset = self._dataset
        height, width, at = dataset.height, dataset.width, dataset.transform
        if self._x_first:
            height, width, at = width, height, self._x_first
            self.block_shape = self.block_shape[::-1]
            self._note("repaired", "It stores x first; its rows and columns were exchanged.")
        self.georeferenced = not at.is_identity
        if not self.georeferenced and (dataset.gcps[0] or dataset.rpcs):
            raise InputError(
                f"{self.name}: it is placed by control points only. Warp or terrain-correct it to a map grid."
            )
        if not np.isfinite(at[:6]).all() or at.is_degenerate:
            raise InputError(f"{self.name}: its cell size is zero or not a number. Export it again.")
        if not self.georeferenced:
            at = Affine(1, 0, 0, 0, -1, height)
        # A tilt that moves no cell by a hundredth of its size is rounding.
        rotated = abs(at.b) * height > abs(at.a) / 100 or abs(at.d) * width > abs(at.e) / 100
        self.rotation: Affine | None = at if rotated else None
        self._flip_rows, self._flip_columns = not rotated and at.e > 0, not rotated and at.a < 0
        if self._flip_rows or self._flip_columns:
            stored = "rows south to north" if self._flip_rows else "columns east to west"
            self._note("repaired", f"It stores its {stored}; they were turned round.")
        x, y = at @ (np.array([0, width, 0, width]), np.array([0, 0, height, height]))
        self.bounds = (float(x.min()), float(y.min()), float(x.max()), float(y.max()))
        steps = (np.hypot(at.a, at.d), np.hypot(at.b, at.e)) if rotated else (abs(at.a), abs(at.e))
        crs = self._read_crs()
        self.grid = Grid(height, width, self.bounds[0], self.bounds[3], float(steps[0]), float(steps[1]), crs)
        if is_geographic(crs) and not within_degrees(self.bounds):
            raise InputError(
                f"{self.name}: its CRS, {crs_name(crs)}, is in degrees, but its coordinates reach "
                f"{max(map(abs, self.bounds)):,.0f}. State the true CRS with `crs:`."
            )

    def time_axis(self) -> tuple[list[str], str]:
        """When each band's period begins, if bounds say so, and the calendar's name."""
        if not self.times:
            return [], "standard"
        return netcdf.band_starts(self._file, self._dataset), netcdf.calendar_of(self._dataset)

    def _read_crs(self) -> str | None:
        prj = self._file.projection()
        stated, known = self.source.crs, self._dataset.crs
        own = known.to_wkt(version="WKT2_2019") if known else None if stated else prj
        if (
            not own
            and self.format is formats.NETCDF
            and (netcdf.in_degrees(self._dataset) or (self._x_first and within_degrees(self.bounds)))
        ):
            own = WGS84
        if stated and own:
            self._note("assumed", f"Its CRS is {crs_name(parse_crs(stated, self.name))}, as the recipe says.")
        # Esri's older projection files give the height unit in words.
        if unit := re.search(r"(?im)^zunits\s+(feet|meters)", prj or ""):
            self.units = [text or unit[1] for text in self.units]
        heights = (height_unit_m(text, self.name) for text in (stated, own) if text)
        self.height_unit_m = next((unit for unit in heights if unit), None)
        text = stated or own
        return parse_crs(text, self.name) if text else None

    def _note(self, kind: Any, text: str) -> None:
        self.notes.append(Note(self.name, kind, text))

    def band(self, wanted: int | str | None = None) -> int:
        """The band with this number, name or time; by default the recipe's, or else the only one."""
        wanted = self.source.band if wanted is None else wanted
        data = [number for number in range(1, self.count + 1) if number not in self._alpha]
        names = self.times or self.band_names
        variable = self.tags.get("NETCDF_VARNAME", "").lower()
        if wanted is None or str(wanted).lower() == variable:
            named = [n for n in data if self._usual and re.fullmatch(self._usual, names[n - 1].lower())]
            found = named if len(named) == 1 else data
        elif isinstance(wanted, int) or (wanted.isdecimal() and wanted not in names):
            found = [int(wanted)] if 1 <= int(wanted) <= self.count else []
        else:
            found = [n for n in data if names[n - 1].lower().removesuffix("t00:00:00") == wanted.lower()]
        if len(found) == 1:
            return found[0]
        listed = ", ".join(f"{n} {names[n - 1]}".strip() for n in data[:30])
        if len(data) > 30:
            listed += ", ..."
        cause = (
            "nothing says which to read"
            if found == data
            else f"{len(found) or 'none'} of them match '{wanted}'"
        )
        picture = (
            " If it is a coloured map, give the data that it was drawn from." if self.is_coloured else ""
        )
        raise InputError(
            f"{self.name}: it has {len(data)} bands ({listed}), and {cause}. "
            f"Choose one with `band: NUMBER`, or by its name.{picture}"
        )

    @contextmanager
    def handle(self) -> Iterator[Any]:
        """A second opening of the file, for one thread. Closing it frees the blocks that GDAL cached."""
        with _opened(self._file, self._address, self._x_first is not None) as dataset:
            yield dataset

    def read(self, window: Window, bands: list[int], handle: Any = None) -> FloatArray:
        """Shape (bands, rows, columns). A grid that circles the globe repeats east and west."""
        grid = self.grid
        circles = is_geographic(grid.crs) and grid.width * grid.x_step > 360 - grid.x_step / 2
        turn = round(360 / grid.x_step) if circles else 0
        if window.overlap(grid.whole) == window:
            return self._read_inside(window, bands, handle)
        values = np.full((len(bands), *window.shape), np.nan, np.float32)
        for shift in (-turn, turn, 0) if circles else (0,):
            moved = Window(window.row, window.column + shift, *window.shape)
            if 0 not in (part := moved.overlap(grid.whole)).shape:
                values[:, *part.within(moved).slices] = self._read_inside(part, bands, handle)
        return values

    def sample(self, band: int, window: Window | None = None) -> FloatArray:
        """Cells to look at before the band is read, by default its middle. Their voids are not counted."""
        counted = self.voids_met.copy()
        values = self.read(window or self.grid.middle(SAMPLED_SIDE), [band])[0]
        self.voids_met = counted
        return values

    def _read_inside(self, window: Window, bands: list[int], handle: Any) -> FloatArray:
        row = self.grid.height - window.row - window.height if self._flip_rows else window.row
        column = self.grid.width - window.column - window.width if self._flip_columns else window.column
        area = ((row, row + window.height), (column, column + window.width))
        area = area[::-1] if self._x_first else area
        if handle is None:
            with self._lock:
                return self._read_inside(window, bands, self._dataset)
        raw = handle.read(bands, window=area)
        hidden = handle.read_masks(bands[0], window=area) == 0 if self._masked else None
        if self._alpha:
            hidden = handle.read(self._alpha[0], window=area) == 0
        with np.errstate(over="ignore", invalid="ignore"):
            values = raw.astype(np.float32, copy=False)
            for position, band in enumerate(bands):
                self._decode(raw[position], values[position], band, hidden)
        values = values.transpose(0, 2, 1) if self._x_first else values
        return values[:, :: -1 if self._flip_rows else 1, :: -1 if self._flip_columns else 1]

    def _nodata_codes(self) -> list[float]:
        codes = (self.nodata, self.source.nodata, *netcdf.missing_values(self.tags))
        return list(dict.fromkeys(code for code in codes if code is not None))

    def _decode(self, raw: Array, values: FloatArray, band: int, hidden: Array | None) -> None:
        """Turn `values`, which is `raw` as float32 and may be the same array, into what it stands for."""
        scale, offset = self.scales[band - 1], self.offsets[band - 1]
        packed = self._packed[band - 1]
        low, high = float(np.fmin.reduce(raw, axis=None)), float(np.fmax.reduce(raw, axis=None))
        missing = [] if hidden is None else [hidden]
        for code in self._nodata_codes():
            if low <= (code := float(np.float32(code)) if raw.dtype == np.float32 else code) <= high:
                missing.append(raw == code)
        # In a packed band most codes are ordinary values, and only the ends of the type are suspect.
        suspects = [void for void in self.voids if not packed or abs(void) in (32767, 32768, 65535)]
        undeclared = {f"{void:.0f}": raw == void for void in suspects if low <= void <= high}
        if max(-low, high) > HUGE:
            extreme = low if -low > HUGE else high
            undeclared["infinity" if np.isinf(extreme) else f"about {extreme:.1e}"] = np.abs(raw) > HUGE
        for label, cells in undeclared.items():
            for declared in missing:
                cells &= ~declared
            if count := int(np.count_nonzero(cells)):
                with _COUNTING:
                    self.voids_met[label] += count
        if (scale, offset) != (1, 0):
            values[...] = raw.astype(np.float64) * scale + offset
        for cells in (*missing, *undeclared.values()):
            np.copyto(values, np.float32("nan"), where=cells)

    def account(self, band: int) -> list[Note]:
        """What was read, assumed and repaired so far."""
        grid, name = self.grid, self.name
        title = f" ({text})" if (text := (self.times or self.band_names)[band - 1]) else ""
        which = f", band {band} of {self.count}{title}" if self.count > 1 else ""
        variable = f", variable {self.tags['NETCDF_VARNAME']}" if "NETCDF_VARNAME" in self.tags else ""
        codes = [f"{code:g}" for code in self._nodata_codes()]
        marks = ["nodata " + " and ".join(codes)] if codes else []
        if self._masked or self._alpha:
            marks.append("a mask")
        scale, offset = self.scales[band - 1], self.offsets[band - 1]
        text = (
            f"{self.format.title}{variable}{which}: {grid.height:,} rows x {grid.width:,} columns of "
            f"{grid.x_step:.6g} x {grid.y_step:.6g}, {self.dtype}, in {crs_name(grid.crs)}, with "
            f"{' and '.join(marks) or 'no nodata value'}"
        )
        if (scale, offset) != (1, 0):
            text += f"; values are multiplied by {scale:g} and {offset:g} is added"
        voids = [void_note(name, label, count) for label, count in sorted(self.voids_met.items())]
        return [Note(name, "read", f"{text}."), *self.notes, *voids]
