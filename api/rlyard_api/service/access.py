"""Who is calling, and what they may do."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import sqlalchemy as sa

from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.keys import ALL_PROJECTS, PROJECT_HEADER, Access, Identity, Scope
from rlyard_store import jobs, keys
from rlyard_store.database import Row

NEEDS_A_KEY = "This service needs a key: `Authorization: Bearer KEY`, or RLYARD_API_KEY."
REVOKED = "This key has been revoked."

_MOST_NAMED = 10

# The scopes that someone has in each project. Those under None hold in every project.
Grants = Mapping[str | None, frozenset[Scope]]


@dataclass(frozen=True)
class Caller:
    """A key, or the `subject` of a token, acting with `scopes` in one project or in all.

    Only `scopes` and `project` allow anything. `grants` is what it could switch to.
    """

    scopes: frozenset[Scope]
    project: str | None = None
    key_id: str | None = None
    key_name: str | None = None
    subject: str | None = None
    display_name: str | None = None
    expires_at: datetime | None = None
    grants: Grants = field(default_factory=dict, compare=False)

    @property
    def name(self) -> str | None:
        """As `created_by` and the audit log give it. A service with no keys knows no names."""
        return self.key_name or self.subject

    def identity(self) -> Identity:
        choices = map(self._within, self._all_grants())
        return Identity(
            key_id=self.key_id,
            key_name=self.key_name,
            scopes=self._listed_scopes(),
            project=self.project,
            subject=self.subject,
            display_name=self.display_name,
            expires_at=self.expires_at,
            projects=[Access(project=c.project, scopes=c._listed_scopes()) for c in choices],
        )

    def acting_in(self, asked: str | None) -> "Caller":
        """The same caller in the project that it asked for, or else where it can do most."""
        grants = self._all_grants()
        if asked is None:
            return max(map(self._within, grants), key=Caller._usefulness)
        project = None if asked == ALL_PROJECTS and asked not in grants else asked
        if project in grants or None in grants:
            return self._within(project)
        whose = "Your groups give you" if self.subject else "This key is for"
        detail = f"{whose} only {_in_words(grants)}, and {PROJECT_HEADER} asks for {asked}."
        raise RefusalError(RefusalCode.FORBIDDEN, detail)

    def explain(self, refusal: RefusalError) -> RefusalError:
        """Add how to switch projects, if that might help. It tells nothing of what others hold."""
        others = [project for project in self._all_grants() if project != self.project]
        may_help = refusal.code == RefusalCode.FORBIDDEN or (
            refusal.code == RefusalCode.NOT_FOUND and self.project is not None
        )
        if not (others and may_help):
            return refusal
        advice = (
            f"You are acting in {_in_words([self.project])}. To switch to {_in_words(others)}, "
            f"use the header `{PROJECT_HEADER}`, RLYARD_PROJECT or the dashboard's menu."
        )
        return RefusalError(refusal.code, f"{refusal.detail} {advice}", refusal.errors)

    def patience(self, seconds: float) -> float:
        """So many seconds, or fewer if its key or token expires sooner."""
        if self.expires_at is None:
            return seconds
        return min(seconds, max((self.expires_at - datetime.now(UTC)).total_seconds(), 0))

    def require_unexpired(self) -> None:
        if self.expires_at and self.expires_at <= datetime.now(UTC):
            what = "token" if self.subject else "key"
            detail = f"This {what} expired at {self.expires_at:%Y-%m-%d %H:%M:%S} UTC."
            raise RefusalError(RefusalCode.UNAUTHENTICATED, detail)

    def require_still_valid(self, connection: sa.Connection) -> None:
        """For a stream, which outlasts the check that let it in."""
        self.require_unexpired()
        if self.name is None and keys.any_made(connection):
            raise RefusalError(RefusalCode.UNAUTHENTICATED, NEEDS_A_KEY)
        if self.key_id and keys.is_revoked(connection, self.key_id):
            raise RefusalError(RefusalCode.UNAUTHENTICATED, REVOKED)

    def may(self, scope: Scope) -> bool:
        including = {Scope.READ, Scope.ADMIN} if scope == Scope.ACT else {Scope.ADMIN}
        return bool(self.scopes & {scope, *including})

    def require(self, scope: Scope, because: str = "") -> None:
        if not self.may(scope):
            holder, reason = "group" if self.subject else "key", because and f", because {because}"
            detail = f"This needs a {holder} with the {scope} scope{reason}."
            raise RefusalError(RefusalCode.FORBIDDEN, detail)

    def sees(self, project: str) -> bool:
        return self.project in (None, project)

    def require_project(self, project: str) -> None:
        if not self.sees(project):
            is_tied = self.key_id and None not in self._all_grants()
            detail = f"This {'key' if is_tied else 'call'} is for the project {self.project} only."
            raise RefusalError(RefusalCode.FORBIDDEN, detail)

    def job(self, connection: sa.Connection, job_id: str, scope: Scope) -> Row:
        """Locked, if it is to be written. Another project's job looks as if it did not exist."""
        self.require(scope)
        return jobs.get(connection, job_id, project=self.project, lock=scope == Scope.WRITE)

    def _all_grants(self) -> Grants:
        return self.grants or {self.project: self.scopes}

    def _within(self, project: str | None) -> "Caller":
        grants, nothing = self._all_grants(), frozenset[Scope]()
        scopes = grants.get(None, nothing) | grants.get(project, nothing)
        return replace(self, scopes=scopes, project=project, grants=grants)

    def _usefulness(self) -> tuple[bool, ...]:
        return self.may(Scope.WRITE), self.may(Scope.READ), self.project is None

    def _listed_scopes(self) -> list[str]:
        return [s for s in Scope if (s in self.scopes if s == Scope.ACT else self.may(s))]


OWNER = Caller(frozenset(Scope) - {Scope.ACT})  # `read` includes it.


def _in_words(projects: Iterable[str | None]) -> str:
    names = [f"all projects ({ALL_PROJECTS})" if p is None else f"project {p}" for p in projects]
    rest = [f"{len(names) - _MOST_NAMED} more"] if len(names) > _MOST_NAMED else []
    return " or ".join([*names[:_MOST_NAMED], *rest])
