"""Keeping web pages away from a service that takes no keys.

A page in the user's browser can reach a loopback port: directly, with an `Origin` of its own, or
by pointing its own name at 127.0.0.1, which shows in `Host`.
"""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from rlyard_api.rest.problems import respond
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.home import is_loopback


class LoopbackOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not _is_local(Headers(scope=scope)):
            detail = "This service answers only at a loopback address, and not to other sites."
            await respond(RefusalError(RefusalCode.FORBIDDEN, detail))(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _is_local(headers: Headers) -> bool:
    host = headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    return is_loopback(name) and headers.get("origin") in (None, f"http://{host}")
