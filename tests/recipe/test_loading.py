import pytest

from floodprone.errors import InputError
from floodprone.recipe.loading import load_recipe, parse_recipe, recipe_mapping, recipe_text

CLEAN = "title: Huế\ndem: dem.tif\nfloods: floods.tif\nmodels:\n  - {model: svm, params: {gamma: 1e-3}}\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        f"---\n{CLEAN}\n\n".encode(),
    ],
)
def test_a_recipe_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "recipe.yaml").write_bytes(saved)
    recipe = load_recipe(tmp_path / "recipe.yaml")
    assert (recipe.title, recipe.dem[0].path) == ("Huế", str(tmp_path / "dem.tif"))
    assert recipe.models[0].params == {"gamma": 0.001}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dem: a.tif\nflods: b.tif", "Did you mean 'floods'"),
        ("dem: a.tif\nvalidation: {fold: 3}", "`validation`: unknown key 'fold'. Did you mean 'folds'"),
        ("dem: a.tif\ndem: b.tif", "line 2: the key 'dem' is given twice"),
        ("dem: a.tif\nclasses: {count: 1}", "`classes.count`"),
        ("dem: [a.tif", "line 1"),
        ("- dem", "lines of `key: value`"),
        ("floods: b.tif", "no elevation model"),
        (
            "a: &a [1,1,1,1,1,1,1,1]\n"
            + "".join(f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefg", "bcdefgh", strict=True)),
            "aliases",
        ),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_recipe(text)


def test_settings_reach_into_short_forms_and_lists():
    settings = [
        "floods.flooded=[2]",
        "models.1.tuner=bes",
        "models.1.tuner.iterations=7",
        "validation.folds=3",
    ]
    recipe = load_recipe({"dem": "/a.tif", "floods": "/b.tif", "models": ["auto", "rf"]}, settings=settings)
    assert (recipe.floods[0].path, recipe.floods[0].flooded) == ("/b.tif", [2])
    assert (recipe.models[1].tuner.name, recipe.models[1].tuner.iterations) == ("bes", 7)
    assert recipe.validation.folds == 3


def test_a_recipe_with_its_defaults_filled_in_reads_back_the_same():
    recipe = parse_recipe(CLEAN + "layers: {cover: {path: 'no', kind: categorical}}")
    assert recipe_mapping(parse_recipe(recipe_text(recipe_mapping(recipe)))) == recipe_mapping(recipe)


def test_max_evaluations_caps_every_search_and_raises_none():
    models = [
        "svm",
        {"model": "rf", "tuner": "bes"},
        {"model": "rf", "tuner": {"name": "de", "evaluations": 5}},
    ]
    capped = parse_recipe({"dem": "a.tif", "models": models, "max_evaluations": 40}).capped_models
    assert [model.tuner and model.tuner.evaluations for model in capped] == [None, 40, 5]
