"""`floodprone.Client`: jobs and their maps, on a gateway."""

import json
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from floodprone.api import gateway_pb2, gateway_pb2_grpc, job_pb2
from floodprone.api.job_pb2 import Job
from floodprone.api.retention_pb2 import RetentionReport, RunRetentionRequest
from floodprone.api.retention_pb2_grpc import RetentionServiceStub
from floodprone.client.connection import Connection
from floodprone.client.datasets import DatasetClient
from floodprone.client.maps import MapClient
from floodprone.client.points import Points, point_columns, point_queries
from floodprone.client.schedules import ScheduleClient
from floodprone.client.transfer import download_blobs, upload_missing
from floodprone.errors import FloodproneError, InputError, unknown_name
from floodprone.files.sidecars import gather_inputs
from floodprone.local.folder import check_folder, write_files, write_folder
from floodprone.local.in_memory import accepting_objects
from floodprone.recipe.loading import PathLike, Paths, RecipeSource, load_recipe, recipe_mapping, recipe_text
from floodprone.recipe.recipe import Recipe
from floodprone.store.blobs import Blob, Inputs
from floodprone.tasks.graph import TaskCounts

GOALS = {name.removeprefix("GOAL_").lower(): goal for name, goal in job_pb2.Goal.items() if goal}
RETENTION_SECONDS = 3600


class Client:
    """A connection to a gateway. `address` and `token` default to FLOODPRONE_GATEWAY and FLOODPRONE_TOKEN.

    Calls ride out a gateway's restart. A fault in the input raises `InputError`, as it does locally.

    Examples
    --------
    >>> with Client("127.0.0.1:50051") as client:  # doctest: +SKIP
    ...     job = client.run("recipe.yaml", out="york")
    ...     client.look_up(job.id, [-1.08], [53.96], crs="EPSG:4326").susceptibility
    """

    def __init__(
        self, address: str | None = None, token: str | None = None, patience_seconds: float = 120
    ) -> None:
        self.connection = Connection(address, token, patience_seconds)
        self._gateway = gateway_pb2_grpc.GatewayServiceStub(self.connection.channel)
        self.datasets, self.maps, self.schedules = DatasetClient(self), MapClient(self), ScheduleClient(self)

    def close(self) -> None:
        self.connection.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def run(
        self,
        recipe: RecipeSource = None,
        out: PathLike | None = None,
        *,
        dem: Paths = None,
        floods: Paths = None,
        settings: Sequence[str] = (),
    ) -> Job:
        """Submit a recipe, wait for its map and, given `out`, write there what a local run would."""
        if out is not None:
            check_folder(Path(out))
        job = self.wait(self.submit(recipe, dem=dem, floods=floods, settings=settings).id)
        if out is not None:
            self.save(job, out)
        return job

    @accepting_objects()
    def submit(
        self,
        recipe: RecipeSource = None,
        *,
        dem: Paths = None,
        floods: Paths = None,
        settings: Sequence[str] = (),
        goal: str = "map",
        model_job: str = "",
        request_id: str = "",
    ) -> Job:
        """Upload those of the recipe's files that the store lacks, and start a job.

        `goal` can stop it after a stage. `model_job` applies that job's model, and fits none.
        """
        submission = self.submission(load_recipe(recipe, dem, floods, settings))
        return self.create(submission, goal, model_job, request_id)

    def submission(self, recipe: Recipe, inputs: Inputs | None = None) -> job_pb2.Submission:
        """The recipe as a message, once its files are in the store. Datasets are the gateway's to find."""
        if inputs is None:
            inputs = gather_inputs(recipe, skip_datasets=True)
        return job_pb2.Submission(
            recipe_yaml=recipe_text(recipe_mapping(recipe)), inputs=self.upload_inputs(inputs)
        )

    def upload_inputs(self, inputs: Inputs) -> dict[str, job_pb2.Input]:
        blobs = [blob for found in inputs.values() for blob in found.files.values()]
        upload_missing(self.connection, self._gateway, blobs)
        return {
            path: job_pb2.Input(
                main=found.main,
                files=[
                    job_pb2.File(name=name, sha256=b.digest, size=b.size) for name, b in found.files.items()
                ],
            )
            for path, found in inputs.items()
        }

    def create(
        self, submission: job_pb2.Submission, goal: str = "map", model_job: str = "", request_id: str = ""
    ) -> Job:
        if goal not in GOALS:
            raise InputError(unknown_name("goal", goal, GOALS))
        request = gateway_pb2.CreateJobRequest(
            submission=submission,
            goal=GOALS["apply" if model_job and goal == "map" else goal],
            model_job_id=model_job,
            request_id=request_id or str(uuid.uuid4()),  # So that a retry starts no second job.
        )
        return self.connection.call(self._gateway.CreateJob, request)

    def job(self, job_id: str) -> Job:
        return self.connection.call(self._gateway.GetJob, gateway_pb2.GetJobRequest(id=job_id))

    def jobs(
        self,
        page_size: int = 50,
        *,
        state: str = "",
        goal: str = "",
        owner: str = "",
        schedule: str = "",
        map: str = "",
        since: datetime | None = None,
    ) -> Iterator[Job]:
        """The jobs that match every filter given, the newest first, without their files and summaries.

        `state` is running, succeeded, failed or cancelled. A `since` with no time zone is in UTC.
        """
        request = gateway_pb2.ListJobsRequest(
            page_size=page_size,
            state=_enum_value(job_pb2.JobState, "state", state),
            goal=_enum_value(job_pb2.Goal, "goal", goal),
            owner=owner,
            labels={label: name for label, name in (("schedule", schedule), ("map", map)) if name},
        )
        if since:
            request.created_after.FromDatetime(since)
        return self.connection.pages(self._gateway.ListJobs, request, "jobs")

    def watch(self, job_id: str) -> Iterator[Job]:
        """The job now and after each change, until it ends."""
        sent = self.connection.stream(self._gateway.WatchJob, lambda: gateway_pb2.WatchJobRequest(id=job_id))
        return (job for job, _ in groupby(sent))  # Heartbeats and reopened streams repeat it.

    def wait(self, job_id: str, watcher: Callable[[Job], object] = lambda job: None) -> Job:
        """The job once it has succeeded. If it fails or is cancelled, that is raised."""
        for job in self.watch(job_id):
            watcher(job)
        return _succeeded(job)

    def cancel(self, job_id: str) -> Job:
        return self.connection.call(self._gateway.CancelJob, gateway_pb2.CancelJobRequest(id=job_id))

    def save(self, job: Job | str, out: PathLike) -> dict[str, Any]:
        """Write a finished map's folder, and give its summary."""
        if isinstance(job, str) or not job.files:  # A list leaves the files out.
            job = _succeeded(self.job(job if isinstance(job, str) else job.id))
        if not job.files:
            raise InputError(
                f"job {job.id} stopped short of a map, so it has no files. Submit it with goal 'map'."
            )
        files = download_blobs(self.connection, self._gateway, job.files)
        return write_folder(files, json.loads(job.summary_json), tally_of(job), Path(out))

    def upload(self, source: PathLike | Blob) -> job_pb2.File:
        """Store one file, unless it is there already."""
        blob = source if isinstance(source, Blob) else Blob.of_file(Path(source))
        upload_missing(self.connection, self._gateway, [blob])
        return job_pb2.File(name=blob.path().name, sha256=blob.digest, size=blob.size)

    def download(self, files: Iterable[job_pb2.File], out: PathLike) -> None:
        """Write files under their names in a folder. Only those that floodprone wrote there are replaced."""
        write_files(download_blobs(self.connection, self._gateway, files), Path(out))

    def look_up(
        self,
        job_id: str,
        x: ArrayLike,
        y: ArrayLike,
        crs: str | None = None,
        factors: bool = False,
        explain: bool = False,
    ) -> Points:
        """A finished map's values at any number of points, given in `crs` or else in the map's own."""
        queries = point_queries(x, y, crs, factors, explain)
        requests = (gateway_pb2.LookUpPointsRequest(job_id=job_id, points=query) for query in queries)
        return point_columns(
            *(self.connection.call(self._gateway.LookUpPoints, request) for request in requests)
        )

    def retention(self, dry_run: bool = False) -> RetentionReport:
        """Take retention's next step on the gateway's store, or only report what it would remove."""
        method = RetentionServiceStub(self.connection.channel).RunRetention
        return self.connection.call(method, RunRetentionRequest(dry_run=dry_run), RETENTION_SECONDS)


def _succeeded(job: Job) -> Job:
    if job.state == job_pb2.JOB_STATE_SUCCEEDED:
        return job
    if job.error.in_input:
        raise InputError(job.error.message)
    if job.state == job_pb2.JOB_STATE_RUNNING:
        raise InputError(f"job {job.id} is still running. Wait with: floodprone jobs watch {job.id}")
    how = f"failed: {job.error.message}" if job.state == job_pb2.JOB_STATE_FAILED else "was cancelled."
    raise FloodproneError(f"job {job.id} {how}")


def tally_of(job: Job) -> TaskCounts:
    def by_stage(field: str) -> dict[str, Any]:
        return {stage.stage: getattr(stage, field) for stage in job.stages}

    return TaskCounts(
        Counter(by_stage("run")), Counter(by_stage("reused")), Counter(by_stage("known")), by_stage("seconds")
    )


def _enum_value(enum: Any, noun: str, word: str) -> Any:
    """The value whose name ends with `word`, or with no word the unspecified one."""
    values = {name.rpartition("_")[2].lower(): number for name, number in enum.items() if number}
    if word and word not in values:
        raise InputError(unknown_name(noun, word, values))
    return values.get(word, 0)
