"""The dashboard: static files that use the public REST API alone."""

import hashlib
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

_PAGE = Path(__file__).with_name("index.html")
_STATIC = Path(__file__).with_name("static")

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "media-src blob:",  # A video is fetched, so that the key travels in a header.
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # With no policy allowed, `innerHTML` and its kin throw.
    "trusted-types 'none'",
)
_GUARDS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class _LastingFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_GUARDS | {"Cache-Control": "max-age=31536000, immutable"})
        return response


def install(app: FastAPI) -> None:
    """Views are told apart by the URL's fragment, so one page serves them all.

    The files lie under a path that changes with their content. So a browser fetches each only
    once, and never mixes two versions.
    """
    folder = f"dashboard/{_fingerprint()}"
    page = _PAGE.read_text(encoding="utf-8").replace('="static/', f'="{folder}/')

    async def front_page(_: Request) -> Response:
        return Response(page, 200, _GUARDS | {"Cache-Control": "no-cache"}, "text/html")

    app.add_route("/", front_page, include_in_schema=False)
    app.mount(f"/{folder}", _LastingFiles(directory=_STATIC))


def _fingerprint() -> str:
    files = sorted(path for path in _STATIC.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]
