"""All use cases, as a protocol is handed them."""

from rlyard_api.service.feed import Feed
from rlyard_api.service.jobs import Jobs
from rlyard_api.service.results import Results
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_store.settings import SetupError
from rlyard_store.store import Store


class Service:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.jobs = Jobs(store)
        self.results = Results(store)
        self.feed = Feed(store)
        self.closing = False  # Tells streams to end, so that they do not hold up a shutdown.

    def check_ready(self) -> None:
        try:
            self._store.database.check_schema()
        except SetupError as error:
            raise RefusalError(RefusalCode.UNAVAILABLE, str(error)) from None
