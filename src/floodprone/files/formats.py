"""Which format an input is in, and a copy of it that names no other file.

The format is told from the content, and only that format's reader ever sees the file. It sees it under
a name of ours, in a folder that holds nothing but its known sidecars.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from floodprone.compute.process import quiet_libraries
from floodprone.compute.scratch import link_or_copy, scratch_folder
from floodprone.errors import InputError
from floodprone.files import archives
from floodprone.files.sidecars import folder_members, sidecars
from floodprone.files.text import read_text
from floodprone.recipe.inputs import Source
from floodprone.store.blobs import Input

Kind = Literal["raster", "vector", "table"]


@dataclass(frozen=True)
class Format:
    title: str
    kind: Kind
    driver: str
    suffix: str


GEOTIFF = Format("GeoTIFF", "raster", "GTiff", ".tif")
IMAGINE = Format("ERDAS Imagine", "raster", "HFA", ".img")
NETCDF = Format("NetCDF", "raster", "netCDF", ".nc")
ASCII_GRID = Format("Esri ASCII grid", "raster", "AAIGrid", ".asc")
BINARY_GRID = Format("Esri binary grid", "raster", "AIG", "")
FLAT_GRID = Format("Esri flat binary grid", "raster", "EHdr", ".bil")
SRTM = Format("SRTM tile", "raster", "SRTMHGT", ".hgt")
PNG = Format("PNG", "raster", "PNG", ".png")
SHAPEFILE = Format("Shapefile", "vector", "ESRI Shapefile", ".shp")
GEOPACKAGE = Format("GeoPackage", "vector", "GPKG", ".gpkg")
FLATGEOBUF = Format("FlatGeobuf", "vector", "FlatGeobuf", ".fgb")
GEODATABASE = Format("file geodatabase", "vector", "OpenFileGDB", ".gdb")
GEOJSON = Format("GeoJSON", "vector", "", ".geojson")
KML = Format("KML", "vector", "", ".kml")
WORKBOOK = Format("Workbook", "table", "", "")
TEXT_TABLE = Format("CSV", "table", "", ".csv")

_TIFF = rb"II[*+]\0|MM\0[*+]"
_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
# Each binary vector signature holds a NUL, which ends GDAL's search of a header for XML or JSON.
_SIGNATURES = {
    _TIFF: GEOTIFF,
    rb"EHFA_HEADER_TAG": IMAGINE,
    rb"CDF[\x01\x02\x05]|\x89HDF\r\n": NETCDF,
    rb"\x89PNG": PNG,
    rb"\0\0\x27\x0a": SHAPEFILE,
    rb"SQLite format 3\0.{52}GP": GEOPACKAGE,
    rb"fgb\x03fgb.{4}\0": FLATGEOBUF,
    _TEXT_START + rb"(?i:ncols|nrows|xllc\w+)[ \t]+[-\d]": ASCII_GRID,
    _TEXT_START + rb"\{": GEOJSON,
    _TEXT_START + rb"(?:<[?!].*?>\s*)*<(?:\w+:)?kml\b": KML,
}
_BY_SUFFIX = {".geojson": GEOJSON, ".json": GEOJSON, ".kml": KML} | dict.fromkeys(
    (".csv", ".tsv", ".txt", ".dat", ".tab"), TEXT_TABLE
)
_SUPPORTED = (
    "GeoTIFF, Esri ASCII or binary grid, ERDAS Imagine, NetCDF, SRTM .hgt, GeoPackage, Shapefile, GeoJSON, "
    "KML, file geodatabase, FlatGeobuf, CSV, XLSX, XLS or ODS"
)


@dataclass(frozen=True)
class Staged:
    """`layer` is what the recipe's `layer` still has to choose, inside the file at `path`."""

    name: str
    path: Path
    format: Format
    layer: str | None

    def unreadable(self, error: BaseException | str) -> InputError:
        cause = str(error).replace(str(self.path), self.name).replace(f"{self.path.parent}{os.sep}", "")
        return InputError(
            f"{self.name}: cannot be read as {self.format.title}; the file is truncated or damaged "
            f"({cause[:300].strip('. ')}). Copy or export it again."
        )

    def projection(self) -> str | None:
        """The text of its .prj file, if it has one."""
        prj = self.path / "prj.adf" if self.path.is_dir() else self.path.with_suffix(".prj")
        return (
            read_text(f"{self.name}'s .prj file", prj).strip()
            if prj.is_file() and prj.stat().st_size
            else None
        )

    def require(self, *kinds: Kind, needed: str) -> None:
        if self.format.kind not in kinds:
            raise InputError(
                f"{self.name}: this is a {self.format.kind} file ({self.format.title}), but {needed} is "
                "needed here. Check that the right file is named."
            )


def kind_of(source: Source, input: Input) -> Kind:
    with staged(source, input) as file:
        return file.format.kind


@contextmanager
def staged(source: Source, input: Input) -> Iterator[Staged]:
    name, main, layer = input.name, input.main, source.layer
    files = {relative: blob.path() for relative, blob in input.files.items()}
    with quiet_libraries(), scratch_folder() as scratch:
        unpacked, folder = Path(scratch, "unpacked"), Path(scratch, "input")
        unpacked.mkdir()
        folder.mkdir()
        head = _head(files[main]) if main in files else b""
        if head.startswith(b"\x1f\x8b\x08"):
            main = main.removesuffix(".gz")
            files = {main: archives.gunzip(name, files[input.main], unpacked)}
        elif head.startswith(b"PK\x03\x04"):
            members = archives.list_members(name, files[main])
            if not {"[Content_Types].xml", "META-INF/manifest.xml"} & set(members):
                main, chosen, named = archives.choose_member(name, list(members), layer)
                files = archives.extract(name, files[input.main], {m: members[m] for m in chosen}, unpacked)
                layer = None if named else layer
        stage = _stage_file if main in files else _stage_folder
        yield Staged(name, *stage(name, main, files, folder), layer)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _stage_folder(name: str, main: str, files: dict[str, Path], folder: Path) -> tuple[Path, Format]:
    inside = {PurePosixPath(relative).name.lower(): path for relative, path in files.items()}
    members = [member for member in folder_members(list(inside)) if re.fullmatch(r"\w[\w.]{0,120}", member)]
    if not members:
        raise InputError(f"{name}: '{main}' is not among its files. Give a {_SUPPORTED} file.")
    found = BINARY_GRID if "hdr.adf" in members else GEODATABASE
    target = folder / f"input{found.suffix}"
    target.mkdir()
    for member in members:
        link_or_copy(inside[member], target / member)
    return target, found


def _stage_file(name: str, main: str, files: dict[str, Path], folder: Path) -> tuple[Path, Format]:
    siblings = {PurePosixPath(relative).name: path for relative, path in files.items()}
    original = PurePosixPath(main)
    beside = {end: siblings[file] for end, file in sidecars(original.name, list(siblings)).items()}
    found = _identify(name, original.suffix.lower(), _head(files[main]), beside)
    suffix = original.suffix.lower() if found is FLAT_GRID else found.suffix
    target = folder / f"{_srtm_corner(name, original.name) if found is SRTM else 'input'}{suffix}"
    if ".msk" in beside and not re.match(_TIFF, _head(beside[".msk"])):
        raise InputError(f"{name}: its .msk sidecar is not a TIFF mask. Remove that file.")
    for end, path in {"": files[main], **beside}.items():
        whole = end in ("", ".aux.xml", ".msk", "-wal")
        link = target.with_name(target.name + end) if whole else target.with_suffix(end)
        # SQLite writes to a file as it reads its journal, and through a link would change the user's own.
        if found is GEOPACKAGE:
            shutil.copyfile(path, link)
        # GDAL knows an ASCII grid by its first letters, before which an editor may have put a mark.
        elif found is ASCII_GRID and not end and not _head(path).isascii():
            link.write_text(read_text(name, path), "utf-8")
        else:
            link_or_copy(path, link)
    return target, found


def _identify(name: str, suffix: str, head: bytes, beside: dict[str, Path]) -> Format:
    if suffix == ".hgt":
        return SRTM
    if suffix in (".bil", ".bip", ".bsq", ".flt"):
        if ".hdr" not in beside:
            raise InputError(f"{name}: its .hdr file is missing. Put it beside the {suffix} file.")
        return FLAT_GRID
    for signature, found in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return found
    if re.search(rb"<(VRTDataset|OGRVRTDataSource|GDAL_WMS)", head):
        raise InputError(
            f"{name}: this is a virtual (VRT) file that points at other files, and those are never "
            "followed. Give the data itself; a DEM can be a list of tiles."
        )
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return WORKBOOK
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    raise InputError(
        f"{name}: its content is not in a format that is read here; it may be damaged, or of another "
        f"kind than its name says. Give a {_SUPPORTED} file."
    )


def _srtm_corner(name: str, file: str) -> str:
    if corner := re.search(r"[NS]\d\d[EW]\d\d\d", file.upper()):
        return corner[0]
    raise InputError(f"{name}: an SRTM tile is placed by its name alone. Name it again as in N49E013.hgt.")
