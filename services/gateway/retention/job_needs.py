"""What each job needs of the store. That of an ended job is read once, so past jobs cost little."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from threading import Lock

from floodprone.store.records import Store
from floodprone.tasks.codec import Json, dumps
from floodprone.tasks.sweeping import Wanted, in_threads
from floodprone.tasks.versions import Versions
from floodprone_services.runtime.errors import NotFound
from floodprone_services.runtime.jobs import Jobs
from floodprone_services.runtime.records import Record


@dataclass(frozen=True)
class JobFiles:
    """A job's inputs and outputs. Jobs with the same `graph` have the same intermediate results."""

    finished: float
    wanted: Wanted
    graph: str


class JobNeeds:
    """Nothing is remembered while a blob of it is lost, since that may yet be restored."""

    def __init__(self, store: Store, jobs: Jobs) -> None:
        self._store, self._jobs = store, jobs
        self._files: dict[str, JobFiles] = {}
        self._results: dict[str, Wanted] = {}
        self._lock, self._reading = Lock(), Lock()

    def files(self, job_ids: list[str]) -> dict[str, JobFiles]:
        """An open job is `finished` at infinity. One that retention has just removed is left out."""
        with self._reading:  # A second caller waits for what the first reads, and does not read it too.
            known = dict(self._files)
            new = [job_id for job_id in job_ids if job_id not in known]
            found = known | dict(zip(new, in_threads(self._read_files, new), strict=True))
        return {job_id: files for job_id in job_ids if (files := found[job_id])}

    def _read_files(self, job_id: str) -> JobFiles | None:
        # In this order, a job that is being removed is never taken for an open one.
        ending = self._jobs.ending(job_id) or {}
        try:
            record = self._jobs.record(job_id)
        except NotFound:
            return None
        wanted, graph = Wanted(self._store), job_id
        wanted.value([record["root"], ending.get("value")])
        if ending.get("state") == "succeeded":
            graph = hashlib.sha256(dumps(_plan(record, ending))).hexdigest()
        files = JobFiles(ending.get("finished", float("inf")), wanted, graph)
        if ending and not wanted.lost:
            with self._lock:
                self._files[job_id] = files
        return files

    def results(self, job_id: str, files: JobFiles) -> Wanted:
        if known := self._results.get(files.graph):
            return known
        wanted = Wanted(self._store)
        wanted.tasks(*_plan(self._jobs.record(job_id), self._jobs.ending(job_id) or {}))
        if self._files.get(job_id) == files and not wanted.lost:
            with self._lock:
                self._results[files.graph] = wanted
        return wanted

    def read_new(self, results_since: float) -> None:
        """Read the newest jobs, back to the first that is known."""
        new = list(takewhile(lambda job_id: job_id not in self._files, self._jobs.ended_ids()))
        for job_id, files in self.files(new).items():
            if files.finished >= results_since:
                with suppress(NotFound):  # Retention is removing it.
                    self.results(job_id, files)

    def keep_only(self, job_ids: Iterable[str], results_since: float, current: set[str]) -> None:
        with self._lock:
            self._files = {job_id: self._files[job_id] for job_id in job_ids if job_id in self._files}
            graphs = {
                files.graph
                for job_id, files in self._files.items()
                if files.finished >= results_since or job_id in current
            }
            self._results = {graph: wanted for graph, wanted in self._results.items() if graph in graphs}


def _plan(record: Record, ending: Record) -> tuple[Json, Versions]:
    """The ending has them if the job was planned again."""
    return ending.get("root") or record["root"], ending.get("versions") or record["versions"]
