"""Keeping the policies that were used last loaded."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING

from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_store.objects import StoredFile

if TYPE_CHECKING:
    from rlyard_api.service.acting.model import Model

_SESSION_BYTES = 2_000_000  # What onnxruntime holds for a policy, besides its weights.


class ModelCache:
    """The latest policy stays even if it alone is over the limit."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._models: OrderedDict[StoredFile, Model] = OrderedDict()
        self._lock, self._loading = threading.Lock(), threading.Lock()

    def load(self, file: StoredFile, read: Callable[[StoredFile], bytes]) -> None:
        """One at a time, so that a crowd loads a policy once. The others keep no thread waiting."""
        if not self._loading.acquire(blocking=False):
            detail = "The API is loading a policy. Ask again."
            raise RefusalError(RefusalCode.NOT_READY, detail, retry_after=1)
        try:
            if not self.find(file):
                self._add(file, import_runtime()(read(file)))
        finally:
            self._loading.release()

    def find(self, file: StoredFile) -> "Model | None":
        with self._lock:
            if model := self._models.get(file):
                self._models.move_to_end(file)
            return model

    def _add(self, file: StoredFile, model: "Model") -> None:
        with self._lock:
            self._models[file] = model
            while len(self._models) > 1 and self._held_bytes() > self._max_bytes:
                self._models.popitem(last=False)

    def _held_bytes(self) -> int:
        return sum(file.size + _SESSION_BYTES for file in self._models)


def import_runtime() -> "type[Model]":
    """The first call takes a good part of a second."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads this as it is imported.
    from rlyard_api.service.acting.model import Model

    return Model
