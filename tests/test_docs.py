"""A page's `sh` and `python` blocks run, in order, in a folder made by `floodprone example demo .`.

A `py` block is a fragment of the source, and a `console` block needs more than a test has. The tutorial's
`text` blocks are lines that its commands print.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import jsonschema
import pytest
import yaml

from floodprone.exports.words import read_words
from floodprone.local.examples import write_example
from floodprone.recipe.loading import parse_recipe
from tests.cluster.rig import Cluster

ROOT = Path(__file__).resolve().parents[1]
CHART = ROOT / "charts" / "floodprone"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = {"tutorial.md": "york_mirror", "deployment.md": "gateway", "api.md": "gateway"}


def blocks(page, *languages):
    found = re.findall(r"^ *```(\w+)\n(.*?)^ *```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [
        (language, textwrap.dedent(text))
        for language, text in found
        if language in languages and not text.startswith("make ")
    ]


def words_and_figures(line):
    parts = re.split(r"([-+]?\d+(?:,\d{3})*(?:\.\d+)?)", " ".join(line.split()))
    return parts[::2], [float(figure.replace(",", "")) for figure in parts[1::2]]


def pages_with(*languages):
    pages = [page for page in PAGES if blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    write_example("demo", folder := tmp_path_factory.mktemp("demo"))
    return folder


@pytest.fixture
def york_mirror(data):
    files = partial(SimpleHTTPRequestHandler, directory=data / "york-2015")
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"FLOODPRONE_YORK_URL": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        server.shutdown()


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("gateway"), "the-token-of-an-operator"
    (folder / "tokens").write_text(f"operator write,release {token}\n")
    with Cluster(folder, tokens_file=folder / "tokens", workers=1) as cluster:
        yield {"FLOODPRONE_GATEWAY": cluster.start("all").address, "FLOODPRONE_TOKEN": token}


@pages_with("sh", "python")
def test_the_commands_run(page, demo, tmp_path, request):
    shutil.copytree(demo, tmp_path, dirs_exist_ok=True)
    settings = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        # These are no addresses, so a block that would download from the internet fails instead.
        "FLOODPRONE_YORK_URL": "nowhere",
        "FLOODPRONE_DATA_URL": "nowhere",
    }
    if page.name in NEEDS:
        settings |= request.getfixturevalue(NEEDS[page.name])
    printed = []
    for language, block in blocks(page, "sh", "python"):
        program = ["bash", "-euc"] if language == "sh" else [sys.executable, "-c"]
        ran = subprocess.run([*program, block], cwd=tmp_path, env=os.environ | settings, capture_output=True)
        assert ran.returncode == 0, f"{block}\n{ran.stderr.decode()}"
        printed += map(words_and_figures, ran.stdout.decode().splitlines())
    if page.name == "tutorial.md":
        for line in "".join(block for _, block in blocks(page, "text")).splitlines():
            words, figures = words_and_figures(line)
            # Another kind of processor may round differently.
            assert (words, pytest.approx(figures, rel=0.01, abs=0.003)) in printed, line


def overlaid(defaults, values):
    if not (isinstance(defaults, dict) and isinstance(values, dict)):
        return values
    return defaults | {key: overlaid(defaults.get(key), value) for key, value in values.items()}


@pages_with("yaml")
def test_the_yaml_is_accepted(page):
    for _, block in blocks(page, "yaml"):
        keys = yaml.safe_load(block)
        if page.name == "operations.md":
            values = overlaid(yaml.safe_load((CHART / "values.yaml").read_text()), keys)
            jsonschema.validate(values, json.loads((CHART / "values.schema.json").read_text()))
        elif page.name == "exports.md":
            read_words(keys)
        else:
            parse_recipe(block if "dem" in keys else f"dem: dem.tif\n{block}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
