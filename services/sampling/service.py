"""Starts jobs that draw samples, and lists their samples and weights."""

from typing import TYPE_CHECKING

import numpy as np
from grpc import ServicerContext

from floodprone.api import sampling_pb2 as pb
from floodprone.api import sampling_pb2_grpc
from floodprone.api.job_pb2 import Job
from floodprone.client.points import to_columns
from floodprone.client.settings import to_setting_map
from floodprone.errors import InputError
from floodprone_services.runtime.node import Node
from floodprone_services.runtime.paging import UNKNOWN_TOKEN, page_size, page_start
from floodprone_services.runtime.security.access import needs
from floodprone_services.runtime.submissions import start_job

if TYPE_CHECKING:
    from floodprone.samples.tasks import Sampled


def mount(node: Node) -> None:
    node.mount(sampling_pb2_grpc.add_SamplingServiceServicer_to_server, Sampling(node))


class Sampling(sampling_pb2_grpc.SamplingServiceServicer):
    def __init__(self, node: Node) -> None:
        self._node = node

    def _sampled(self, job_id: str) -> "Sampled":
        from floodprone.samples.tasks import Sampled

        return self._node.jobs.result_as(job_id, Sampled, "GOAL_SAMPLE")

    @needs("write")
    def Sample(self, request: pb.SampleRequest, context: ServicerContext) -> Job:
        return start_job(self._node, request.submission, "sample", request.request_id)

    @needs("read")
    def ListSamples(self, request: pb.ListSamplesRequest, context: ServicerContext) -> pb.ListSamplesResponse:
        sampled, start = self._sampled(request.job_id), page_start(request.page_token, 0)
        if start >= (total := len(sampled.samples)):
            raise InputError(UNKNOWN_TOKEN)
        end = min(start + page_size(request.page_size, 1000, 10_000), total)
        rows, folds = np.arange(start, end), np.zeros(total, np.int32)
        for number, split in enumerate(sampled.folds.outer, start=1):
            folds[split.held_out] = number
        page = sampled.samples.take(rows)
        return pb.ListSamplesResponse(
            x=page.x.tolist(),
            y=page.y.tolist(),
            flooded=(page.labels == 1).tolist(),
            fold=folds[rows].tolist(),
            factors=to_columns({factor.name: page.column(factor.name) for factor in page.factors}),
            dry_observed=sampled.dry_observed,
            total_size=total,
            next_page_token=str(end) if end < total else "",
        )

    @needs("read")
    def ListWeights(self, request: pb.ListWeightsRequest, context: ServicerContext) -> pb.ListWeightsResponse:
        from floodprone.recipe.models import ModelSettings
        from floodprone.training.fitted import fit_model

        sampled = self._sampled(request.job_id)
        model = fit_model(ModelSettings.model_validate("fr"), sampled.samples, sampled.population, seed=0)
        return pb.ListWeightsResponse(rows=map(to_setting_map, model.tables["weights"]))
