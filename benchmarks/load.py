"""A gateway under load: many large look-ups, many past jobs, and a long queue of jobs.

Name `look-ups`, `past` or `queue` to run only those parts.
"""

import sys
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import psutil

from benchmarks.cluster import SITES
from benchmarks.remap import simulated_rain
from benchmarks.timing import DATA, row, timed
from deploy.cluster import ANY_PORT, SERVICES
from floodprone.api import gateway_pb2, gateway_pb2_grpc
from floodprone.api.schedules_pb2 import RUN_OUTCOME_PUBLISHED
from floodprone.client.points import point_query
from floodprone.files.sidecars import gather_inputs
from floodprone.pipeline import plan
from floodprone.recipe.loading import load_recipe
from floodprone_services.runtime import records
from floodprone_services.runtime.jobs import new_job_id
from tests.cluster.rig import Cluster, eventually, metric, own_servers

PARTS = ("look-ups", "past", "queue")
LOOK_UPS, POINTS, QUEUED, PAST = 48, 100_000, 776, 1900


def memory_gib(server):
    """Of a server and its children. A page that processes share is divided among them."""
    process = psutil.Process(server.process.pid)
    return sum(each.memory_full_info().pss for each in (process, *process.children())) / 2**30


def at_rest(cluster, servers):
    used = {service.name: memory_gib(service) for service in cluster.services}
    used |= dict(zip(("Kafka", "MinIO"), map(memory_gib, servers), strict=True))
    each = ", ".join(f"{name} {gib:.2f}" for name, gib in used.items())
    row("The cluster's memory after a job", f"{sum(used.values()):.2f} GiB ({each})")


def look_ups(cluster, client, job_id):
    random = np.random.default_rng(0)
    x, y = random.uniform(457_000, 463_000, POINTS), random.uniform(448_000, 455_000, POINTS)
    request = gateway_pb2.LookUpPointsRequest(job_id=job_id, points=point_query(x, y, factors=True))
    call = gateway_pb2_grpc.GatewayServiceStub(client.connection.channel).LookUpPoints
    factors, gateway = len(call(request).factors), cluster["gateway"]
    one = peak = memory_gib(gateway)
    with ThreadPoolExecutor(LOOK_UPS) as pool:
        calls = [pool.submit(lambda: len(call(request).classes)) for _ in range(LOOK_UPS)]
        while wait(calls, 0.05).not_done:
            peak = max(peak, memory_gib(gateway))
    assert {call.result() for call in calls} == {POINTS}
    figure = f"{peak:.2f} GiB at most; {one:.2f} GiB after one; its HTTP server included"
    row(f"Gateway's memory in {LOOK_UPS} look-ups of {POINTS:,} points with {factors} factors", figure)


def past_jobs(cluster, client, job_id):
    """Copies of one finished job's records."""
    few = timed(lambda: client.retention(dry_run=True)).wall
    record, ending = cluster.jobs.record(job_id), cluster.jobs.ending(job_id)

    def add(copy):
        records.write(cluster.store, f"ends/{copy}.json", ending)
        records.write(cluster.store, f"jobs/{copy}.json", record | {"id": copy})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, [new_job_id() for _ in range(PAST)]))
    first = timed(lambda: client.retention(dry_run=True)).wall
    later = timed(lambda: client.retention(dry_run=True)).wall
    figure = f"{later:.2g} s; {first:.2g} s just after they were added; {few:.2g} s without them"
    row(f"Retention's dry run with {PAST:,} past jobs", figure)


def queue(cluster, client, recipe, remap):
    """The queued jobs differ in their seed, so each needs the stages that the remap does."""
    alone = remap(2021).wall
    cluster["sampling"].stop()
    loaded = load_recipe(recipe)
    inputs = gather_inputs(loaded)
    for seed in range(1, QUEUED + 1):  # Straight to the store, with the files read only once.
        cluster.submit(plan.run(loaded.model_copy(update={"seed": seed}), inputs))
    eventually(lambda: metric(cluster["gateway"], "floodprone_jobs_open") == QUEUED)
    cluster.start("sampling")
    eventually(lambda: metric(cluster["sampling"], "floodprone_tasks_total") > 10)
    behind, still_open = remap(2022).wall, len(cluster.jobs.open_ids())
    figure = f"{behind / alone:.1f}x ({behind:.3g} s; alone {alone:.3g} s; {still_open} still open)"
    row(f"A remap behind {QUEUED} queued jobs", figure)


def main():
    parts = [part for part in PARTS if part in sys.argv] or PARTS
    dem, floods = (DATA / path for path in SITES["York"])
    with (
        own_servers() as (folder, *servers),
        Cluster(folder, *servers, cache=folder / "cache", http_listen=ANY_PORT) as cluster,
    ):
        cluster.start(*SERVICES)
        with cluster.client() as client:

            def remap(year):
                client.datasets.push("rain", simulated_rain(dem, year, folder / "rain.tif"))
                timing = timed(lambda: client.schedules.wait(client.schedules.run("york")))
                assert timing.result.outcome == RUN_OUTCOME_PUBLISHED, timing.result
                return timing

            recipe = {"dem": dem, "floods": floods}
            client.datasets.push("rain", simulated_rain(dem, 2020, folder / "rain.tif"))
            client.schedules.create("york", recipe | {"layers": {"rain": "dataset:rain"}}, "@yearly")
            job_id = remap(2020).result.job_id
            if "look-ups" in parts:
                at_rest(cluster, servers)
                look_ups(cluster, client, job_id)
            if "past" in parts:
                past_jobs(cluster, client, job_id)
            if "queue" in parts:
                queue(cluster, client, recipe, remap)


if __name__ == "__main__":
    main()
