"""Retention on a gateway's store."""

from floodprone.api import retention_pb2 as pb
from floodprone.api.retention_pb2_grpc import RetentionServiceStub
from floodprone.client.connection import Connection

STEP_SECONDS = 3600


def run_retention(connection: Connection, dry_run: bool = False) -> pb.RetentionReport:
    """Take the next step, marking or sweeping, or only report what a whole round would remove."""
    request = pb.RunRetentionRequest(dry_run=dry_run)
    return connection.call(RetentionServiceStub(connection.channel).RunRetention, request, STEP_SECONDS)
