"""Zip and gzip files, unpacked under caps and never under the names that they hold."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO

from floodprone.errors import InputError
from floodprone.files import limits
from floodprone.files.sidecars import folder_members, sidecars

# In order of preference: a shapefile is not ambiguous for having a table of notes beside it.
_OPENABLE = (
    (
        ".shp",
        ".gpkg",
        ".geojson",
        ".kml",
        ".fgb",
        ".tif",
        ".tiff",
        ".img",
        ".asc",
        ".hgt",
        ".nc",
        ".nc4",
        ".bil",
        ".flt",
    ),
    (".csv", ".tsv", ".xlsx", ".xls", ".ods"),
    (".json", ".txt"),
)
_DAMAGED = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGED as error:
        raise InputError(
            f"{name}: the archive is truncated, damaged or locked by a password ({error}). "
            "Copy it again, or unpack it and give the file inside."
        ) from None


def _budget(path: Path) -> int:
    plausible = max(limits.ALWAYS_PLAUSIBLE_BYTES, limits.MAX_UNPACKED_PER_BYTE * path.stat().st_size)
    return min(plausible, limits.MAX_UNPACKED_BYTES)


def _require_within(name: str, size: int, budget: int) -> None:
    limits.require_at_most(name, size, budget, "bytes once unpacked", "Unpack it, and give the file inside.")


def _copy(name: str, stream: IO[bytes] | BufferedIOBase, target: Path, budget: int) -> None:
    with target.open("wb") as file:
        while chunk := stream.read(1 << 20):
            _require_within(name, file.tell() + len(chunk), budget)
            file.write(chunk)


def list_members(name: str, path: Path) -> dict[str, zipfile.ZipInfo]:
    with _unpacking(name), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    limits.require_at_most(name, len(members), limits.MAX_MEMBERS, "members", "Zip only what is needed.")
    named = {member.filename.replace("\\", "/"): member for member in members if not member.is_dir()}
    return {key: member for key, member in named.items() if "__MACOSX" not in key and "/._" not in f"/{key}"}


def choose_member(name: str, members: list[str], layer: str | None) -> tuple[str, list[str], bool]:
    """The dataset to open, all its files, and whether `layer` was used up in naming it."""
    folders: dict[str, list[str]] = {}
    for member in members:
        folder, _, file = member.rpartition("/")
        folders.setdefault(folder, []).append(file)
    whole = [folder for folder, files in folders.items() if folder_members(files)]
    ranked = [[member for member in members if member.lower().endswith(ends)] for ends in _OPENABLE]
    ranked[0] += whole
    named = [m for rank in ranked for m in rank if layer and layer.lower() in _spellings(m)]
    found = named or next((rank for rank in ranked if rank), [])
    if not found:
        raise InputError(f"{name}: the archive holds no raster, vector file or table. Check what was zipped.")
    if len(found) > 1:
        raise InputError(
            f"{name}: the archive holds several datasets ({', '.join(found[:60])}). "
            "Choose one with `layer: NAME`."
        )
    main = found[0]
    folder, _, file = (main, "", "") if main in whole else main.rpartition("/")
    files = [file, *sidecars(file, folders[folder]).values()] if file else folder_members(folders[folder])
    return main, [f"{folder}/{file}" if folder else file for file in files], bool(named)


def _spellings(member: str) -> tuple[str, ...]:
    path = PurePosixPath(member.lower())
    return str(path), path.name, path.stem


def extract(name: str, path: Path, members: dict[str, zipfile.ZipInfo], folder: Path) -> dict[str, Path]:
    """The members as numbered files in `folder`. A link comes out as a file that holds its text."""
    _require_within(name, sum(member.file_size for member in members.values()), _budget(path))
    targets = {key: folder / f"member-{number}" for number, key in enumerate(members)}
    with _unpacking(name), zipfile.ZipFile(path) as archive:
        for key, member in members.items():
            with archive.open(member) as stream:
                _copy(name, stream, targets[key], member.file_size)
    return targets


def gunzip(name: str, path: Path, folder: Path) -> Path:
    with _unpacking(name), gzip.open(path) as stream:
        _copy(name, stream, folder / "member", _budget(path))
    return folder / "member"
