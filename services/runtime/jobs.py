"""Jobs as create-once records in the store, so that any service can create, read or end any of them."""

import hashlib
import json
import re
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePosixPath
from threading import Condition
from typing import Any, TypeVar

from floodprone.api import job_pb2, queue_pb2
from floodprone.store.records import Store
from floodprone.tasks.codec import Json, decode, dumps, encode
from floodprone.tasks.versions import code_versions
from floodprone_services.runtime import metrics, records
from floodprone_services.runtime.errors import Conflict, NotFound, NotReady, OverLimit, Unavailable
from floodprone_services.runtime.logs import log
from floodprone_services.runtime.queues.broker import EVENTS, Broker
from floodprone_services.runtime.records import Record
from floodprone_services.runtime.security.access import team
from floodprone_services.runtime.security.owners import is_visible
from floodprone_services.runtime.settings import PREFIX

T = TypeVar("T")

JOB_ID = re.compile(r"[0-9a-f]{20}")
WATCH_SECONDS = 0.25
# Proxies cut off a stream that is silent for long, commonly after a minute.
HEARTBEAT_SECONDS = 20


def new_job_id() -> str:
    """Milliseconds counted down, then chance, so that the store lists the newest job first."""
    return f"{16**11 - time.time_ns() // 10**6:011x}{secrets.randbits(36):09x}"


class Jobs:
    """`live` holds the progress of the jobs that this process leads. Others read it from the store.

    `last_refused` is when the store last refused one of them.
    """

    def __init__(self, store: Store, broker: Broker, max_open: int) -> None:
        self.live: dict[str, Record] = {}
        self.last_refused = 0.0
        self._store, self._broker, self._max_open = store, broker, max_open
        self._ended, self._endings = Condition(), 0
        self._open_count, self._counted = 0, 0.0

    def create(
        self,
        call: object,
        goal: str = "map",
        title: str = "",
        request_id: str = "",
        owner: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> job_pb2.Job:
        """Accept any task's call as a job. A repeated `request_id` gives the job that it first made."""
        root, job_id = encode(call, self._store), new_job_id()
        request_key = request_id and f"requests/{hashlib.sha256(request_id.encode()).hexdigest()}.json"
        if request_key:
            asked_id = self._requested(request_key, root, job_id)
            if asked_id != job_id and self._store.stat(f"jobs/{asked_id}.json"):
                return self.get(asked_id)
            job_id = asked_id
        self._count_one_more()
        record: Record = {
            "id": job_id,
            "goal": goal,
            "title": title,
            "owner": owner,
            "team": team(),
            "labels": dict(labels or {}),
            "request_key": request_key,
            "created": time.time(),
            "versions": code_versions(),
            "root": root,
        }
        # The marker comes first, so that no crash leaves a job that nothing will ever run.
        records.write(self._store, f"open/{job_id}.json", {})
        if not records.write(self._store, f"jobs/{job_id}.json", record):
            record = self.record(job_id)
        log.info("job accepted", job=job_id, goal=goal, owner=owner)
        self._announce(job_id)
        return self._message(record, {})

    def _requested(self, key: str, root: Json, job_id: str) -> str:
        request: Record = {"id": job_id, "call": hashlib.sha256(dumps(root)).hexdigest()}
        if records.write(self._store, key, request):
            return job_id
        first = records.read(self._store, key) or request
        if first["call"] != request["call"]:
            raise Conflict(f"that request_id was used for a different job, {first['id']}. Use a new one.")
        return str(first["id"])

    def _count_one_more(self) -> None:
        # Listing at every creation would make a burst of jobs cost the square of its size.
        if time.monotonic() > self._counted + 1 or self._open_count >= self._max_open:
            self._open_count, self._counted = len(self.open_ids()), time.monotonic()
        if self._open_count >= self._max_open:
            raise OverLimit(
                f"{self._open_count} jobs are unfinished, which is the limit ({PREFIX}MAX_OPEN_JOBS). "
                "Wait for some, or cancel some."
            )
        self._open_count += 1

    def record(self, job_id: str) -> Record:
        record = records.read(self._store, f"jobs/{job_id}.json") if JOB_ID.fullmatch(job_id) else None
        if record is None:
            raise NotFound(f"there is no job '{job_id[:40]}'. `floodprone jobs list` shows them.")
        return record

    def ending(self, job_id: str) -> Record | None:
        """`state` and `finished`, then the encoded `value` of a success or the `error` of a failure."""
        return records.read(self._store, f"ends/{job_id}.json")

    def has_ended(self, job_id: str) -> bool:
        return self._store.stat(f"ends/{job_id}.json") is not None

    def ids(self) -> Iterator[str]:
        """Every job, the newest first."""
        return self._ids_in("jobs/")

    def visible_ids(self, after: str) -> Iterator[str]:
        """The jobs that the caller may see, from the one created just before the job `after`, if any."""
        ids = self._ids_in("jobs/", after and f"jobs/{after}.json")
        return (job_id for job_id in ids if is_visible(self._store, "job", job_id))

    def ended_ids(self) -> Iterator[str]:
        return self._ids_in("ends/")

    def open_ids(self) -> list[str]:
        return list(self._ids_in("open/"))

    def _ids_in(self, folder: str, after: str = "") -> Iterator[str]:
        return (PurePosixPath(entry.key).stem for entry in self._store.entries(folder, after))

    def remove(self, job_id: str) -> None:
        """Delete an ended job's records. Its ending goes last, or it would seem to be running."""
        request_key = (records.read(self._store, f"jobs/{job_id}.json") or {}).get("request_key")
        for key in filter(None, (request_key, f"jobs/{job_id}.json", f"ends/{job_id}.json")):
            self._store.delete(key)

    def get(self, job_id: str, outputs: bool = True) -> job_pb2.Job:
        record = self.record(job_id)
        return self._message(record, self.ending(job_id) or self._progress(job_id), outputs)

    def watch(self, job_id: str, active: Callable[[], bool] = lambda: True) -> Iterator[job_pb2.Job]:
        """The job now, after each change and as a heartbeat, until it ends or `active` turns false."""
        record, last, sent = self.record(job_id), None, 0.0
        while active():
            endings = self._endings
            state = self.live.get(job_id) or self.ending(job_id) or self._progress(job_id)
            if state != last or time.monotonic() > sent + HEARTBEAT_SECONDS:
                yield self._message(record, last := state)
                sent = time.monotonic()
            if "state" in state:
                return
            with self._ended:
                if endings == self._endings:
                    self._ended.wait(WATCH_SECONDS)
        raise Unavailable("this service is stopping. Watch the job again.")

    def result(self, job_id: str) -> Any:
        """The value of a job that has succeeded."""
        self.record(job_id)
        ending = self.ending(job_id) or {"state": "running"}
        if ending["state"] != "succeeded":
            raise NotReady(f"job {job_id} has no result: its state is {ending['state']}.")
        try:
            return decode(ending["value"], self._store)
        except (ImportError, AttributeError, TypeError):
            if ending["versions"] == code_versions():
                raise
            raise NotReady(
                f"job {job_id} ran on another version of floodprone, whose results this one cannot open. "
                "Its files can still be downloaded. For the rest, run it again."
            ) from None

    def result_as(self, job_id: str, kind: type[T], goals: str) -> T:
        """The value of a job that has succeeded with one of the `goals` that give that `kind`."""
        if not isinstance(value := self.result(job_id), kind):
            raise NotReady(f"job {job_id} had another goal. This call needs a job with {goals}.")
        return value

    def cancel(self, job_id: str) -> job_pb2.Job:
        self.record(job_id)
        self.end(job_id, "cancelled")
        return self.get(job_id)

    def fail(self, job_id: str, message: str, in_input: bool = False) -> None:
        self.end(job_id, "failed", {"error": {"message": message, "in_input": in_input}})

    def fail_for_store(self, job_id: str, message: str) -> None:
        """Fail a job that the store has refused. If it refuses that too, this process's callers are told."""
        self.last_refused = time.time()
        details: Record = {"error": {"message": message, "in_input": False}, "store_refused": True}
        try:
            self.end(job_id, "failed", details)
        except Unavailable:
            self.live[job_id] = {"finished": time.time()} | self.live.get(job_id, {}) | details
            self.live[job_id] |= {"state": "failed"}
            raise

    def end(self, job_id: str, state: str, details: Record | None = None) -> None:
        """End a job, unless it has ended already: the first ending stands."""
        ending = {"state": state, "finished": time.time()} | (details or {})
        if "stages" not in ending:
            ending["stages"] = self._progress(job_id).get("stages", [])
        if records.write(self._store, f"ends/{job_id}.json", ending):
            metrics.JOBS.labels(state).inc()
            log.info("job ended", job=job_id, state=state, error=ending.get("error"))
        self.release(job_id)
        self._store.delete(f"open/{job_id}.json")
        self._announce(job_id)

    def release(self, job_id: str) -> None:
        """Send the job's watchers to the store."""
        self.live.pop(job_id, None)
        with self._ended:
            self._endings += 1
            self._ended.notify_all()

    def publish_progress(self, job_id: str, progress: Record, replacing: str | None) -> str:
        """Store progress for other processes to read, and return its key."""
        key = f"progress/{job_id}/{time.time_ns()}.json"
        records.write(self._store, key, progress)
        if replacing:
            self._store.delete(replacing)
        return key

    def _progress(self, job_id: str) -> Record:
        if progress := self.live.get(job_id):
            return progress
        while keys := [entry.key for entry in self._store.entries(f"progress/{job_id}/")]:
            if progress := records.read(self._store, keys[-1]):  # Otherwise it was replaced just now.
                return progress
        return {}

    def _announce(self, job_id: str) -> None:
        event = queue_pb2.Event(kind=queue_pb2.EVENT_KIND_JOB_CHANGED, job_id=job_id)
        self._broker.send(EVENTS, event.SerializeToString())

    def _message(self, record: Record, state: Record, outputs: bool = True) -> job_pb2.Job:
        """`state` is the job's ending, or else its progress."""
        progress: Record = {name: state.get(name) for name in ("stages", "searches", "waiting_for", "error")}
        job = job_pb2.Job(
            goal=dict(job_pb2.Goal.items()).get(f"GOAL_{record['goal'].upper()}", job_pb2.GOAL_UNSPECIFIED),
            state=job_pb2.JobState.Value(f"JOB_STATE_{state.get('state', 'running').upper()}"),
            **{name: record[name] for name in ("id", "title", "owner", "labels")},
            **progress,
        )
        job.create_time.FromNanoseconds(int(record["created"] * 1e9))
        if "finished" in state:
            job.end_time.FromNanoseconds(int(state["finished"] * 1e9))
        if outputs:
            self._add_outputs(job, state.get("value"))
        return job

    def _add_outputs(self, job: job_pb2.Job, value: Json) -> None:
        # Only these two fields are decoded, so the outputs of older code can still be downloaded.
        fields = dict(value["of"]) if isinstance(value, dict) and "type" in value else {}
        if "files" in fields and "summary" in fields:
            for name, blob in decode(fields["files"], self._store).items():
                job.files.add(name=name, sha256=blob.digest, size=blob.size)
            job.summary_json = json.dumps(decode(fields["summary"], self._store))
