"""Routes for webhooks."""

from typing import Annotated

from fastapi import APIRouter, Query

from rlyard_api.rest.dependencies import Document, Id, TheService, Use
from rlyard_api.rest.openapi import document_body
from rlyard_schemas.records.webhooks import (
    Delivery,
    DeliveryPage,
    DeliveryQuery,
    NewWebhook,
    WebhookList,
    WebhookRequest,
)
from rlyard_schemas.spec.validation import read_request

router = APIRouter(prefix="/v1/webhooks", tags=["webhooks"])

_EXAMPLE = {"url": "https://ci.example/rlyard", "events": ["job.succeeded", "job.failed"]}


@router.post(
    "", status_code=201, openapi_extra=document_body(WebhookRequest, _EXAMPLE, required=True)
)
def create_webhook(use: Use, service: TheService, body: Document) -> NewWebhook:
    """From now on, post events to a URL, signed as Standard Webhooks."""
    return use.webhooks.create(read_request(body, WebhookRequest, service.limits))


@router.get("")
def list_webhooks(use: Use) -> WebhookList:
    """Oldest first, without their secrets."""
    return use.webhooks.all()


@router.delete("/{webhook_id}", status_code=204)
def delete_webhook(use: Use, webhook_id: Id) -> None:
    """Its history and its pending messages go with it."""
    use.webhooks.delete(webhook_id)


@router.get("/{webhook_id}/deliveries")
def list_deliveries(
    use: Use, webhook_id: Id, query: Annotated[DeliveryQuery, Query()]
) -> DeliveryPage:
    """Each message with its attempts, newest first."""
    return use.webhooks.deliveries(webhook_id, query)


@router.post("/{webhook_id}/deliveries/{delivery_id}/resend")
def resend_delivery(use: Use, webhook_id: Id, delivery_id: Id) -> Delivery:
    """Send it now, under the same id, and start its retries over."""
    return use.webhooks.resend(webhook_id, delivery_id)
