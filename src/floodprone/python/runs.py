"""`floodprone.load`: a finished run's folder as arrays, tables and a model."""

import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.errors import InputError, unknown_name
from floodprone.exports.map_folder import MapFolder
from floodprone.files.writing import FORMULA_GUARD
from floodprone.local.map_arrays import MapArray
from floodprone.local.predicting import read_again
from floodprone.maps.saved.model import SavedModel
from floodprone.python import commands
from floodprone.recipe.loading import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

T = TypeVar("T")


class Named(Mapping[str, T]):
    """A mapping whose values are read when they are asked for."""

    def __init__(self, kind: str, names: Iterable[str], read: Callable[[str], T]) -> None:
        self._kind, self._names, self._read = kind, list(names), read

    def __getitem__(self, name: str) -> T:
        if name not in self._names:
            raise KeyError(unknown_name(self._kind, name, self._names))
        return self._read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<{self._kind}s: {', '.join(self._names)}>"


class Model:
    """The model that a run mapped. `factors` are the names of what it takes."""

    def __init__(self, saved: SavedModel) -> None:
        self.name, self.factors, self._saved = saved.name, [factor.name for factor in saved.factors], saved

    def predict(self, table: Any) -> FloatArray:
        """Scores from 0 to 1, for a DataFrame or any mapping with an array for each factor."""
        if missing := [name for name in self.factors if name not in table]:
            raise InputError(f"table: the model also needs the factors {', '.join(missing)}. Add them.")
        columns = np.stack([np.asarray(table[name], np.float32) for name in self.factors])
        return self._saved.model.get().score(columns.reshape(len(columns), -1)).reshape(columns.shape[1:])

    def __repr__(self) -> str:
        return f"<model {self.name}, on {len(self.factors)} factors>"


class Run:
    """The folder of a run, a prediction or a scenario. It can stand wherever that folder's path does.

    Nothing is read until it is asked for. A raster is then read whole.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).absolute()
        self._files = MapFolder.open(self.folder)
        self.summary = self._files.summary

    def layer(self, name: str) -> MapArray:
        """Any raster of the folder, by its path less `.tif`."""
        raster = self._files.raster(name)
        return MapArray.of(name.rpartition("/")[2], raster.read(), raster.grid)

    @property
    def layers(self) -> Mapping[str, MapArray]:
        return Named("layer", self._files.layers, self.layer)

    @cached_property
    def susceptibility(self) -> MapArray:
        return self.layer("susceptibility")

    @cached_property
    def classes(self) -> MapArray:
        """From 1, the lowest. `tables["classes"]` names them."""
        return self.layer("classes")

    @cached_property
    def depth(self) -> MapArray:
        """Metres of water, and 0 where it is dry."""
        return self.layer("depth")

    @cached_property
    def rise(self) -> MapArray:
        """Metres that the recorded flood must rise to reach each cell."""
        return self.layer("rise")

    @cached_property
    def uncertainty(self) -> MapArray:
        return self.layer("uncertainty")

    @cached_property
    def applicability(self) -> MapArray:
        return self.layer("applicability")

    @property
    def tables(self) -> "Mapping[str, DataFrame]":
        """Those of `tables/` by their names, and those of `exposure/` as `exposure/NAME`."""
        paths = [*sorted(self.folder.glob("tables/*.csv")), *sorted(self.folder.glob("exposure/*.csv"))]
        named = {p.stem if p.parent.name == "tables" else f"exposure/{p.stem}": p for p in paths}
        return Named("table", named, lambda name: _read_table(named[name]))

    @cached_property
    def model(self) -> Model:
        return Model(self._files.saved_model())

    @property
    def factors(self) -> Mapping[str, MapArray]:
        """What the model saw at each cell. The run's inputs are read again, and must be as they were."""
        return Named("factor", self.model.factors, self._factor)

    def _factor(self, name: str) -> MapArray:
        with read_again(self._files) as (_, ingested):
            assert ingested.stack
            grid = ingested.stack.grid
            if catchments := ingested.catchments:
                by_row, rows = catchments.units.select([name]).values[:, 0], catchments.index.read()
                inside = (rows >= 0) & (rows < len(by_row))
                return MapArray(name, np.where(inside, by_row[np.where(inside, rows, 0)], np.nan), grid)
            stack, values = ingested.stack.select([name]), np.empty(grid.shape, np.float32)
            for window in grid.tiles():
                values[window.slices] = stack.read(window)[0]
            return MapArray(name, values, grid)

    def explain(self, x: float, y: float, crs: str | int | None = None) -> dict[str, Any]:
        """As `floodprone.explain`."""
        return commands.explain(self.folder, x, y, crs)

    def scenario(self, rise: float | None = None, *, out: PathLike | None = None, **keys: Any) -> "Run":
        """The flood raised, as `floodprone.scenario` raises it. Its `depth` is the answer.

        Without `out`, its files last only as long as what this returns.
        """
        scratch = None if out else TemporaryDirectory(prefix="floodprone-")
        folder = Path(scratch.name, "scenario") if scratch else out
        assert folder
        commands.scenario(self.folder, folder, rise=rise, **keys)
        raised = Run(folder)
        if scratch:
            weakref.finalize(raised, scratch.cleanup)
        return raised

    def plot(self, layer: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a layer, by default the classes, in the map's coordinates and with its legend."""
        from floodprone.python.plotting import plot_layer

        return plot_layer(self._files, layer or self._files.main_layer, ax)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<floodprone run in {self.folder}: {', '.join(self._files.layers) or 'no map'}>"

    def _repr_html_(self) -> str:
        """The verdict and the report's map, in a frame that keeps their styles from the notebook's."""
        from floodprone.report import viewer

        files, headline = self._files, self.summary.get("verdict", {}).get("headline", "")
        title = files.title or self.folder.name
        if not files.layers:
            return f"<p><b>{escape(title)}</b>. {escape(headline)}</p>"
        shown = viewer.map_in(files.report) or viewer.embedded_map(
            "", {name: (layer, files.raster(name)) for name, layer in files.layers.items()}
        )
        page = escape(viewer.page(title, [shown], lead=headline))
        frame = 'sandbox="allow-scripts allow-forms" style="width: 100%; height: 640px; border: 0"'
        return f'<iframe title="Map" {frame} srcdoc="{page}"></iframe>'


def load(run_folder: PathLike) -> Run:
    """Open the folder that `run`, `predict` or `scenario` wrote."""
    return Run(run_folder)


def _read_table(path: Path) -> "DataFrame":
    """Names stay text, even a zone called NA or 007, and lose the apostrophe that guards a spreadsheet."""
    import pandas

    names = dict.fromkeys(("zone", "name", "factor", "model"), str)
    table = pandas.read_csv(path, encoding="utf-8-sig", dtype=names, keep_default_na=False, na_values=[""])
    return table.replace(FORMULA_GUARD, "", regex=True)
