"""Each job through each interface, on a mountain DEM that nothing was tuned on, and on nine of it.

The gateway is `floodprone-service all`, already warm. No job that makes a map finds stored work.
"""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from urllib.request import urlopen

import numpy as np
import rasterio

import floodprone
from benchmarks.timing import DATA, compare, row, timed
from floodprone.local.examples import simulate_flood
from tests.cluster.rig import Cluster

STUDIES_FACTORS = (
    "elevation,slope,aspect,curvature,plan_curvature,profile_curvature,flow_accumulation,twi,spi,hand,"
    "river_distance,river_density"
)
_PLAIN_FACTORS = """
import sys, rasterio
from benchmarks.plain_script import factors
with rasterio.open(sys.argv[1]) as dem:
    profile = {key: dem.profile[key] for key in ("height", "width", "crs", "transform", "count")}
    for i, values in enumerate(factors(dem)[0].T):
        with rasterio.open(f"{sys.argv[2]}/{i}.tif", "w", "COG", dtype="float32", compress="deflate",
                           level=1, num_threads="all_cpus", **profile) as file:
            file.write(values.reshape(dem.shape), 1)
"""


_PLAIN_POLYGONS = """
import sys, geopandas, rasterio
from rasterio.features import shapes, sieve
with rasterio.open(f"{sys.argv[1]}/classes.tif") as file:
    found = shapes(sieve(file.read(1), 4), file.read_masks(1) > 0, transform=file.transform)
    features = [{"geometry": shape, "properties": {"class": code}} for shape, code in found]
    geopandas.GeoDataFrame.from_features(features, file.crs).to_file(f"{sys.argv[2]}/map.gpkg")
"""


def mirrored(source, target, times, change=lambda values: values):
    with rasterio.open(source) as file:
        grown = [(0, 0), *((0, side * (times - 1)) for side in file.shape)]
        values, profile, names = (
            change(np.pad(file.read(), grown, "symmetric")),
            file.profile,
            file.descriptions,
        )
    with rasterio.open(
        target, "w", **profile | {"height": values.shape[1], "width": values.shape[2]}
    ) as file:
        file.write(values)
        file.descriptions = names
        return target, file.xy(file.height // 2, file.width // 2), f"{values[0].size / 1e6:.1f} million cells"


def command(*words):
    subprocess.run(
        [Path(sys.executable).with_name("floodprone"), *map(str, words)], check=True, capture_output=True
    )


def viewed(run):
    with floodprone.view(run) as server, urlopen(server.url) as page:
        return page.read()


def sweep(cluster, client, times):
    def new():
        return mkdtemp(dir=cluster.folder)

    def afresh(function):
        os.environ["FLOODPRONE_CACHE"] = new()
        return timed(function)

    def show(what, timings):
        row(f"{what}, {size}", "; ".join(f"{how} {timing.wall:.2g} s" for how, timing in timings.items()))

    source, folder, run = DATA / "dem-bigtujunga/bigtujunga.tif", Path(new()), new()
    dem, (x, y), size = mirrored(source, folder / "dem.tif", times)
    other = mirrored(source, folder / "other.tif", times, lambda heights: heights[:, ::-1])[0]
    floods = mirrored(
        source,
        folder / "floods.tif",
        times,
        lambda z: simulate_flood(z[0].astype(float))[None].astype(z.dtype),
    )[0]
    recipe, files = {"dem": dem, "floods": floods}, ("--dem", dem, "--floods", floods)

    show("check", {"command": afresh(lambda: command("check", *files))})
    mapped = {
        "command": afresh(lambda: command("run", *files, "--out", new())),
        "Python": afresh(lambda: floodprone.run(recipe, run)),
        "gRPC": timed(lambda: client.run(recipe, new())),
    }
    show("run", mapped)
    job = mapped["gRPC"].result.id
    explained = {
        "command": timed(lambda: command("explain", run, "--x", x, "--y", y)),
        "gRPC": timed(lambda: client.look_up(job, [x], [y], explain=True), 2),
    }
    show("explain one place", explained)
    predicted = {
        "command": afresh(lambda: command("predict", run, "--dem", other, "--out", new())),
        "Python": afresh(lambda: floodprone.predict(run, new(), dem=other)),
        "gRPC": timed(lambda: client.save(client.wait(client.submit(dem=other, model_job=job).id), new())),
    }
    show("predict", predicted)
    buildings = folder / "buildings.csv"
    with rasterio.open(dem) as file:
        west, south, east, north = file.bounds
    places = np.random.default_rng(0).uniform((west, south), (east, north), (10_000 * times**2, 2))
    np.savetxt(buildings, places, "%.1f", ",", header="x,y", comments="")
    further = {"scenarios": [{"rise": 1}], "assets": {"buildings": str(buildings)}}
    # Each has a DEM of its own, since the gateway's store keeps the work on the others.
    for lift, (what, keys) in enumerate((("no record", {}), ("a scenario and assets", further)), start=1):
        lifted = mirrored(source, folder / f"{lift}.tif", times, lambda heights, by=lift: heights + by)[0]
        keys = keys | {"dem": str(lifted)} | ({"floods": str(floods)} if keys else {})
        (written := folder / "recipe.yaml").write_text(json.dumps(keys))
        mapped = {
            "command": afresh(partial(command, "run", written, "--out", new())),
            "Python": afresh(partial(floodprone.run, keys, exposed := new())),
            "gRPC": timed(partial(client.run, keys, new())),
        }
        show(f"run with {what}", mapped)

    # These follow a run, whose work is in the cache.
    calls = {
        "scenario": (("scenario", exposed, "--rise", 2), partial(floodprone.scenario, exposed, rise=3), ""),
        "score": (("score", run, "--floods", floods), partial(floodprone.score, run, floods), ""),
        "compare": (("compare", run, exposed), partial(floodprone.compare, run, exposed), ""),
    }
    for suffix in ("gpkg", "xlsx", "pdf"):
        calls[f"export {suffix}"] = ("export", exposed), partial(floodprone.export, exposed), f"map.{suffix}"
    for what, (words, function, name) in calls.items():
        timings = {
            "command": timed(partial(command, *words, "--out", Path(new(), name))),
            "Python": timed(partial(function, out=Path(new(), name))),
        }
        show(what, timings)
    ours = timed(lambda: command("export", run, "--layer", "classes", "--out", Path(new(), "map.gpkg")))
    peer = timed(lambda: subprocess.run([sys.executable, "-c", _PLAIN_POLYGONS, run, new()], check=True))
    compare(f"polygons of the classes, {size}", ours, "GDAL's sieve and polygonise", peer)
    show("view, until its page has come", {"Python": timed(partial(viewed, run))})

    ours = afresh(lambda: command("factors", "--dem", dem, "--only", STUDIES_FACTORS, "--out", new()))
    peer = timed(lambda: subprocess.run([sys.executable, "-c", _PLAIN_FACTORS, dem, new()], check=True))
    compare(f"`floodprone factors`, twelve of them, {size}", ours, "the plain script", peer)
    chip = DATA / "sar-sen1floods11-spain/Spain_7370579_S1Hand.tif"
    scene, _, size = mirrored(chip, folder / "scene.tif", times**2)
    show(
        "radar",
        {"command": afresh(lambda: command("radar", "--after", scene, "--out", folder / "water.tif"))},
    )


def main():
    with TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        cluster.start("all")
        os.environ["FLOODPRONE_CACHE"] = f"{folder}/warming"
        york = {"dem": DATA / "york-2015/20mDTM.tif", "floods": DATA / "york-2015/york_validation_buffer.tif"}
        with cluster.client() as client:
            floodprone.run(york, f"{folder}/york")
            client.run(york)
            for times in (1,) if "--quick" in sys.argv else (1, 3):
                sweep(cluster, client, times)


if __name__ == "__main__":
    main()
