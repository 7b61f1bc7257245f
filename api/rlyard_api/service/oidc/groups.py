"""Which projects and scopes the groups in a token give.

RLYARD_OIDC_GROUPS holds rules `GROUP=PROJECT:SCOPES`, with `;` or a new line between them:

    /ml/platform admins=*:admin; CN=Robots,OU=Teams=robots:read,write

A rule is cut at its last `=`, and the rest at its last `:`. So a group's name may hold anything but
`;`, and a project's anything but `;` and `=`.
"""

import logging
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from rlyard_api.service.access import Grants
from rlyard_schemas.errors import RefusalCode, RefusalError, storable
from rlyard_schemas.records.keys import ALL_PROJECTS, KeyRequest, Scope
from rlyard_schemas.spec.validation import check_request
from rlyard_store.settings import SetupError

log = logging.getLogger(__name__)

_FORM = (
    "Write GROUP=PROJECT:SCOPES, with `;` between rules and * for all projects, as in "
    "`ml-admins=*:admin; Robot Team=robots:read,write`."
)
_RULE = re.compile(r"(?P<group>.+)=(?P<project>[^=]+):(?P<scopes>[^=:]+)")
_RULE_IN_A_GROUP = re.compile(rf"=.*:\s*({'|'.join(Scope)})\b", re.IGNORECASE)
_MOST_NAMED = 10


class Rule(NamedTuple):
    group: str
    project: str | None
    scopes: frozenset[Scope]


class GroupMapping:
    def __init__(self, rules: str, claim: str) -> None:
        lines = filter(None, map(str.strip, re.split(r"[;\n]", rules)))
        self._rules, self._claim = list(map(_rule, lines)), claim
        if not self._rules:
            log.warning("No token gives any access until RLYARD_OIDC_GROUPS is set. %s", _FORM)

    def grants(self, claims: Mapping[str, Any]) -> Grants:
        """In the order of the rules. A token that meets none is refused."""
        groups = [] if self._is_unverified(claims) else _names(_find(claims, self._claim))
        grants: dict[str | None, frozenset[Scope]] = {}
        for group, project, scopes in self._rules:
            if group in groups:
                grants[project] = grants.get(project, frozenset[Scope]()) | scopes
        if not grants:
            raise RefusalError(RefusalCode.FORBIDDEN, self._why_none(claims, groups))
        return grants

    def _is_unverified(self, claims: Mapping[str, Any]) -> bool:
        """An address can stand in for a group, but some providers let a user type in any."""
        return self._claim == "email" and claims.get("email_verified") in (False, "false")

    def _why_none(self, claims: Mapping[str, Any], groups: list[str]) -> str:
        if groups:
            named = ", ".join(groups[:_MOST_NAMED]) + (", ..." if groups[_MOST_NAMED:] else "")
            cause = f"RLYARD_OIDC_GROUPS has none of its groups ({named})"
        elif self._is_unverified(claims):
            cause = "the provider has not verified its address"
        elif claims.get("hasgroups") or _find(claims, f"_claim_names.{self._claim}"):
            cause = "the provider has left out its groups, as it does when there are too many"
        else:
            cause = f"it names no group in the claim `{self._claim}` (RLYARD_OIDC_GROUPS_CLAIM)"
        return f"The token of {claims['sub']} is valid, but {cause}. Ask whoever runs this service."


def _rule(line: str) -> Rule:
    found = _RULE.fullmatch(line)
    if not found or _RULE_IN_A_GROUP.search(found["group"]):
        raise SetupError(f"RLYARD_OIDC_GROUPS has `{line}`, which is not one rule. {_FORM}")
    given = {"project": found["project"], "scopes": found["scopes"].replace(",", " ").split()}
    try:
        like_a_key = check_request({"name": "rule", **given}, KeyRequest)
    except RefusalError as error:
        raise SetupError(f"RLYARD_OIDC_GROUPS has `{line}`, with {error.detail}") from None
    project = None if like_a_key.project == ALL_PROJECTS else like_a_key.project
    return Rule(found["group"].strip(), project, frozenset(like_a_key.scopes))


def _find(claims: Any, path: str) -> Any:
    """A dot leads into an object, unless it is part of a claim's name, as in a URL."""
    if not isinstance(claims, Mapping):
        return None
    if path in claims:
        return claims[path]
    parents = (name for name in claims if path.startswith(f"{name}."))
    return next(filter(None, (_find(claims[n], path[len(n) + 1 :]) for n in parents)), None)


def _names(claim: Any) -> list[str]:
    """Providers give a list, one name alone, or an object with the names as its keys."""
    names = claim if isinstance(claim, list | dict) else [claim]
    return [storable(str(name)) for name in names if type(name) in (str, int)]
