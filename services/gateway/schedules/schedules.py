"""Schedules in the store. Each record holds the whole of a schedule's state, with its latest run."""

import hashlib
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import lru_cache

from floodprone.api import job_pb2
from floodprone.api import schedules_pb2 as pb
from floodprone.api.journal_pb2 import RunPlan, ScheduleRecord
from floodprone.recipe.loading import parse_recipe
from floodprone.store.records import Store
from floodprone_services.gateway.journal import Journals, copy, now
from floodprone_services.gateway.schedules.cron import next_tick
from floodprone_services.runtime import records
from floodprone_services.runtime.errors import Conflict, NotReady
from floodprone_services.runtime.paging import page_size, page_start
from floodprone_services.runtime.recipes import datasets_in

# A run in progress has to start again if one of these changes.
RUN_SETTINGS = ("mode", "gate", "submission", "require_approval")
EDITABLE = ("cron", "time_zone", "run_on_push", *RUN_SETTINGS)


def exists(record: ScheduleRecord) -> bool:
    return bool(record.created_by) and not record.deleted


def due_time(record: ScheduleRecord) -> datetime | None:
    """The earliest tick that no run has served. It may be past."""
    schedule = record.schedule
    return schedule.next_run_time.ToDatetime(UTC) if schedule.HasField("next_run_time") else None


def await_next_tick(schedule: pb.Schedule) -> None:
    """Counted from now, so that all the ticks missed so far are served together."""
    schedule.ClearField("next_run_time")
    if schedule.cron:
        tick = next_tick(schedule.cron, schedule.time_zone, now())  # Refuses a bad line, even while paused.
        if not schedule.paused:
            schedule.next_run_time.FromDatetime(tick)


def differing(first: pb.Schedule, second: pb.Schedule) -> list[str]:
    return [field for field in ("map", *EDITABLE) if getattr(first, field) != getattr(second, field)]


@lru_cache(1024)
def dataset_paths(recipe_yaml: str) -> tuple[str, ...]:
    return datasets_in(parse_recipe(recipe_yaml))


def plan_afresh(record: ScheduleRecord) -> None:
    record.plan.CopyFrom(RunPlan(request_id=str(uuid.uuid4())))
    record.schedule.last_run.job_id = ""


def begin_run(record: ScheduleRecord, run: pb.Run, request_id: str = "") -> None:
    schedule = record.schedule
    run.schedule, run.number, run.outcome = (
        schedule.name,
        schedule.last_run.number + 1,
        pb.RUN_OUTCOME_RUNNING,
    )
    run.start_time.FromDatetime(now())
    schedule.last_run.CopyFrom(run)
    record.request_id = request_id
    plan_afresh(record)


def end_run(record: ScheduleRecord, outcome: "pb.RunOutcome.ValueType", version: int, message: str) -> None:
    run = record.schedule.last_run
    run.outcome, run.version, run.message = outcome, version, message
    run.end_time.FromDatetime(now())
    record.failing = outcome == pb.RUN_OUTCOME_FAILED
    record.ClearField("plan")


class Schedules:
    def __init__(self, store: Store) -> None:
        self.journals, self._store = Journals(store, "schedule", ScheduleRecord), store

    def get(self, name: str) -> ScheduleRecord:
        return self._change(name, lambda record: False)

    def among(self, names: list[str]) -> Iterator[ScheduleRecord]:
        return (record for _, record in map(self.journals.last, names) if exists(record))

    def submission(self, record: ScheduleRecord) -> job_pb2.Submission:
        return self.journals.read(
            record.schedule.name, record.edited_by or record.created_by
        ).schedule.submission

    def dataset_paths(self, record: ScheduleRecord) -> tuple[str, ...]:
        return dataset_paths(self.submission(record).recipe_yaml)

    def in_full(self, record: ScheduleRecord) -> pb.Schedule:
        schedule = copy(record.schedule)
        schedule.submission.CopyFrom(self.submission(record))
        return schedule

    def create(self, schedule: pb.Schedule, seen_datasets: dict[str, int]) -> ScheduleRecord:
        def define(number: int, record: ScheduleRecord) -> bool:
            if not exists(record):
                record.CopyFrom(
                    ScheduleRecord(schedule=schedule, created_by=number, seen_datasets=seen_datasets)
                )
                return True
            if other := differing(self.in_full(record), schedule):
                raise Conflict(
                    f"the schedule '{schedule.name}' exists with another {other[0]}. Change it with "
                    "`floodprone schedules edit`, or delete it first: its map stays."
                )
            return False

        return self.journals.change(schedule.name, define)

    def update(
        self, name: str, revise: Callable[[pb.Schedule], dict[str, int]]
    ) -> tuple[ScheduleRecord, str]:
        """`revise` edits the schedule, and gives its datasets' versions. Also gives any job left unwanted."""
        unwanted = ""

        def edit(number: int, record: ScheduleRecord) -> bool:
            nonlocal unwanted
            if not exists(record):
                raise self.journals.unknown(name)
            before, after, unwanted = self.in_full(record), self.in_full(record), ""
            seen = revise(after)
            changed = set(differing(before, after))
            if changed & {"cron", "time_zone"}:
                await_next_tick(after)
            if "submission" in changed:
                record.edited_by = number
            else:
                after.ClearField("submission")
            record.schedule.CopyFrom(after)
            # A push that no run has served yet still counts, unless pushes counted for nothing till now.
            if before.run_on_push:
                seen |= {path: version for path, version in record.seen_datasets.items() if path in seen}
            record.seen_datasets.update(seen)
            if record.HasField("plan") and changed.intersection(RUN_SETTINGS):
                unwanted = record.schedule.last_run.job_id
                plan_afresh(record)
            return bool(changed)

        return self.journals.change(name, edit), unwanted

    def _change(self, name: str, edit: Callable[[ScheduleRecord], bool]) -> ScheduleRecord:
        def edit_existing(_: int, record: ScheduleRecord) -> bool:
            if not exists(record):
                raise self.journals.unknown(name)
            record.schedule.ClearField("submission")
            return edit(record)

        return self.journals.change(name, edit_existing)

    def set_paused(self, name: str, paused: bool) -> ScheduleRecord:
        def edit(record: ScheduleRecord) -> bool:
            schedule = record.schedule
            if schedule.paused == paused:
                return False
            schedule.paused = paused
            await_next_tick(schedule)
            return True

        return self._change(name, edit)

    def delete(self, name: str) -> ScheduleRecord:
        def edit(record: ScheduleRecord) -> bool:
            if record.HasField("plan"):
                end_run(record, pb.RUN_OUTCOME_FAILED, 0, "the schedule was deleted.")
            record.deleted = True
            record.schedule.ClearField("next_run_time")
            return True

        return self._change(name, edit)

    def run_now(self, name: str, requester: str, request_id: str) -> None:
        def edit(record: ScheduleRecord) -> bool:
            if self.requested(name, request_id):
                return False
            if record.HasField("plan"):
                number = record.schedule.last_run.number
                raise NotReady(f"run {number} of '{name}' is still in progress. Wait for it to end.")
            begin_run(record, pb.Run(requester=requester), request_id)
            return True

        self._change(name, edit)

    def requested(self, name: str, request_id: str) -> pb.Run | None:
        """The run that a request started, as it now stands."""
        length, run = self.journals.length(name), None
        # The first asking notes where the journal had got to, so that no later one reads further back.
        key = f"schedules/requests/{name}/{hashlib.sha256(request_id.encode()).hexdigest()}.json"
        while (first := records.read(self._store, key)) is None:
            if records.write(self._store, key, {"after": length}):
                return None
        for number in range(first["after"] + 1, length + 1):
            record = self.journals.read(name, number)
            if record.request_id == request_id:
                run = record.schedule.last_run
            elif run:
                break
        return run

    def runs(self, name: str, size: int, token: str) -> tuple[list[pb.Run], str]:
        """A page of runs, each as its last record has it."""
        first, last, wanted = self.get(name).created_by, self.journals.length(name), page_size(size)
        runs: list[pb.Run] = []
        for number in range(min(page_start(token, last), last), first, -1):
            run = self.journals.read(name, number).schedule.last_run
            if run.number and (not runs or run.number != runs[-1].number):
                if len(runs) == wanted:
                    return runs, str(number)
                runs.append(run)
        return runs, ""
