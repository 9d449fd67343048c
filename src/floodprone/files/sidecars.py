"""Which files on disk make up one input."""

import mmap
from pathlib import Path
from xml.etree import ElementTree

from floodprone.errors import InputError
from floodprone.files.limits import MAX_MEMBERS, require_at_most
from floodprone.recipe.section import DATASET_SCHEME, file_paths
from floodprone.store.blobs import Blob, Input, Inputs

WORLD_FILES = (".tfw", ".tifw", ".tiffw", ".pgw", ".pngw", ".jgw", ".jpgw", ".igw", ".wld")
# These replace the main file's suffix, and the next are added to its whole name.
_RASTER_SIDECARS = (*WORLD_FILES, ".prj")
_SIDECARS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    **dict.fromkeys((".bil", ".bip", ".bsq", ".flt"), (".hdr", ".prj", ".blw")),
    **dict.fromkeys((".csv", ".tsv"), (".prj",)),
    **dict.fromkeys(
        (
            ".xls",
            ".xlsx",
            ".ods",
            ".zip",
            ".gpkg",
            ".geojson",
            ".json",
            ".kml",
            ".kmz",
            ".fgb",
            ".nc",
            ".nc4",
        ),
        (),
    ),
}
_APPENDED = (".aux.xml", ".msk", "-wal")
_GEODATABASE_FILES = (".gdbtable", ".gdbtablx", ".gdbindexes", ".atx", ".spx")


def sidecars(main: str, siblings: list[str]) -> dict[str, str]:
    """The siblings that say something about `main`, keyed by their ending in lower case."""
    path = Path(main.lower())
    endings = {path.stem + end: end for end in _SIDECARS.get(path.suffix, _RASTER_SIDECARS)}
    endings |= {path.name + end: end for end in _APPENDED}
    # Where two names differ only in case, the one spelt like the main file wins.
    ordered = sorted(siblings, key=lambda name: (name.startswith(Path(main).stem), name))
    return {endings[name.lower()]: name for name in ordered if name.lower() in endings and name != main}


def folder_members(names: list[str]) -> list[str]:
    """The files that matter in a file geodatabase or an Esri binary grid; none in any other folder."""
    if any(name.lower().endswith(".gdbtable") for name in names):
        return [name for name in names if name.lower().endswith(_GEODATABASE_FILES) or name == "gdb"]
    if any(name.lower() == "hdr.adf" for name in names):
        return [name for name in names if name.lower().endswith(".adf")]
    return []


def gather_inputs(part: object, skip_datasets: bool = False) -> Inputs:
    """Every file that a recipe, or some of its parts, names. Only a gateway can find a dataset."""
    paths = [path for path in file_paths(part) if not (skip_datasets and path.startswith(DATASET_SCHEME))]
    return {path: gather(Path(path), path) for path in paths}


def gather(path: Path, name: str) -> Input:
    """The file or folder at `path` with its sidecars, hashed. `name` is how messages call it."""
    if "://" in name or name.startswith("/vsi"):
        raise InputError(f"{name}: addresses are not fetched. Download the file, and give its path.")
    if name.startswith(DATASET_SCHEME):
        raise InputError(f"{name}: datasets are kept on a gateway. Use --gateway, or give a file's path.")
    try:
        return _gather(path.absolute(), name)
    except OSError as error:
        raise InputError(
            f"{name}: cannot be read ({error.strerror}). Check the path and its rights."
        ) from None


def _gather(path: Path, name: str) -> Input:
    if not path.exists():
        raise InputError(f"{name}: no such file (not found at {path}). Check the path.")
    if path.suffix.lower() == ".adf":
        path = path.parent
    if path.is_dir():
        members = folder_members(_files_in(path))
        if not members:
            raise InputError(
                f"{name}: this folder is neither a file geodatabase nor an Esri binary grid. "
                "Name a file in it, or list the files if they are tiles of a DEM."
            )
        require_at_most(name, len(members), MAX_MEMBERS, "files", "Export the one layer that is needed.")
        main = path.resolve().name
        return Input(name, main, {f"{main}/{member}": Blob.of_file(path / member) for member in members})
    if not path.is_file():
        raise InputError(f"{name}: not an ordinary file. Save the data to a file, and give its path.")
    if not path.stat().st_size:
        raise InputError(f"{name}: the file is empty. Copy or export it again.")
    beside = sidecars(path.name, _files_in(path.parent, path.stem))
    members = [path.name, *(file for file in beside.values() if not _left_by_a_gis(path, file))]
    return Input(name, path.name, {member: Blob.of_file(path.parent / member) for member in members})


def _left_by_a_gis(main: Path, name: str) -> bool:
    """Just looking at a file leaves its statistics, or an empty journal, beside it. That changes no input."""
    sidecar = main.with_name(name)
    if not name.lower().endswith(".aux.xml"):
        return name.lower().endswith("-wal") and not sidecar.stat().st_size
    try:
        root = ElementTree.parse(sidecar).getroot()
    except (ElementTree.ParseError, ValueError, LookupError):  # GDAL may still make something of it.
        return False
    histograms = set(root.iterfind("PAMRasterBand/Histograms//*"))
    return all(
        element in histograms
        or element.tag in ("PAMDataset", "PAMRasterBand", "Histograms", "Metadata")
        or element.get("key", "").startswith(("STATISTICS_", "PyramidResamplingType"))
        or (element.tag == "Description" and _names_a_band(main, element.text or ""))
        for element in root.iter()
    )


def _names_a_band(geotiff: Path, name: str) -> bool:
    """GDAL repeats the names of a GeoTIFF's bands beside their statistics."""
    with geotiff.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(f'role="description">{name}</Item>'.encode()) >= 0


def _files_in(folder: Path, prefix: str = "") -> list[str]:
    found = (entry for entry in folder.iterdir() if entry.name.lower().startswith(prefix.lower()))
    return sorted(entry.name for entry in found if entry.is_file())
