"""The identity provider, and what it publishes: its addresses and its signing keys."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from ssl import SSLContext
from typing import Any, NamedTuple, TypeVar

import httpx
import jwt
from pydantic import BaseModel, ValidationError

from rlyard_api.service.quota import Quota
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.home import is_loopback
from rlyard_store.settings import SetupError

log = logging.getLogger(__name__)

Model = TypeVar("Model", bound=BaseModel)

GOOGLE = "https://accounts.google.com"

_PAUSE_SECONDS = 2.0  # Between fetches, however many unknown keys callers name.
_TIMEOUT_SECONDS = 5.0
_MOST_WAITING = 8  # Each holds one of the threads that all requests share.


class ProviderError(Exception):
    """The provider did not answer, or not as OpenID Connect says."""


class Discovery(BaseModel):
    issuer: str
    jwks_uri: str
    authorization_endpoint: str | None = None  # One that only serves machines has neither.
    token_endpoint: str | None = None
    scopes_supported: list[str] | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None


class _KeySet(BaseModel):
    keys: list[dict[str, Any]]


class Published(NamedTuple):
    discovery: Discovery
    keys: list[jwt.PyJWK]


class Provider:
    """Keeps what it last fetched through any outage. Only a caller that needs more has to wait."""

    REFRESH_SECONDS = 300.0  # So long may a key that the provider has withdrawn still be trusted.

    def __init__(self, issuer: str) -> None:
        self.issuer = issuer
        self._is_local = is_loopback(_parsed(issuer).host)
        if not self._is_safe(issuer):
            raise SetupError(
                f"RLYARD_OIDC_ISSUER must be an https:// URL, not {issuer}. "
                "Plain http:// is only for a provider on loopback."
            )
        if "/.well-known/" in issuer:
            wanted = issuer.partition("/.well-known/")[0]
            raise SetupError(f"RLYARD_OIDC_ISSUER must be the issuer alone: {wanted}")
        self._published: Published | None = None
        self._failure: str | None = None
        self._began_at = self._ended_at = -_PAUSE_SECONDS
        self._fetching, self._waiting = threading.Lock(), Quota(_MOST_WAITING, _busy)

    def is_named(self, issuer: object) -> bool:
        """Operators often add a last slash, or leave one out. Google may leave out the scheme."""
        issuer = GOOGLE if issuer == GOOGLE.removeprefix("https://") else issuer
        return isinstance(issuer, str) and issuer.rstrip("/") == self.issuer.rstrip("/")

    def refresh(self) -> None:
        """Call this every `REFRESH_SECONDS`."""
        with self._fetching:
            self._fetch()

    def published(self, suffices: Callable[[Published], bool] = lambda _: True) -> Published:
        """What is known if that suffices, and otherwise what the provider says after this call."""

        def known() -> Published | None:
            found = self._published
            return found if found and suffices(found) else None

        if found := known():
            return found
        asked_at = time.monotonic()
        with self._waiting.place():
            if not self._fetching.acquire(timeout=_PAUSE_SECONDS + _TIMEOUT_SECONDS):
                raise _busy()
            try:
                return known() or self._fetched_since(asked_at)
            finally:
                self._fetching.release()

    def request(self, method: str, url: str, **options: Any) -> httpx.Response:
        settings: dict[str, Any] = {"trust_env": not self._is_local, "verify": self._authorities}
        try:
            return httpx.request(method, url, timeout=_TIMEOUT_SECONDS, **settings, **options)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ProviderError(f"{url} did not answer: {error}") from None

    @cached_property
    def _authorities(self) -> SSLContext:
        """Those in SSL_CERT_FILE, or the usual ones."""
        return httpx.create_ssl_context()

    def _fetched_since(self, moment: float) -> Published:
        pause = max(self._ended_at + _PAUSE_SECONDS - time.monotonic(), 0)
        if self._began_at < moment and not (self._failure and pause):
            time.sleep(pause)
            self._fetch()
        if self._failure or not self._published:
            raise unavailable()
        return self._published

    def _fetch(self) -> None:
        self._began_at = time.monotonic()
        try:
            discovery = self._discover()
            self._published = Published(discovery, self._signing_keys(discovery.jwks_uri))
            self._failure = None
        except (ProviderError, OSError) as error:
            if str(error) != self._failure:
                log.warning("The OpenID provider cannot be used: %s", error)
            self._failure = str(error)
        finally:
            self._ended_at = time.monotonic()

    def _discover(self) -> Discovery:
        found = self._get(f"{self.issuer.rstrip('/')}/.well-known/openid-configuration", Discovery)
        if not self.is_named(found.issuer):
            raise ProviderError(f"it calls itself {found.issuer}, unlike RLYARD_OIDC_ISSUER")
        for url in (found.jwks_uri, found.authorization_endpoint, found.token_endpoint):
            if url and not self._is_safe(url):
                raise ProviderError(f"it names {url}, which is not an https:// URL")
        return found

    def _signing_keys(self, url: str) -> list[jwt.PyJWK]:
        found = []
        for key in self._get(url, _KeySet).keys:
            if key.get("use", "sig") == "sig" and key.get("kty") != "oct":
                # One key that PyJWT cannot read must not cost the others.
                with suppress(jwt.PyJWTError, ValueError, TypeError, KeyError):
                    found.append(jwt.PyJWK(key))
        if not found:
            raise ProviderError(f"{url} lists no public key for signatures")
        return found

    def _get(self, url: str, model: type[Model]) -> Model:
        response = self.request("GET", url)
        if not response.is_success:
            raise ProviderError(f"{url} answered {response.status_code}")
        try:
            return model.model_validate_json(response.content)
        except ValidationError:
            raise ProviderError(f"{url} does not answer as an OpenID provider does") from None

    def _is_safe(self, url: str) -> bool:
        parsed = _parsed(url)
        if parsed.scheme == "http":
            return self._is_local and is_loopback(parsed.host)
        return parsed.scheme == "https" and bool(parsed.host)


def unavailable() -> RefusalError:
    detail = "The OpenID provider cannot be used. The service's log says why. Try again soon."
    return RefusalError(RefusalCode.UNAVAILABLE, detail, retry_after=int(_PAUSE_SECONDS))


def _busy() -> RefusalError:
    detail = "The service is waiting for the OpenID provider. Try again soon."
    return RefusalError(RefusalCode.UNAVAILABLE, detail, retry_after=1)


def _parsed(url: str) -> httpx.URL:
    try:
        return httpx.URL(url)
    except httpx.InvalidURL:
        return httpx.URL()
