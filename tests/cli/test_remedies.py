import shlex
import subprocess
import sys

import numpy as np
import pytest

from floodprone.errors import InputError
from floodprone.recipe.loading import load_recipe
from tests.files.making import hills, write_raster, write_text


def test_a_remedy_is_a_flag_for_the_flood_that_needs_it(tmp_path):
    write_raster(tmp_path / "dem.tif", hills())
    write_raster(tmp_path / "a.tif", (hills() < 85).astype(np.uint8))
    write_raster(tmp_path / "b.tif", 3 * (hills() < 90).astype(np.uint8))
    command = [
        sys.executable,
        "-m",
        "floodprone",
        "check",
        "--dem",
        "dem.tif",
        "--floods",
        "a.tif",
        "--floods=b.tif",
    ]

    stopped = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    remedy = shlex.split(stopped.stderr.split("`")[1].replace("CODES", "3"))
    mended = subprocess.run(command + remedy, cwd=tmp_path, capture_output=True, text=True)

    assert (stopped.returncode, remedy) == (2, ["--set", "floods.1.flooded=[3]"])
    assert "a.tif and 1 more" in mended.stdout


def test_a_wildcard_names_every_tile(tmp_path):
    for name in ("n2.tif", "n1.tif", "other.tif"):
        (tmp_path / name).touch()
    recipe = load_recipe(write_text(tmp_path / "r.yaml", "dem: {path: n*.tif, unit: ft}"))

    assert [(tile.path[-6:], tile.unit) for tile in recipe.dem] == [("n1.tif", "ft"), ("n2.tif", "ft")]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('dem: "C:\\data\\dem.tif"', "single quotes"),
        ('dem: "C:\\Users\\dem.tif"', "single quotes"),
        ('dem: "C:\\temp\\new.tif"', "single quotes"),
        ("dem:\n\tpath: dem.tif", "line 2: it has a tab"),
        ("dem: *.tif", "in quotes"),
        ("dem:\N{NO-BREAK SPACE}dem.tif\nfloods: a.csv", "a plain space after"),
    ],
)
def test_a_slip_in_a_recipe_is_told_in_plain_words(tmp_path, text, advice):
    with pytest.raises(InputError, match=advice):
        load_recipe(write_text(tmp_path / "r.yaml", text))
