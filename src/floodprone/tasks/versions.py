"""Versions of the code, as hashes of its source and libraries.

They are computed, because a number kept by hand would serve stale results once forgotten.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path

from floodprone.tasks.task import STAGES, Stage

Versions = Mapping[str, str]
"""For each stage, the version that its workers must have. For each folder, that of its tasks' results."""

# The import layers of pyproject.toml, from the bottom up. Whatever is not named counts for every task.
LAYERS = (
    ("compute",),
    ("store",),
    ("tasks",),
    ("recipe",),
    ("geo",),
    ("files",),
    ("hydrology",),
    ("terrain",),
    ("layers",),
    ("inventory",),
    ("water",),
    ("samples",),
    ("catchments",),
    ("models",),
    ("training",),
    ("tuning",),
    ("validation",),
    ("maps",),
    ("exposure",),
    ("report", "release"),
    ("pipeline",),
)
NEVER_IN_A_TASK = ("api", "cli", "client", "exports", "local", "open_data", "python", "web")
# The libraries that can change a result, each under the lowest folder that uses it.
LIBRARIES = {
    "compute": ("numpy", "numba", "llvmlite", "pydantic"),
    "recipe": ("pyyaml", "python-dateutil"),
    "geo": ("affine", "pyproj", "rasterio", "scipy", "shapely"),
    "files": ("beautifulsoup4", "cftime", "h5py", "nanoarrow", "pandas", "pyogrio", "python-calamine"),
    "layers": ("scikit-learn",),
    "models": ("lightgbm", "torch"),
    "report": ("jinja2", "matplotlib", "pillow", "xstatic-leaflet"),
}
# Only some workers need these, and the others must still share work with them.
OPTIONAL_LIBRARIES = ("torch",)
_PACKAGE = Path(__file__).parents[1]


def code_version() -> str:
    """The version of all that a task can reach. Services share work only if theirs is the same."""
    return code_versions()[STAGES[0]]


@cache
def code_versions() -> Versions:
    return versions_of(_PACKAGE)


def versions_of(package: Path) -> Versions:
    sources = _source_digests(package)
    libraries = {name: _library_version(name) for names in LIBRARIES.values() for name in names}
    required = {name: version for name, version in libraries.items() if name not in OPTIONAL_LIBRARIES}
    whole = _digest(*_folder_versions(sources, required).values())
    return _folder_versions(sources, libraries) | dict.fromkeys(STAGES, whole)


def _folder_versions(sources: Mapping[str, str], libraries: Mapping[str, str]) -> dict[str, str]:
    layered = {folder for layer in LAYERS for folder in layer}
    below = _digest(*(digest for folder, digest in sources.items() if folder not in layered))
    versions = {}
    for layer in LAYERS:
        for folder in layer:
            own = [libraries[name] for name in LIBRARIES.get(folder, ()) if name in libraries]
            versions[f"{folder}/"] = _digest(below, sources[folder], *own)
        below = _digest(*(versions[f"{folder}/"] for folder in layer))
    return versions


def result_version(kind: str, stage: Stage, versions: Versions) -> str:
    """The version of a task's own folder and of those that it may import, or else of all the code."""
    folder = kind.removeprefix("floodprone.").partition(":")[0].partition(".")[0]
    return versions.get(f"{folder}/", versions[stage])


def _source_digests(package: Path) -> dict[str, str]:
    """A hash of each top-level folder. The files beside them are under ''."""
    files: dict[str, list[str]] = defaultdict(list)
    for folder, children, names in os.walk(package):
        parts = Path(folder).relative_to(package).parts
        children[:] = sorted(set(children) - {"__pycache__", *(() if parts else NEVER_IN_A_TASK)})
        for name in sorted(names):
            content = hashlib.sha256(Path(folder, name).read_bytes()).hexdigest()
            files[parts[0] if parts else ""] += [*parts, name, content]
    return {folder: _digest(*listing) for folder, listing in files.items()}


def _library_version(name: str) -> str:
    try:
        # Torch's builds for a CPU and a GPU differ only after the plus, and give the same models.
        return metadata.version(name).partition("+")[0]
    except metadata.PackageNotFoundError:
        return "absent"


def _digest(*parts: str) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]
