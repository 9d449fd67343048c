"""A quicker import that is safe only in the command's own process, before it starts any thread."""

import sys
from importlib import import_module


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
