"""Registering webhooks, and reading their deliveries."""

from urllib.parse import urlsplit

import sqlalchemy as sa

from rlyard_api.service import audit
from rlyard_api.service.access import Caller
from rlyard_api.service.paging import Pager
from rlyard_api.service.webhooks.targets import ADVICE, Targets
from rlyard_schemas.errors import RefusalCode, RefusalError, invalid_parameter
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.webhooks import (
    MAX_WEBHOOKS,
    Delivery,
    DeliveryPage,
    DeliveryQuery,
    NewWebhook,
    WebhookList,
    WebhookRequest,
)
from rlyard_store.database import Row
from rlyard_store.integrations import deliveries, webhooks
from rlyard_store.store import Store

_PAGER = Pager(b"d")


class Webhooks:
    """An admin key that is tied to a project manages only that project's webhooks."""

    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._database, self._caller = store, store.database, caller

    def create(self, request: WebhookRequest) -> NewWebhook:
        self._caller.require(Scope.ADMIN)
        if request.project:
            self._caller.require_project(request.project)
        request = request.model_copy(update={"project": request.project or self._caller.project})
        host = urlsplit(request.url).hostname or ""
        if not Targets(self._store.settings.webhook_allow).may_permit(host):
            raise invalid_parameter("url", f"{host} is not a public address. {ADVICE}")
        with self._database.write_alone() as connection:
            if len(webhooks.oldest_first(connection, None)) >= MAX_WEBHOOKS:
                detail = f"There are {MAX_WEBHOOKS} webhooks, which is the limit. Delete one."
                raise RefusalError(RefusalCode.WRONG_STATE, detail)
            made = webhooks.create(connection, request)
            self._record(connection, Action.WEBHOOK_CREATE, made, events=made.events)
        return made

    def all(self) -> WebhookList:
        self._caller.require(Scope.ADMIN)
        with self._database.read() as connection:
            return WebhookList(webhooks=webhooks.oldest_first(connection, self._caller.project))

    def delete(self, webhook_id: str) -> None:
        self._caller.require(Scope.ADMIN)
        with self._database.write_alone() as connection:
            webhook = webhooks.get(connection, webhook_id, self._caller.project)
            webhooks.delete(connection, webhook)
            self._record(connection, Action.WEBHOOK_DELETE, webhook)

    def deliveries(self, webhook_id: str, query: DeliveryQuery) -> DeliveryPage:
        self._caller.require(Scope.ADMIN)
        before = _PAGER.start(query.page_token)
        with self._database.read() as connection:
            webhook = webhooks.get(connection, webhook_id, self._caller.project)
            found = deliveries.newest_first(
                connection, webhook, limit=query.page_size + 1, before=before, state=query.state
            )
        shown, token = _PAGER.cut(found, query.page_size)
        return DeliveryPage(deliveries=list(map(deliveries.present, shown)), next_page_token=token)

    def resend(self, webhook_id: str, delivery_id: str) -> Delivery:
        self._caller.require(Scope.ADMIN)
        with self._database.write() as connection:
            webhook = webhooks.get(connection, webhook_id, self._caller.project)
            delivery = deliveries.resend(connection, webhook, delivery_id)
            self._record(connection, Action.WEBHOOK_RESEND, webhook, delivery=delivery.id)
        return deliveries.present(delivery)

    def _record(
        self, connection: sa.Connection, action: Action, webhook: Row | NewWebhook, **more: object
    ) -> None:
        """Of the URL only the host, since a password, a path or a query may be a secret."""
        details = {"host": urlsplit(webhook.url).hostname, **more}
        audit.record(connection, self._caller, action, webhook.id, webhook.project, details)
