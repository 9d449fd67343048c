"""With a job running, nothing that goes wrong loses it or changes its result."""

import os
import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

import floodprone
from deploy.cluster import SERVICES
from floodprone.api import job_pb2, queue_pb2
from floodprone.client.client import Client
from floodprone.client.connection import IDLE_SECONDS
from floodprone.tasks.task import STAGES
from floodprone.tasks.versions import code_version
from floodprone_services.runtime.queues.broker import EVENTS, TASK_TOPICS
from tests.cluster import toy_tasks as toy
from tests.cluster.proxy import ResettingProxy
from tests.cluster.rig import QUICK, Cluster, eventually, log_lines, metric, obstacles, passes


@pytest.fixture(scope="module")
def _six(tmp_path_factory, broker, object_store):
    with Cluster(
        tmp_path_factory.mktemp("six"), broker, object_store, **QUICK, max_poll_seconds=4
    ) as cluster:
        cluster.start(*SERVICES)
        yield cluster


@pytest.fixture
def six(_six):
    """The six services, shared by these tests, and mended after each."""
    yield _six
    for service in _six.services[6:]:
        service.stop()
    for service in _six.services[:6]:
        service.start()
    _six.await_workers("training.short", 1)


def assert_right(cluster, job_id, seed=0, width=2):
    np.testing.assert_array_equal(cluster.result(job_id), toy.expected(seed, width))


def messages(cluster, *topics, **options):
    names = [f"{cluster.settings.topic_prefix}.{topic}" for topic in topics]
    return closing(KafkaConsumer(*names, bootstrap_servers=cluster.settings.kafka, **options))


def await_dead_letters(cluster, suffice):
    letters = []
    with messages(cluster, "dead", auto_offset_reset="earliest") as consumer:

        def enough():
            for batch in consumer.poll(500).values():
                letters.extend(queue_pb2.DeadLetter.FromString(message.value) for message in batch)
            return suffice(letters)

        eventually(enough)


def test_killing_each_service_in_turn(six, trace):
    trace.hold(*STAGES)
    job_id = six.submit(toy.through_every_stage(trace))
    with six.client() as client, ThreadPoolExecutor(1) as pool:
        client.job(job_id)
        watched = pool.submit(client.wait, job_id)
        for stage in STAGES:
            eventually(lambda: len(trace.runs(stage)) == 2)  # noqa: B023
            orphans = [psutil.Process(pid) for pid in trace.runs(stage)]
            for name in [stage, "gateway"] if stage == "training" else [stage]:
                service = six[name]
                service.kill()
                service.launch()
            eventually(lambda: not any(map(is_alive, orphans)))  # noqa: B023
            trace.release(stage)

        assert watched.result(120).state == job_pb2.JOB_STATE_SUCCEEDED
    assert_right(six, job_id)
    assert all(len(trace.runs(stage)) >= 4 for stage in STAGES)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_broker_restart(six, trace, broker):
    trace.hold("sampling")
    running = six.submit(toy.through_every_stage(trace))
    eventually(lambda: trace.runs("sampling"))
    broker.kill()
    try:
        trace.release("sampling")
        accepted_meanwhile = six.submit(toy.through_every_stage(trace, seed=1))
        eventually(lambda: all("broker" in obstacles(six[name]) for name in ("gateway", "tuning")))
    finally:
        broker.start()

    assert_right(six, running)
    assert_right(six, accepted_meanwhile, seed=1)


def test_a_broker_that_comes_back_with_no_data(six, trace, broker):
    trace.hold("sampling")
    job_id = six.submit(toy.through_every_stage(trace))
    eventually(lambda: trace.runs("sampling"))
    broker.kill()
    data = broker.log.parent / "data"
    for path in data.iterdir():
        if path.name not in ("meta.properties", "bootstrap.checkpoint"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    identity = data / "meta.properties"
    identity.write_text(re.sub("cluster.id=.*", f"cluster.id={'w' * 21}A", identity.read_text()))
    trace.release("sampling")
    broker.start()

    assert_right(six, job_id)
    assert all("made again" in service.log.read_text() for service in six.services[:6])
    eventually(lambda: not any(map(obstacles, six.services[:6])))
    eventually(lambda: passes(six.broker.check))


def test_a_store_restart(six, trace, object_store):
    trace.hold("training")
    job_id = six.submit(toy.through_every_stage(trace))
    eventually(lambda: len(trace.runs("training")) == 2)
    object_store.kill()
    try:
        trace.release("training")
        eventually(lambda: any("conductor waits" in line["event"] for line in log_lines(six["gateway"])))
        eventually(lambda: "store" in obstacles(six["training"]))
    finally:
        object_store.start()

    assert_right(six, job_id)


def test_every_message_delivered_twice(six, trace):
    stop, copies = threading.Event(), []
    producer = KafkaProducer(bootstrap_servers=six.settings.kafka)

    def echo(consumer):
        while not stop.is_set():
            for message in (message for batch in consumer.poll(100).values() for message in batch):
                if not message.headers:
                    partition = 0 if message.topic.endswith(EVENTS) else (message.partition + 1) % 4
                    producer.send(message.topic, message.value, headers=[("copy", b"")], partition=partition)
                    copies.append(message.topic)

    # From the start of the topics, so the messages of finished jobs come again too.
    with messages(six, EVENTS, *TASK_TOPICS, auto_offset_reset="earliest") as consumer, closing(producer):
        echoing = threading.Thread(target=echo, args=[consumer])
        echoing.start()
        try:
            trace.hold("prediction", "end")
            job_id = six.submit(toy.held_long(trace.path, "end", toy.through_every_stage(trace, width=3)))
            eventually(
                lambda: trace.runs("prediction") and f"{six.settings.topic_prefix}.prediction.short" in copies
            )
            trace.release("prediction")
            eventually(lambda: trace.runs("end") and f"{six.settings.topic_prefix}.training.long" in copies)
            # An ended job's leases are deleted, so a copy that comes just then may run again, to no effect.
            runs = [len(trace.runs(stage)) for stage in STAGES]
            trace.release("end")
            assert_right(six, job_id, width=3)
        finally:
            stop.set()
            echoing.join()

    assert runs == [3] * 5


def test_two_gateways_at_once(six, trace):
    gateways = [six["gateway"], six.start("gateway")]
    trace.hold("training")
    job_id = six.submit(toy.through_every_stage(trace))
    eventually(lambda: trace.runs("training"))
    eventually(lambda: sum(metric(gateway, "floodprone_leader") for gateway in gateways) == 1)
    standby, leader = sorted(gateways, key=lambda gateway: metric(gateway, "floodprone_leader"))

    with Client(standby.address) as client:
        eventually(lambda: [stage.run for stage in client.job(job_id).stages] == [2, 2, 0])
        leader.kill()
        trace.release("training")
        client.wait(job_id)

    assert_right(six, job_id)


def test_workers_joining_and_leaving(six, trace):
    first = six["training"]
    trace.hold("work")
    job_id = six.submit([toy.held(trace.path, "work", number) for number in range(4)])
    eventually(lambda: len(trace.runs("work")) == 2)

    second = six.start("training", drain_seconds=60)
    eventually(lambda: len(trace.runs("work")) == 4)
    assert metric(second, "floodprone_tasks_running") == 2

    first.stop()  # It runs out of patience, and hands its tasks back.
    second.process.terminate()  # It finishes its own.
    eventually(lambda: log_lines(second)[-1]["event"] == "stopping")
    trace.release("work")
    assert (first.process.returncode, second.process.wait(60)) == (0, 0)
    first.start()

    assert six.result(job_id) == [0, 1, 2, 3]
    assert len(trace.runs("work")) == 6
    assert metric(first, "floodprone_task_retries_total") == 0


def test_an_upgrade_with_old_and_new_workers_side_by_side(six, trace, tmp_path):
    package = shutil.copytree(Path(floodprone.__file__).parent, tmp_path / "new" / "floodprone")
    (package / "novelty.py").write_text("NEW = True\n")
    upgraded = {"PYTHONPATH": os.pathsep.join([str(package.parent), six.environment["PYTHONPATH"]])}
    old_gateway, old_worker, old = six["gateway"], six["training"], code_version()
    six.start("training", "gateway", **upgraded)
    six.await_workers("training.short", 2)

    def two_steps(name, label):
        return toy.version_after(trace.path, name, toy.version_after(trace.path, "first", [label]))

    trace.hold("straddling")
    straddling = six.submit(two_steps("straddling", "s"))
    old_gateway.stop()
    assert six.result(six.submit([two_steps("second", n) for n in range(6)])) == [
        [n, old, old] for n in range(6)
    ]

    eventually(lambda: trace.runs("straddling"))
    old_worker.stop()
    trace.release("straddling")
    _, first, second = six.result(straddling)
    assert first == second != old


def test_a_task_longer_than_the_poll_interval_and_the_lease(six, trace):
    before = metric(six["training"], "floodprone_tasks_total")

    assert six.result(six.submit(toy.nap(6, trace.path))) == trace.path
    assert eventually(lambda: metric(six["training"], "floodprone_tasks_total") - before) == 1
    assert metric(six["training"], "floodprone_tasks_running") == 0


def test_unparsable_messages_are_set_aside(six, trace):
    trace.hold("sampling")
    job_id = six.submit(toy.through_every_stage(trace))
    strays = [
        b"\xff\xfe not protobuf",
        b"",
        queue_pb2.TaskOrder(job_id="../jobs", key="k").SerializeToString(),
    ]
    for stray in strays:
        six.broker.send(EVENTS, stray)
        for partition in range(4):
            six.broker.send("training.short", stray, partition)
    trace.release("sampling")

    assert_right(six, job_id)
    await_dead_letters(six, lambda letters: all([x.content for x in letters].count(s) >= 5 for s in strays))


def test_a_task_that_always_kills_its_worker_fails_only_its_own_job(six, trace):
    worker = six["training"]
    trace.hold("innocent", "kill-worker")
    innocent = six.submit(toy.held(trace.path, "innocent", "unharmed"))
    guilty = six.submit(toy.misbehave(trace.path, "kill-worker"))
    # Both are on the worker at its first two deaths, so each is down to its last attempt.
    for deaths in (1, 2):
        eventually(lambda: len(trace.runs("innocent")) == len(trace.runs("kill-worker")) == deaths)  # noqa: B023
        trace.release("kill-worker")
        worker.process.wait(60)
        trace.hold("kill-worker")
        worker.launch()
    trace.release("innocent")
    trace.release("kill-worker")
    eventually(lambda: worker.launch() and six.jobs.has_ended(guilty))

    error = six.jobs.get(guilty).error
    assert "toy_tasks:misbehave failed 3 times" in error.message and "worker" in error.message
    assert len(trace.runs("kill-worker")) == 3
    assert six.result(innocent) == "unharmed"
    await_dead_letters(six, lambda letters: error.message in [letter.reason for letter in letters])


def test_a_cancelled_job_stops_using_the_processor(six, trace):
    job_id = six.submit(toy.misbehave(trace.path, "spin"))
    spinning = psutil.Process(eventually(lambda: trace.runs("spin"))[0])

    with six.client() as client:
        assert client.cancel(job_id).state == job_pb2.JOB_STATE_CANCELLED

    eventually(lambda: not is_alive(spinning), seconds=20)
    assert six.result(six.submit(toy.nap(0, trace.path))) == trace.path
    assert len(trace.runs("spin")) == 1


def test_fifty_jobs_from_ten_clients(six, trace):
    def five_jobs(first):
        ids = [six.submit(toy.through_every_stage(trace, seed, width=1)) for seed in range(first, first + 5)]
        with six.client() as client:
            return [client.wait(job_id).id for job_id in ids]

    with ThreadPoolExecutor(10) as pool:
        ids = [job_id for batch in pool.map(five_jobs, range(0, 50, 5)) for job_id in batch]

    for seed, job_id in enumerate(ids):
        assert_right(six, job_id, seed, width=1)
    assert len(set(ids)) == 50


def test_a_scheduled_job_does_not_wait_for_anothers_long_queue(six, trace):
    trace.hold("queued")
    for number in range(40):
        six.submit(toy.held(trace.path, "queued", number))
    remap = six.jobs.create(toy.runs_so_far(trace.path, "queued"), owner="schedule town").id
    try:
        eventually(lambda: metric(six["gateway"], "floodprone_jobs_open") >= 41)
    finally:
        trace.release("queued")

    # Four were on their way to the worker. In one queue with the rest, it would have come last.
    assert six.result(remap) < 20
    eventually(lambda: len(trace.runs("queued")) >= 40)


def test_a_watch_carries_on_when_a_proxy_resets_its_idle_stream(six, trace):
    trace.hold("idle")
    job_id = six.submit(toy.held(trace.path, "idle"))
    with (
        closing(ResettingProxy(six["gateway"].address)) as proxy,
        ThreadPoolExecutor(1) as pool,
        Client(proxy.address, patience_seconds=0.5) as client,
    ):
        watched = pool.submit(client.wait, job_id)
        for opened, code in enumerate([0, 2, 8], start=1):  # No error, internal error, cancel.
            eventually(lambda: len(proxy.streams) >= opened or watched.done())  # noqa: B023
            time.sleep(IDLE_SECONDS)
            proxy.reset(code)
        eventually(lambda: len(proxy.streams) == 4 or watched.done())
        trace.release("idle")

        assert watched.result(120).state == job_pb2.JOB_STATE_SUCCEEDED


def test_offsets_are_committed_and_nothing_is_left_behind(six, trace):
    assert_right(six, job_id := six.submit(toy.through_every_stage(trace)))

    topic = f"{six.settings.topic_prefix}.training.short"
    with messages(six, group_id=topic, enable_auto_commit=False) as consumer:
        partitions = [TopicPartition(topic, number) for number in range(4)]
        ends = consumer.end_offsets(partitions)
        eventually(
            lambda: all((consumer.committed(partition) or 0) == end for partition, end in ends.items())
        )
    for folder in ("open/", f"attempts/{job_id}/", f"progress/{job_id}/"):
        eventually(lambda: not list(six.store.entries(folder)))  # noqa: B023
