"""The dashboard's sign-in: the authorization code flow, with PKCE, a state and a nonce.

The browser keeps all that must last between the steps, so any replica can take any step. The
service redeems the code, so that the client's secret stays here and the page calls no other site.
"""

import hashlib
import logging
import secrets
from base64 import urlsafe_b64encode
from typing import Annotated, Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel, Field, ValidationError

from rlyard_api.service.oidc.provider import GOOGLE, Discovery, ProviderError, unavailable
from rlyard_api.service.oidc.tokens import Tokens
from rlyard_api.service.quota import Quota
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.spec.fields import Block
from rlyard_store.settings import Settings

log = logging.getLogger(__name__)

_AT_ONCE = 8  # Each holds one of the threads that all requests share.
_USUAL_SCOPES = ("profile", "email", "groups")

_Text = Annotated[str, Field(pattern="^[ -~]+$", max_length=16_000)]


class Start(Block):
    redirect_uri: _Text  # The provider takes only one that is registered with it.
    ask_again: bool = False  # Even if the provider remembers who this is.


class Attempt(BaseModel):
    url: str
    state: str
    nonce: str
    verifier: str


class Finish(Block):
    redirect_uri: _Text
    code: _Text
    nonce: _Text
    verifier: _Text


class Renewal(Block):
    refresh_token: _Text


class Session(BaseModel):
    id_token: str
    refresh_token: str | None = None


class _Complaint(BaseModel):
    error: str
    error_description: str | None = None


class SignIn:
    def __init__(self, settings: Settings, tokens: Tokens) -> None:
        self._tokens, self._provider = tokens, tokens.provider
        self._client_id, self._secret = settings.oidc_client_id, settings.oidc_client_secret
        self._scopes = settings.oidc_scopes
        busy = "Many people are signing in. Try again soon."
        self._redeeming = Quota(_AT_ONCE, lambda: RefusalError(RefusalCode.UNAVAILABLE, busy))

    def start(self, request: Start) -> Attempt:
        discovery = self._provider.published().discovery
        state, nonce, verifier = (secrets.token_urlsafe(32) for _ in range(3))
        challenge = urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
        prompt = "select_account" if discovery.issuer == GOOGLE else "login"  # It has no `login`.
        query = {
            "response_type": "code",
            "client_id": self._client_id,
            "redirect_uri": request.redirect_uri,
            "scope": " ".join(self._scopes_for(discovery)),
            "state": state,
            "nonce": nonce,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
            **({"prompt": prompt} if request.ask_again else {}),
        }
        url = httpx.URL(_offered(discovery.authorization_endpoint)).copy_merge_params(query)
        return Attempt(url=str(url), state=state, nonce=nonce, verifier=verifier)

    def finish(self, request: Finish) -> Session:
        session = self._redeem(
            grant_type="authorization_code",
            code=request.code,
            redirect_uri=request.redirect_uri,
            code_verifier=request.verifier,
        )
        if self._checked_claims(session).get("nonce") != request.nonce:
            raise _failed("its token belongs to another attempt")
        return session

    def renew(self, request: Renewal) -> Session:
        session = self._redeem(grant_type="refresh_token", refresh_token=request.refresh_token)
        self._checked_claims(session)
        session.refresh_token = session.refresh_token or request.refresh_token
        return session

    def _scopes_for(self, discovery: Discovery) -> list[str]:
        """Some providers send groups only if asked, and others refuse a scope that they lack."""
        usual = [scope for scope in _USUAL_SCOPES if scope in (discovery.scopes_supported or ())]
        return list(dict.fromkeys(["openid", *(self._scopes or usual)]))

    def _checked_claims(self, session: Session) -> dict[str, Any]:
        claims = self._tokens.claims_of(session.id_token, [self._client_id])
        self._tokens.caller_with(claims)
        return claims

    def _redeem(self, **form: str) -> Session:
        discovery = self._provider.published().discovery
        url, options = _offered(discovery.token_endpoint), self._as_client(discovery, form)
        try:
            with self._redeeming.place():
                return _session_in(self._provider.request("POST", url, **options))
        except ProviderError as error:
            log.warning("The OpenID provider cannot be used: %s", error)
            raise unavailable() from None

    def _as_client(self, discovery: Discovery, form: dict[str, str]) -> dict[str, Any]:
        """The client is named in the form or in a header. Okta refuses a request with both."""
        named = form | {"client_id": self._client_id}
        if not (secret := self._secret.get_secret_value().strip() if self._secret else ""):
            return {"data": named}
        methods = discovery.token_endpoint_auth_methods_supported
        if methods and "client_secret_basic" not in methods:
            return {"data": named | {"client_secret": secret}}
        return {"data": form, "auth": (quote(self._client_id, safe=""), quote(secret, safe=""))}


def _session_in(response: httpx.Response) -> Session:
    try:
        if response.status_code in (400, 401, 403):
            said = _Complaint.model_validate_json(response.content)
            why = f" ({said.error_description.rstrip('.')})" if said.error_description else ""
            raise _failed(f"it answered {said.error}{why}")
        return Session.model_validate_json(response.content)
    except ValidationError:
        if response.is_success:
            raise _failed("it gave no ID token") from None
        raise ProviderError(f"{response.url} answered {response.status_code}") from None


def _offered(endpoint: str | None) -> str:
    if not endpoint:
        raise _failed("it offers no sign-in for browsers")
    return endpoint


def _failed(reason: str) -> RefusalError:
    detail = f"Signing in with the provider failed: {reason}."
    return RefusalError(RefusalCode.UNAUTHENTICATED, detail)
