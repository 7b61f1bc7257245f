"""All use cases, as a protocol is handed them."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

from rlyard_api.service.access import Caller
from rlyard_api.service.acting.cache import ModelCache
from rlyard_api.service.audit import AuditLog
from rlyard_api.service.bulkhead import Bulkhead
from rlyard_api.service.bundles import Bundles
from rlyard_api.service.evaluations.use_cases import Evaluations
from rlyard_api.service.feed import Feed, Notifier
from rlyard_api.service.gate import Gate
from rlyard_api.service.jobs import Jobs
from rlyard_api.service.operations import Operations
from rlyard_api.service.policies import Policies
from rlyard_api.service.projects import Projects
from rlyard_api.service.quota import Quota
from rlyard_api.service.registry.serving import WarmUp
from rlyard_api.service.registry.use_cases import Registry
from rlyard_api.service.results import Results
from rlyard_api.service.studies import Studies
from rlyard_api.service.submission import Submission
from rlyard_api.service.webhooks import Webhooks
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.limits import Limits
from rlyard_store.objects import Objects
from rlyard_store.settings import Settings, SetupError
from rlyard_store.store import Store

if TYPE_CHECKING:
    from rlyard_api.service.oidc.tokens import Tokens


class UseCases:
    """What one caller can do. Each checks its own scope, so no protocol can forget to."""

    def __init__(self, store: Store, caller: Caller, models: ModelCache) -> None:
        self.caller = caller
        self.submission = Submission(store, caller)
        self.jobs = Jobs(store, caller)
        self.results = Results(store, caller)
        self.feed = Feed(store, caller)
        self.bundles = Bundles(store, caller)
        self.policies = Policies(store, caller, models)
        self.webhooks = Webhooks(store, caller)
        self.studies = Studies(store, caller)
        self.evaluations = Evaluations(store, caller)
        self.registry = Registry(store, caller, models)
        self.audit = AuditLog(store, caller)
        self.projects = Projects(store, caller)
        self.operations = Operations(store, caller)


class Service:
    def __init__(self, store: Store) -> None:
        bulkhead = Bulkhead(store.objects, store.settings.max_storage_requests)
        self._store = replace(store, objects=cast(Objects, bulkhead))
        self.tokens = _tokens(store.settings)
        self.gate = Gate(store, self.tokens)
        self.limits: Limits = store.settings
        self.notifier = Notifier(store.database)
        self.http_streams = Quota.of_streams(
            self.limits.max_http_streams, "RLYARD_MAX_HTTP_STREAMS", retry_after=5
        )
        self._models = ModelCache(self.limits.max_act_cache_bytes)
        self.warm_up = WarmUp(store, self._models)
        self.closing = False

    def close(self) -> None:
        """Tell streams to end, so that they do not hold up a shutdown."""
        self.closing = True
        self.notifier.wake_all()

    def enter(self, secret: str | None, address: str, project: bytes = b"") -> UseCases:
        return UseCases(self._store, self.gate.admit(secret, address, project), self._models)

    def check_ready(self) -> None:
        try:
            self._store.database.check_schema()
        except SetupError as error:
            raise RefusalError(RefusalCode.UNAVAILABLE, str(error)) from None
        self._store.database.check_room()


def _tokens(settings: Settings) -> "Tokens | None":
    if settings.oidc_issuer:
        from rlyard_api.service.oidc.tokens import Tokens  # Only now, since PyJWT is slow to load.

        return Tokens(settings)
    if settings.oidc_audience or settings.oidc_groups or settings.oidc_client_id:
        raise SetupError("The other RLYARD_OIDC_ variables need RLYARD_OIDC_ISSUER beside them.")
    return None
