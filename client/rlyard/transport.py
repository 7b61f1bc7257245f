"""HTTP, with every failure turned into one of our errors."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from rlyard.errors import RlyardError, UnreachableError, error_for
from rlyard_schemas.errors import Problem
from rlyard_schemas.home import default_home, is_loopback, local_url

Model = TypeVar("Model", bound=BaseModel)


def find_service() -> str | None:
    return os.environ.get("RLYARD_URL", "").strip() or local_url(default_home())


def encode(body: Any) -> bytes:
    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):  # NumPy's arrays and scalars.
            return value.tolist()
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        raise TypeError(f"A job spec holds only JSON values, not {type(value).__name__}.")

    return json.dumps(body, default=plain).encode()


class Transport:
    def __init__(self, url: str | None, api_key: str | None, timeout: float) -> None:
        if not (url := url or find_service()):
            raise UnreachableError(
                f"No service is running in {default_home()}. Start one with `rlyard serve`, "
                "or set RLYARD_URL."
            )
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        key = (api_key or os.environ.get("RLYARD_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise RlyardError("The API key holds characters that no key has. Copy it again.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            is_local = is_loopback(httpx.URL(self.url).host)  # No proxy could reach it.
            self._http = httpx.Client(
                base_url=self.url, headers=headers, timeout=timeout, trust_env=not is_local
            )
        except httpx.InvalidURL as error:
            raise UnreachableError(f"{url} is not a valid URL: {error}") from None

    def call(self, model: type[Model], method: str, path: str, **options: Any) -> Model:
        with self.open(method, path, **options) as response:
            try:
                return model.model_validate_json(response.read())
            except ValidationError as error:
                raise UnreachableError(f"{self.url} does not answer as rlyard does.") from error

    @contextmanager
    def open(
        self, method: str, path: str, params: dict[str, Any] | None = None, **options: Any
    ) -> Iterator[httpx.Response]:
        given = {name: value for name, value in (params or {}).items() if value is not None}
        try:
            with self._http.stream(method, path, params=given, **options) as response:
                if not response.is_success:
                    raise error_for(self._problem(response))
                yield response
        except httpx.TransportError as error:
            raise UnreachableError(f"Cannot reach rlyard at {self.url}: {error}") from error

    def close(self) -> None:
        self._http.close()

    def _problem(self, response: httpx.Response) -> Problem:
        try:
            return Problem.model_validate_json(response.read())
        except ValidationError:  # From a proxy, or from something that is not rlyard.
            status, title = response.status_code, response.reason_phrase
            detail = f"{self.url} answered {status} {title}."
            return Problem(title=title, status=status, code="unexpected_response", detail=detail)
