"""The gateway's files, jobs and limits."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from floodprone.api import gateway_pb2 as pb
from floodprone.api import gateway_pb2_grpc, job_pb2
from floodprone.client.connection import GatewayError
from floodprone.errors import InputError
from floodprone.recipe.loading import parse_recipe
from tests.cluster import toy_tasks as toy
from tests.cluster.rig import eventually, metric

SETTINGS = {"max_upload": "3MB", "max_open_jobs": 3, "max_points": 10, "max_streams": 4}


@pytest.fixture
def client(running):
    with running.client() as client:
        yield client


@pytest.fixture
def gateway(client):
    return gateway_pb2_grpc.GatewayServiceStub(client.connection.channel)


def refusal(call, *arguments):
    with pytest.raises(grpc.RpcError) as caught:
        list(answer) if isinstance(answer := call(*arguments), grpc.Call) else None
    return f"{caught.value.code().name}: {caught.value.details()}"


def submission(client, tmp_path, more=""):
    (tmp_path / "dem.tif").write_bytes(b"not a raster")
    given = job_pb2.Input(files=[client.upload(tmp_path / "dem.tif")])
    return job_pb2.Submission(recipe_yaml=f"dem: dem.tif\nfloods: dem.tif\n{more}", inputs={"dem.tif": given})


def test_a_file_of_several_chunks_is_sent_once_and_comes_back_whole(running, client, gateway, tmp_path):
    (tmp_path / "data.bin").write_bytes(data := os.urandom(2_500_000))
    before = metric(running["all"], "floodprone_requests_total", method="GatewayService/Upload")

    file, _ = client.upload(tmp_path / "data.bin"), client.upload(tmp_path / "data.bin")
    client.download([file], tmp_path / "out")
    rest = gateway.Download(pb.DownloadRequest(sha256=file.sha256, offset=2_000_000))

    assert file.sha256 == hashlib.sha256(data).hexdigest()
    assert (tmp_path / "out" / "data.bin").read_bytes() == data
    assert b"".join(part.chunk for part in rest) == data[2_000_000:]
    assert metric(running["all"], "floodprone_requests_total", method="GatewayService/Upload") == before + 1


def test_bytes_that_miss_their_checksum_are_not_stored(gateway):
    digest = hashlib.sha256(b"meant").hexdigest()
    damaged = pb.UploadRequest(file=job_pb2.File(sha256=digest), chunk=b"sent")

    assert refusal(gateway.Upload, iter([damaged])).startswith("DATA_LOSS")
    assert gateway.FindMissing(pb.FindMissingRequest(sha256=[digest])).sha256 == [digest]
    assert refusal(gateway.Download, pb.DownloadRequest(sha256=digest)).startswith("NOT_FOUND")


@pytest.mark.parametrize(("declared", "chunks"), [(10**12, 0), (1, 4)])
def test_an_upload_past_the_limit_is_refused_whatever_it_declares(gateway, declared, chunks):
    first = pb.UploadRequest(file=job_pb2.File(name="big.tif", sha256="0" * 64, size=declared))

    refused = refusal(gateway.Upload, iter([first, *[pb.UploadRequest(chunk=bytes(10**6))] * chunks]))

    assert refused.startswith("RESOURCE_EXHAUSTED: big.tif: larger than the 3.0MB")


def test_a_file_past_the_limit_is_a_fault_in_the_input(client, tmp_path):
    (tmp_path / "big.tif").write_bytes(bytes(20_000_000))

    with pytest.raises(InputError, match=r"big\.tif: larger than"):
        client.upload(tmp_path / "big.tif")


def test_names_that_are_not_checksums_or_ids_reach_no_key(gateway):
    assert refusal(gateway.Download, pb.DownloadRequest(sha256="../probe")).startswith("INVALID_ARGUMENT")
    assert refusal(gateway.GetJob, pb.GetJobRequest(id="../probe")).startswith("NOT_FOUND")
    assert refusal(gateway.ListJobs, pb.ListJobsRequest(page_token="../")).startswith("INVALID_ARGUMENT")


def test_a_recipe_cannot_name_a_file_on_the_server(client, tmp_path):
    (tmp_path / "water.tif").write_bytes(b"on the server's own disk")

    with pytest.raises(InputError, match="A service opens no path or URL"):
        client.create(submission(client, tmp_path, f"water: {tmp_path}/water.tif"))


def test_an_input_cannot_put_a_file_outside_its_folder(client, tmp_path):
    asked = submission(client, tmp_path)
    asked.inputs["dem.tif"].files[0].name = "../dem.tif"

    with pytest.raises(InputError, match="not a plain relative file name"):
        client.create(asked)


def test_a_fault_in_a_recipe_reads_as_it_does_locally(client, gateway, tmp_path):
    asked = submission(client, tmp_path, "modles: [rf]")
    with pytest.raises(InputError) as local:
        parse_recipe(asked.recipe_yaml)

    assert (
        refusal(gateway.CreateJob, pb.CreateJobRequest(submission=asked))
        == f"INVALID_ARGUMENT: {local.value}"
    )


def test_a_request_id_makes_one_job_however_often_it_is_sent(client, gateway, tmp_path):
    request = pb.CreateJobRequest(submission=submission(client, tmp_path), request_id="monday")

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(gateway.CreateJob, [request] * 2)
    client.cancel(first.id)

    assert first.id == second.id == gateway.CreateJob(request).id
    request.submission.recipe_yaml += "seed: 1"
    assert refusal(gateway.CreateJob, request).startswith("ALREADY_EXISTS")


def test_jobs_are_listed_in_pages_from_the_newest(running, client):
    made = [running.ended(running.submit(toy.nap(0, number))).id for number in range(5)]

    listed = [job.id for job in client.jobs(page_size=2)]

    assert listed[:5] == made[::-1]
    assert listed == [job.id for job in client.jobs(page_size=100)]


def test_a_watch_begins_with_the_whole_job_and_ends_with_it(running, client, trace):
    trace.hold("training")
    job_id = running.submit(toy.through_every_stage(trace))
    eventually(lambda: [stage.run for stage in client.job(job_id).stages] == [2, 2, 0])

    updates = client.watch(job_id)
    first = next(updates)
    trace.release("training")
    *_, last = updates

    assert (first.state, len(first.stages)) == (job_pb2.JOB_STATE_RUNNING, 3)
    assert (last.state, [stage.run for stage in last.stages]) == (job_pb2.JOB_STATE_SUCCEEDED, [2] * 5)
    assert client.cancel(job_id) == last


def test_the_limits_on_open_jobs_streams_and_points(running, client, gateway, trace, tmp_path):
    trace.hold("open")
    ids = [running.submit(toy.held(trace.path, "open", number)) for number in range(3)]
    request = pb.CreateJobRequest(submission=submission(client, tmp_path))
    eventually(lambda: len(trace.runs("open")) == 2)
    watches = [gateway.WatchJob(pb.WatchJobRequest(id=ids[0])) for _ in range(4)]
    assert all(next(watch).id == ids[0] for watch in watches)

    assert "MAX_STREAMS" in refusal(gateway.WatchJob, pb.WatchJobRequest(id=ids[0]))
    assert refusal(gateway.CreateJob, request).startswith("RESOURCE_EXHAUSTED: 3 jobs are unfinished")
    with pytest.raises(GatewayError, match="MAX_POINTS"):
        client.look_up(ids[0], range(11), range(11))
    with pytest.raises(InputError, match="has no result: its state is running"):
        client.look_up(ids[0], [0], [0])
    trace.release("open")
    assert [running.result(job_id) for job_id in ids] == [0, 1, 2]
