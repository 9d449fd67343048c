"""Moves jobs forward: follows their graphs, sends the tasks that are ready, and mends what a crash dropped.

The gateway that holds the events topic's one partition does this, and the others stand by. All that it
knows is rebuilt from the store, so a second conductor at the same time only repeats some messages.
"""

import heapq
import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue

from google.protobuf.message import DecodeError

from floodprone.api import queue_pb2
from floodprone.errors import InputError
from floodprone.tasks.codec import dumps
from floodprone.tasks.graph import Ready
from floodprone.tasks.versions import code_versions
from floodprone_services.gateway.jobs.dispatch import Dispatcher, Order
from floodprone_services.gateway.jobs.following import Followed
from floodprone_services.gateway.jobs.refusals import Refusals
from floodprone_services.gateway.jobs.replanning import replanned
from floodprone_services.gateway.jobs.turns import Turns
from floodprone_services.runtime import metrics
from floodprone_services.runtime.errors import NotFound, NotReady, StoreRefused, Unavailable
from floodprone_services.runtime.jobs import JOB_ID
from floodprone_services.runtime.logs import log
from floodprone_services.runtime.node import Node
from floodprone_services.runtime.queues.broker import EVENTS, TASK_TOPICS, Member, bury, task_topic
from floodprone_services.runtime.workers.attempts import Attempts

INLINE_ARGUMENT_BYTES = 1 << 16
TICK_SECONDS = 0.25
# Each new task is looked for in the store, and the first need not wait until the last has been.
ADVANCE_SECONDS = 0.005
PUBLISH_SECONDS = 1.0
PUBLISHED_PER_TICK = 4
STUCK_SECONDS = 120
LONGEST_BACK_OFF = 32
ORPHAN_SECONDS = 3600
KEEP_OFFSETS_SECONDS = 3600


class Conductor:
    """One thread owns all of this state. Other threads put steps in its inbox."""

    def __init__(self, node: Node) -> None:
        self._node, self._settings, self._store, self._jobs = node, node.settings, node.store, node.jobs
        self._inbox: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._later: list[tuple[float, int, Callable[[], object]]] = []
        self._serial = itertools.count()
        self._followed: dict[str, Followed] = {}
        # One job of each is served between any two steps, so that many of them hold up no event.
        self._to_review, self._to_advance = Turns(), Turns()
        self._refused = Refusals(node.jobs)
        self._lanes = {topic: Dispatcher() for topic in TASK_TOPICS}
        self._reconciled = self._ticked = self._surveyed = 0.0
        self._turned = time.monotonic()
        self._sweeper = ThreadPoolExecutor(1, "sweeper")
        node.run(
            partial(node.broker.consume, EVENTS, Member(node.name), self._deliver, node.stopping, self._lead)
        )
        node.run(self._conduct)
        node.every(min(1.0, self._settings.reconcile_seconds), self._survey)
        node.every(self._settings.reconcile_seconds, self._list_open_jobs)
        node.every(self._settings.reconcile_seconds, self._refused.record_all)
        node.every(KEEP_OFFSETS_SECONDS, self._keep_offsets)
        node.check("conductor", self._check)

    def _check(self) -> None:
        if time.monotonic() > self._turned + STUCK_SECONDS:
            raise Unavailable(f"no job has been moved forward for {STUCK_SECONDS} s.")

    def _keep_offsets(self) -> None:
        if self._node.leading:
            log.debug("offsets kept", topics=self._node.broker.keep_offsets())

    def _lead(self, leading: bool) -> None:
        if leading != self._node.leading:
            log.info("leading" if leading else "standing by")
            self._node.leading = leading
            metrics.LEADER.set(leading)
            self._inbox.put(self._start_afresh)

    def _deliver(self, message: bytes, commit: Callable[[], None]) -> None:
        self._inbox.put(partial(self._read, message))
        commit()

    def _survey(self) -> None:
        idle = not self._followed and time.monotonic() < self._surveyed + self._settings.reconcile_seconds
        if self._node.leading and not idle:
            self._surveyed = time.monotonic()
            self._inbox.put(partial(self._regroup, self._node.broker.members()))

    def _list_open_jobs(self) -> None:
        """Not on the conductor's thread, where a long list would hold up every job."""
        if self._node.leading:
            self._inbox.put(partial(self._review_changed, self._jobs.open_ids()))

    def _review_changed(self, open_ids: list[str]) -> None:
        """Catch up with the jobs that began or ended with no event to tell of it."""
        for job_id in sorted(self._followed.keys() ^ open_ids, reverse=True):
            self._to_review.add(job_id, "")

    def _conduct(self) -> None:
        while not self._node.stopping.is_set():
            self._turned = time.monotonic()
            pause = TICK_SECONDS if self._followed else 2 * TICK_SECONDS
            with suppress(Empty):
                self._try(self._inbox.get(block=not (self._to_review or self._to_advance), timeout=pause))
            while self._later and self._later[0][0] <= time.monotonic():
                self._try(heapq.heappop(self._later)[2])
            if self._node.leading:
                self._serve_next(self._to_review, self._review)
                self._serve_next(self._to_advance, self._advance)
                try:
                    self._dispatch()
                    self._tick()
                except Unavailable as error:
                    log.warning("the conductor waits", error=str(error))

    def _serve_next(self, turns: Turns, step: Callable[[str], object]) -> None:
        if job_id := next(iter(turns), None):
            turns.served(job_id)
            turns.discard(job_id)
            self._try(partial(step, job_id))

    def _try(self, step: Callable[[], object]) -> None:
        try:
            if self._node.leading or step == self._start_afresh:
                step()
        except Unavailable as error:
            log.warning("the conductor waits", error=str(error))
            self._after(self._settings.retry_seconds, step)

    def _after(self, seconds: float, step: Callable[[], object]) -> None:
        heapq.heappush(self._later, (time.monotonic() + seconds, next(self._serial), step))

    def _start_afresh(self) -> None:
        for job_id in self._followed:
            self._jobs.release(job_id)
        self._to_review, self._to_advance = Turns(), Turns()
        self._followed, self._later, self._reconciled = {}, [], 0.0
        self._lanes = {topic: Dispatcher() for topic in TASK_TOPICS}
        self._measure()
        if self._node.leading:
            self._list_open_jobs()
            self._regroup(self._node.broker.members())

    def _regroup(self, members: dict[str, list[Member]]) -> None:
        for topic, workers in members.items():
            self._lanes[topic].regroup(workers)

    def _read(self, message: bytes) -> None:
        event = queue_pb2.Event()
        with suppress(DecodeError):
            event = queue_pb2.Event.FromString(message)
        if not JOB_ID.fullmatch(event.job_id):
            bury(self._node.broker, EVENTS, message, "unreadable", "not an event")
        elif event.kind == queue_pb2.EVENT_KIND_JOB_CHANGED:
            self._review(event.job_id)
        elif event.kind == queue_pb2.EVENT_KIND_TASK_DONE:
            self._adopt(event.key)
        elif event.kind == queue_pb2.EVENT_KIND_STORE_REFUSED:
            self._refuse(event.job_id, event.reason)
        elif order := next(
            (lane.sent[event.key] for lane in self._lanes.values() if event.key in lane.sent), None
        ):
            if event.kind == queue_pb2.EVENT_KIND_TASK_HELD:
                order.worker, order.held = event.worker, True
            elif event.kind == queue_pb2.EVENT_KIND_TASK_RETURNED:
                del self._lane(order.ready).sent[event.key]
                self._after(event.delay_seconds, partial(self._queue_again, order.ready, order))

    def _lane(self, ready: Ready) -> Dispatcher:
        return self._lanes[task_topic(ready.stage, ready.lane)]

    @contextmanager
    def _contained(self, job_id: str) -> Iterator[None]:
        """A job whose records cannot be followed fails alone."""
        try:
            yield
        except StoreRefused as error:
            self._refuse(job_id, str(error))
        except Unavailable:
            raise
        except NotReady as error:
            log.warning("job left to a newer gateway", job=job_id, error=str(error))
        except Exception as error:
            log.exception("job cannot be followed", job=job_id)
            self._jobs.fail(job_id, f"the gateway cannot follow this job ({type(error).__name__}: {error}).")
            self._forget(job_id)

    def _refuse(self, job_id: str, reason: str) -> None:
        if job_id in self._followed:
            self._drop(job_id)
            self._refused.add(job_id, reason)

    def _review(self, job_id: str) -> None:
        """Follow a job that is new, or forget one that has ended."""
        if job_id in self._refused:
            return None
        marker = f"open/{job_id}.json"
        if self._jobs.has_ended(job_id):
            self._store.delete(marker)
            return self._forget(job_id)
        with self._contained(job_id):
            if job_id not in self._followed:
                try:
                    record = self._jobs.record(job_id)
                except NotFound:
                    # Its creator is between its two writes, or died there.
                    if (entry := self._store.stat(marker)) and entry.modified < time.time() - ORPHAN_SECONDS:
                        self._store.delete(marker)
                    return None
                self._followed[job_id] = Followed(record, self._store, record["versions"])
            self._to_advance.add(job_id, self._followed[job_id].owner)
        return None

    def _adopt(self, key: str) -> None:
        """Hand a task's result, if it has one, to every job that waits for it."""
        waiting = [job for job in self._followed.values() if key in job.graph.pending]
        for job in waiting:
            with self._contained(job.id):
                if not job.graph.adopt(key):
                    return
        for lane in self._lanes.values():
            lane.sent.pop(key, None)
        for job in waiting:
            self._to_advance.add(job.id, job.owner)

    def _advance(self, job_id: str) -> None:
        if (job := self._followed.get(job_id)) is None:
            return
        with self._contained(job.id):
            for ready in job.graph.advance(ADVANCE_SECONDS):
                self._lane(ready).add(Order(job.id, ready, time.monotonic(), job.owner))
            if job.graph.busy:
                self._to_advance.add(job.id, job.owner)
            elif job.graph.done:
                ending = {"value": job.graph.value, "stages": job.stages(), "versions": job.versions}
                if job.versions != job.first_versions:
                    ending["root"] = job.root
                self._jobs.end(job.id, "succeeded", ending)
                self._drop(job.id)

    def _forget(self, job_id: str) -> None:
        self._drop(job_id)
        self._jobs.release(job_id)
        self._sweeper.submit(self._sweep, job_id)

    def _drop(self, job_id: str) -> None:
        job = self._followed.pop(job_id, None)
        for lane in self._lanes.values():
            lane.drop(job_id)
        # Other jobs may have been counting on this one's runs of the tasks that they share.
        for ready in job.graph.pending.values() if job else ():
            self._queue_again(ready)

    def _sweep(self, job_id: str) -> None:
        for folder in ("progress", "attempts"):
            for entry in self._store.entries(f"{folder}/{job_id}/"):
                self._store.delete(entry.key)

    def _queue_again(self, ready: Ready, earlier: Order | None = None) -> None:
        """Queue a task for one of the jobs that need it: the one that had it, if that is still open."""
        waiting = [job for job in self._followed.values() if ready.key in job.graph.pending]
        if earlier and self._followed.get(earlier.job_id) in waiting:
            self._lane(ready).add(earlier, first=True)
        elif waiting:
            self._lane(ready).add(Order(waiting[0].id, ready, time.monotonic(), waiting[0].owner), first=True)

    def _dispatch(self) -> None:
        def needed(order: Order) -> bool:
            return order.ready.key in self._followed[order.job_id].graph.pending

        for topic, lane in self._lanes.items():
            for order in lane.assign(needed):
                # A task that waits for a slot looks the same as one that was lost, hence the back-off.
                patience = self._settings.lease_seconds * min(2**order.sends, LONGEST_BACK_OFF)
                order.check_at = time.monotonic() + patience
                ready, arguments = order.ready, dumps(order.ready.arguments)
                message = queue_pb2.TaskOrder(
                    job_id=order.job_id, key=ready.key, kind=ready.kind, version=ready.version
                )
                if len(arguments) <= INLINE_ARGUMENT_BYTES:
                    message.arguments_json = arguments
                else:
                    try:
                        message.arguments_sha256 = self._store.put_bytes(arguments).digest
                    except StoreRefused as error:
                        self._inbox.put(partial(self._refuse, order.job_id, str(error)))
                        continue
                self._node.broker.send(topic, message.SerializeToString(), order.partition)

    def _tick(self) -> None:
        if time.monotonic() < self._ticked + TICK_SECONDS:
            return
        if time.monotonic() > self._reconciled + self._settings.reconcile_seconds:
            self._reconcile()
            self._reconciled = time.monotonic()
        self._mind_versions()
        for job in list(self._followed.values()):
            with self._contained(job.id):
                self._jobs.live[job.id] = job.progress()
        with suppress(StoreRefused):  # A job can do without it, and may end before it needs to write.
            self._publish()
        self._measure()
        self._ticked = time.monotonic()

    def _reconcile(self) -> None:
        """Find in the store what no event told of: results, and tasks that nobody has."""
        for lane in self._lanes.values():
            for key, order in list(lane.sent.items()):
                if order.check_at > time.monotonic():
                    continue
                history = Attempts(self._store, order.job_id, key, self._settings.lease_seconds).history()
                self._adopt(key)
                if history.holder:
                    order.worker, order.held = history.holder, True
                    continue
                self._review(order.job_id)  # Whoever ended it may have died before saying so.
                if lane.sent.pop(key, None):
                    log.info("task sent again", job=order.job_id, task=order.ready.kind)
                    order.sends = 0 if history.count else order.sends + 1
                    self._queue_again(order.ready, order)

    def _mind_versions(self) -> None:
        """Say which jobs lack a worker, and move those whose code has been retired to this gateway's."""
        current, now = code_versions(), time.monotonic()
        lacking = {job_id: topic for topic, lane in self._lanes.items() for job_id in lane.unserved()}
        for job in list(self._followed.values()):
            if job.id not in lacking:
                job.unserved_since, job.waiting_for = None, ""
                continue
            job.unserved_since = job.unserved_since or now
            if now < job.unserved_since + self._settings.session_seconds:
                continue
            stage, lane = TASK_TOPICS[lacking[job.id]]
            job.waiting_for = f"a {stage} worker in the {lane} lane, with code version {job.versions[stage]}"
            if any(member.version == current[stage] for member in self._lanes[lacking[job.id]].members):
                with self._contained(job.id):
                    self._move(job.id)

    def _move(self, job_id: str) -> None:
        try:
            record = replanned(self._jobs.record(job_id), self._store)
        except InputError as error:
            self._jobs.fail(job_id, str(error), in_input=True)
            return self._forget(job_id)
        log.info("job moved to the current code", job=job_id)
        moved = Followed(record, self._store, code_versions())
        self._drop(job_id)
        self._followed[job_id] = moved
        return self._to_advance.add(job_id, moved.owner)

    def _publish(self) -> None:
        """Store the progress of a few jobs, those that have waited longest, for other gateways to show."""
        live, due = self._jobs.live, time.monotonic() - PUBLISH_SECONDS
        changed = [job for job in self._followed.values() if live.get(job.id, job.published) != job.published]
        for job in heapq.nsmallest(PUBLISHED_PER_TICK, changed, key=lambda job: job.published_at):
            if job.published_at < due and (progress := live.get(job.id)):
                job.published_key = self._jobs.publish_progress(job.id, progress, job.published_key)
                job.published, job.published_at = progress, time.monotonic()

    def _measure(self) -> None:
        now = time.monotonic()
        metrics.JOBS_OPEN.set(len(self._followed))
        for topic, lane in self._lanes.items():
            queued, labels = lane.queued(), TASK_TOPICS[topic]
            metrics.QUEUE_TASKS.labels(*labels).set(len(queued))
            metrics.QUEUE_LAG.labels(*labels).set(now - min((order.since for order in queued), default=now))
            metrics.WORKER_SLOTS.labels(*labels).set(sum(member.slots for member in lane.members))
