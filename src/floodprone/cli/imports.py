"""Quicker imports that are safe only in the command's own process, before it starts any thread."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """What an import makes lasts as long as the process, so it need never be searched for cycles."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def import_pyogrio_alone() -> None:
    """It would import pandas too, for data frames that we never ask it for: a tenth of a small run."""
    hidden = [name for name in ("pandas", "geopandas") if name not in sys.modules]
    # Python takes None for a module that is not installed.
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("pyogrio")
    finally:
        for name in hidden:
            del sys.modules[name]
