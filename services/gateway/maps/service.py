"""The calls on named maps."""

import uuid
from collections.abc import Iterator

from grpc import ServicerContext

from floodprone.api import maps_pb2 as pb
from floodprone.api import maps_pb2_grpc
from floodprone.errors import InputError
from floodprone_services.gateway.journal import short_text
from floodprone_services.gateway.maps.maps import Maps, Request, version_number
from floodprone_services.gateway.schedules.schedules import Schedules
from floodprone_services.runtime.errors import NotReady, Unavailable
from floodprone_services.runtime.node import Node
from floodprone_services.runtime.paging import count_down
from floodprone_services.runtime.security.access import caller, needs

WATCH_SECONDS = 0.5


class MapService(maps_pb2_grpc.MapServiceServicer):
    def __init__(self, maps: Maps, schedules: Schedules, node: Node) -> None:
        self._maps, self._schedules, self._node = maps, schedules, node

    @needs("read")
    def ListMaps(self, request: pb.ListMapsRequest, context: ServicerContext) -> pb.ListMapsResponse:
        names, token = self._maps.journals.page(request.page_size, request.page_token)
        return pb.ListMapsResponse(
            maps=[self._maps.history(n).message() for n in names], next_page_token=token
        )

    @needs("read")
    def GetMap(self, request: pb.GetMapRequest, context: ServicerContext) -> pb.Map:
        return self._maps.history(request.map).message()

    @needs("read")
    def GetMapVersion(self, request: pb.GetMapVersionRequest, context: ServicerContext) -> pb.MapVersion:
        return self._maps.version(self._maps.history(request.map), request.version)

    @needs("read")
    def ListMapVersions(
        self, request: pb.ListMapVersionsRequest, context: ServicerContext
    ) -> pb.ListMapVersionsResponse:
        history = self._maps.history(request.map)
        deleted = history.latest - len(history.versions)
        numbers, token = count_down(history.latest, request.page_size, request.page_token, deleted)
        versions = [history.stated(history.versions[number]) for number in numbers]
        return pb.ListMapVersionsResponse(versions=versions, next_page_token=token)

    @needs("read")
    def LookUpMapPoints(
        self, request: pb.LookUpMapPointsRequest, context: ServicerContext
    ) -> pb.LookUpMapPointsResponse:
        history = self._maps.history(request.map)
        number = version_number(history, request.version)
        values = self._node.lookups.answer(history.versions[number].job_id, request.points)
        return pb.LookUpMapPointsResponse(version=number, values=values)

    @needs("read")
    def WatchMap(self, request: pb.WatchMapRequest, context: ServicerContext) -> Iterator[pb.MapEvent]:
        seen = request.after_sequence
        if not 0 <= seen <= (latest := len(self._maps.history(request.map).events)):
            raise InputError(f"after_sequence must be from 0 to {latest}, the map's latest event.")
        while context.is_active():
            history = self._maps.even_if_deleted(request.map)
            for event in history.events[seen:]:
                yield event
                seen = event.sequence
            if history.deleted:
                raise self._maps.journals.unknown(request.map)
            if self._node.stopping.wait(WATCH_SECONDS):
                raise Unavailable("this gateway is stopping. Watch the map again.")

    @needs("release")
    def PromoteMapVersion(
        self, request: pb.PromoteMapVersionRequest, context: ServicerContext
    ) -> pb.MapEvent:
        _tidy(request)
        return self._maps.promote(request, caller())

    @needs("release")
    def RollBackMap(self, request: pb.RollBackMapRequest, context: ServicerContext) -> pb.MapEvent:
        _tidy(request)
        return self._maps.roll_back(request, caller())

    @needs("release")
    def DeclineMapVersion(
        self, request: pb.DeclineMapVersionRequest, context: ServicerContext
    ) -> pb.MapEvent:
        _tidy(request)
        return self._maps.decline(request, caller())

    @needs("release")
    def DeleteMap(self, request: pb.DeleteMapRequest, context: ServicerContext) -> pb.MapEvent:
        _tidy(request)
        for record in self._schedules.among(self._schedules.journals.names()):
            if record.schedule.map == request.map:
                raise NotReady(
                    f"the schedule '{record.schedule.name}' publishes to the map '{request.map}'. "
                    "Delete that schedule first."
                )
        return self._maps.delete(request, caller())


def _tidy(request: Request) -> None:
    request.reason = short_text("reason", request.reason)
    request.request_id = short_text("request_id", request.request_id) or str(uuid.uuid4())
