import pytest

from deploy.programs import Missing
from deploy.servers import Broker
from floodprone_services.runtime.errors import Unavailable
from tests.cluster import toy_tasks as toy
from tests.cluster.rig import QUICK, Cluster
from tests.conftest import unavailable
from tests.services.certificates import make_certificates

LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
ASKS_FOR_A_PASSWORD = {
    "listener.security.protocol.map": "PLAINTEXT:SASL_SSL,CONTROLLER:PLAINTEXT",
    "inter.broker.listener.name": "PLAINTEXT",
    "sasl.enabled.mechanisms": "PLAIN",
    "sasl.mechanism.inter.broker.protocol": "PLAIN",
    "listener.name.plaintext.plain.sasl.jaas.config": f'{LOGIN} username="a" password="b" user_a="b";',
}
SASL = {"kafka_protocol": "SASL_SSL", "kafka_sasl_mechanism": "PLAIN", "kafka_username": "a"}


def test_a_broker_that_asks_for_tls_and_a_password(tmp_path):
    make_certificates(tmp_path)
    (tmp_path / "pair.pem").write_text(
        "".join((tmp_path / name).read_text() for name in ("server.key", "server.crt"))
    )
    tls = {"ssl.keystore.type": "PEM", "ssl.keystore.location": tmp_path / "pair.pem"}
    tls |= {"ssl.truststore.type": "PEM", "ssl.truststore.location": tmp_path / "ca.crt"}
    try:
        broker = Broker(tmp_path / "kafka", ASKS_FOR_A_PASSWORD | tls)
    except Missing as reason:
        unavailable(str(reason))
    settings = QUICK | SASL | {"store": tmp_path / "store", "lanes": "short", "kafka_ca": tmp_path / "ca.crt"}

    with broker, Cluster(tmp_path, broker, **settings, kafka_password="b") as cluster:
        cluster.start("gateway", "training")
        assert cluster.result(cluster.submit(toy.nap(0, "arrived"))) == "arrived"

        with pytest.raises(Unavailable):
            Cluster(tmp_path, broker, **settings, kafka_password="wrong").broker.members()
