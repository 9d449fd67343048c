import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import rasterio

from floodprone.cli import _COMMANDS
from tests.sites import floodprone_cli


@pytest.fixture
def serve(monkeypatch):
    servers = []

    def start(folder):
        servers.append(
            ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
        )
        threading.Thread(target=servers[-1].serve_forever, daemon=True).start()
        monkeypatch.setenv("FLOODPRONE_YORK_URL", f"http://127.0.0.1:{servers[-1].server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")

    yield start
    for server in servers:
        server.shutdown()


def test_the_demo_says_that_its_flood_is_simulated(tmp_path):
    assert "simulated" in floodprone_cli("example", "demo", tmp_path).out
    assert "simulated" in (tmp_path / "recipe.yaml").read_text()
    with rasterio.open(tmp_path / "dem.tif") as dem:
        assert dem.crs.is_geographic


def test_york_is_fetched_whole(serve, data, tmp_path):
    serve(data / "york-2015")
    assert floodprone_cli("example", "york", tmp_path).status == 0
    assert (tmp_path / "dem.tif").read_bytes() == (data / "york-2015/20mDTM.tif").read_bytes()
    assert "15,847 flooded" in floodprone_cli("check", tmp_path / "recipe.yaml").out


def test_a_download_with_the_wrong_hash_leaves_nothing(serve, tmp_path):
    (tmp_path / "20mDTM.tif").write_text("something else")
    serve(tmp_path)
    ran = floodprone_cli("example", "york", tmp_path / "york")
    assert (ran.status, "could not be fetched intact" in ran.err) == (1, True)
    assert not (tmp_path / "york").exists()


def test_an_example_does_not_replace_the_users_own_dem(tmp_path):
    (tmp_path / "dem.tif").write_text("mine")
    assert floodprone_cli("example", "demo", tmp_path).status == 2
    assert (tmp_path / "dem.tif").read_text() == "mine"


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_command_has_help(command):
    ran = floodprone_cli(command, "--help")
    assert (ran.status, f" {command} " in ran.out.splitlines()[0]) == (0, True)


def test_help_loads_no_numerical_library():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "floodprone", "--help"], capture_output=True, text=True
    )
    assert "schedules" in ran.stdout
    assert not {"numpy", "grpc", "pydantic"} & {
        line.split("|")[-1].strip() for line in ran.stderr.splitlines()
    }
