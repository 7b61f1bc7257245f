"""Making ONNX files when the API asks for them, outside the training slots."""

import logging
import threading
from pathlib import Path

from rlyard_schemas.checkpoints import ONNX_FILES, POLICY_FILE
from rlyard_schemas.errors import Fault, FaultCode
from rlyard_schemas.spec.job import EnvSpec
from rlyard_store.database import DatabaseUnavailableError
from rlyard_store.ids import new_id
from rlyard_store.objects import DamagedFileError, StorageError, StoredFile
from rlyard_store.results import exports
from rlyard_store.results.exports import Request
from rlyard_store.scheduling.roster import Profile
from rlyard_store.store import Store
from rlyard_workers import secrets
from rlyard_workers.code import workspace
from rlyard_workers.code.workspace import BadBundleError
from rlyard_workers.errand import Errand, StoppedError
from rlyard_workers.messages import ExportOrder
from rlyard_workers.processes.environment import own_variables
from rlyard_workers.processes.launcher import Launcher
from rlyard_workers.processes.tree import scratch_folder

log = logging.getLogger(__name__)

_AT_ONCE = 2  # So that one long install holds up no other job's export.
_EXPORT_SECONDS = 600.0

_Outcome = dict[bool, StoredFile] | Fault


class Exporter:
    def __init__(self, store: Store, profile: Profile, launcher: Launcher) -> None:
        self._store, self._profile, self._launcher = store, profile, launcher
        self._in_hand: dict[str, threading.Thread] = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def take_requests(self) -> None:
        """Any thread may call this, at any time."""
        with self._lock:
            while len(self._in_hand) < _AT_ONCE and not self._stopping.is_set():
                try:
                    with self._store.database.write() as connection:
                        request = exports.claim(connection, self._profile, list(self._in_hand))
                except DatabaseUnavailableError:  # A claim that did land is ours to take again.
                    return
                if request is None:
                    return
                thread = threading.Thread(target=self._run, args=(request,), daemon=True)
                self._in_hand[request.id] = thread
                thread.start()

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
            threads = list(self._in_hand.values())
        for thread in threads:
            thread.join()

    def _run(self, request: Request) -> None:
        try:
            self._record(request, _Export(self._store, request, self._stopping).run(self._launcher))
        except StoppedError:
            pass  # Another worker will find the request unclaimed.
        except (DatabaseUnavailableError, StorageError) as error:
            log.warning("Could not export %s, and will try again: %s", request.subject, error)
            self._stopping.wait(1)
        finally:
            with self._lock:
                del self._in_hand[request.id]
        self.take_requests()

    def _record(self, request: Request, outcome: _Outcome) -> None:
        if isinstance(outcome, Fault):
            names = [*self._profile.secrets, *request.spec["env"].get("secrets", ())]
            outcome = secrets.Redactor(secrets.values_of(names)).fault(outcome)
        with self._store.database.write() as connection:
            is_wanted = exports.finish(connection, request.id, outcome)
        if isinstance(outcome, Fault):
            log.info("%s could not be exported: %s", request.subject, outcome.message)
        elif not is_wanted:
            self._store.objects.delete(file.key for file in outcome.values())


class _Export:
    def __init__(self, store: Store, request: Request, stopping: threading.Event) -> None:
        self._store, self._request, self._stopping = store, request, stopping

    def run(self, launcher: Launcher) -> _Outcome:
        try:
            with scratch_folder() as scratch:
                return self._make(launcher, Path(scratch))
        except (StoppedError, DatabaseUnavailableError):
            raise
        except BadBundleError as error:
            return Fault(code=FaultCode.BAD_BUNDLE, message=str(error))
        except DamagedFileError as error:
            return Fault(code=FaultCode.UNFIT_CHECKPOINT, message=f"It is damaged: {error}.")
        except Exception as error:
            return Fault(code=FaultCode.WORKER_ERROR, message=f"The worker failed: {error}.")

    def _make(self, launcher: Launcher, scratch: Path) -> _Outcome:
        request, spec, objects = self._request, self._request.spec, self._store.objects
        needs_code = spec["network"]["entry_point"]
        code = workspace.prepare(self._store, request.bundle if needs_code else None, scratch)
        intact = [each for each, file in request.earlier.items() if objects.is_intact(file)]
        wanted = [each for each in request.deterministic if each not in intact]
        paths = {each: scratch / ONNX_FILES[each] for each in wanted}
        order = ExportOrder(policy=scratch / POLICY_FILE, code=code.folder, save_to=paths)
        objects.download(request.policy, order.policy)
        errand = Errand("The export", _EXPORT_SECONDS, self._stopping)
        own = own_variables(EnvSpec.model_validate(spec["env"]), code.folder) if needs_code else {}
        if fault := errand.run(launcher, order, scratch, prelude=code.prelude, own=own):
            return fault
        return {
            deterministic: objects.upload(path, f"{request.prefix}/{new_id('export')}.onnx")
            for deterministic, path in paths.items()
        }
