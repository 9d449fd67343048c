"""Keeps a team's calls to its own things, by what each request names.

No handler checks for itself. A call that names nothing is refused to teams unless it is listed here, so
a new call is closed to them until someone has thought about it.
"""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import Message

from floodprone.api import gateway_pb2, job_pb2, recipe_pb2, schedules_pb2
from floodprone.store.records import Store
from floodprone_services.runtime.errors import Conflict, Forbidden
from floodprone_services.runtime.recipes import dataset_name, datasets_in, submitted_recipe
from floodprone_services.runtime.security import owners
from floodprone_services.runtime.security.access import team

# The fields that name something, in any request, with what they name.
NAMING_FIELDS = {
    "map": "map",
    "dataset": "dataset",
    "schedule": "schedule",
    "id": "job",
    "job_id": "job",
    "model_job_id": "job",
    "sha256": "file",
}
# Lists leave out what `owners.is_visible` denies, and `share` deals with files.
_LISTS = {"ListJobs", "ListDatasets", "ListSchedules", "ListMaps"}
_OPEN_TO_ALL = {*_LISTS, "Upload", "FindMissing", "ServerReflectionInfo"}
_CREATING = {"PushDataset": ("dataset",), "CreateSchedule": ("schedule", "map")}


def _parts(message: Message) -> Iterator[Message]:
    """The message and each one inside it, but for a recipe, whose keys have other meanings."""
    yield message
    for field, value in message.ListFields():
        if not field.message_type:
            continue
        if field.message_type.GetOptions().map_entry:
            inner = list(value.values())
        else:
            inner = value if field.is_repeated else [value]
        for part in inner:
            if isinstance(part, Message) and not isinstance(part, recipe_pb2.Recipe):
                yield from _parts(part)


def named_in(request: Message) -> Iterator[tuple[str, str]]:
    """The noun and name of each thing that a request names, but for the datasets in a recipe."""
    for part in _parts(request):
        if isinstance(part, schedules_pb2.Schedule):
            yield "schedule", part.name
        for field, value in part.ListFields():
            if field.name in NAMING_FIELDS and not field.message_type:
                for name in value if field.is_repeated else [value]:
                    yield NAMING_FIELDS[field.name], name


def confine(store: Store, call: str, request: Any) -> None:
    """Refuse a request that names anything but the caller's team's own."""
    if not team() or call in _OPEN_TO_ALL:
        return
    named = list(named_in(request)) if isinstance(request, Message) else []
    if call == "CreateSchedule" and not request.schedule.map:
        named.append(("map", request.schedule.name))
    if not named and not hasattr(request, "submission"):
        raise Forbidden(
            f"this {call} names nothing of the team '{team()}', so it needs a token with no team."
        )
    for noun, name in named:
        if noun in _CREATING.get(call, ()):
            _require_free_or_own(store, noun, name)
        else:
            owners.require_visible(store, noun, name)
    for part in _parts(request):
        if isinstance(part, job_pb2.Submission) and part.WhichOneof("source"):
            for path in datasets_in(submitted_recipe(part)):
                owners.require_visible(store, "dataset", dataset_name(path))
    if getattr(request, "request_id", ""):
        # Otherwise a repeated id would be answered with another team's job.
        request.request_id = f"{team()}/{request.request_id}"


def _require_free_or_own(store: Store, noun: str, name: str) -> None:
    """The journal then claims a free name as it first writes to it."""
    in_use = owners.is_plain(name) and store.stat(f"{noun}s/names/{name}.json")
    if in_use and not owners.is_visible(store, noun, name):
        raise Conflict(f"the name '{name}' is taken by a {noun} outside the team '{team()}'. Use another.")


def share(store: Store, request: Any, response: Any) -> None:
    """Let the team use the files that an answer lists, and hide that the store has any others."""
    if not team():
        return
    if isinstance(response, gateway_pb2.FindMissingResponse):
        missing = set(response.sha256)
        response.sha256[:] = [
            digest
            for digest in request.sha256
            if digest in missing or not owners.is_visible(store, "file", digest)
        ]
    for part in _parts(response):
        if isinstance(part, job_pb2.File):
            owners.grant_file(store, part.sha256)
