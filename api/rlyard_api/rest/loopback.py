"""Keeping web pages away from a service that has no keys yet.

A page in the user's browser can reach a loopback port: directly, with an `Origin` of its own, or
by pointing its own name at 127.0.0.1, which shows in `Host`.
"""

from contextlib import suppress
from urllib.parse import urlsplit

from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from rlyard_api.rest.problems import respond
from rlyard_api.service.gate import LOOPBACK_ONLY, Gate
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.home import is_loopback
from rlyard_store.database import DatabaseUnavailableError


class LoopbackOnly:
    def __init__(self, app: ASGIApp, gate: Gate) -> None:
        self._app, self._gate = app, gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_foreign = scope["type"] == "http" and not _is_local(
            scope["scheme"], Headers(scope=scope)
        )
        if is_foreign and not await run_in_threadpool(self._is_guarded_by_keys):
            await respond(RefusalError(RefusalCode.FORBIDDEN, LOOPBACK_ONLY))(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _is_guarded_by_keys(self) -> bool:
        with suppress(DatabaseUnavailableError):
            return self._gate.needs_keys()
        return False


def _is_local(scheme: str, headers: Headers) -> bool:
    host = headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    return is_loopback(name) and headers.get("origin") in (None, f"{scheme}://{host}")
