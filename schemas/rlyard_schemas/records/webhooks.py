"""Webhooks, the messages that they are sent, and what became of each."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field

from rlyard_schemas.limits import MAX_PAGE_SIZE
from rlyard_schemas.records.queries import Parameters, Text
from rlyard_schemas.spec.fields import KEYWORD, ONE_OR_MORE, TEXT, Block
from rlyard_schemas.spec.job import Name

MAX_WEBHOOKS = 100


class EventType(StrEnum):
    """What has entered which state, or what has happened to a named policy."""

    JOB_QUEUED = "job.queued"
    JOB_RUNNING = "job.running"
    JOB_PAUSED = "job.paused"
    JOB_SUCCEEDED = "job.succeeded"
    JOB_FAILED = "job.failed"
    JOB_CANCELLED = "job.cancelled"
    STUDY_RUNNING = "study.running"
    STUDY_SUCCEEDED = "study.succeeded"
    STUDY_FAILED = "study.failed"
    STUDY_CANCELLED = "study.cancelled"
    EVALUATION_QUEUED = "evaluation.queued"
    EVALUATION_RUNNING = "evaluation.running"
    EVALUATION_SUCCEEDED = "evaluation.succeeded"
    EVALUATION_FAILED = "evaluation.failed"
    EVALUATION_CANCELLED = "evaluation.cancelled"
    POLICY_PUBLISHED = "policy.published"
    POLICY_ALIAS_MOVED = "policy.alias_moved"


def _target(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or " " in url:
        raise ValueError("must be an http or https URL, such as https://ci.example/hook")
    if "@" in parts.netloc:
        raise ValueError("must hold no user name or password; check the signature instead")
    return url


class WebhookRequest(Block):
    url: Annotated[str, Field(max_length=2000), TEXT, AfterValidator(_target)] = Field(
        description="Where messages are posted."
    )
    events: Annotated[list[Annotated[EventType, KEYWORD]], ONE_OR_MORE] = Field(
        [], description="What to send. By default everything, with the types of later versions."
    )
    project: Name | None = Field(None, description="Send only this project's events.")


class Webhook(BaseModel):
    id: str
    url: str
    events: list[str] = Field(description="Empty for all.")
    project: str | None
    created_at: datetime


class NewWebhook(Webhook):
    secret: str = Field(description="For a Standard Webhooks library. It is shown this once.")


class WebhookList(BaseModel):
    webhooks: list[Webhook]


class Message(BaseModel):
    """The body that a webhook is sent."""

    version: int = 1
    type: str = Field(description=f"So far, one of: {', '.join(EventType)}.")
    timestamp: datetime = Field(description="Of the event. Messages may arrive out of order.")
    data: dict[str, Any] = Field(description="The job or study in brief: always its `id`.")


class DeliveryState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"


class DeliveryAttempt(BaseModel):
    time: datetime
    status: int | None = Field(description="The receiver's HTTP status, if it answered.")
    error: str | None = Field(description="Null if the message was accepted.")


class Delivery(BaseModel):
    id: str = Field(description="Sent as `webhook-id`, the same in every attempt.")
    state: DeliveryState
    message: Message
    attempts: list[DeliveryAttempt]
    next_attempt_at: datetime | None
    created_at: datetime


class DeliveryQuery(Parameters):
    state: DeliveryState | None = None
    page_size: int = Field(50, ge=1, le=MAX_PAGE_SIZE)
    page_token: Text | None = Field(None, description="The last page's `next_page_token`.")


class DeliveryPage(BaseModel):
    deliveries: list[Delivery]
    next_page_token: str | None
