"""Projects."""

from rlyard_api.service.access import Caller
from rlyard_store.store import Store


class Projects:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._caller = store, caller
