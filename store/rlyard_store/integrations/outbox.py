"""Writing a message for each webhook, in the transaction of the event that it tells of."""

import secrets
from typing import Any

import sqlalchemy as sa

from rlyard_schemas.records.webhooks import DeliveryState, EventType, Message
from rlyard_store.database import Now, as_datetime
from rlyard_store.tables.integrations import deliveries, webhooks

# Without the lock, deleting a webhook just now would fail the event's transaction.
_WATCHING = (
    sa.select(webhooks.c.serial, webhooks.c.events, Now().label("now"))
    .where(webhooks.c.project.is_(None) | (webhooks.c.project == sa.bindparam("project")))
    .with_for_update(read=True, key_share=True)
)


def publish(connection: sa.Connection, kind: EventType, project: str, data: dict[str, Any]) -> None:
    """`data` holds the `id` of the job or study, and whatever else Pydantic can write as JSON."""
    found = connection.execute(_WATCHING, {"project": project}).all()
    if not (wanting := [each for each in found if not each.events or kind in each.events]):
        return
    now = wanting[0].now
    shared = {
        "body": Message(type=kind, timestamp=as_datetime(now), data=data).model_dump_json(),
        "state": DeliveryState.PENDING.value,
        "attempts": [],
        "tries": 0,
        "next_attempt_at": now,
        "created_at": now,
    }
    rows = [shared | {"id": f"msg_{secrets.token_hex(12)}", "webhook": w.serial} for w in wanting]
    connection.execute(deliveries.insert(), rows)
