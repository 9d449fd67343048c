"""A finished run's or scenario's folder, as every later command reads it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from floodprone.errors import InputError, unknown_name
from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.maps.output_layers import OUTPUT_LAYERS, OutputLayer, layer_of
from floodprone.maps.saved.model import SavedModel, read_model
from floodprone.maps.styles import class_style
from floodprone.recipe.loading import Paths, load_recipe
from floodprone.recipe.recipe import Recipe
from floodprone.release.change import open_map_file
from floodprone.store.blobs import Blob


@dataclass(frozen=True)
class MapFolder:
    """`summary` and `recipe` are what summary.json and recipe.lock.yaml hold, or empty."""

    path: Path
    summary: dict[str, Any]
    recipe: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> "MapFolder":
        if not (path / "summary.json").is_file() and not (path / "depth.tif").is_file():
            raise InputError(
                f"{path}: has no summary.json. Give a folder that `floodprone run` or `floodprone scenario` "
                "finished writing."
            )
        found = []
        for name, parse in (("summary.json", json.loads), ("recipe.lock.yaml", yaml.safe_load)):
            try:
                found.append(dict(parse((path / name).read_bytes())) if (path / name).is_file() else {})
            except (ValueError, TypeError, yaml.YAMLError):
                raise InputError(f"{path / name}: is damaged. Run the recipe again.") from None
        return cls(path, *found)

    @property
    def title(self) -> str:
        return str(self.recipe.get("title") or self.summary.get("title") or "")

    @property
    def class_names(self) -> list[str]:
        return [row["name"] for row in self.summary.get("classes", [])]

    @property
    def raster_names(self) -> list[str]:
        """Paths in the folder, less `.tif`. Only floodprone's rasters have a style beside them."""
        styles = (style for style in self.path.rglob("*.qml") if style.with_suffix(".tif").is_file())
        return sorted(style.relative_to(self.path).with_suffix("").as_posix() for style in styles)

    @property
    def main_layer(self) -> str:
        """The classes of a run, or the depth of a scenario."""
        for name in ("classes", "depth"):
            if self.has(name):
                return name
        raise InputError(
            f"{self.path}: holds no map. A run on a table of samples needs a `dem:` to give one."
        )

    @property
    def layers(self) -> dict[str, OutputLayer]:
        """Each raster's layer, by name, with the main one first."""
        kinds = list(OUTPUT_LAYERS)
        known = [name for name in self.raster_names if name.rpartition("/")[2] in kinds]
        known.sort(key=lambda name: (name.rpartition("/")[0], kinds.index(name.rpartition("/")[2])))
        layers = {name: layer_of(name) for name in known}
        return {
            name: replace(layer, style=class_style(self.class_names)) if layer.name == "classes" else layer
            for name, layer in layers.items()
        }

    @property
    def grid(self) -> Grid:
        return self.raster(self.main_layer).grid

    @property
    def report(self) -> str:
        """The report's HTML, or nothing if there is none."""
        report = self.path / "report.html"
        return report.read_text("utf-8", "replace") if report.is_file() else ""

    def has(self, name: str) -> bool:
        return (self.path / f"{name}.tif").is_file()

    def file(self, name: str) -> Path:
        if not self.has(name):
            raise InputError(f"{self.path}: {unknown_name('layer', name, self.raster_names)}")
        return self.path / f"{name}.tif"

    def raster(self, name: str) -> Raster:
        return open_map_file(Blob.of_file(self.file(name)))

    def saved_model(self) -> SavedModel:
        root = self._required("model/model.json").parent
        paths = [path for path in root.rglob("*") if path.is_file()]
        return read_model({path.relative_to(root).as_posix(): path.read_bytes() for path in paths}, str(root))

    def locked_recipe(self, dem: Paths = None, settings: Sequence[str] = ()) -> Recipe:
        """The recipe that replays the run, with these changes made."""
        return load_recipe(self._required("recipe.lock.yaml"), dem, settings=settings)

    def _required(self, name: str) -> Path:
        # The summary is written last, so a folder without it may be half replaced.
        for needed in ("summary.json", name):
            if not (self.path / needed).is_file():
                raise InputError(
                    f"{self.path}: has no {needed}. Give a folder that `floodprone run` finished writing."
                )
        return self.path / name
