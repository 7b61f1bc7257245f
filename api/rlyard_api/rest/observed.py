"""Giving each request an id, and timing it."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rlyard_api.monitoring.monitor import REQUEST_ID, Monitor


class Observed:
    """Goes around the whole application, so that it also sees the answer to a crash."""

    def __init__(self, app: ASGIApp, monitor: Monitor) -> None:
        self._app, self._monitor = app, monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visit = self._monitor.begin("http", Headers(scope=scope).get(REQUEST_ID, ""), scope["path"])

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers[REQUEST_ID] = visit.request_id
                operation = getattr(scope.get("route"), "name", None) or "other"
                visit.answered(operation, str(message["status"]), headers.get("location", ""))
            await send(message)

        await self._app(scope, receive, send_with_id)
