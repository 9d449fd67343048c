import json
import re
from pathlib import Path

import pytest
import yaml

import floodprone
from floodprone_services.runtime.broker import task_topic
from floodprone_services.runtime.settings import PREFIX, Settings
from tests.cluster.rig import eventually
from tests.deploy.kubernetes import ControlPlane
from tests.deploy.tools import CHART, attempt, output, rendered

PRODUCTION = {
    "trial.enabled": False,
    "kafka": {
        "bootstrap": "kafka:9093",
        "protocol": "SASL_SSL",
        "credentialsSecret": "sasl",
        "caSecret": "ca",
    },
    "store": {"endpoint": "https://store", "credentialsSecret": "s3"},
    "tls": {"secret": "tls", "requireClientCertificates": True},
    "retention.keepDays": 30,
    "workers.training.short.gpus": 1,
}


def flags(values):
    def pairs(prefix, value):
        if isinstance(value, dict):
            return [pair for key, item in value.items() for pair in pairs(f"{prefix}.{key}", item)]
        return [f"--set-json={prefix[1:]}={json.dumps(value)}"]

    return pairs("", values)


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")).running() as plane:
        yield plane


def workloads_without_pods(plane, namespace, image):
    """Admission refuses a pod after helm has said "deployed", so only a pod is proof."""
    pods, lacking = plane.items("api/v1", namespace, "pods"), []
    for kind in ("deployments", "statefulsets"):
        for workload in plane.items("apis/apps/v1", namespace, kind):
            selector = workload["spec"]["selector"]["matchLabels"].items()
            own = [
                pod["spec"]["containers"][0] for pod in pods if selector <= pod["metadata"]["labels"].items()
            ]
            if not any(kind == "statefulsets" or container["image"] == image for container in own):
                lacking.append(workload["metadata"]["name"])
    return lacking


@pytest.mark.parametrize(("namespace", "values"), [("trial", {}), ("production", PRODUCTION)])
def test_install_and_upgrade_give_every_workload_pods_and_keep_the_secrets(plane, namespace, values):
    plane.restricted_namespace(namespace)
    generated = []
    for action, tag in (("install", "1"), ("upgrade", "2")):
        plane.helm(action, "maps", CHART, "--namespace", namespace, *flags(values | {"image.tag": tag}))
        eventually(
            lambda tag=tag: not workloads_without_pods(plane, namespace, f"localhost/floodprone:{tag}")
        )
        generated.append(
            [s["data"] for s in plane.items("api/v1", namespace, "secrets") if s["type"] == "Opaque"]
        )

    assert generated[0] == generated[1] and len(generated[0]) == (2 if namespace == "trial" else 1)
    assert plane.items("apis/networking.k8s.io/v1", namespace, "networkpolicies")
    budgets = plane.items("apis/policy/v1", namespace, "poddisruptionbudgets")
    assert len(budgets) == len(plane.items("apis/apps/v1", namespace, "deployments")) >= 7


def test_the_chart_passes_lint_and_has_no_default_password():
    assert "0 chart(s) failed" in output("helm", "lint", "--strict", CHART)
    first, second = (rendered()["Secret"] for _ in range(2))
    for one, other in zip(first, second, strict=True):
        assert not set(one["data"].values()) & set(other["data"].values())


def test_every_lane_that_a_task_uses_has_a_deployment_and_a_scaler_on_its_topic():
    sources = "".join(path.read_text() for path in Path(floodprone.__file__).parent.rglob("*.py"))
    lanes = {
        (stage, lane or "short")
        for stage, lane in re.findall(r'@task\("(\w+)"(?:, (?:lane=)?"(\w+)")?', sources)
    }
    optional = {
        "keda.enabled": True,
        "monitoring": {"serviceMonitor": True, "prometheusRule": True, "dashboard": True},
    }

    objects = rendered(*flags(PRODUCTION | optional))

    triggers = [scaler["spec"]["triggers"][0]["metadata"] for scaler in objects["ScaledObject"]]
    assert {trigger["topic"] for trigger in triggers} == {f"floodprone.{task_topic(*lane)}" for lane in lanes}
    assert [d["metadata"]["name"] for d in objects["Deployment"] if "replicas" in d["spec"]] == [
        "maps-floodprone-gateway"
    ]
    assert objects["ServiceMonitor"] and objects["PrometheusRule"][0]["spec"]["groups"]
    assert json.loads(objects["ConfigMap"][0]["data"]["floodprone.json"])["panels"]


def test_the_chart_sets_only_what_the_services_read():
    deployments = rendered(*flags(PRODUCTION))["Deployment"]
    containers = [deployment["spec"]["template"]["spec"]["containers"][0] for deployment in deployments]
    names = {variable["name"] for container in containers for variable in container["env"]}

    assert {name.removeprefix(PREFIX).lower() for name in names if name.startswith(PREFIX)} <= set(
        Settings.model_fields
    )
    assert "FLOODPRONE_KEEP_DAYS" in names
    assert [c["name"] for c in containers if "nvidia.com/gpu" in c["resources"]["limits"]] == ["training"]


def test_the_chart_and_the_package_have_one_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == floodprone.__version__


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"trial.enabled": False}, "Set (kafka.bootstrap|store.endpoint)"),
        ({"gateway.replcas": 3}, "replcas"),
        ({"store.endpoint": "https://store"}, "store.credentialsSecret"),
        ({"gateway.service.type": "LoadBalancer"}, "in the clear"),
    ],
)
def test_faulty_or_unsafe_values_are_refused(values, message):
    assert re.search(message, attempt("helm", "template", CHART, *flags(values)).stderr)
