"""Each study's recipe at York and Red River: the figures behind docs/studies.md.

`--full` gives every search the study's whole budget, which takes hours. Name studies to run only those.
"""

import os
import sys
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.timing import DATA, row, timed
from floodprone.files.sidecars import gather_inputs
from floodprone.local.running import Machine
from floodprone.pipeline import plan
from floodprone.recipe.loading import parse_recipe
from floodprone.recipe.templates import STUDIES, starter
from floodprone.validation.scorecard import score_all

SITES = {
    "York": ("york-2015/20mDTM.tif", "york-2015/york_validation_buffer.tif"),
    "Red River": ("red-river-2011/DEM_cut_rs.tif", "red-river-2011/Red_River_rc.tif"),
}
# By model. Any other has its study's whole budget.
MOST_EVALUATIONS = {"hue": {"svr": 300, "mlp": 90}}


def capped(study, model):
    most = 6 if "--quick" in sys.argv else MOST_EVALUATIONS.get(study, {}).get(model.model)
    if "--full" in sys.argv or not (most and model.tuner):
        return model
    return model.model_copy(update={"tuner": model.tuner.model_copy(update={"evaluations": most})})


def scores(study, site):
    recipe = parse_recipe(starter(study, *([DATA / name] for name in SITES[site])))
    recipe = recipe.model_copy(update={"models": [capped(study, model) for model in recipe.models]})
    inputs = gather_inputs(recipe)
    with Machine().job(recipe, inputs) as job:
        return score_all(job.compute(plan.train(recipe, inputs))[0], recipe.seed).summary


def main():
    for study in [word for word in sys.argv[1:] if word in STUDIES] or STUDIES:
        for site in SITES:
            run = timed(partial(scores, study, site))
            row(f"{study}, {site}", f"{run.cpu:.0f} s of CPU")
            for pair in run.result["comparisons"]:
                lead = f"{pair['difference']:.3f} ({pair['low']:.3f} to {pair['high']:.3f})"
                row(f"{study}, {site}, {pair['model_a']} over {pair['model_b']}", lead)
            for model in run.result["models"]:
                low, high = model["auc_interval"]
                figure = (
                    f"random {model['auc_random']:.3f}; spatial {model['auc']:.3f} ({low:.3f} to {high:.3f})"
                )
                row(
                    f"{study}, {site}, {model['name']}",
                    f"{figure}. {model.get('tuning', {}).get('verdict', '')}",
                )


if __name__ == "__main__":
    with TemporaryDirectory() as cache:
        os.environ["FLOODPRONE_CACHE"] = cache
        main()
