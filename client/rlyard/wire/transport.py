"""HTTP, with every failure turned into one of our errors."""

import json
import os
import secrets
import ssl
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from rlyard.errors import ApiError, RlyardError, UnreachableError, error_for
from rlyard.wire.credentials import ApiKey, key_source
from rlyard.wire.retries import RETRIES, pause_after
from rlyard_schemas.errors import Problem
from rlyard_schemas.home import default_home, is_loopback, local_url
from rlyard_schemas.records.keys import PROJECT_HEADER

Model = TypeVar("Model", bound=BaseModel)

_IDEMPOTENCY_KEY = "Idempotency-Key"
# No limit, or 100 open streams would leave no connection for any other call.
_CONNECTIONS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


def find_service() -> str | None:
    return os.environ.get("RLYARD_URL", "").strip() or local_url(default_home())


def idempotency(key: str | None) -> dict[str, bytes]:
    """The header that makes a submission safe to send again."""
    return header(_IDEMPOTENCY_KEY, key) or header(_IDEMPOTENCY_KEY, secrets.token_urlsafe(16))


def header(name: str, value: str | None) -> dict[str, bytes]:
    """Empty for a blank value. Space around one is dropped, as HTTP would drop it."""
    if not (value := (value or "").strip()).isprintable():
        raise RlyardError(f"{name} must be one line of printable text, not {value!r}.")
    return {name: value.encode()} if value else {}


def segment(name: str) -> str:
    """An id as one part of a path, whatever it holds."""
    return quote(name.strip() or " ", safe="").replace(".", "%2E")


def lines_of(response: httpx.Response) -> Iterator[bytes]:
    """httpx would also split at U+2028 and the like, which JSON leaves as they are."""
    rest = b""
    for chunk in response.iter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines


def encode(body: Any) -> bytes:
    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):  # NumPy's arrays and scalars.
            return value.tolist()
        if isinstance(value, range):
            return list(value)
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        raise TypeError(f"A job spec holds only JSON values, not {type(value).__name__}.")

    return json.dumps(body, default=plain).encode()


def _authorities(url: str) -> ssl.SSLContext:
    """Those in SSL_CERT_FILE, or the usual ones. They are slow to load, so plain HTTP gets none."""
    if httpx.URL(url).scheme == "https":
        return httpx.create_ssl_context()
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Transport:
    def __init__(
        self,
        url: str | None,
        api_key: ApiKey,
        timeout: float,
        retries: int = RETRIES,
        project: str | None = None,
    ) -> None:
        if not (url := url or find_service()):
            raise UnreachableError(
                f"No service is running in {default_home()}. Start one with `rlyard serve`, which "
                "needs the full rlyard package, or set RLYARD_URL to the address of one."
            )
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._retries = retries
        self._key = key_source(api_key)
        project = (project or os.environ.get("RLYARD_PROJECT", "")).strip()
        headers = {PROJECT_HEADER: quote(project, safe="*", errors="replace")} if project else {}
        try:
            is_local = is_loopback(httpx.URL(self.url).host)  # No proxy could reach it.
            self._http = httpx.Client(
                base_url=self.url,
                headers=headers,
                timeout=timeout,
                limits=_CONNECTIONS,
                trust_env=not is_local,
                verify=_authorities(self.url),
            )
        except httpx.InvalidURL as error:
            raise UnreachableError(f"{url} is not a valid URL: {error}") from None

    def call(self, model: type[Model], method: str, path: str, **options: Any) -> Model:
        try:
            return model.model_validate_json(self.fetch(method, path, **options).content)
        except ValidationError as error:
            raise UnreachableError(f"{self.url} does not answer as rlyard does.") from error

    def pages(self, model: type[Model], path: str, params: dict[str, Any]) -> Iterator[Model]:
        """`model` has a `next_page_token`."""
        while True:
            yield (page := self.call(model, "GET", path, params=params))
            if not (token := dict(page)["next_page_token"]):
                return
            params = params | {"page_token": token}

    def fetch(self, method: str, path: str, **options: Any) -> httpx.Response:
        """The whole answer. `repeatable=True` says that sending this twice does no harm."""
        return self._send(method, path, stream=False, **options)

    @contextmanager
    def open(
        self, method: str, path: str, params: dict[str, Any] | None = None, **options: Any
    ) -> Iterator[httpx.Response]:
        """An answer to read bit by bit. Once it has begun, nothing is tried again."""
        response = self._send(method, path, stream=True, params=params, **options)
        with closing(response), self._reaching():
            yield response

    def close(self) -> None:
        self._http.close()

    def _send(
        self,
        method: str,
        path: str,
        *,
        stream: bool,
        params: dict[str, Any] | None = None,
        repeatable: bool = False,
        **options: Any,
    ) -> httpx.Response:
        given = {name: value for name, value in (params or {}).items() if value is not None}
        request = self._http.build_request(method, path, params=given, **options)
        repeatable = repeatable or method == "GET" or _IDEMPOTENCY_KEY in request.headers
        can_resend = isinstance(request.stream, httpx.ByteStream)  # A file is read only once.
        for failures in range(self._retries if can_resend else 0):
            try:
                return self._send_once(request, stream)
            except (UnreachableError, ApiError) as error:
                if (pause := pause_after(error, failures, repeatable)) is None:
                    raise
            time.sleep(pause)
        return self._send_once(request, stream)

    def _send_once(self, request: httpx.Request, stream: bool) -> httpx.Response:
        if key := self._key():
            request.headers["Authorization"] = f"Bearer {key}"
        with self._reaching():
            response = self._http.send(request, stream=stream)
            if response.is_success:
                return response
            with closing(response):
                error = error_for(self._problem(response))
        error.request_id = response.headers.get("x-request-id")
        wait = response.headers.get("retry-after", "")
        error.retry_after = int(wait) if wait.isdecimal() else None
        raise error

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            raise UnreachableError(f"Cannot reach rlyard at {self.url}: {error}") from error

    def _problem(self, response: httpx.Response) -> Problem:
        try:
            return Problem.model_validate_json(response.read())
        except ValidationError:  # From a proxy, or from something that is not rlyard.
            status, title = response.status_code, response.reason_phrase
            detail = f"{self.url} answered {status} {title}."
            return Problem(title=title, status=status, code="unexpected_response", detail=detail)
