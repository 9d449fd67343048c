"""The committed protos and their generated code."""

import subprocess

import pytest
from google.protobuf.json_format import ParseDict

from deploy.programs import Missing, find
from floodprone.api import recipe_pb2
from floodprone.client.settings import plain, to_setting
from floodprone.recipe.loading import parse_recipe
from protos import generate
from protos.recipe_schema import recipe_proto
from tests.conftest import unavailable

STALE = "is stale. Run: python -m protos.generate"


def test_the_recipe_message_follows_the_recipe():
    text = generate.RECIPE.read_text()

    assert recipe_proto(text) == text, f"recipe.proto {STALE}"


def test_generated_code_is_fresh():
    committed = {path.name: path.read_text() for path in generate.API.glob("*_pb2*")}

    assert committed.items() == generate.generated_python().items(), f"floodprone.api {STALE}"


def test_buf_finds_no_fault():
    try:
        buf = find("buf")
    except Missing as reason:
        unavailable(str(reason))

    done = subprocess.run([buf, "lint"], cwd=generate.PROTOS.parent, capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (0, "")


def test_a_removed_field_gives_its_number_to_no_other():
    before = "message Recipe {\n  optional string gone = 1;\n  optional int64 seed = 2;\n}\n"

    after = recipe_proto(before).partition("message Recipe {")[2].partition("\n}")[0]

    assert "reserved 1;" in after and "seed = 2;" in after and " = 1;" not in after


def test_a_typed_recipe_is_the_same_as_its_yaml():
    text = """
        dem: dem.tif
        floods: {path: floods.tif, nodata: 0}
        layers: {cover: {path: cover.tif, kind: categorical}}
        factors: [slope, cover]
        models: [{model: rf, params: {n_estimators: 7, max_features: 1.0}}]
        seed: 3
    """
    params = {"n_estimators": {"integer": 7}, "max_features": {"number": 1}}
    fields = {
        "dem": [{"path": "dem.tif"}],
        "floods": [{"path": "floods.tif", "nodata": 0}],
        "layers": {"cover": {"path": "cover.tif", "kind": "categorical"}},
        "factors": ["slope", "cover"],
        "models": [{"model": "rf", "params": params}],
        "seed": 3,
    }

    typed = parse_recipe(plain(ParseDict(fields, recipe_pb2.Recipe())))

    assert typed == parse_recipe(text)
    assert isinstance(typed.models[0].params["max_features"], float)


@pytest.mark.parametrize("value", [None, False, 0, 1.0, "", [], {"a": [1, 2.5, {"b": None}]}])
def test_a_setting_keeps_its_type(value):
    assert repr(plain(to_setting(value))) == repr(value)
