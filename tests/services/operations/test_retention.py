import os
import time
from unittest.mock import patch

import numpy as np
import pytest

from floodprone.api import retention_pb2 as pb
from floodprone.errors import InputError
from floodprone.files.sidecars import gather_inputs
from floodprone.maps.lookup import look_up
from floodprone.pipeline import plan
from floodprone.recipe.loading import load_recipe
from floodprone.store.records import blob_key
from floodprone_services.runtime.errors import NotReady
from floodprone_services.runtime.security.audit import AuditLog
from tests.pipeline.district import GRID


def keys(gateway, *folders):
    return {entry.key for folder in folders for entry in gateway.store.entries(f"{folder}/")}


def age(gateway):
    """Nothing is touched in its first hour."""
    for key in keys(gateway, "blobs", "results"):
        os.utime(gateway.store.root / key, (0, 0))


def whole_round(retention):
    reports = [retention.step(time.time() + 2) for _ in range(2)]
    assert [report.step for report in reports] == [pb.RETENTION_STEP_MARKED, pb.RETENTION_STEP_SWEPT]
    return reports


def start_plain_job(gateway):
    district = gateway.district
    recipe = load_recipe(district.recipe(district.rain(1990), district.floods()))
    return gateway.jobs.create(plan.run(recipe, gather_inputs(recipe))).id


def test_a_round_removes_what_its_dry_run_said_and_every_map_still_works(gateway):
    gateway.push("rain", gateway.district.rain(2021))
    gateway.run()
    unused = gateway.push("rain", gateway.district.rain(1980)).number
    gateway.push("rain", gateway.district.rain(2022))
    plain_job = start_plain_job(gateway)
    gateway.work()
    age(gateway)
    retention, before = (
        gateway.retention(keep_days=0, cache_days=0),
        keys(gateway, "blobs", "results", "jobs"),
    )

    foretold = retention.dry_run(time.time() + 2)
    assert keys(gateway, "blobs", "results", "jobs") == before
    marked, swept = whole_round(retention)

    assert (foretold.jobs, foretold.results) == (marked.jobs, marked.results) and marked.jobs == 1
    assert foretold.blob_bytes == swept.blob_bytes > 0
    assert len(before - keys(gateway, "blobs", "results", "jobs")) == 1 + marked.results + swept.blobs
    assert plain_job not in gateway.jobs.ids() and not keys(gateway, "retention")
    with pytest.raises(InputError, match="retention has removed"):
        gateway.datasets.resolve(f"dataset:rain@{unused}")
    history = gateway.maps.history("town")
    for number, version in history.versions.items():
        found = look_up(gateway.jobs.result(version.job_id), *GRID.centres(np.array([5000])), explain=True)
        assert np.isfinite(found.susceptibility).all()
        assert all(gateway.store.holds(file.sha256) for file in gateway.maps.version(history, number).files)
    kept = keys(gateway, "results")
    assert gateway.run() == ("published", 3)
    assert not any(
        b"pipeline.drainage" in gateway.store.read(key)[:60] for key in keys(gateway, "results") - kept
    )


def test_by_default_jobs_and_old_versions_of_datasets_stay(gateway):
    gateway.push("rain", gateway.district.rain(1980))
    gateway.push("rain", gateway.district.rain(1981))
    job_id = start_plain_job(gateway)
    gateway.work()
    age(gateway)

    marked, _ = whole_round(gateway.retention(cache_days=0))

    assert marked.results and gateway.datasets.resolve("dataset:rain@2")
    assert all(blob.path().exists() for blob in gateway.jobs.result(job_id).files.values())


def test_a_version_that_a_schedule_names_by_number_stays(gateway):
    for year in (1980, 1981):
        gateway.push("rain", gateway.district.rain(year))
    gateway.create("pinned", rain="dataset:rain@2")
    age(gateway)
    whole_round(gateway.retention(keep_days=0))
    assert gateway.run("pinned") == ("published", 2)


def test_the_sweep_waits_for_running_jobs_and_spares_what_was_pinned_meanwhile(gateway):
    pinned, stray = (gateway.store.put_bytes(data).digest for data in (b"pinned", b"stray"))
    job_id, retention = start_plain_job(gateway), gateway.retention(keep_days=0, cache_days=0)
    age(gateway)
    fresh = gateway.store.put_bytes(b"uploaded just now").digest

    assert retention.step(time.time()).blobs >= 2
    assert list(retention.step(time.time() + 2).awaited_jobs) == [job_id]
    assert gateway.store.holds(pinned)
    gateway.work()
    assert retention.step(time.time() + 2).step == pb.RETENTION_STEP_SWEPT

    assert [bool(gateway.store.stat(blob_key(digest))) for digest in (pinned, fresh, stray)] == [
        True,
        True,
        False,
    ]
    assert all(blob.path().exists() for blob in gateway.jobs.result(job_id).files.values())


def test_two_gateways_never_take_a_step_at_once(gateway, monkeypatch):
    refusals, ids = [], gateway.jobs.ids

    def ids_while_another_tries():
        with pytest.raises(NotReady) as refusal:
            gateway.another().retention().step(time.time())
        refusals.append(refusal)
        return ids()

    monkeypatch.setattr(gateway.jobs, "ids", ids_while_another_tries)
    whole_round(gateway.retention())
    assert len(refusals) == 2


def test_the_audit_log_keeps_only_its_last_days(gateway):
    audit = AuditLog(gateway.store)
    audit.add_run("town", "town", "published", 1)
    between = time.time()
    audit.add_run("town", "town", "held", 2)
    retention, month_later = gateway.retention(audit_days=30), between + 30 * 86_400

    retention.dry_run(month_later)
    assert len(audit.page("", 10)[0]) == 2
    retention.step(month_later)

    assert [entry["action"] for entry in audit.page("", 10)[0]] == ["Held"]


def test_a_job_that_the_store_refused_brings_the_next_round_forward(gateway):
    retention = gateway.retention()
    for _ in range(2):
        retention.step(time.time() + 2)
    rounds = keys(gateway, "rounds")
    retention.step_if_due()
    assert keys(gateway, "rounds") == rounds

    with patch("time.time", return_value=time.time() + 60):
        gateway.jobs.fail_for_store(start_plain_job(gateway), "the store is full.")
        retention.step_if_due()

    assert keys(gateway, "rounds") > rounds
