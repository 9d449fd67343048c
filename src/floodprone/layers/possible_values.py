"""A raster of a quantity, held to the values that it can have."""

import re
import threading

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.errors import InputError
from floodprone.files.rasters.bands import Convert, read_aligned
from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.layers.meanings import INDEX, RAINFALL, Meaning
from floodprone.layers.rainfall.series import MOST_VOID_CODES
from floodprone.notes import Note
from floodprone.recipe.layers import LayerSource
from floodprone.store.blobs import Input

_VOID_CODES = r"-?9{3,}(\.9+)?|-99(\.9+)?|-8888|-9998|29999|32767|65535"
_LEAST_GAP_FROM_ZERO = 100
_STRAY_SHARE = 0.01
# MODIS, Landsat and most other archives store an index as whole ten-thousandths.
_INDEX_STEPS = 10_000


class VoidCodes:
    """Watches a file's values for a code such as -999 that lies far from all the others."""

    def __init__(self, zero_is_a_code: bool) -> None:
        self._pattern = f"{_VOID_CODES}|0" if zero_is_a_code else _VOID_CODES
        self._codes: set[float] = set()
        self._low, self._high = np.inf, -np.inf
        self._lock = threading.Lock()

    def __call__(self, values: FloatArray) -> FloatArray:
        low, high = _ends(values)
        codes = [end for end in (low, high) if re.fullmatch(self._pattern, f"{end:g}")]
        if codes:
            low, high = _ends(values[~np.isin(values, codes)])
        with self._lock:
            self._codes.update(codes)
            self._low, self._high = min(self._low, low), max(self._high, high)
        return values

    def found(self) -> float | None:
        spread = self._high - self._low
        for code in sorted(self._codes) if spread > 0 else ():
            # The few cells of a coarse grid may have little spread.
            least_gap = abs(code) / 2 if code else _LEAST_GAP_FROM_ZERO
            if max(self._low - code, code - self._high) > max(spread, least_gap):
                return code
        return None


def _ends(values: FloatArray) -> tuple[float, float]:
    return (
        float(np.fmin.reduce(values, axis=None, initial=np.inf)),
        float(np.fmax.reduce(values, axis=None, initial=-np.inf)),
    )


class _Screen:
    """Clears the values beyond the limits as tiles are read, and keeps an account of them."""

    def __init__(self, meaning: Meaning) -> None:
        assert meaning.limits
        low, high = meaning.limits
        # Cubic resampling overshoots a little.
        slack = 0.5 if meaning.title == RAINFALL.title else 0.05 * (high - low)
        self.limits = low - slack, high + slack
        self.codes: set[float] = set()
        self.cells, self.beyond, self.low, self.high = 0, 0, np.inf, -np.inf
        self._lock = threading.Lock()

    def __call__(self, values: FloatArray) -> FloatArray:
        beyond = (values < self.limits[0]) | (values > self.limits[1])
        codes, (low, high) = np.unique(values[beyond]), _ends(values)
        with self._lock:
            self.cells += int(np.count_nonzero(~np.isnan(values)))
            self.beyond += int(np.count_nonzero(beyond))
            self.codes.update(codes[: MOST_VOID_CODES + 1].tolist())
            self.low, self.high = min(self.low, low), max(self.high, high)
        return np.where(beyond, np.float32("nan"), values) if len(codes) else values


def read_possible(
    layer: LayerSource, given: Input, grid: Grid, meaning: Meaning, watch: Convert
) -> tuple[Raster, list[Note]]:
    """Void codes and strays are cleared, a packed index is unpacked, and anything else is refused."""
    screen, fault = _Screen(meaning), None
    try:
        raster, notes = read_aligned(layer, given, grid, False, lambda values: watch(screen(values)))
    except InputError as error:
        if not screen.beyond:
            raise
        fault = error
    if not screen.beyond:
        return raster, notes
    few = len(screen.codes) <= MOST_VOID_CODES and all(code < 0 or code >= 99 for code in screen.codes)
    if not fault and (few or screen.beyond < _STRAY_SHARE * screen.cells):
        held = " or ".join(f"{code:g}" for code in sorted(screen.codes)) if few else "values"
        text = (
            f"{screen.beyond:,} cells hold {held}, which {meaning.title} cannot be; they are read as nodata."
        )
        return raster, [*notes, Note(given.name, "repaired", text)]
    if meaning is INDEX and screen.low >= -_INDEX_STEPS and 1000 < screen.high <= _INDEX_STEPS:
        raster, notes = read_aligned(layer, given, grid, False, lambda values: values / _INDEX_STEPS)
        text = (
            f"It holds an index times {_INDEX_STEPS:,}, so it was divided by that. `scale:` overrules this."
        )
        return raster, [*notes, Note(given.name, "repaired", text)]
    assert meaning.limits
    raise InputError(
        f"{given.name}: its values run from {screen.low:g} to {screen.high:g}, but {meaning.title} lies "
        f"between {meaning.limits[0]:g} and {meaning.limits[1]:,g}. If they are packed, state "
        "`scale: NUMBER` and `offset: NUMBER`. If they are something else, keep them with `scale: 1`."
    )
