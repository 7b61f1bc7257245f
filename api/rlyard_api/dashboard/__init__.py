"""The dashboard: static files that use the public REST API alone, but for signing in.

The files in `static` are served as they are. Their URLs carry a hash of their content, so restart
the service after an edit.

    base/              elements, the router, the theme, and the wording of numbers and YAML
    api/               requests, the key, signing in, and polling
    widgets/, charts/  what views are made of
    views/             a folder or a file for each view
    styles/            the style sheets; colours are in tokens.css
    vendor/            uPlot 1.6.32, unchanged, with its MIT licence

Build elements with `h`, and update them with `patch`, which keeps focus and selection. The
Content-Security-Policy forbids inline scripts, inline styles and `innerHTML`. Format with
`prettier --print-width 100`. `tests/dashboard` drives Chromium, reads the painted axis labels, and
fails on any console error.
"""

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


def install(app: FastAPI, *, offers_sign_in: bool) -> None:
    """Views are told apart by the URL's fragment, so one page serves them all.

    The files lie under a path that changes with their content. So a browser fetches each only
    once, and never mixes two versions.
    """
    folder = f"dashboard/{_fingerprint()}"
    page = _PAGE.read_text(encoding="utf-8").replace('="static/', f'="{folder}/')
    if offers_sign_in:
        page = page.replace("<body>", "<body data-offers-sign-in>")

    async def front_page(_: Request) -> Response:
        return Response(page, 200, _GUARDS | {"Cache-Control": "no-cache"}, "text/html")

    app.add_route("/", front_page, include_in_schema=False)
    app.mount(f"/{folder}", _LastingFiles(directory=_STATIC))


def _fingerprint() -> str:
    files = sorted(path for path in _STATIC.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]
