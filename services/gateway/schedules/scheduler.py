"""Moves schedules forward: starts the runs that are due, and takes each through its steps.

Every gateway does this. A step is one more record in the schedule's journal, which only one of them
can write, and what a step does outside that journal carries the run's request id, so it is done once.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache

from floodprone.api import job_pb2, maps_pb2
from floodprone.api import schedules_pb2 as pb
from floodprone.api.journal_pb2 import MapRecord, ScheduleRecord
from floodprone.cli.listing import word
from floodprone.errors import InputError
from floodprone_services.gateway import metrics
from floodprone_services.gateway.datasets.datasets import Datasets
from floodprone_services.gateway.journal import now
from floodprone_services.gateway.maps.history import History
from floodprone_services.gateway.maps.maps import Maps
from floodprone_services.gateway.schedules.remapping import Remap
from floodprone_services.gateway.schedules.schedules import (
    Schedules,
    await_next_tick,
    begin_run,
    due_time,
    end_run,
    exists,
    plan_afresh,
)
from floodprone_services.runtime.errors import Conflict, NotFound, Refusal
from floodprone_services.runtime.jobs import Jobs
from floodprone_services.runtime.logs import log
from floodprone_services.runtime.recipes import dataset_name
from floodprone_services.runtime.security.audit import AuditLog

PASS_SECONDS = 0.25
_OUTCOMES = {
    maps_pb2.MAP_EVENT_KIND_PUBLISHED: pb.RUN_OUTCOME_PUBLISHED,
    maps_pb2.MAP_EVENT_KIND_HELD: pb.RUN_OUTCOME_HELD,
    maps_pb2.MAP_EVENT_KIND_FAILED: pb.RUN_OUTCOME_FAILED,
}


class Scheduler:
    """What another gateway changed is seen within `survey_seconds`."""

    def __init__(
        self,
        jobs: Jobs,
        schedules: Schedules,
        datasets: Datasets,
        maps: Maps,
        survey_seconds: float,
        rerun_seconds: float = 900,
        audit: AuditLog | None = None,
    ) -> None:
        self._jobs, self._schedules, self._datasets, self._maps = jobs, schedules, datasets, maps
        self._survey_seconds, self._survey_at = survey_seconds, 0.0
        self._rerun_after, self._audit = timedelta(seconds=rerun_seconds), audit
        self._next_look: dict[str, float] = {}
        self._confirm = lru_cache(1024)(lambda job_id: bool(jobs.record(job_id)))

    def make_a_pass(self) -> None:
        names = [name for name, when in list(self._next_look.items()) if when <= time.time()]
        if time.monotonic() >= self._survey_at:
            self._survey_at = time.monotonic() + self._survey_seconds
            names = self._schedules.journals.names()
        for name in names:
            self.attend_to(name)

    def survey_soon(self) -> None:
        self._survey_at = 0.0

    def dataset_versions(self, paths: Iterable[str]) -> dict[str, int]:
        versions = {}
        for path in paths:
            with suppress(InputError):  # The run that needs a missing dataset says so.
                versions[path] = self._datasets.named_by(path).number
        return versions

    def attend_to(self, name: str) -> None:
        """Take every step that can be taken now. One schedule's trouble never holds up another."""
        self._next_look.pop(name, None)
        try:
            record = self._advance(name)
        except Exception as error:
            log.warning(
                "a schedule waits", schedule=name, error=str(error), exc_info=not isinstance(error, Refusal)
            )
            return
        if record.HasField("plan"):
            self._next_look[name] = 0
        elif due := due_time(record):
            self._next_look[name] = due.timestamp()

    def _advance(self, name: str) -> ScheduleRecord:
        journals = self._schedules.journals
        while True:
            number, record = journals.last(name)
            record.schedule.ClearField("submission")
            if not exists(record) or not self._step(record):
                return record
            run = record.schedule.last_run
            if not journals.append(name, number + 1, record):
                # The schedule was deleted before its new job was on record, so nobody else can stop that.
                if run.job_id and journals.last(name)[1].deleted:
                    self._jobs.end(run.job_id, "cancelled")
            elif not record.HasField("plan"):
                outcome = word(run, "outcome")
                metrics.RUNS.labels(outcome).inc()
                log.info("run ended", schedule=name, run=run.number, job=run.job_id, outcome=outcome)
                if self._audit and run.job_id:
                    self._audit.add_run(name, record.schedule.map, outcome, run.version)

    def _step(self, record: ScheduleRecord) -> bool:
        """Change `record` by the next step. False if there is none to take yet."""
        run = record.schedule.last_run
        if not record.HasField("plan"):
            return _start_if_due(record) or self._start_if_pushed(record)
        if run.job_id and not self._is_on_record(run.job_id):
            plan_afresh(record)
            return True
        if run.job_id and not self._jobs.has_ended(run.job_id):
            return False
        try:
            if not record.plan.inputs:
                self._choose_inputs(record)
            elif not run.job_id:
                self._start_job(record)
            else:
                self._conclude(record)
        except InputError as error:
            self._fail(record, str(error))
        return True

    def _start_if_pushed(self, record: ScheduleRecord) -> bool:
        """Worked out from the store, so no push is lost with the gateway that took it."""
        if record.schedule.paused or not record.schedule.run_on_push:
            return False
        versions = self.dataset_versions(self._schedules.dataset_paths(record))
        pushed = [path for path, number in versions.items() if number != record.seen_datasets.get(path)]
        if pushed:
            begin_run(record, pb.Run(pushed_datasets=map(dataset_name, pushed)))
        return bool(pushed)

    def _is_on_record(self, job_id: str) -> bool:
        """A store that was restored from a copy may have a run, but not its job."""
        try:
            return self._confirm(job_id)
        except NotFound:
            return False

    def _remap(self, record: ScheduleRecord) -> Remap:
        history = self._maps.history(record.schedule.map, record.plan.map_sequence)
        return Remap(self._schedules.in_full(record), history, self._maps, self._datasets)

    def _choose_inputs(self, record: ScheduleRecord) -> None:
        record.seen_datasets.update(self.dataset_versions(self._schedules.dataset_paths(record)))
        # The map may have been deleted just as this schedule was being created.
        self._maps.create(record.schedule.map, _actor(record))
        record.plan.map_sequence = len(self._maps.history(record.schedule.map).events)
        remap = self._remap(record)
        inputs = remap.current_inputs()
        if same := remap.repeated(inputs):
            message = f"the inputs are those of version {same.number}, which is {word(same, 'state')}."
            if same.state in (maps_pb2.VERSION_STATE_HELD, maps_pb2.VERSION_STATE_DECLINED):
                message += f" The gate held it because {_because(same)}"
                end_run(record, pb.RUN_OUTCOME_HELD, same.number, message)
            else:
                end_run(record, pb.RUN_OUTCOME_UNCHANGED, same.number, message)
        else:
            record.plan.inputs.extend(inputs)

    def _start_job(self, record: ScheduleRecord) -> None:
        schedule, run = record.schedule, record.schedule.last_run
        call = self._remap(record).call(list(record.plan.inputs), self._jobs)
        labels = {"schedule": schedule.name, "run": str(run.number), "map": schedule.map}
        title = f"{schedule.name}, run {run.number}"
        try:
            run.job_id = self._jobs.create(
                call, "map", title, record.plan.request_id, _actor(record), labels
            ).id
        except Conflict:  # A gateway of another release built the job differently.
            plan_afresh(record)

    def _conclude(self, record: ScheduleRecord) -> None:
        job, plan = self._jobs.get(record.schedule.last_run.job_id), record.plan
        if job.state != job_pb2.JOB_STATE_SUCCEEDED:
            if (self._jobs.ending(job.id) or {}).get("store_refused") and not record.schedule.paused:
                # The inputs are not at fault, and the next tick may be a year away.
                soon = now() + self._rerun_after
                record.schedule.next_run_time.FromDatetime(min(soon, due_time(record) or soon))
            return self._fail(record, job.error.message or f"its job {job.id} was cancelled.")

        def decide(history: History) -> MapRecord | None:
            if history.last_release > plan.map_sequence:
                return None
            version = self._remap(record).version(history.latest + 1, list(plan.inputs), job)
            event = maps_pb2.MapEvent(version=version.number, actor=_actor(record))
            if version.held_reasons:
                event.kind, event.reason = maps_pb2.MAP_EVENT_KIND_HELD, _because(version)
            else:
                event.kind, event.live_version = maps_pb2.MAP_EVENT_KIND_PUBLISHED, version.number
            return MapRecord(event=event, version=version)

        return _settle(record, self._maps.record(record.schedule.map, plan.request_id, decide))

    def _fail(self, record: ScheduleRecord, reason: str) -> None:
        event = maps_pb2.MapEvent(kind=maps_pb2.MAP_EVENT_KIND_FAILED, actor=_actor(record), reason=reason)
        name, request_id = record.schedule.map, record.plan.request_id
        _settle(record, self._maps.record(name, request_id, lambda _: MapRecord(event=event)))


def _start_if_due(record: ScheduleRecord) -> bool:
    if (due := due_time(record)) is None or due > now():
        return False
    begin_run(record, pb.Run(tick_time=record.schedule.next_run_time))
    await_next_tick(record.schedule)
    return True


def _because(version: maps_pb2.MapVersion) -> str:
    return "; ".join(version.held_reasons) + "."


def _settle(record: ScheduleRecord, event: maps_pb2.MapEvent | None) -> None:
    """With no event, the run was judged against a version that is no longer live, and must be again."""
    if event:
        end_run(record, _OUTCOMES[event.kind], event.version, event.reason)
    else:
        plan_afresh(record)


def _actor(record: ScheduleRecord) -> str:
    return f"schedule {record.schedule.name}"
