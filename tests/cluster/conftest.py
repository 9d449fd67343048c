import pytest

from deploy.programs import Missing
from deploy.servers import Broker, ObjectStore
from tests.cluster.rig import QUICK, Cluster
from tests.cluster.toy_tasks import Trace
from tests.conftest import unavailable


def _running(server, folder):
    try:
        with server(folder) as running:
            yield running
    except Missing as reason:
        unavailable(str(reason))


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    yield from _running(Broker, tmp_path_factory.mktemp("kafka"))


@pytest.fixture(scope="session")
def object_store(tmp_path_factory):
    yield from _running(ObjectStore, tmp_path_factory.mktemp("minio"))


@pytest.fixture
def cluster(tmp_path, broker, object_store):
    """An empty bucket and fresh topics, with no service started yet."""
    with Cluster(tmp_path, broker, object_store, **QUICK) as cluster:
        yield cluster


@pytest.fixture
def trace(tmp_path):
    return Trace(tmp_path / "trace")
