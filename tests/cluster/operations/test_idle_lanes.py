"""KEDA takes a partition with no committed offset to lag by its whole length."""

from contextlib import closing
from threading import Event

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from floodprone_services.runtime.queues.broker import Member, task_topic
from tests.cluster.rig import QUICK, Cluster, eventually


def test_a_lane_whose_messages_and_offsets_have_expired_has_no_lag(tmp_path, broker, object_store):
    with Cluster(tmp_path, broker, object_store, **QUICK | {"lanes": "short", "workers": 1}) as cluster:
        assert cluster.broker  # It makes the topics.
        topic = f"{cluster.settings.topic_prefix}.{task_topic('sampling', 'short')}"
        partitions = [TopicPartition(topic, number) for number in range(QUICK["partitions"])]
        with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
            for _ in range(3):
                producer.send(topic, b"long since done", partition=1).get(60)
        with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin:
            admin.delete_records({partitions[1]: 3})

        cluster.start("sampling")

        with closing(
            KafkaConsumer(bootstrap_servers=broker.address, group_id=topic, enable_auto_commit=False)
        ) as group:
            eventually(lambda: [group.committed(partition) for partition in partitions] == [0, 3, 0, 0])


def test_keeping_an_idle_lanes_offsets_takes_none_of_its_tasks(tmp_path, broker):
    with Cluster(tmp_path, broker, **QUICK) as cluster:
        lane, kafka = task_topic("tuning", "long"), cluster.broker

        def work_on_one(message):
            stop, taken = Event(), []
            kafka.send(lane, message)
            kafka.consume(lane, Member("worker"), lambda got, _: (taken.append(got), stop.set()), stop, bool)
            return taken[0]

        assert kafka.keep_offsets() == []
        work_on_one(b"unfinished")

        assert eventually(kafka.keep_offsets) == [lane]
        assert work_on_one(b"next") == b"unfinished"
