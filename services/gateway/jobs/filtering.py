"""A page of the jobs that match a request's filters."""

from contextlib import suppress

from floodprone.api.gateway_pb2 import ListJobsRequest, ListJobsResponse
from floodprone.api.job_pb2 import Job
from floodprone.errors import InputError
from floodprone_services.runtime.errors import NotFound
from floodprone_services.runtime.jobs import JOB_ID, Jobs
from floodprone_services.runtime.paging import UNKNOWN_TOKEN, page_size

# The store has no index, so a call that matches little gives a short page instead of reading every job.
MOST_READ = 500


def _matches(job: Job, asked: ListJobsRequest) -> bool:
    return (
        asked.state in (0, job.state)
        and asked.goal in (0, job.goal)
        and asked.owner in ("", job.owner)
        and all(job.labels.get(name) == value for name, value in asked.labels.items())
    )


def list_jobs(jobs: Jobs, asked: ListJobsRequest) -> ListJobsResponse:
    """A page's token is the id of the last job that was read for it."""
    size, last, found = page_size(asked.page_size), asked.page_token, ListJobsResponse()
    if last and not JOB_ID.fullmatch(last):
        raise InputError(UNKNOWN_TOKEN)
    for read, job_id in enumerate(jobs.visible_ids(after=last)):
        if len(found.jobs) == size or read == MOST_READ:
            found.next_page_token = last
            break
        last = job_id
        with suppress(NotFound):  # Retention removed it just now.
            job = jobs.get(job_id, outputs=False)
            if job.create_time.ToNanoseconds() < asked.created_after.ToNanoseconds():
                break
            if _matches(job, asked):
                found.jobs.append(job)
    return found
