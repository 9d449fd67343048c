"""Outside programs, for tests."""

import json
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import yaml

from deploy.programs import Missing, find
from deploy.servers import Server, answers, free_port
from tests.conftest import unavailable

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "charts" / "floodprone"
ALERTS, DASHBOARD = CHART / "monitoring" / "alerts.yml", CHART / "monitoring" / "dashboard.json"


def program(name):
    try:
        return find(name)
    except Missing as reason:
        unavailable(str(reason))


def attempt(name, *arguments, **options):
    return subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True, **options)


def output(name, *arguments, **options):
    done = attempt(name, *arguments, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


class Prometheus(Server):
    """Scrapes `targets` every two seconds, under the project's alert rules."""

    def __init__(self, folder, targets):
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        folder.mkdir()
        configuration = {
            "global": {"scrape_interval": "2s", "scrape_timeout": "2s", "evaluation_interval": "1s"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": [{"job_name": "floodprone", "static_configs": [{"targets": targets}]}],
        }
        (folder / "prometheus.yml").write_text(json.dumps(configuration))
        command = [program("prometheus"), f"--config.file={folder}/prometheus.yml"]
        command += [f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"]
        super().__init__(command, folder / "prometheus.log", lambda: answers(f"{self.url}/-/ready"))

    def query(self, expression):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.url}/api/v1/query?{urllib.parse.urlencode({'query': expression})}") as reply:
            return json.load(reply)["data"]["result"]


def rendered(*flags):
    """The objects of a release named `maps`, by kind."""
    objects = {}
    for found in filter(None, yaml.safe_load_all(output("helm", "template", "maps", CHART, *flags))):
        objects.setdefault(found["kind"], []).append(found)
    return objects
