"""Checking a token from the identity provider, and finding whose it is."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import jwt

from rlyard_api.service.access import Caller
from rlyard_api.service.oidc.groups import GroupMapping
from rlyard_api.service.oidc.provider import Provider, Published
from rlyard_schemas.errors import RefusalCode, RefusalError, storable
from rlyard_store.settings import Settings, SetupError

# No shared secret, since anyone could sign with a public key as the secret.
_ALGORITHMS = (
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
)
_CLOCK_SKEW_SECONDS = 60  # For the start of a token's life. Its end is exact.
_LAST_MOMENT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_NAME_CLAIMS = ("name", "preferred_username", "email")


class Tokens:
    """Takes JWTs that are meant for the API, and ID tokens that are meant for the dashboard."""

    def __init__(self, settings: Settings) -> None:
        self.provider = Provider(settings.oidc_issuer)
        if not settings.oidc_audience:
            raise SetupError(
                "RLYARD_OIDC_ISSUER needs RLYARD_OIDC_AUDIENCE beside it: the `aud` of tokens that "
                "are meant for rlyard, which is often its client id."
            )
        self._audiences = [*settings.oidc_audience, *filter(None, [settings.oidc_client_id])]
        self._groups = GroupMapping(settings.oidc_groups, settings.oidc_groups_claim)

    def caller_of(self, token: str) -> Caller:
        return self.caller_with(self.claims_of(token, self._audiences))

    def caller_with(self, claims: dict[str, Any]) -> Caller:
        """It has no scopes until `acting_in` has chosen its project."""
        subject = claims["sub"]
        if not (subject.strip() and subject.isprintable() and len(subject) <= 255):
            raise _refused("its subject must be 1 to 255 printable characters")
        names = (claims.get(claim) for claim in _NAME_CLAIMS)
        caller = Caller(
            frozenset(),
            subject=subject,
            display_name=next((storable(n) for n in names if n and isinstance(n, str)), None),
            expires_at=_expiry(claims["exp"]),
        )
        caller.require_unexpired()
        return replace(caller, grants=self._groups.grants(claims))

    def claims_of(self, token: str, audiences: list[str]) -> dict[str, Any]:
        """Checks all but the expiry and the groups, which `caller_with` checks."""
        header, unchecked = self._screen(token)
        try:
            for key in self._keys_for(header.get("kid")):
                with suppress(jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError):
                    return _decode(token, key, unchecked["iss"], audiences)
            raise _refused("none of the provider's keys signed it")
        except jwt.InvalidAudienceError:
            wanted = " or ".join(dict.fromkeys(audiences))
            raise _refused(f"its audience is not {wanted}, but {unchecked['aud']!r:.200}") from None
        except jwt.MissingRequiredClaimError as error:
            raise _refused(f"it has no `{error.claim}` claim") from None
        except jwt.PyJWTError as error:
            raise _refused(str(error).rstrip(".")) from None

    def _screen(self, token: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """Refuse what needs no word from the provider. Returns the header and the claims."""
        try:
            unchecked = jwt.decode_complete(token, options={"verify_signature": False})
        except (jwt.PyJWTError, ValueError, RecursionError):
            detail = "This key is not known, and it is not a signed token (a JWT)."
            raise RefusalError(RefusalCode.UNAUTHENTICATED, detail) from None
        if unchecked["header"].get("alg") not in _ALGORITHMS:
            raise _refused("it must be signed with a private key, as by RS256 or ES256")
        if not self.provider.is_named(issuer := unchecked["payload"].get("iss")):
            raise _refused(f"its issuer is not {self.provider.issuer}, but {issuer!r:.200}")
        return unchecked["header"], unchecked["payload"]

    def _keys_for(self, key_id: str | None) -> Iterator[jwt.PyJWK]:
        """Those that may have signed it. The provider is asked only if that could add one."""

        def matching(published: Published) -> list[jwt.PyJWK]:
            return [key for key in published.keys if key_id in (None, key.key_id)]

        yield from matching(known := self.provider.published(lambda each: bool(matching(each))))
        if key_id is None:
            yield from self.provider.published(lambda each: each is not known).keys


def _decode(token: str, key: jwt.PyJWK, issuer: str, audiences: list[str]) -> dict[str, Any]:
    """With the bare key, since an RSA key that names no algorithm serves several."""
    return jwt.decode(
        token,
        key.key,
        _ALGORITHMS,
        {"require": ["iss", "aud", "exp", "sub"], "verify_exp": False},
        audience=audiences,
        issuer=issuer,
        leeway=_CLOCK_SKEW_SECONDS,
    )


def _expiry(claim: Any) -> datetime:
    if not (isinstance(claim, int | float) and claim >= 0):
        raise _refused("its `exp` claim is not a time")
    return datetime.fromtimestamp(min(claim, _LAST_MOMENT), UTC)


def _refused(reason: str) -> RefusalError:
    return RefusalError(RefusalCode.UNAUTHENTICATED, storable(f"This token is refused: {reason}."))
