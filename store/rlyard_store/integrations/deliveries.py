"""The messages in the outbox: which are due, and what became of each."""

from collections.abc import Sequence

import sqlalchemy as sa

from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.webhooks import Delivery, DeliveryAttempt, DeliveryState, Message
from rlyard_store.database import Now, Row, fields_of
from rlyard_store.tables.integrations import deliveries, webhooks

_IS_DUE = deliveries.c.next_attempt_at <= Now()
_KEPT_ATTEMPTS = 50


def webhooks_with_any_due(connection: sa.Connection) -> Sequence[Row]:
    has_due = sa.exists().where(deliveries.c.webhook == webhooks.c.serial, _IS_DUE)
    return connection.execute(webhooks.select().where(has_due)).all()


def take(connection: sa.Connection, webhook: Row, seconds: float) -> Row | None:
    """The one that has been due longest. It falls due again if nothing is recorded in time."""
    query = sa.select(deliveries.c.serial).where(deliveries.c.webhook == webhook.serial, _IS_DUE)
    query = query.order_by(deliveries.c.next_attempt_at, deliveries.c.serial).limit(1)
    if (serial := connection.scalar(query.with_for_update(skip_locked=True))) is None:
        return None
    hold = deliveries.update().values(next_attempt_at=Now() + seconds)
    return connection.execute(hold.where(deliveries.c.serial == serial).returning(deliveries)).one()


def record(
    connection: sa.Connection, taken: Row, attempt: DeliveryAttempt, retry_in: float | None
) -> None:
    """Without `retry_in`, this attempt was the last."""
    this = deliveries.c.serial == taken.serial
    current = connection.execute(deliveries.select().where(this).with_for_update()).one_or_none()
    if current is None:
        return
    history = [*current.attempts, attempt.model_dump(mode="json")][-_KEPT_ATTEMPTS:]
    change = deliveries.update().where(this).values(attempts=history)
    if attempt.error is None:
        change = change.values(state=DeliveryState.DELIVERED.value, next_attempt_at=None)
    elif current.next_attempt_at != taken.next_attempt_at:
        pass  # It has been taken or resent since, and that attempt decides.
    elif retry_in is None:
        change = change.values(state=DeliveryState.FAILED.value, next_attempt_at=None)
    else:
        change = change.values(tries=taken.tries + 1, next_attempt_at=Now() + retry_in)
    connection.execute(change)


def resend(connection: sa.Connection, webhook: Row, delivery_id: str) -> Row:
    change = deliveries.update().where(
        deliveries.c.webhook == webhook.serial, deliveries.c.id == delivery_id
    )
    change = change.values(state=DeliveryState.PENDING.value, tries=0, next_attempt_at=Now())
    if (delivery := connection.execute(change.returning(deliveries)).one_or_none()) is None:
        detail = f"Webhook {webhook.id} has no delivery {delivery_id}."
        raise RefusalError(RefusalCode.NOT_FOUND, detail)
    return delivery


def newest_first(
    connection: sa.Connection,
    webhook: Row,
    *,
    limit: int,
    before: int | None,
    state: DeliveryState | None,
) -> Sequence[Row]:
    query = deliveries.select().where(deliveries.c.webhook == webhook.serial)
    if before is not None:
        query = query.where(deliveries.c.serial < before)
    if state:
        query = query.where(deliveries.c.state == state.value)
    return connection.execute(query.order_by(deliveries.c.serial.desc()).limit(limit)).all()


def count_pending(connection: sa.Connection) -> int:
    query = sa.select(sa.func.count()).where(deliveries.c.next_attempt_at.is_not(None))
    return connection.execute(query).scalar_one()


def forget_older_than(connection: sa.Connection, seconds: float) -> None:
    is_old = deliveries.c.created_at < Now() - seconds
    connection.execute(deliveries.delete().where(is_old, deliveries.c.next_attempt_at.is_(None)))


def present(delivery: Row) -> Delivery:
    return Delivery(message=Message.model_validate_json(delivery.body), **fields_of(delivery))
