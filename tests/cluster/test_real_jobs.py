"""The real pipeline through the six services, against a local run."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path

import grpc
import numpy as np
import pytest
import rasterio
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from rasterio.warp import transform

import floodprone
from deploy.cluster import SERVICES
from floodprone.api import (
    ingestion_pb2,
    ingestion_pb2_grpc,
    prediction_pb2,
    prediction_pb2_grpc,
    sampling_pb2,
    sampling_pb2_grpc,
    training_pb2,
    training_pb2_grpc,
    tuning_pb2,
    tuning_pb2_grpc,
)
from floodprone.client.points import to_columns
from floodprone.client.settings import plain
from floodprone.errors import InputError
from floodprone.files.sidecars import gather_inputs
from floodprone.pipeline import plan
from floodprone.recipe.loading import load_recipe
from floodprone.tasks.codec import encode
from floodprone.tasks.runner import compute
from tests.cluster.formats import recipe_in_every_format
from tests.cluster.proxy import ResettingProxy
from tests.cluster.rig import Cluster, eventually, log_lines
from tests.conftest import unavailable

RASTERS = ("susceptibility.tif", "classes.tif", "uncertainty.tif", "applicability.tif")


@pytest.fixture(scope="module")
def six(tmp_path_factory, broker, object_store):
    """Only the training service has torch."""
    with Cluster(tmp_path_factory.mktemp("real"), broker, object_store, partitions=4, workers=1) as cluster:
        cluster.launch("training")
        paths = [str(Path(__file__).with_name("without_torch")), cluster.environment["PYTHONPATH"]]
        others = [name for name in SERVICES if name != "training"]
        cluster.start(*others, "ingestion", "prediction", PYTHONPATH=os.pathsep.join(paths))
        cluster["training"].start()
        for topic in ("ingestion.short", "prediction.short"):
            cluster.await_workers(topic, 2)
        yield cluster


@pytest.fixture(scope="module")
def client(six):
    with six.client() as client:
        yield client


@pytest.fixture(scope="module")
def york(data):
    return {"dem": data / "york-2015/20mDTM.tif", "floods": data / "york-2015/york_validation_buffer.tif"}


@pytest.fixture(scope="module")
def york_job(client, york, tmp_path_factory):
    out = tmp_path_factory.mktemp("york")
    return client.run(york, out), out


def command(*arguments):
    program = Path(sys.executable).with_name("floodprone")
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)


def assert_same_run(remote, local):
    def names(folder):
        return sorted(path.relative_to(folder) for path in folder.rglob("*"))

    def findings(folder):
        return json.loads((folder / "summary.json").read_text()) | {"tasks": None, "timings": None}

    assert names(remote) == names(local)
    assert findings(remote) == findings(local)
    for name in (*RASTERS, "recipe.lock.yaml"):
        assert (remote / name).read_bytes() == (local / name).read_bytes(), name


def test_york_is_the_same_as_a_local_run(york, york_job, tmp_path):
    floodprone.run(york, tmp_path)

    assert_same_run(york_job[1], tmp_path)


def test_red_river_is_the_same_as_a_local_run_with_its_tiles_spread_over_workers(six, data, tmp_path):
    dem, floods = data / "red-river-2011/DEM_cut_rs.tif", data / "red-river-2011/Red_River_rc.tif"
    address = six["gateway"].address

    done = command(
        "run", "--dem", dem, "--floods", floods, "--out", tmp_path / "remote", "--gateway", address
    )
    floodprone.run({"dem": dem, "floods": floods}, tmp_path / "local")

    assert done.returncode == 0, done.stderr
    assert_same_run(tmp_path / "remote", tmp_path / "local")
    job_id = next(six.jobs.ids())
    for stage in ("ingestion", "prediction"):
        logs = [log_lines(service) for service in six.services if service.name == stage]
        one, other = ({line.get("task") for line in log if line.get("job") == job_id} for log in logs)
        assert one & other, "no step had tiles on both workers"


def test_run_carries_on_when_a_proxy_resets_its_idle_stream(six, york, york_job, tmp_path):
    """A new title needs only the prediction service, which is kept waiting meanwhile."""
    program = Path(sys.executable).with_name("floodprone")
    inputs = ["--dem", york["dem"], "--floods", york["floods"], "--set", "title=Behind a proxy"]
    with closing(ResettingProxy(six["gateway"].address)) as proxy, ExitStack() as waiting:
        for service in six.services:
            if service.name == "prediction":
                service.process.send_signal(signal.SIGSTOP)
                waiting.callback(service.process.send_signal, signal.SIGCONT)
        arguments = [program, "run", *inputs, "--out", tmp_path, "--gateway", proxy.address]
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            assert "tasks:" in run.stderr.readline()
            opened = len(proxy.streams)
            proxy.reset(2)
            eventually(lambda: len(proxy.streams) > opened or run.poll() is not None)
            waiting.close()
            errors = run.stderr.read()

    assert run.returncode == 0, errors
    assert (tmp_path / "classes.tif").read_bytes() == (york_job[1] / "classes.tif").read_bytes()


def test_points_read_as_they_do_in_the_files(client, york_job):
    job, out = york_job
    with rasterio.open(out / RASTERS[0]) as scores, rasterio.open(out / RASTERS[1]) as classes:
        cells = np.random.default_rng(0).integers(-20, 520, (2, 2000))
        x, y = rasterio.transform.xy(scores.transform, *cells)
        expected = [
            np.ma.concatenate(list(raster.sample(zip(x, y, strict=True), masked=True)))
            for raster in (scores, classes)
        ]
        longitude, latitude = transform(scores.crs, "EPSG:4326", x, y)

    for found in (client.look_up(job.id, x, y), client.look_up(job.id, longitude, latitude, "EPSG:4326")):
        np.testing.assert_array_equal(found.susceptibility, expected[0].filled(np.nan))
        np.testing.assert_array_equal(found.classes, expected[1].filled(0))
    assert 0.2 < np.isnan(found.susceptibility).mean() < 0.8


def test_a_points_explanation_accounts_for_its_score(six, client, york, york_job):
    job, x, y = york_job[0], np.linspace(459_000, 461_000, 9), np.full(9, 451_510)

    found = client.look_up(job.id, x, y, explain=True)

    with rasterio.open(york["dem"]) as dem:
        heights = np.concatenate(list(dem.sample(zip(x, y, strict=True))))
    # York's DEM is one region, so its lowland has one level.
    assert np.ptp(heights - found.factors["lowland_height"]) < 1e-4 < 1 < np.ptp(heights)
    unexplained = found.susceptibility - sum(found.contributions.values())
    assert np.ptp(unexplained) < 2e-3 < 0.1 < np.ptp(found.susceptibility)
    request = prediction_pb2.ScoreRowsRequest(job_id=job.id, factors=to_columns(found.factors))
    scored = prediction_pb2_grpc.PredictionServiceStub(channel(six, "prediction")).ScoreRows(request)
    np.testing.assert_allclose(scored.susceptibility, found.susceptibility, atol=1e-3)


def test_a_finished_jobs_model_is_applied_as_predict_applies_it(client, york, york_job, tmp_path):
    job = client.wait(client.submit(dem=york["dem"], model_job=york_job[0].id).id)
    client.save(job, tmp_path)

    assert (tmp_path / RASTERS[0]).read_bytes() == (york_job[1] / RASTERS[0]).read_bytes()


def channel(cluster, service):
    return grpc.insecure_channel(cluster[service].address, [("grpc.enable_http_proxy", 0)])


@pytest.mark.parametrize("service", SERVICES)
def test_health_and_reflection(six, service):
    name = f"floodprone.v1.{service.title()}Service"
    with channel(six, service) as opened:
        status = health_pb2_grpc.HealthStub(opened).Check(health_pb2.HealthCheckRequest(service=name)).status
        described = ProtoReflectionDescriptorDatabase(opened).FindFileContainingSymbol(name)

    assert status == health_pb2.HealthCheckResponse.SERVING
    assert described.name == f"floodprone/v1/{service}.proto"


def test_each_stages_own_service(six, client, york):
    space = {"max_depth": [1, 6]}
    tuned = {
        "model": "rf",
        "params": {"n_estimators": 5},
        "tuner": {"name": "random", "evaluations": 4, "space": space},
    }
    more = {"factors": ["elevation", "slope"], "sampling": {"size": 200}, "models": [tuned]}
    asked = {"submission": client.submission(load_recipe(york | more))}
    ingestion = ingestion_pb2_grpc.IngestionServiceStub(channel(six, "ingestion"))
    sampling = sampling_pb2_grpc.SamplingServiceStub(channel(six, "sampling"))
    training = training_pb2_grpc.TrainingServiceStub(channel(six, "training"))
    tuning = tuning_pb2_grpc.TuningServiceStub(channel(six, "tuning"))

    def finished(job):
        return {"job_id": client.wait(job.id).id}

    ingested = finished(ingestion.Ingest(ingestion_pb2.IngestRequest(**asked)))
    described = ingestion.DescribeFactors(ingestion_pb2.DescribeFactorsRequest(**ingested))
    assert (described.grid.height, described.grid.width, described.grid.x_step) == (504, 486, 20)
    assert [factor.name for factor in described.factors][:2] == ["elevation", "slope"]

    sampled = finished(sampling.Sample(sampling_pb2.SampleRequest(**asked)))
    request = sampling_pb2.ListSamplesRequest(**sampled, page_size=150)
    flooded = list(client.connection.pages(sampling.ListSamples, request, "flooded"))
    assert (len(flooded), sum(flooded)) == (400, 200)
    weights = map(plain, sampling.ListWeights(sampling_pb2.ListWeightsRequest(**sampled)).rows)
    assert {row["factor"] for row in weights} == {"elevation", "slope"}

    searched = finished(tuning.Tune(tuning_pb2.TuneRequest(**asked)))
    searches = tuning.ListSearches(tuning_pb2.ListSearchesRequest(**searched)).searches
    assert [(search.fold, search.evaluations) for search in searches] == [(fold, 4) for fold in range(6)]
    assert all(1 <= plain(search.best)["max_depth"] <= 6 for search in searches)

    trained = finished(training.Train(training_pb2.TrainRequest(**asked)))
    scores = training.ListScores(training_pb2.ListScoresRequest(**trained))
    assert np.mean(scores.models[0].fold_auc) > 0.85
    with pytest.raises(grpc.RpcError, match="FAILED_PRECONDITION"):
        training.ListScores(training_pb2.ListScoresRequest(**ingested))


def test_a_stages_own_call_finds_a_dataset(six, client, york):
    client.datasets.push("york", york["dem"])
    recipe = load_recipe({"dem": "dataset:york", "floods": york["floods"], "factors": ["slope"]})
    ingestion = ingestion_pb2_grpc.IngestionServiceStub(channel(six, "ingestion"))

    job = client.wait(ingestion.Ingest(ingestion_pb2.IngestRequest(submission=client.submission(recipe))).id)

    assert ingestion.DescribeFactors(ingestion_pb2.DescribeFactorsRequest(job_id=job.id)).grid.height == 504


def test_cnn_is_mapped_by_services_that_lack_torch(client, york):
    small = {"factors": ["elevation", "slope", "hand", "twi"], "sampling": {"size": 200}}

    job = client.run(york | small | {"models": ["cnn"], "validation": {"folds": 2}})

    scores = client.look_up(job.id, np.linspace(459_000, 461_000, 9), np.full(9, 451_510)).susceptibility
    assert np.ptp(scores) > 0


def test_cnn_on_a_gpu_needs_torch_only_where_it_is_trained(client, york):
    if not find_spec("torch"):
        unavailable("torch is not installed")
    small = {"factors": ["elevation", "slope", "hand", "twi"], "sampling": {"size": 200}}
    cnn = {"model": "cnn", "params": {"device": "cuda"}}

    *_, job = client.watch(client.submit(york | small | {"models": [cnn], "validation": {"folds": 2}}).id)

    # With no GPU here, only a worker that has loaded torch can say so.
    assert job.files or "torch finds no GPU" in job.error.message


def test_many_large_look_ups_take_turns_and_each_is_answered(client, york_job):
    x, y = np.linspace(459_000, 461_000, 2000), np.full(2000, 451_510)

    with ThreadPoolExecutor(48) as pool:
        found = list(pool.map(lambda _: client.look_up(york_job[0].id, x, y, factors=True), range(48)))

    expected = client.look_up(york_job[0].id, x[:500], y[:500]).susceptibility
    assert all(np.array_equal(one.susceptibility[:500], expected) for one in found)


def test_every_format_is_read_as_it_is_locally(six, client, store, tmp_path):
    recipe = load_recipe(recipe_in_every_format(tmp_path))

    job = client.wait(client.submit(recipe, goal="ingest").id)

    local = compute(plan.ingest(recipe, gather_inputs(recipe)), store)
    assert six.jobs.ending(job.id)["value"] == encode(local, store)
    assert local.readings.layers.keys() == recipe.layers.keys()


def test_a_file_that_points_to_another_on_the_server_is_refused_as_it_is_locally(client, york, tmp_path):
    band = f"<SimpleSource><SourceFilename>{york['dem']}</SourceFilename></SimpleSource>"
    (tmp_path / "dem.tif").write_text(
        f'<VRTDataset rasterXSize="486" rasterYSize="504"><VRTRasterBand>{band}</VRTRasterBand></VRTDataset>'
    )
    recipe = york | {"dem": tmp_path / "dem.tif"}

    with pytest.raises(InputError) as local:
        floodprone.run(recipe, tmp_path / "out")
    with pytest.raises(InputError) as remote:
        client.run(recipe)
    assert str(remote.value) == str(local.value)


def test_the_jobs_command(six, york, york_job, tmp_path, monkeypatch):
    monkeypatch.setenv("FLOODPRONE_GATEWAY", six["gateway"].address)

    job_id = command("jobs", "submit", "--dem", york["dem"], "--floods", york["floods"]).stdout.strip()

    assert f"{job_id}  succeeded" in command("jobs", "watch", job_id).stdout
    assert json.loads(command("jobs", "list", "--limit", 1, "--json").stdout)["id"] == job_id
    assert "  flood_rise " in command("jobs", "point", job_id, "--x", 460_000, "--y", 451_510).stdout
    command("jobs", "download", job_id, "--out", tmp_path)
    assert_same_run(tmp_path, york_job[1])
    assert json.loads((tmp_path / "summary.json").read_text())["tasks"]["run"] == 0
    unknown = command("jobs", "get", "nothing")
    assert (unknown.returncode, unknown.stderr.count("\n")) == (2, 1)
