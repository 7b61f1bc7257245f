"""A service's webhooks, as the client manages them."""

from collections.abc import Iterator, Sequence
from typing import Any

from rlyard.wire.transport import Transport, encode, segment
from rlyard_schemas.records.webhooks import Delivery, DeliveryPage, NewWebhook, Webhook, WebhookList

_ALL = "/v1/webhooks"


class Webhooks:
    """`Client.webhooks`. Everything here needs the admin scope."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def create(
        self, url: str, *, events: Sequence[str] = (), project: str | None = None
    ) -> NewWebhook:
        """The result's `secret` verifies the messages, and cannot be fetched again."""
        body = encode({"url": url, "events": events, "project": project})
        return self._transport.call(NewWebhook, "POST", _ALL, content=body)

    def list(self) -> list[Webhook]:
        return self._transport.call(WebhookList, "GET", _ALL).webhooks

    def delete(self, webhook_id: str) -> None:
        self._transport.fetch("DELETE", f"{_ALL}/{segment(webhook_id)}")

    def deliveries(
        self, webhook_id: str, *, state: str | None = None, page_size: int = 100
    ) -> Iterator[Delivery]:
        """Newest first. `state` is `pending`, `delivered` or `failed`."""
        params: dict[str, Any] = {"state": state and str(state), "page_size": page_size}
        route = f"{_ALL}/{segment(webhook_id)}/deliveries"
        for page in self._transport.pages(DeliveryPage, route, params):
            yield from page.deliveries

    def resend(self, webhook_id: str, delivery_id: str) -> Delivery:
        route = f"{_ALL}/{segment(webhook_id)}/deliveries/{segment(delivery_id)}/resend"
        return self._transport.call(Delivery, "POST", route, repeatable=True)
