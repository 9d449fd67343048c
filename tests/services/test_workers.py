"""What becomes of a task that goes wrong, in `floodprone-service all`."""

import numpy as np
import pytest

from floodprone.errors import FloodproneError, InputError
from tests.cluster import toy_tasks as toy
from tests.cluster.rig import eventually, log_lines, metric

SETTINGS = {"workers": 1, "attempts": 2, "task_memory": "300MB", "long_task_seconds": 1}


def wait_for(running, call):
    with running.client() as client:
        return client.wait(running.submit(call))


def test_a_fault_in_the_input_fails_the_job_at_once_with_its_message(running, trace):
    with pytest.raises(InputError, match=r"^dem.tif: has no elevations. Give a DEM.$"):
        wait_for(running, toy.misbehave(trace.path, "bad-input"))
    assert len(trace.runs("bad-input")) == 1


def test_a_passing_fault_is_retried_and_logged_under_its_job(running, trace):
    job = wait_for(running, toy.misbehave(trace.path, "flaky"))

    assert running.result(job.id) == "flaky"
    assert metric(running["all"], "floodprone_task_retries_total", stage="training") >= 1
    raised = next(line for line in log_lines(running["all"]) if line["event"] == "task raised")
    assert raised["job"] == job.id and "a passing fault" in raised["exception"]


@pytest.mark.parametrize(("how", "cause"), [("segfault", "Segmentation fault"), ("hog", "TASK_MEMORY")])
def test_a_task_that_keeps_dying_says_how(running, trace, how, cause):
    with pytest.raises(FloodproneError, match=f"failed 2 times.*{cause}") as caught:
        wait_for(running, toy.misbehave(trace.path, how))
    assert not isinstance(caught.value, InputError)


def test_a_task_is_stopped_at_its_lanes_time_limit(running, trace):
    trace.hold("endless")

    with pytest.raises(FloodproneError, match="FLOODPRONE_LONG_TASK_SECONDS"):
        wait_for(running, toy.held_long(trace.path, "endless"))


def test_a_full_lane_holds_up_no_other(running, trace):
    trace.hold("blocking")
    blocking = running.submit(toy.held(trace.path, "blocking"))
    eventually(lambda: trace.runs("blocking"))

    assert running.result(running.submit(toy.sampling(trace.path, [np.zeros(200)], 0)))[4] == 2
    assert not running.jobs.has_ended(blocking)
    trace.release("blocking")


def test_cancelling_one_job_spares_another_that_shares_its_task(running, trace):
    trace.hold("shared")
    first = running.submit(toy.held(trace.path, "shared", "value"))
    eventually(lambda: trace.runs("shared"))
    second = running.submit(toy.held(trace.path, "shared", "value"))

    with running.client() as client:
        eventually(lambda: client.job(second).stages)
        client.cancel(first)
        trace.release("shared")

        assert running.result(second) == "value"
        with pytest.raises(FloodproneError, match="was cancelled"):
            client.wait(first)


def test_arguments_too_long_for_a_message_go_through_the_store(running):
    assert running.result(running.submit(toy.nap(0, "x" * 2_000_000))) == "x" * 2_000_000


def test_a_job_survives_a_crash_and_repeats_only_what_was_running(running, trace):
    trace.hold("training")
    job_id = running.submit(toy.through_every_stage(trace, width=1))
    eventually(lambda: trace.runs("training"))

    service = running["all"]
    service.kill()
    service.start()
    trace.release("training")

    np.testing.assert_array_equal(running.result(job_id), toy.expected(width=1))
    assert [len(trace.runs(stage)) for stage in ("sampling", "training")] == [1, 2]
