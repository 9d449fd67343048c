import pytest

from deploy.programs import Missing
from deploy.servers import Broker
from floodprone_services.runtime.errors import Unavailable
from tests.cluster import toy_tasks as toy
from tests.cluster.rig import QUICK, Cluster
from tests.conftest import unavailable

LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
ASKS_FOR_A_PASSWORD = {
    "listener.security.protocol.map": "PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
    "inter.broker.listener.name": "PLAINTEXT",
    "sasl.enabled.mechanisms": "PLAIN",
    "sasl.mechanism.inter.broker.protocol": "PLAIN",
    "listener.name.plaintext.plain.sasl.jaas.config": f'{LOGIN} username="a" password="b" user_a="b";',
}
SASL = {"kafka_protocol": "SASL_PLAINTEXT", "kafka_sasl_mechanism": "PLAIN", "kafka_username": "a"}


def test_a_broker_that_asks_for_a_password(tmp_path):
    try:
        broker = Broker(tmp_path / "kafka", ASKS_FOR_A_PASSWORD)
    except Missing as reason:
        unavailable(str(reason))
    settings = QUICK | SASL | {"store": tmp_path / "store", "lanes": "short"}

    with broker, Cluster(tmp_path, broker, **settings, kafka_password="b") as cluster:
        cluster.start("gateway", "training")
        assert cluster.result(cluster.submit(toy.nap(0, "arrived"))) == "arrived"

        with pytest.raises(Unavailable):
            Cluster(tmp_path, broker, **settings, kafka_password="wrong").broker.members()
