import json
import re

import pytest

from floodprone.recipe.loading import parse_recipe
from floodprone.recipe.templates import STUDIES, starter
from tests.sites import floodprone_cli, make_site

QUICK = ["max_evaluations=4", "sampling.size=60", "validation.folds=2", "protocol=as-published"]


@pytest.mark.parametrize("study", STUDIES)
def test_a_study_runs_on_only_a_dem_and_an_inventory(study, tmp_path):
    site = make_site(tmp_path)
    recipe = floodprone_cli("init", "--study", study, "--dem", site["dem"], "--floods", site["floods"]).out
    (tmp_path / "recipe.yaml").write_text(recipe)

    ran = floodprone_cli(
        "run", tmp_path / "recipe.yaml", "--out", tmp_path / "run", *(f"--set={s}" for s in QUICK)
    )

    assert ran.status == 0, ran.err
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert [model.get("error") for model in summary["models"]] == [None] * len(parse_recipe(recipe).models)
    assert all("as_published" in model for model in summary["models"])
    assert max(model["auc"] for model in summary["models"]) > 0.7
    for settings in parse_recipe(recipe).models:
        if settings.map and settings.label != summary["selected"]:
            assert (tmp_path / "run/maps" / settings.label / "classes.tif").is_file()


@pytest.mark.parametrize("study", [None, *STUDIES])
def test_the_layers_in_a_recipes_comments_are_valid_once_uncommented(study):
    text = re.sub(
        r"^# (layers:|catchments:|  (?!tuner| ))", r"\1", starter(study, None, None), flags=re.MULTILINE
    )
    assert len(parse_recipe(text).layers) >= 3
