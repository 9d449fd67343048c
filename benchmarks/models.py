"""Whole runs of each untuned model against the default run, and small searches of forests.

`--against=COMMAND` also times the searches with another install's `floodprone`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import DATA, row, timed
from floodprone.models.catalogue import model_names

OURS = str(Path(sys.executable).with_name("floodprone"))
YORK = "york-2015/20mDTM.tif", "york-2015/york_validation_buffer.tif"
FACTORS = (
    "factors=[elevation, slope, aspect, curvature, twi, hand, hand_4, river_distance, river_distance_4, "
    "relief_64, position_64, depression_depth]"
)
SEARCHES = [
    ("guyandotte", 1000, "{model: rf, tuner: {name: gwo, population: 6, iterations: 4}}"),
    ("seoul", 600, "{model: rf, tuner: {name: de, population: 6, iterations: 3}}"),
    ("pee-dee", 800, "{model: bagging, tuner: {name: gwo, population: 5, iterations: 3}}"),
]


def whole_run(command, dem, floods, *settings):
    """The time with an empty cache, and the held-out AUC."""
    with TemporaryDirectory() as folder:
        words = [command, "run", "--dem", DATA / dem, "--floods", DATA / floods, "--out", f"{folder}/run"]
        words += [f"--set={setting}" for setting in settings]
        environment = os.environ | {"FLOODPRONE_CACHE": f"{folder}/cache"}
        timing = timed(lambda: subprocess.run(words, env=environment, check=True, capture_output=True))
        return timing.wall, json.loads(Path(folder, "run/summary.json").read_text())["models"][0]["auc"]


def compiled_run(*run):
    """The quicker of two, since the first may compile kernels."""
    return min(whole_run(*run), whole_run(*run))


def untuned(names):
    usual = compiled_run(OURS, *YORK)[0]
    row("the default run at York", f"{usual:.1f} s")
    for name in names:
        seconds, auc = compiled_run(OURS, *YORK, f"models={name}")
        row(
            f"`{name}`", f"{seconds:.1f} s, {seconds / usual:.1f}x; AUC {auc:.3f}", "3x", seconds <= 3 * usual
        )


def searches(peers):
    for site, size, model in SEARCHES:
        run = f"{site}/dem.tif", f"{site}/floods.tif", FACTORS, f"sampling.size={size}", f"models={model}"
        for command in (OURS, *peers):
            seconds, auc = compiled_run(command, *run)
            row(f"{site}, {model}, {command}", f"{seconds:.1f} s; AUC {auc:.3f}")


if __name__ == "__main__":
    every = [name for name in model_names() if name not in ("ahp", "auto")]
    untuned(["svr"] if "--quick" in sys.argv else every)
    if "--quick" not in sys.argv:
        searches([word.partition("=")[2] for word in sys.argv if word.startswith("--against=")])
