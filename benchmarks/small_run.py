"""A small default run with an empty store, and kernels that are already compiled.

`--against=COMMAND` times another install's `floodprone`, such as release 0.1.0's, turn and turn about.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.jobs import YORK
from benchmarks.timing import Timing, compare, row, timed

OURS = Path(sys.executable).with_name("floodprone")


def run(command, inputs):
    with TemporaryDirectory() as folder:
        words = [command, "run", *inputs, "--out", f"{folder}/run"]
        environment = os.environ | {"FLOODPRONE_CACHE": f"{folder}/cache"}
        return timed(lambda: subprocess.run(words, env=environment, check=True, capture_output=True))


def fastest(timings):
    return Timing(min(timing.wall for timing in timings), min(timing.cpu for timing in timings))


def main():
    others = [word.partition("=")[2] for word in sys.argv if word.startswith("--against=")]
    with TemporaryDirectory() as demo:
        subprocess.run([OURS, "example", "demo", demo], check=True, capture_output=True)
        places = {"the demo": (f"{demo}/dem.tif", f"{demo}/floods.tif"), "York": YORK}
        for name, (dem, floods) in places.items():
            inputs = ["--dem", dem, "--floods", floods]
            turns = range(2 if "--quick" in sys.argv else 5)
            timings = [[run(command, inputs) for command in (OURS, *others)] for _ in turns]
            ours, *theirs = map(fastest, zip(*timings, strict=True))
            row(f"a default run, {name}", f"{ours.wall:.2f} s ({ours.cpu:.2f} s of CPU)")
            for command, peer in zip(others, theirs, strict=True):
                compare(f"a default run, {name}", ours, command, peer, 1.5)


if __name__ == "__main__":
    main()
