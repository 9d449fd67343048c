"""How tasks and events travel: what the services ask of a broker, and one that needs no server."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from threading import Event, Lock
from typing import Protocol

from floodprone.api.queue_pb2 import DeadLetter
from floodprone.tasks.task import STAGES, Lane, Stage
from floodprone_services.runtime import metrics
from floodprone_services.runtime.logs import log

EVENTS = "events"
DEAD = "dead"
LANES: tuple[Lane, ...] = ("short", "long")
DEAD_LETTER_BYTES = 1 << 18

Then = Callable[[], None]
Deliver = Callable[[bytes, Then], None]
"""Takes a message, and what to call, from any thread, once it is dealt with. It must not block."""


def nothing() -> None:
    pass


def task_topic(stage: Stage, lane: Lane) -> str:
    return f"{stage}.{lane}"


TASK_TOPICS = {task_topic(stage, lane): (stage, lane) for stage in STAGES for lane in LANES}


@dataclass(frozen=True)
class Member:
    """A process that consumes a topic: how many tasks it runs at once, and with which code."""

    name: str
    slots: int = 1
    version: str = ""
    partitions: tuple[int, ...] = ()


class Broker(Protocol):
    def send(self, topic: str, message: bytes, partition: int = 0, then: Then = nothing) -> None:
        """Send if possible, and call `then`, from any thread, once the broker has answered.

        A failure is only logged, since the gateway finds what was lost.
        """

    def consume(
        self, topic: str, member: Member, deliver: Deliver, stop: Event, holding: Callable[[bool], None]
    ) -> None:
        """Deliver until `stop`, at least once each. `holding` is told whether any partition is ours."""

    def members(self) -> dict[str, list[Member]]:
        """The consumers of each task topic. A topic whose partitions are changing hands is left out."""

    def keep_offsets(self) -> list[str]:
        """Keep the broker from forgetting how far lanes with no worker had got. Gives those topics."""

    def check(self) -> None:
        """Make again whatever the broker has lost. Raises `Unavailable` if it cannot be used."""

    def close(self) -> None: ...


def bury(broker: Broker, topic: str, message: bytes, kind: str, reason: str, then: Then = nothing) -> None:
    """Move a message to the dead-letter topic."""
    log.error("dead letter", topic=topic, reason=reason)
    metrics.DEAD_LETTERS.labels(kind).inc()
    letter = DeadLetter(topic=topic, reason=reason, content=message[:DEAD_LETTER_BYTES])
    broker.send(DEAD, letter.SerializeToString(), then=then)


class MemoryBroker:
    """Queues within one process, for `floodprone-service all`."""

    def __init__(self) -> None:
        self._queues: dict[str, SimpleQueue[bytes]] = {name: SimpleQueue() for name in (*TASK_TOPICS, EVENTS)}
        self._members: defaultdict[str, list[Member]] = defaultdict(list)
        self._lock = Lock()

    def send(self, topic: str, message: bytes, partition: int = 0, then: Then = nothing) -> None:
        if topic != DEAD:
            self._queues[topic].put(message)
        then()

    def consume(
        self, topic: str, member: Member, deliver: Deliver, stop: Event, holding: Callable[[bool], None]
    ) -> None:
        with self._lock:
            self._members[topic].append(replace(member, partitions=(0,)))
        holding(True)
        while not stop.is_set():
            with suppress(Empty):
                deliver(self._queues[topic].get(timeout=0.5), nothing)

    def members(self) -> dict[str, list[Member]]:
        with self._lock:
            return {topic: list(self._members[topic]) for topic in TASK_TOPICS}

    def keep_offsets(self) -> list[str]:
        return []

    def check(self) -> None:
        """Queues in memory cannot fail."""

    def close(self) -> None:
        """There is nothing to flush: the store holds every job."""
