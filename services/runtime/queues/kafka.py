"""The broker on Apache Kafka. Each topic has one consumer group, of the same name."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from threading import Event, Lock
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.errors import GroupIdNotFoundError, KafkaError, TopicAlreadyExistsError
from kafka.structs import OffsetAndMetadata

from floodprone_services.runtime.errors import Unavailable
from floodprone_services.runtime.logs import log
from floodprone_services.runtime.queues.broker import (
    DEAD,
    EVENTS,
    TASK_TOPICS,
    Deliver,
    Member,
    Then,
    nothing,
)
from floodprone_services.runtime.settings import Settings

POLL_MS = 1000
COMMIT_SECONDS = 5
JOIN_SECONDS = 30
STUCK_SECONDS = 60


class KafkaBroker:
    def __init__(self, settings: Settings) -> None:
        """Connect and make the topics, or raise `Unavailable`."""
        self._settings, self._connection = settings, connection_settings(settings)
        self._admin: KafkaAdminClient | None = None
        self._admin_lock = Lock()
        self._consumer_fault, self._consumer_failed = "", -math.inf
        self._polled: dict[str, float] = {}
        with self._administering() as admin:
            self._topic_ids = self._make_topics(admin)
            self._producer = self._new_producer()

    @contextmanager
    def _administering(self) -> Iterator[KafkaAdminClient]:
        """The client remembers each group's coordinator for ever, so any error gets it replaced."""
        with self._admin_lock:
            try:
                self._admin = self._admin or KafkaAdminClient(**self._connection, request_timeout_ms=15_000)
                yield self._admin
            except KafkaError as error:
                if self._admin:
                    self._admin.close()
                self._admin = None
                raise Unavailable(f"Kafka at {self._settings.kafka} cannot be used ({error}).") from None

    def _new_producer(self) -> KafkaProducer:
        return KafkaProducer(
            **self._connection,
            allow_auto_create_topics=False,
            max_block_ms=2000,
            metrics_enabled=False,
            # The work is idempotent itself, so Kafka's sequence numbers would add only ways to fail.
            enable_idempotence=False,
        )

    def _named(self, topic: str) -> str:
        return f"{self._settings.topic_prefix}.{topic}"

    def _make_topics(self, admin: KafkaAdminClient) -> dict[str, object]:
        """Gives each topic's id, which is new whenever the topic is, whoever made it."""
        counts = dict.fromkeys(TASK_TOPICS, self._settings.partitions) | {EVENTS: 1, DEAD: 1}
        partitions = {self._named(topic): count for topic, count in counts.items()}

        def ids() -> dict[str, object]:
            described = admin.describe_topics(list(partitions))
            return {topic["name"]: topic.get("topic_id") for topic in described if not topic["error_code"]}

        if (present := ids()).keys() == partitions.keys():
            return present
        missing = {
            name: {"num_partitions": count, "replication_factor": self._settings.replication or -1}
            for name, count in partitions.items()
            if name not in present
        }
        with suppress(TopicAlreadyExistsError):
            admin.create_topics(missing)
        admin.wait_for_topics(list(missing))
        return ids()

    def check(self) -> None:
        with self._administering() as admin:
            if (ids := self._make_topics(admin)) != self._topic_ids:
                # The clients' offsets and leader epochs are those of topics that are gone.
                log.warning("the topics were made again")
                stale, self._producer, self._topic_ids = self._producer, self._new_producer(), ids
                stale.close(timeout=0)
        if time.monotonic() < self._consumer_failed + self._settings.session_seconds:
            raise Unavailable(f"Kafka's topics cannot be read ({self._consumer_fault}).")
        for topic, polled in self._polled.copy().items():
            if time.monotonic() > polled + STUCK_SECONDS:
                raise Unavailable(f"the consumer of {topic} has hung for {STUCK_SECONDS} s.")

    def send(self, topic: str, message: bytes, partition: int = 0, then: Then = nothing) -> None:
        def answered(outcome: object) -> None:
            if isinstance(outcome, BaseException):
                log.warning("message not sent", topic=topic, error=str(outcome))
            then()

        try:
            self._producer.send(self._named(topic), message, partition=partition).add_both(answered)
        except KafkaError as error:
            answered(error)

    def consume(
        self, topic: str, member: Member, deliver: Deliver, stop: Event, holding: Callable[[bool], None]
    ) -> None:
        while not stop.is_set():
            try:
                self._consume_present_topic(topic, member, deliver, stop, holding)
            except KafkaError as error:
                log.warning("consumer restarts", topic=topic, error=str(error))
                self._consumer_fault, self._consumer_failed = str(error), time.monotonic()
            if not stop.is_set():
                holding(False)
                stop.wait(1)

    def _consume_present_topic(
        self, topic: str, member: Member, deliver: Deliver, stop: Event, holding: Callable[[bool], None]
    ) -> None:
        def done() -> bool:
            self._polled[topic] = time.monotonic()
            return stop.is_set() or ids != self._topic_ids

        ids, self._polled[topic] = self._topic_ids, time.monotonic()
        # The group's description is how the gateway learns who can run what.
        with closing(self._consumer(topic, f"{member.name}_{member.slots}_{member.version}")) as consumer:
            _poll(consumer, deliver, done, holding)

    def keep_offsets(self) -> list[str]:
        """Kafka drops a group's offsets a week after its last member left, whatever was committed since.

        KEDA would then count every message ever sent as lag. So join each empty group, and leave at once.
        """
        joined = []
        for topic, group in self._groups().items():
            if group["group_state"] == "Empty":
                deadline = time.monotonic() + JOIN_SECONDS
                with closing(self._consumer(topic, "offset-keeper")) as consumer:
                    while not consumer.assignment() and time.monotonic() < deadline:
                        consumer.poll(POLL_MS)  # Nothing is committed, so a worker still gets all that waits.
                    if consumer.assignment():
                        joined.append(topic)
        return joined

    def _consumer(self, topic: str, client_id: str) -> KafkaConsumer:
        session_ms = int(self._settings.session_seconds * 1000)
        return KafkaConsumer(
            self._named(topic),
            **self._connection,
            group_id=self._named(topic),
            client_id=client_id,
            partition_assignment_strategy=[CooperativeStickyAssignor],
            enable_auto_commit=False,
            metrics_enabled=False,
            auto_offset_reset="earliest",
            allow_auto_create_topics=False,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 5,
            max_poll_interval_ms=int(self._settings.max_poll_seconds * 1000),
            fetch_max_wait_ms=session_ms // 5,
        )

    def _groups(self) -> dict[str, dict[str, Any]]:
        """The description of each task topic's group."""
        with self._administering() as admin:
            groups = admin.describe_groups([self._named(topic) for topic in TASK_TOPICS])
            for group in groups.values():
                # A lane that has never had a worker has no group.
                if group["error"] and GroupIdNotFoundError.__name__ not in group["error"]:
                    raise KafkaError(group["error"])
        return {topic: groups[self._named(topic)] for topic in TASK_TOPICS}

    def members(self) -> dict[str, list[Member]]:
        return {
            topic: [member for entry in group["members"] if (member := _member(entry))]
            for topic, group in self._groups().items()
            if group["group_state"] in ("Stable", "Empty", "Dead")
        }

    def close(self) -> None:
        self._producer.close(timeout=2)
        if admin := self._admin:
            admin.close()


def connection_settings(settings: Settings) -> dict[str, Any]:
    files = {"ssl_cafile": settings.kafka_ca, "ssl_certfile": settings.kafka_cert}
    files["ssl_keyfile"] = settings.kafka_key
    connection: dict[str, Any] = {name: str(path) for name, path in files.items() if path}
    if settings.kafka_password:
        connection["sasl_mechanism"] = settings.kafka_sasl_mechanism
        connection["sasl_plain_username"] = settings.kafka_username
        connection["sasl_plain_password"] = settings.kafka_password.get_secret_value()
    return connection | {
        "bootstrap_servers": (settings.kafka or "").split(","),
        "security_protocol": settings.kafka_protocol,
        "bootstrap_timeout_ms": 5000,
        "reconnect_backoff_max_ms": 1000,
    }


def _member(entry: dict[str, Any]) -> Member | None:
    match entry["client_id"].rsplit("_", 2), entry["member_assignment"]:
        case [name, slots, version], {"assigned_partitions": assigned} if slots.isdigit():
            partitions = tuple(partition for topic in assigned for partition in topic["partitions"])
            return Member(name, int(slots), version, partitions)
    return None


def _poll(
    consumer: KafkaConsumer, deliver: Deliver, done: Callable[[], bool], holding: Callable[[bool], None]
) -> None:
    """Poll back to back, however long tasks take. The gateway bounds what can pile up here."""
    offsets, committed = Offsets(), 0.0
    while not done():
        batches = consumer.poll(POLL_MS)
        owned = consumer.assignment()
        holding(bool(owned))
        for partition, messages in batches.items():
            for message in messages:
                offsets.begin(partition, message.offset)
                deliver(message.value or b"", partial(offsets.finish, partition, message.offset))
        # Kafka forgets an idle group's offsets, and KEDA then counts every message ever sent as lag.
        for partition in offsets.unread(owned):
            with suppress(KafkaError):  # It is asked again after the next poll.
                if (position := consumer.position(partition, timeout_ms=0)) is not None:
                    offsets.start_at(partition, position)
        if time.monotonic() > committed + COMMIT_SECONDS and (moved := offsets.moved(owned)):
            committed = time.monotonic()
            consumer.commit_async(
                {partition: OffsetAndMetadata(offset) for partition, offset in moved.items()},
                callback=offsets.answered,
            )


class Offsets:
    """How far each partition may be committed: up to its first message that is still being dealt with."""

    def __init__(self) -> None:
        self._unfinished: defaultdict[TopicPartition, set[int]] = defaultdict(set)
        self._next: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, int] = {}
        self._lock = Lock()

    def unread(self, owned: set[TopicPartition]) -> set[TopicPartition]:
        with self._lock:
            return owned - self._next.keys()

    def start_at(self, partition: TopicPartition, position: int) -> None:
        with self._lock:
            self._next[partition] = position

    def begin(self, partition: TopicPartition, offset: int) -> None:
        with self._lock:
            self._unfinished[partition].add(offset)
            self._next[partition] = offset + 1

    def finish(self, partition: TopicPartition, offset: int) -> None:
        with self._lock:
            self._unfinished[partition].discard(offset)

    def moved(self, owned: set[TopicPartition]) -> dict[TopicPartition, int]:
        """The offsets of `owned` partitions that have changed since the last call."""
        with self._lock:
            self._next = {partition: offset for partition, offset in self._next.items() if partition in owned}
            safe = {p: min(self._unfinished[p], default=offset) for p, offset in self._next.items()}
            before, self._committed = self._committed, safe
        return {partition: offset for partition, offset in safe.items() if before.get(partition) != offset}

    def answered(self, sent: object, outcome: object) -> None:
        """After a commit that failed, every offset is offered again."""
        if isinstance(outcome, Exception):
            with self._lock:
                self._committed = {}
