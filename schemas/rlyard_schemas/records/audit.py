"""The audit log: what was changed, when, and by whom."""

import re
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from rlyard_schemas.limits import MAX_PAGE_SIZE
from rlyard_schemas.records.queries import Parameters, Text


class Action(StrEnum):
    JOB_SUBMIT = "job.submit"
    JOB_EDIT = "job.edit"
    JOB_CANCEL = "job.cancel"
    JOB_PAUSE = "job.pause"
    JOB_RESUME = "job.resume"
    JOB_DELETE = "job.delete"
    STUDY_SUBMIT = "study.submit"
    STUDY_CANCEL = "study.cancel"
    STUDY_DELETE = "study.delete"
    EVALUATION_SUBMIT = "evaluation.submit"
    EVALUATION_CANCEL = "evaluation.cancel"
    EVALUATION_DELETE = "evaluation.delete"
    BUNDLE_UPLOAD = "bundle.upload"
    VERSION_PUBLISH = "version.publish"
    VERSION_DELETE = "version.delete"
    ALIAS_MOVE = "alias.move"
    ALIAS_ROLLBACK = "alias.rollback"
    ALIAS_DELETE = "alias.delete"
    WEBHOOK_CREATE = "webhook.create"
    WEBHOOK_DELETE = "webhook.delete"
    WEBHOOK_RESEND = "webhook.resend"
    KEY_CREATE = "key.create"
    KEY_REVOKE = "key.revoke"
    PROJECT_UPDATE = "project.update"
    SERVICE_RESTORE = "service.restore"


class ActorType(StrEnum):
    """How a change came. The service sets this itself, so no choice of name can imitate it."""

    KEY = "key"
    TOKEN = "token"
    ANONYMOUS = "anonymous"  # A call to a service that has no keys.
    LOCAL = "local"  # A command that works on the database itself, such as `rlyard keys`.
    SERVICE = "service"  # Its own work, such as retention.


class AuditEntry(BaseModel):
    id: int
    time: datetime
    action: str = Field(description="Such as `job.submit`.")
    target: str = Field(description="An id, or the name of a policy or a project.")
    project: str | None = Field(description="Null for what belongs to no one project.")
    actor_type: str = Field(
        description="`key`, `token`, `anonymous` (the service had no keys), `local` (a command "
        "on the database itself) or `service` (its own work, such as retention)."
    )
    actor: str | None = Field(description="The key's name, or the token's subject.")
    key_id: str | None = Field(description="It tells apart keys that have the same name.")
    details: dict[str, Any] = Field(description="A few facts, which depend on the action.")


class AuditPage(BaseModel):
    entries: list[AuditEntry]
    next_page_token: str | None


def _in_utc_by_default(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _no_short_number(given: Any) -> Any:
    """`2026` or `7` would be read as seconds since 1970."""
    if isinstance(given, str) and re.fullmatch(r"\s*[-+]?\d{1,8}(\.\d*)?\s*", given):
        raise ValueError("must be a date or a time, such as 2026-03-01 or 2026-03-01T14:30")
    return given


_Moment = Annotated[datetime, BeforeValidator(_no_short_number), AfterValidator(_in_utc_by_default)]


class AuditQuery(Parameters):
    project: Text | None = None
    actor: Text | None = Field(None, description="A key's name, or a token's subject.")
    actor_type: ActorType | None = None
    key_id: Text | None = None
    action: Action | None = None
    target: Text | None = Field(None, description="An id, or the name of a policy or a project.")
    since: _Moment | None = Field(None, description="Inclusive. In UTC, unless it has an offset.")
    until: _Moment | None = Field(None, description="Exclusive.")
    page_size: int = Field(50, ge=1, le=MAX_PAGE_SIZE)
    page_token: Text | None = Field(None, description="The last page's `next_page_token`.")
