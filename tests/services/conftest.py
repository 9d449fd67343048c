import pytest

from tests.cluster.rig import QUICK, Cluster
from tests.cluster.toy_tasks import Trace


@pytest.fixture(scope="module")
def running(request, tmp_path_factory):
    """`floodprone-service all` over a folder, with the test module's SETTINGS."""
    with Cluster(tmp_path_factory.mktemp("all"), **QUICK | request.module.SETTINGS) as cluster:
        cluster.start("all")
        yield cluster


@pytest.fixture
def trace(tmp_path):
    return Trace(tmp_path / "trace")
