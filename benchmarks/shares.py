"""How much of a run goes to uncertainty, applicability and the report, by sampling its stacks."""

import atexit
import sys
import threading
import time
from pathlib import Path

from floodprone.cli import main

_MODULES = ("uncertainty", "applicability", "reporting", "report")


def _is_extra(frame):
    while frame:
        path = Path(frame.f_code.co_filename)
        if "floodprone" in path.parts and (path.stem in _MODULES or path.parent.name in _MODULES):
            return True
        if frame.f_code.co_name == "write_raster" and frame.f_locals.get("description") in _MODULES:
            return True
        frame = frame.f_back
    return False


def run_and_print_share():
    """The command line, which must be given one core. The share is the last line printed."""
    spent = {True: 0.0, False: 0.0}

    def sample():
        before = time.perf_counter()
        while True:
            time.sleep(0.01)
            now = time.perf_counter()
            spent[any(map(_is_extra, sys._current_frames().values()))] += now - before
            before = now

    threading.Thread(target=sample, daemon=True).start()
    atexit.register(lambda: print(spent[True] / spent[False]))
    main()
