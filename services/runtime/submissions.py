"""From a caller's recipe and uploads to a job. No path in a recipe is ever opened: it is only a key."""

import re
from typing import TYPE_CHECKING

from floodprone.api import job_pb2
from floodprone.errors import InputError
from floodprone.recipe.recipe import Recipe
from floodprone.recipe.section import file_paths
from floodprone.store.blobs import Blob, Input, Inputs
from floodprone.store.records import Store, blob_key
from floodprone_services.runtime.errors import OverLimit
from floodprone_services.runtime.node import Node
from floodprone_services.runtime.recipes import submitted_recipe
from floodprone_services.runtime.security.access import caller

if TYPE_CHECKING:
    from floodprone.maps.saved.model import SavedModel

SHA256 = re.compile(r"[0-9a-f]{64}")
MAX_FILES = 20_000


def checked_digest(text: str) -> str:
    if not SHA256.fullmatch(text):
        raise InputError(f"'{text[:70]}' is not a SHA-256. Give 64 lower-case hexadecimal digits.")
    return text


def read_submission(submission: job_pb2.Submission, node: Node) -> tuple[Recipe, Inputs]:
    if (count := sum(len(given.files) for given in submission.inputs.values())) > MAX_FILES:
        raise OverLimit(f"the submission names {count:,} files, and the limit is {MAX_FILES:,}. Merge some.")
    recipe = submitted_recipe(submission)
    inputs: Inputs = {}
    for path in file_paths(recipe):
        if path in submission.inputs:
            inputs[path] = read_input(path, submission.inputs[path], node.store)
        elif found := next(filter(None, (resolve(path) for resolve in node.resolvers)), None):
            inputs[path] = found
        else:
            raise InputError(
                f"{path}: not among the submission's inputs. A service opens no path or URL: "
                "upload the file, and list it in `inputs` under this name."
            )
    return recipe, inputs


def read_input(name: str, given: job_pb2.Input, store: Store) -> Input:
    """Uploaded files as one input. Their sizes are the store's, whatever the caller says."""
    files: dict[str, Blob] = {}
    for file in given.files:
        entry = store.holds(checked_digest(file.sha256)) and store.stat(blob_key(file.sha256))
        if not entry:
            raise InputError(
                f"{name}: the store has no file with the checksum {file.sha256}. Upload it first."
            )
        files[file.name] = store.blob(file.sha256, entry.size)
    main = given.main or next(iter(files), "")
    if not main or not any(f"{relative}/".startswith(f"{main}/") for relative in files):
        raise InputError(f"{name}: its input does not hold the file to open. Name one of `files` as `main`.")
    return Input(name, main, files)


def plan_goal(goal: str, recipe: Recipe, inputs: Inputs, model: "SavedModel | None") -> object:
    """The root call of a job. Only the goal `apply` has a `model`."""
    from floodprone.pipeline import plan

    if model:
        return plan.apply(model, recipe, inputs)
    steps = {"ingest": plan.ingest, "sample": plan.sample, "train": plan.train, "tune": plan.train}
    return steps.get(goal, plan.run)(recipe, inputs)


def start_job(
    node: Node, submission: job_pb2.Submission, goal: str, request_id: str, model_job_id: str = ""
) -> job_pb2.Job:
    if bool(model_job_id) != (goal == "apply"):
        raise InputError("GOAL_APPLY needs `model_job_id`, and no other goal takes one.")
    recipe, inputs = read_submission(submission, node)
    if goal == "tune" and not any(model.tuner for model in recipe.models):
        raise InputError("recipe: no model has a tuner. Add one, as in {model: svm, tuner: {name: random}}.")
    model = node.lookups.outputs(model_job_id).model if model_job_id else None
    call = plan_goal(goal, recipe, inputs, model)
    return node.jobs.create(call, goal, recipe.title or "", request_id, caller())
