"""Inputs with a stable name and numbered versions."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from grpc import ServicerContext

from floodprone.api import datasets_pb2 as pb
from floodprone.api import datasets_pb2_grpc, job_pb2
from floodprone.errors import InputError
from floodprone.recipe.periods import Period
from floodprone.recipe.section import DATASET_SCHEME
from floodprone.store.blobs import Blob, Input
from floodprone.store.records import Store
from floodprone_services.gateway.journal import Journals, now, short_text
from floodprone_services.gateway.schedules.schedules import Schedules
from floodprone_services.runtime.errors import NotFound, NotReady, OverLimit
from floodprone_services.runtime.paging import count_down
from floodprone_services.runtime.recipes import dataset_name
from floodprone_services.runtime.security.access import caller, needs
from floodprone_services.runtime.submissions import MAX_FILES, read_input

QUALITIES = ("unit", "statistic", "period")


def input_message(given: Input) -> job_pb2.Input:
    files = [job_pb2.File(name=n, sha256=b.digest, size=b.size) for n, b in sorted(given.files.items())]
    return job_pb2.Input(main=given.main, files=files)


def differing_quality(first: pb.Quantity, second: pb.Quantity) -> str | None:
    """A quality that both state, and state differently."""

    def meaning(quantity: pb.Quantity, quality: str) -> str:
        text = getattr(quantity, quality).casefold()
        with suppress(ValueError):
            return str(Period.parse("1y" if text == "annual" else text))
        return str(text)

    pairs = {quality: (meaning(first, quality), meaning(second, quality)) for quality in QUALITIES}
    return next((quality for quality, (one, other) in pairs.items() if one and other and one != other), None)


class Datasets:
    def __init__(self, store: Store) -> None:
        self.journals = Journals(store, "dataset", pb.DatasetVersion, lambda version: version.deleted)
        self._store = store

    def get(self, name: str, number: int = 0) -> pb.DatasetVersion:
        latest, last = self.journals.last(name)
        if not latest or last.deleted:
            raise self.journals.unknown(name)
        if number and not last.deleted_through < number <= latest:
            raise NotFound(f"the dataset '{name}' has no version {number}. Its latest is {latest}.")
        return self.journals.read(name, number or latest)

    def named_by(self, path: str) -> pb.DatasetVersion:
        """The version that a recipe's `dataset:NAME` or `dataset:NAME@3` stands for just now."""
        _, at, number = path.partition("@")
        if at and not re.fullmatch(r"latest|[1-9][0-9]{0,8}", number):
            raise InputError(f"{path}: write dataset:NAME for the latest version, or dataset:NAME@3.")
        try:
            return self.get(dataset_name(path), int(number) if number.isdigit() else 0)
        except NotFound as error:
            raise InputError(f"{path}: {error}") from None

    def resolve(self, path: str) -> Input | None:
        return self.opened(path, self.named_by(path).input) if path.startswith(DATASET_SCHEME) else None

    def opened(self, path: str, given: job_pb2.Input) -> Input:
        """Files that were stored some time ago, pinned against retention."""
        if not all(self._store.holds(file.sha256) for file in given.files):
            raise InputError(
                f"{path}: retention has removed its files. Push them again, or use a later version."
            )
        return Input(path, given.main, self.blobs(given.files))

    def blobs(self, files: Iterable[job_pb2.File]) -> dict[str, Blob]:
        return {file.name: self._store.blob(file.sha256, file.size) for file in files}

    def push(
        self, name: str, given: Input, quantity: pb.Quantity, note: str, creator: str
    ) -> pb.DatasetVersion:
        files = input_message(given)

        def supersede(number: int, version: pb.DatasetVersion) -> bool:
            if quality := differing_quality(version.quantity, quantity):
                raise InputError(
                    f"{DATASET_SCHEME}{name}: its {quality} is '{getattr(version.quantity, quality)}', "
                    f"but this file's is '{getattr(quantity, quality)}'. Push it under another name."
                )
            stated = {q: getattr(version.quantity, q) or getattr(quantity, q) for q in QUALITIES}
            if version.input == files and version.quantity == pb.Quantity(**stated):
                return False
            pushed = pb.DatasetVersion(dataset=name, number=number, input=files, note=note, creator=creator)
            pushed.deleted_through = version.deleted_through
            version.CopyFrom(pushed)
            version.quantity.MergeFrom(pb.Quantity(**stated))
            version.create_time.FromDatetime(now())
            return True

        return self.journals.change(name, supersede)

    def delete(self, name: str, actor: str) -> pb.DatasetVersion:
        """Numbers go on if the name is used again, so `dataset:NAME@3` never comes to mean other files."""

        def mark(number: int, version: pb.DatasetVersion) -> bool:
            if not version.number or version.deleted:
                raise self.journals.unknown(name)
            version.CopyFrom(
                pb.DatasetVersion(
                    dataset=name, number=number, creator=actor, deleted=True, deleted_through=number
                )
            )
            version.create_time.FromDatetime(now())
            return True

        return self.journals.change(name, mark)


class DatasetService(datasets_pb2_grpc.DatasetServiceServicer):
    """`after_push` is called once a version is stored."""

    def __init__(
        self, datasets: Datasets, schedules: Schedules, store: Store, after_push: Callable[[], None]
    ) -> None:
        self._datasets, self._journals, self._store = datasets, datasets.journals, store
        self._schedules, self._after_push = schedules, after_push

    @needs("write")
    def PushDataset(self, request: pb.PushDatasetRequest, context: ServicerContext) -> pb.DatasetVersion:
        name = self._journals.checked(request.dataset)
        if len(request.input.files) > MAX_FILES:
            raise OverLimit(
                f"{DATASET_SCHEME}{name}: a version can have at most {MAX_FILES:,} files. Merge some."
            )
        given = read_input(DATASET_SCHEME + name, request.input, self._store)
        quantity = pb.Quantity(**{q: short_text(q, getattr(request.quantity, q)) for q in QUALITIES})
        pushed = self._datasets.push(name, given, quantity, short_text("note", request.note), caller())
        self._after_push()
        return pushed

    @needs("read")
    def GetDataset(self, request: pb.GetDatasetRequest, context: ServicerContext) -> pb.DatasetVersion:
        return self._datasets.get(request.dataset, request.version)

    @needs("read")
    def ListDatasets(
        self, request: pb.ListDatasetsRequest, context: ServicerContext
    ) -> pb.ListDatasetsResponse:
        names, token = self._journals.page(request.page_size, request.page_token)
        latest = [version for number, version in map(self._journals.last, names) if number]
        return pb.ListDatasetsResponse(datasets=latest, next_page_token=token)

    @needs("read")
    def ListDatasetVersions(
        self, request: pb.ListDatasetVersionsRequest, context: ServicerContext
    ) -> pb.ListDatasetVersionsResponse:
        last = self._datasets.get(request.dataset)
        numbers, token = count_down(last.number, request.page_size, request.page_token, last.deleted_through)
        versions = [self._journals.read(request.dataset, number) for number in numbers]
        return pb.ListDatasetVersionsResponse(versions=versions, next_page_token=token)

    @needs("release")
    def DeleteDataset(self, request: pb.DeleteDatasetRequest, context: ServicerContext) -> pb.DatasetVersion:
        for record in self._schedules.among(self._schedules.journals.names()):
            if request.dataset in map(dataset_name, self._schedules.dataset_paths(record)):
                raise NotReady(
                    f"the recipe of the schedule '{record.schedule.name}' names the dataset "
                    f"'{request.dataset}'. Edit or delete that schedule first."
                )
        return self._datasets.delete(request.dataset, caller())
