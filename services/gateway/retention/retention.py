"""What the store must keep, and the rounds of marking and sweeping that remove the rest."""

import time
from collections.abc import Iterable
from itertools import pairwise

from grpc import ServicerContext

from floodprone.api import job_pb2, retention_pb2_grpc
from floodprone.api import retention_pb2 as pb
from floodprone.api.journal_pb2 import RetentionRecord
from floodprone.store.records import Store
from floodprone.tasks import sweeping
from floodprone_services.gateway import metrics
from floodprone_services.gateway.datasets.datasets import Datasets
from floodprone_services.gateway.journal import Journals
from floodprone_services.gateway.maps.maps import Maps
from floodprone_services.gateway.retention.job_needs import JobNeeds
from floodprone_services.gateway.schedules.schedules import Schedules
from floodprone_services.runtime.errors import NotReady, StoreFull
from floodprone_services.runtime.jobs import Jobs
from floodprone_services.runtime.logs import log
from floodprone_services.runtime.security import audit
from floodprone_services.runtime.security.access import needs
from floodprone_services.runtime.settings import Settings
from floodprone_services.runtime.storage.s3 import check_store

DAY_SECONDS = 86_400
CHORE_SECONDS, STEP_SECONDS = 60, 600
# What is removed at a time from a store that is too full for a round.
ROOM_BYTES = 256 << 20
# Far longer than any step, since two at once could remove a blob that a job had pinned.
CLAIM_SECONDS = 6 * 3600
_JOURNAL = "retention"


class Retention:
    def __init__(
        self,
        store: Store,
        jobs: Jobs,
        settings: Settings,
        datasets: Datasets,
        maps: Maps,
        schedules: Schedules,
    ) -> None:
        self._store, self._jobs, self._settings = store, jobs, settings
        self._datasets, self._maps, self._schedules = datasets, maps, schedules
        self._journals = Journals(store, "round", RetentionRecord)
        self._needs = JobNeeds(store, jobs)
        self._release: tuple[int, RetentionRecord] | None = None
        self._not_before = 0.0

    def read_new_jobs(self) -> None:
        self._needs.read_new(time.time() - self._settings.cache_days * DAY_SECONDS)

    def dry_run(self, now: float) -> pb.RetentionReport:
        wanted, expired = self._survey(now)
        return _report(pb.RETENTION_STEP_DRY_RUN, expired, sweeping.find_garbage(wanted, now))

    def step_if_due(self) -> None:
        """A round a day or after a refused job, and room whenever the store is full."""
        record, now = self._journals.last(_JOURNAL)[1], time.time()
        due = record.report.step == pb.RETENTION_STEP_MARKED or now > record.time.seconds + DAY_SECONDS
        # A store with no room for a raster may still take the probe.
        refused = self._jobs.last_refused > record.time.seconds + 1
        if now >= self._not_before and (due or refused or self._is_full()):
            self._not_before = now + STEP_SECONDS
            self.step(now)

    def _is_full(self) -> bool:
        try:
            check_store(self._store)
        except StoreFull:
            return True
        return False

    def step(self, now: float) -> pb.RetentionReport:
        """In a full store, making room is the whole step."""
        removed = sweeping.Garbage([], [])
        while self._is_full() and self._make_room(now, removed):
            pass
        if removed.results or removed.blobs:
            return _report(pb.RETENTION_STEP_SWEPT, [], removed)
        try:
            self._release_claim()
            return self._claimed_step(now)
        except NotReady:
            raise
        except Exception:
            metrics.RETENTION_FAILURES.inc()
            raise

    def _make_room(self, now: float, removed: sweeping.Garbage) -> bool:
        """Add what goes to `removed`. False if nothing can."""
        wanted, expired = self._survey(now)
        self._remove_expired(expired, now)
        gone = sweeping.remove_unmarked(wanted, sweeping.find_garbage(wanted, now), ROOM_BYTES)
        removed.results.extend(gone.results)
        removed.blobs.extend(gone.blobs)
        metrics.REMOVED_BYTES.inc(size := sum(entry.size for entry in gone.blobs))
        log.warning("the store is full", removed_results=len(gone.results), removed_bytes=size)
        return bool(expired or gone.results or gone.blobs)

    def _release_claim(self) -> None:
        """One that the store did not take is tried again at the next step."""
        if release := self._release:
            self._journals.append(_JOURNAL, *release)
            self._release = None

    def _claimed_step(self, now: float) -> pb.RetentionReport:
        number, record = self._journals.last(_JOURNAL)
        report = record.report
        if marked := report.step == pb.RETENTION_STEP_MARKED:
            awaited = sorted(set(report.awaited_jobs).intersection(self._jobs.open_ids()))
            if awaited or now < report.sweep_time.ToNanoseconds() / 1e9:
                return pb.RetentionReport(
                    step=pb.RETENTION_STEP_WAITING, sweep_time=report.sweep_time, awaited_jobs=awaited
                )
        claimed = now < record.claim_expire_time.seconds
        record.claim_expire_time.FromSeconds(int(now + CLAIM_SECONDS))
        if claimed or not self._journals.append(_JOURNAL, number + 1, record):
            raise NotReady("a gateway is taking a step of retention just now. Try again later.")
        try:
            report.CopyFrom(self._sweep(now) if marked else self._mark(now))
            record.time.FromSeconds(int(now))
        finally:
            record.ClearField("claim_expire_time")
            self._release = number + 2, record
            self._release_claim()
        log.info(
            "swept" if marked else "marked", jobs=report.jobs, blobs=report.blobs, bytes=report.blob_bytes
        )
        return report

    def _mark(self, now: float) -> pb.RetentionReport:
        wanted, expired = self._survey(now)
        garbage = sweeping.find_garbage(wanted, now)
        self._remove_expired(expired, now)
        sweeping.mark(self._store, garbage)
        report = _report(pb.RETENTION_STEP_MARKED, expired, garbage)
        # Only a job that is open now can have come by a marked blob without pinning it.
        report.awaited_jobs.extend(self._jobs.open_ids())
        report.sweep_time.FromNanoseconds(int((time.time() + self._settings.retention_wait_seconds) * 1e9))
        return report

    def _remove_expired(self, job_ids: list[str], now: float) -> None:
        for job_id in job_ids:
            self._jobs.remove(job_id)
        old = audit.batches_before(self._store, now - self._settings.audit_days * DAY_SECONDS)
        sweeping.in_threads(self._store.delete, old)

    def _sweep(self, now: float) -> pb.RetentionReport:
        wanted, _ = self._survey(now, expiring=False)
        report = _report(pb.RETENTION_STEP_SWEPT, [], sweeping.Garbage([], sweeping.sweep(wanted)))
        metrics.REMOVED_BYTES.inc(report.blob_bytes)
        return report

    def _survey(self, now: float, expiring: bool = True) -> tuple[sweeping.Wanted, list[str]]:
        """What is wanted, and the jobs that have expired. Only a marking step removes jobs."""
        wanted, days = sweeping.Wanted(self._store), self._settings.keep_days
        kept_since = -float("inf") if days is None else now - days * DAY_SECONDS
        reusable_since = now - self._settings.cache_days * DAY_SECONDS
        # In this order, a job that passes from a schedule to its map meanwhile is seen in one of them.
        running = self._keep_schedules(wanted)
        published, current = self._keep_maps()
        self._keep_datasets(wanted, kept_since)
        expired, jobs, graphs = [], self._needs.files(list(self._jobs.ids())), set()
        for job_id, files in jobs.items():
            if expiring and files.finished < kept_since and job_id not in running | published:
                expired.append(job_id)
                continue
            wanted.add(files.wanted)
            if (files.finished >= reusable_since or job_id in current) and files.graph not in graphs:
                graphs.add(files.graph)
                wanted.add(self._needs.results(job_id, files))
        self._needs.keep_only(jobs, reusable_since, current)
        if wanted.lost:
            log.error("blobs are lost", count=len(wanted.lost), keys=sorted(wanted.lost)[:20])
        return wanted, expired

    def _keep_schedules(self, wanted: sweeping.Wanted) -> set[str]:
        """Gives the jobs of their latest runs."""
        records = list(self._schedules.among(self._schedules.journals.names()))
        for record in records:
            submission = self._schedules.submission(record)
            paths = self._schedules.dataset_paths(record)
            _keep(wanted, [self._datasets.named_by(path).input for path in paths])
            _keep(wanted, [*submission.inputs.values(), *(given.input for given in record.plan.inputs)])
        return {record.schedule.last_run.job_id for record in records}

    def _keep_maps(self) -> tuple[set[str], set[str]]:
        """The jobs of all versions, which hold their inputs and files, and those that a remap builds on."""
        published, current = set(), set()
        for history in map(self._maps.history, self._maps.journals.names()):
            published |= {version.job_id for version in history.versions.values()}
            if live := history.versions.get(history.live):
                current |= {live.job_id, history.versions[live.model_version].job_id}
        return published, current

    def _keep_datasets(self, wanted: sweeping.Wanted, superseded_since: float) -> None:
        journals = self._datasets.journals
        for name in journals.names():
            versions = [journals.read(name, number + 1) for number in range(journals.length(name))]
            recent = [old for old, new in pairwise(versions) if new.create_time.seconds >= superseded_since]
            _keep(wanted, [version.input for version in (*recent, *versions[-1:])])


def _keep(wanted: sweeping.Wanted, inputs: Iterable[job_pb2.Input]) -> None:
    wanted.digests.update(file.sha256 for given in inputs for file in given.files)


def _report(
    step: "pb.RetentionStep.ValueType", jobs: list[str], garbage: sweeping.Garbage
) -> pb.RetentionReport:
    size = sum(entry.size for entry in garbage.blobs)
    return pb.RetentionReport(
        step=step, jobs=len(jobs), results=len(garbage.results), blobs=len(garbage.blobs), blob_bytes=size
    )


class RetentionService(retention_pb2_grpc.RetentionServiceServicer):
    def __init__(self, retention: Retention) -> None:
        self._retention = retention

    @needs("write")
    def RunRetention(self, request: pb.RunRetentionRequest, context: ServicerContext) -> pb.RetentionReport:
        return (self._retention.dry_run if request.dry_run else self._retention.step)(time.time())
