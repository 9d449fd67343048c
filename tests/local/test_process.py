"""floodprone as a guest in another program's process."""

import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import floodprone
from floodprone.compute.cores import THREAD_VARIABLES, spread
from floodprone.compute.process import SharedSetting
from floodprone.files.sidecars import gather_inputs
from floodprone.local.running import Machine
from floodprone.recipe.loading import load_recipe
from floodprone.store.blobs import Blob
from floodprone.tasks.pruning import cache_store, prune
from tests.sites import make_site, read_tif

STATE = """
import csv, gc, logging, os, sys, tempfile, warnings

def state():
    from rasterio.env import get_gdal_config
    from threadpoolctl import threadpool_info

    return {
        "environment": dict(os.environ),
        "folders": (os.getcwd(), tempfile.gettempdir()),
        "warnings": list(warnings.filters),
        "csv": csv.field_size_limit(),
        "logging": (list(logging.root.handlers), list(logging.getLogger("rasterio._env").filters)),
        "interpreter": (sys.getswitchinterval(), gc.get_threshold()),
        "gdal": get_gdal_config("GDAL_CACHEMAX"),
        "threads": {library["num_threads"] for library in threadpool_info()},
    }

def require_unchanged(before):
    changed = {name: (before[name], now) for name, now in state().items() if now != before[name]}
    assert not changed, changed
"""


def in_a_new_process(script):
    environment = {name: value for name, value in os.environ.items() if name not in THREAD_VARIABLES.values()}
    ran = subprocess.run(
        [sys.executable, "-c", STATE + script], env=environment, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOODPRONE_CACHE", str(tmp_path / "cache"))
    return make_site(tmp_path, factors=["elevation", "slope"], models=["logistic"])


def test_runs_in_threads_give_the_maps_that_they_give_alone(recipe, tmp_path, monkeypatch):
    together = threading.Barrier(2)

    def run(seed):
        together.wait()
        floodprone.run(recipe | {"seed": seed}, tmp_path / f"together-{seed}", workers=seed)

    def state():
        return [
            *map(os.environ.get, THREAD_VARIABLES.values()),
            tempfile.gettempdir(),
            sys.getswitchinterval(),
        ]

    before = state()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, [1, 2]))
    assert state() == before

    monkeypatch.setenv("FLOODPRONE_CACHE", str(tmp_path / "another-cache"))
    for seed in (1, 2):
        floodprone.run(recipe | {"seed": seed}, tmp_path / f"alone-{seed}")
        maps = (read_tif(tmp_path / f"{how}-{seed}" / "susceptibility.tif") for how in ("together", "alone"))
        np.testing.assert_array_equal(*maps)


def test_only_the_jobs_own_temporary_files_go_in_the_cache(recipe):
    loaded = load_recipe(recipe)
    with (
        Machine(workers=2).job(loaded, gather_inputs(loaded)) as job,
        tempfile.NamedTemporaryFile(delete=False) as hosts,
        ThreadPoolExecutor(1) as another_thread,
    ):
        download = another_thread.submit(Blob.of_bytes, b"download").result()
        assert all(job.store.scratch in blob.path().parents for blob in spread(Blob.of_bytes, [b"a", b"b"]))

    prune(cache_store(), 0)

    assert download.path().read_bytes() == b"download"
    assert Path(hosts.name).parent == Path(tempfile.gettempdir())
    Path(hosts.name).unlink()


def test_an_import_leaves_the_process_as_it_was():
    in_a_new_process("""
import importlib, pkgutil
# What these do as they load is theirs to answer for.
import grpc, numba, pandas, pyproj, rasterio, scipy.stats, shapely, sklearn.base

before = state()
import floodprone
for module in pkgutil.walk_packages(floodprone.__path__, "floodprone."):
    if module.name not in ("floodprone.__main__", "floodprone.models.networks.gpu"):
        importlib.import_module(module.name)
require_unchanged(before)
""")


def test_a_call_leaves_the_process_as_it_was_even_if_it_fails(recipe, tmp_path):
    (tmp_path / "bad.csv").write_text("x,y\nhere,there\n")
    in_a_new_process(f"""
import floodprone, numba, pyproj, rasterio, threading
run, recipe = floodprone.run, {recipe!r}

before = state()
run(recipe, {str(tmp_path / "out")!r}, workers=2)
try:
    run(recipe | {{"floods": {str(tmp_path / "bad.csv")!r}}}, {str(tmp_path / "failed")!r})
except floodprone.InputError:
    pass
else:
    sys.exit("the run did not fail")
# scikit-learn sets these as it loads.
before["environment"] |= {{name: value for name, value in os.environ.items() if name.startswith("KMP_")}}
require_unchanged(before)
for thread in set(threading.enumerate()) - {{threading.main_thread()}}:
    thread.join(30)
    assert not thread.is_alive(), thread.name
""")


def test_a_shared_setting_lasts_until_its_last_user_leaves():
    events = []

    @SharedSetting
    def setting():
        events.append("changed")
        yield
        events.append("restored")

    with setting():
        with pytest.raises(KeyError), setting():
            raise KeyError
        assert events == ["changed"]
    assert events == ["changed", "restored"]
