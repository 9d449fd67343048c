"""Settings of the whole process, which may be another program's: each is changed only for a block."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


class SharedSetting:
    """Makes a generator into a `with` block that threads may enter and leave in any order.

    The first to enter runs it up to its `yield`, and the last to leave runs the rest. If each thread saved
    and restored the setting by itself, one would restore what another had changed.
    """

    def __init__(self, change: Callable[[], Iterator[None]]) -> None:
        self._change = contextmanager(change)
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    def __call__(self) -> AbstractContextManager[None]:
        return self

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._change())
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


@SharedSetting
def quiet_libraries() -> Iterator[None]:
    """Hide the libraries' warnings of what we mend, or report in our own words."""
    with warnings.catch_warnings():
        # rasterio hides these for its own scratch datasets, but by a means that fails among threads.
        warnings.filterwarnings("ignore", "Dataset has no geotransform|The given matrix is equal")
        # SciPy says this as it drops a file that it failed to open.
        warnings.filterwarnings("ignore", "Cannot close a netcdf_file")
        # Measures and faulty rings are dealt with after reading, and a table is written with no CRS.
        warnings.filterwarnings("ignore", module="pyogrio")
        warnings.filterwarnings("ignore", "'crs' was not provided")
        yield
