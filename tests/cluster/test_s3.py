"""The store on a real MinIO."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from io import BytesIO

import pytest
from urllib3 import HTTPResponse

from floodprone.errors import InputError
from floodprone.store.blobs import Blob
from floodprone.store.records import blob_key
from floodprone_services.runtime.errors import StoreFull
from floodprone_services.runtime.storage import s3
from floodprone_services.runtime.storage.downloads import Downloads
from tests.cluster.rig import Cluster


@pytest.fixture
def bucket(tmp_path, object_store):
    store = Cluster(tmp_path, object_store).store
    store.prepare()
    return store


def test_one_of_many_racing_writers_wins(bucket):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda number: bucket.create("race.json", b"%d" % number), range(24)))

    assert won.count(True) == 1
    assert bucket.read("race.json") == b"%d" % won.index(True)


def test_a_listing_runs_on_past_one_page(bucket, monkeypatch):
    monkeypatch.setattr(s3, "PAGE_KEYS", 3)
    keys = [f"jobs/{number}.json" for number in range(7)]
    for key in [*reversed(keys), "jobs-other/0.json"]:
        bucket.create(key, b"")

    assert [entry.key for entry in bucket.entries("jobs/")] == keys
    assert [entry.key for entry in bucket.entries("jobs/", "jobs/1")] == keys[1:]


def test_a_blob_removed_between_tasks_is_written_again(bucket):
    bucket.begin_task()
    key = blob_key(bucket.put_bytes(b"tile").digest)
    bucket.delete(key)
    assert bucket.read(key) is bucket.stat(key) is None

    bucket.begin_task()
    bucket.put_bytes(b"tile")

    assert bucket.read(key) == b"tile"


@pytest.mark.parametrize(
    ("status", "error", "times", "full"),
    [
        (500, "<Code>InternalError</Code><Message>cause(no space left on device)</Message>", 1, True),
        (400, "<Code>IncompleteBody</Code>", 3, True),
        (400, "<Code>IncompleteBody</Code>", 2, False),
        (500, "<Code>InternalError</Code>", 3, False),
    ],
)
def test_a_disk_that_fills_during_a_write_is_told_from_a_passing_fault(
    bucket, monkeypatch, status, error, times, full
):
    """The answers are those of a MinIO on a small disk, which only root can give it."""
    answers = [
        HTTPResponse(BytesIO(error.encode()), status=status, preload_content=False) for _ in range(times)
    ]
    request = bucket._http.request
    monkeypatch.setattr(
        bucket._http, "request", lambda *a, **k: answers.pop() if answers else request(*a, **k)
    )

    with pytest.raises(StoreFull, match=str(status)) if full else nullcontext():
        bucket.create("raster.tif", b"cells")

    assert bucket.read("raster.tif") == (None if full else b"cells")


@pytest.mark.parametrize("from_file", [True, False])
def test_a_large_blob_goes_in_parts(bucket, tmp_path, monkeypatch, from_file):
    monkeypatch.setattr(s3, "MULTIPART_BYTES", 6 << 20)
    monkeypatch.setattr(s3, "PART_BYTES", 5 << 20)
    (tmp_path / "large").write_bytes(data := os.urandom(11 << 20))

    blob = bucket.put_blob(Blob.of_file(tmp_path / "large")) if from_file else bucket.put_bytes(data)

    assert bucket.read(blob_key(blob.digest)) == data
    assert bucket._minio.stat_object(bucket._bucket, blob_key(blob.digest)).etag.endswith("-3")


@pytest.mark.parametrize(
    ("host", "given", "region"),
    [
        ("s3.eu-west-2.amazonaws.com", "", "eu-west-2"),
        ("s3.dualstack.ap-south-1.amazonaws.com", "ap-south-1", "ap-south-1"),
        ("s3.amazonaws.com", "sa-east-1", "sa-east-1"),
        ("minio.invalid", "", "us-east-1"),
        ("s3.eu-west-2.amazonaws.com", "us-east-1", None),
    ],
)
def test_requests_are_addressed_and_signed_for_the_endpoints_region(
    tmp_path, monkeypatch, host, given, region
):
    class Intercepted(Exception):
        pass

    def intercept(pool, method, url, **options):
        raise Intercepted(url)

    monkeypatch.setattr("urllib3.PoolManager.urlopen", intercept)
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: pytest.fail("a connection was tried"))
    keys = {"AWS_ACCESS_KEY_ID": "made", "AWS_SECRET_ACCESS_KEY": "up", "AWS_REGION": given}
    cluster = Cluster(tmp_path, store="s3://maps", s3_endpoint=f"https://{host}", **keys)

    with pytest.raises(Intercepted if region else InputError) as caught:
        cluster.store.read("probe.txt")

    if region:
        assert f"%2F{region}%2Fs3%2F" in str(caught.value)
        assert "amazonaws" not in host or f".{region}.amazonaws.com/" in str(caught.value)
    else:
        assert "is in the region eu-west-2, but AWS_REGION is us-east-1" in str(caught.value)


def test_wrong_keys_are_told_at_the_start(tmp_path, object_store):
    with pytest.raises(InputError, match="Check the AWS_"):
        Cluster(tmp_path, object_store, AWS_SECRET_ACCESS_KEY="mistyped").store.prepare()


def test_local_copies_stay_within_their_limit_by_dropping_the_least_used(tmp_path):
    copies = Downloads(tmp_path, limit=250)
    for age, name in enumerate(["used again", "old", "new"]):
        os.utime(copies.add(name, lambda path: path.write_bytes(bytes(80))), (age, age))
    copies.find("used again")

    copies.add("newest", lambda path: path.write_bytes(bytes(80)))

    assert [name for name in ["used again", "old", "new", "newest"] if not copies.find(name)] == ["old"]
