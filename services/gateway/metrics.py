"""What Prometheus learns of schedules, maps and retention."""

from collections.abc import Iterable

from prometheus_client import Counter
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from floodprone_services.gateway.journal import now
from floodprone_services.gateway.maps.maps import Maps
from floodprone_services.gateway.schedules.schedules import Schedules, due_time
from floodprone_services.runtime.errors import Refusal
from floodprone_services.runtime.logs import log

RUNS = Counter("floodprone_schedule_runs", "Runs that this gateway has ended.", ["outcome"])
REMOVED_BYTES = Counter("floodprone_retention_removed_bytes", "Bytes of blobs that retention has removed.")
RETENTION_FAILURES = Counter("floodprone_retention_failures", "Steps of retention that failed.")
for _outcome in ("published", "held", "unchanged", "failed"):
    RUNS.labels(_outcome)

_GAUGES = {
    "schedule_failed": "1 if the latest run to have ended failed.",
    "schedule_lateness_seconds": "How long ago the earliest tick that has no run yet was due.",
    "map_held": "1 while a held version waits for a person.",
    "map_live_version": "0 until a version is published.",
    "map_age_seconds": "Since the live version was made.",
    "map_reserve_auc": "Of the live version, on the reserved ground.",
}


class Standing(Collector):
    """Read from the store at each scrape, so every gateway gives the same, and a restart loses nothing."""

    def __init__(self, schedules: Schedules, maps: Maps) -> None:
        self._schedules, self._maps = schedules, maps

    def describe(self) -> Iterable[Metric]:
        return []

    def collect(self) -> Iterable[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"floodprone_{name}", text, labels=[name.partition("_")[0]])
            for name, text in _GAUGES.items()
        }
        try:
            for gauge, name, value in self._readings():
                gauges[gauge].add_metric([name], value)
        except Refusal as error:  # The process's other metrics matter most just when the store is down.
            log.warning("maps and schedules go unmeasured", error=str(error))
        return gauges.values()

    def _readings(self) -> Iterable[tuple[str, str, float]]:
        for record in self._schedules.among(self._schedules.journals.names()):
            name, due = record.schedule.name, due_time(record)
            yield "schedule_failed", name, record.failing
            yield "schedule_lateness_seconds", name, max((now() - due).total_seconds(), 0) if due else 0
        for history in map(self._maps.history, self._maps.journals.names()):
            yield "map_held", history.name, bool(history.held)
            yield "map_live_version", history.name, history.live
            if live := history.versions.get(history.live):
                yield "map_age_seconds", history.name, now().timestamp() - live.create_time.seconds
                if live.scores.HasField("reserve_auc"):
                    yield "map_reserve_auc", history.name, live.scores.reserve_auc
