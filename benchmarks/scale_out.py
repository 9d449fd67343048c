"""One search over several workers, on a real Kafka and MinIO: python -m benchmarks.scale_out [--quick]"""

import sys

import psutil

from benchmarks.timing import row, timed
from tests.cluster.rig import Cluster, own_servers
from tests.cluster.searches import knowing_sleeper, search_of, sleeping_search, trials
from tests.cluster.toy_tasks import long_nap


def timed_job(cluster, call):
    """The value of a call, and the seconds from its submission to its end."""
    with cluster.client() as client:
        timing = timed(lambda: client.wait(cluster.submit(call)).id)
    return cluster.jobs.result(timing.result), timing.wall


def two_against_one(cluster, quick):
    def searches(count, rows, population):
        tuner = {"name": "de", "population": population, "iterations": 1}
        return [search_of("svr", tuner, rows, seed=fold) for fold in range(count)]

    # Short searches go whole to a worker, so five of them divide unevenly. A long one is cut into slices.
    work = {
        "five short SVR searches": (5, 3700, 4 if quick else 12),
        "one SVR search": (1, 3700, 16 if quick else 96),
    }

    cluster.start("gateway")
    cluster.start("tuning", lanes="short")
    runs = []
    for count, core in enumerate(psutil.Process().cpu_affinity()[:2], start=1):
        psutil.Process(cluster.launch("tuning", lanes="long").process.pid).cpu_affinity([core])
        cluster.await_workers("tuning.long", count)
        timed_job(cluster, searches(5, 1000 + count, 4))  # Loads the libraries.
        cluster.forget_results()
        runs.append([timed_job(cluster, searches(*sizes)) for sizes in work.values()])
    for name, (one, alone), (two, together) in zip(work, *runs, strict=True):
        assert list(map(trials, one)) == list(map(trials, two))
        figure = f"{alone / together:.2f}x ({together:.1f} s; one worker {alone:.1f} s; the same trials)"
        what = f"two one-core workers against one, on {name} of {one[0].evaluations} trials"
        row(what, figure, "1.8x", alone / together >= 1.8)


def many_sleepers(cluster, quick):
    workers, generations = (8, 3) if quick else (32, 10)
    cluster.start("gateway")
    cluster.start("tuning", lanes="short", **knowing_sleeper(cluster))
    cluster.start(*["tuning"] * workers, lanes="long", **knowing_sleeper(cluster))
    cluster.await_workers("tuning.long", workers)
    # Each worker starts the process for its tasks, and loads the libraries of a search.
    timed_job(cluster, [long_nap(0.5, worker) for worker in range(workers)])
    timed_job(cluster, sleeping_search(0.5, workers + 1, 1, seed=1))
    found, seconds = timed_job(cluster, sleeping_search(1.0, 4 * workers, generations - 1))
    efficiency = found.distinct / workers / seconds
    what = f"{workers} workers on one search, population {4 * workers}, {found.distinct} trials of 1 s"
    row(what, f"{efficiency:.1%} efficient ({seconds:.1f} s)", "90%", efficiency >= 0.9)


if __name__ == "__main__":
    with own_servers() as (folder, broker, store):
        for measure in (two_against_one, many_sleepers):
            with Cluster(folder / measure.__name__, broker, store, workers=1) as cluster:
                measure(cluster, "--quick" in sys.argv)
