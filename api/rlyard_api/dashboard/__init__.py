"""The dashboard: static files that use the public REST API alone."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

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
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # Revalidated, so that an upgrade never mixes two versions.
}


class _GuardedFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def install(app: FastAPI) -> None:
    """Views are told apart by the URL's fragment, so one page serves them all."""
    folder = Path(__file__).parent
    page = (folder / "index.html").read_bytes()

    async def front_page(_: Request) -> Response:
        return Response(page, media_type="text/html", headers=_HEADERS)

    app.add_route("/", front_page, include_in_schema=False)
    app.mount("/dashboard", _GuardedFiles(directory=folder / "static"))
