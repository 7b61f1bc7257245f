"""Handing out a job's policy, and running it.

Whatever needs ONNX may first have to wait for a worker to make the file. No thread waits for that:
a call refuses with `not_ready`, and is made again through `when_ready`.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from rlyard_api.service.access import Caller
from rlyard_api.service.acting.answering import answer_request
from rlyard_api.service.acting.cache import ModelCache
from rlyard_api.service.acting.messages import ActBody, Answer
from rlyard_api.service.acting.turns import in_turn
from rlyard_api.service.results import choose_checkpoint
from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.errors import FaultCode, RefusalCode, RefusalError
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.needs import in_words, worker_command
from rlyard_schemas.records.queries import PolicyQuery
from rlyard_store import jobs
from rlyard_store.database import Row
from rlyard_store.objects import DamagedFileError, StoredFile
from rlyard_store.results import exports
from rlyard_store.results.checkpoints import Saved
from rlyard_store.scheduling import roster
from rlyard_store.store import Store

Result = TypeVar("Result")


class PolicyFile(NamedTuple):
    checkpoint_id: str
    sha256: str
    content: bytes


class Policies:
    def __init__(self, store: Store, caller: Caller, models: ModelCache) -> None:
        self._store, self._caller, self._models = store, caller, models
        self._chosen: dict[tuple[str, str], str] = {}

    def download(self, job_id: str, query: PolicyQuery) -> PolicyFile:
        read = self._store.objects.read
        if query.format == "onnx":
            checkpoint_id, file, content = self._with_onnx(job_id, query.checkpoint, True, read)
            return PolicyFile(checkpoint_id, file.sha256, content)
        failed_id = None
        while True:
            with self._store.database.read() as connection:
                job = self._caller.job(connection, job_id, Scope.READ)
                chosen = choose_checkpoint(connection, job, query.checkpoint)
            file = chosen.files[POLICY_FILE]
            try:
                return PolicyFile(chosen.id, file.sha256, read(file))
            except DamagedFileError as error:
                if chosen.id == failed_id:
                    detail = f"Checkpoint {chosen.id} is damaged: {error}. Ask for another."
                    raise RefusalError(RefusalCode.DAMAGED, detail) from error
                failed_id = chosen.id  # A running job may have pruned it since we chose it.

    async def act(
        self, job_id: str, body: ActBody, answer: Answer, closing: Callable[[], bool]
    ) -> None:
        """Fill in `answer`. `body` reads an `ActRequest`."""
        choice = await in_turn(body, body.choice)

        def with_onnx(use: Callable[[StoredFile], Result]) -> Result:
            answer.checkpoint_id, _, result = self._with_onnx(job_id, *choice, use)
            return result

        await answer_request(body, answer, with_onnx, self._models, self._store.objects, closing)

    def _choose(self, connection: sa.Connection, job_id: str, checkpoint: str) -> Saved:
        """A request for ONNX keeps its choice, or a running job's `best` could outrun it."""
        job = self._caller.job(connection, job_id, Scope.READ)
        if earlier := self._chosen.get((job_id, checkpoint)):
            with suppress(RefusalError):  # It has been pruned.
                return choose_checkpoint(connection, job, earlier)
        chosen = choose_checkpoint(connection, job, checkpoint)
        self._chosen[job_id, checkpoint] = chosen.id
        return chosen

    def _with_onnx(
        self, job_id: str, checkpoint: str, deterministic: bool, use: Callable[[StoredFile], Result]
    ) -> tuple[str, StoredFile, Result]:
        with self._store.database.read() as connection:
            chosen = self._choose(connection, job_id, checkpoint)
            export = exports.find(connection, chosen.id, deterministic)
        if export and export.error:
            raise export_failure(f"Checkpoint {chosen.id}", export.error)
        if export and export.file:
            try:
                return chosen.id, (file := StoredFile(**export.file)), use(file)
            except DamagedFileError:  # Or pruned just now. Either way, it can be made again.
                with self._store.database.write() as connection:
                    exports.forget(connection, export.id)
                export = None
        self._ask_a_worker(job_id, chosen, deterministic, export)
        detail = f"A worker is making the ONNX file of {chosen.id}. Ask again."
        raise RefusalError(RefusalCode.NOT_READY, detail, retry_after=1)

    def _ask_a_worker(
        self, job_id: str, chosen: Saved, deterministic: bool, export: Row | None
    ) -> None:
        with self._store.database.read() as connection:
            job = jobs.get(connection, job_id)
            able = require_exporters(connection, job.resolved, job, chosen.id)
        if export is None:
            with suppress(sa.exc.IntegrityError), self._store.database.write() as connection:
                exports.request(connection, chosen.id, deterministic)
        if export is None or export.worker not in able:
            self._store.broker.wake(unless_pending=export is not None)


def require_exporters(
    connection: sa.Connection, spec: dict[str, Any] | None, job: Row | None, subject: str
) -> set[str]:
    """The ids of the workers that would export a policy of this resolved spec, if there are any."""
    if able := roster.able_to_export(connection, job, needs := exports.needs_of(spec)):
        return able
    lack = f"has {in_words(needs)}" if needs else "is running"
    start = f"`{worker_command(needs)}`" if needs else "`rlyard serve` or `rlyard worker`"
    detail = f"No worker {lack}, and one must first make the ONNX file of {subject}."
    raise RefusalError(RefusalCode.NO_WORKER, f"{detail} Start {start}.")


def export_failure(subject: str, fault: dict[str, Any]) -> RefusalError:
    detail = f"{subject} could not be exported to ONNX: {fault['message']}"
    codes = {
        FaultCode.WORKER_ERROR: RefusalCode.UNAVAILABLE,
        FaultCode.UNFIT_CHECKPOINT: RefusalCode.DAMAGED,
    }
    return RefusalError(codes.get(fault["code"], RefusalCode.EXPORT_FAILED), detail)
