"""The webhooks that are registered."""

import base64
import secrets

import sqlalchemy as sa

from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.webhooks import NewWebhook, Webhook, WebhookRequest
from rlyard_store.database import Now, Row, fields_of
from rlyard_store.ids import new_id
from rlyard_store.tables.integrations import webhooks

SECRET_PREFIX = "whsec_"


def create(connection: sa.Connection, request: WebhookRequest) -> NewWebhook:
    statement = webhooks.insert().values(
        id=new_id("hook"),
        url=request.url,
        secret=SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode(),
        events=list(dict.fromkeys(request.events)),
        project=request.project,
        created_at=Now(),
    )
    return NewWebhook(**fields_of(connection.execute(statement.returning(webhooks)).one()))


def get(connection: sa.Connection, webhook_id: str, project: str | None) -> Row:
    query = webhooks.select().where(webhooks.c.id == webhook_id, _within(project))
    if (webhook := connection.execute(query).one_or_none()) is None:
        raise RefusalError(RefusalCode.NOT_FOUND, f"There is no webhook {webhook_id}.")
    return webhook


def oldest_first(connection: sa.Connection, project: str | None) -> list[Webhook]:
    query = webhooks.select().where(_within(project)).order_by(webhooks.c.serial)
    return [Webhook(**fields_of(row)) for row in connection.execute(query)]


def delete(connection: sa.Connection, webhook: Row) -> None:
    connection.execute(webhooks.delete().where(webhooks.c.serial == webhook.serial))


def _within(project: str | None) -> sa.ColumnElement[bool]:
    return sa.true() if project is None else webhooks.c.project == project
