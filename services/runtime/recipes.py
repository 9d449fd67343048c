"""The recipe in a submission, and the datasets that it names."""

from floodprone.api.job_pb2 import Submission
from floodprone.client.settings import plain
from floodprone.errors import InputError
from floodprone.recipe.loading import parse_recipe
from floodprone.recipe.recipe import Recipe
from floodprone.recipe.section import DATASET_SCHEME, file_paths


def submitted_recipe(submission: Submission) -> Recipe:
    if not submission.WhichOneof("source"):
        raise InputError("the submission has no recipe. Set `recipe` or `recipe_yaml`.")
    return parse_recipe(plain(submission.recipe) if submission.HasField("recipe") else submission.recipe_yaml)


def datasets_in(recipe: Recipe) -> tuple[str, ...]:
    """Its paths that are written `dataset:NAME` or `dataset:NAME@3`."""
    return tuple(path for path in file_paths(recipe) if path.startswith(DATASET_SCHEME))


def dataset_name(path: str) -> str:
    return path.removeprefix(DATASET_SCHEME).partition("@")[0]
