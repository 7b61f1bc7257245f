"""The use cases of named policies, gathered for one caller."""

from rlyard_api.service.access import Caller
from rlyard_api.service.acting.cache import ModelCache
from rlyard_api.service.registry.aliases import Aliases
from rlyard_api.service.registry.catalog import Catalog
from rlyard_api.service.registry.drafts import Drafts
from rlyard_api.service.registry.publishing import Publishing
from rlyard_api.service.registry.serving import Serving
from rlyard_store.store import Store


class Registry:
    """A `name` or an `alias` has been checked as a `PolicyName` or an `AliasName`."""

    def __init__(self, store: Store, caller: Caller, models: ModelCache) -> None:
        self.catalog = Catalog(store, caller)
        self.drafts = Drafts(store, caller)
        self.publishing = Publishing(store, caller, models)
        self.aliases = Aliases(store, caller)
        self.serving = Serving(store, caller, models)
