"""Handing out a job's policy, and running it.

Whatever needs ONNX may first have to wait for a worker to make the file. No thread waits for that:
a call refuses with `not_ready`, and is made again through `when_ready`.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

import sqlalchemy as sa
from anyio import to_thread

from rlyard_api.service.access import Caller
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

_PATIENCE_SECONDS = 50.0  # Proxies commonly give up after 60.
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 2.0


class PolicyFile(NamedTuple):
    checkpoint_id: str
    sha256: str
    content: bytes


async def when_ready(call: Callable[[], Awaitable[Result]], closing: Callable[[], bool]) -> Result:
    """Waiting holds no thread, so a crowd of first requests cannot starve the others."""
    began = time.monotonic()
    while True:
        try:
            return await call()
        except RefusalError as error:
            waited = time.monotonic() - began
            if error.code != RefusalCode.NOT_READY or waited > _PATIENCE_SECONDS or closing():
                raise
        await asyncio.sleep(min(_SHORTEST_PAUSE_SECONDS + waited / 10, _LONGEST_PAUSE_SECONDS))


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
        """Fill in `answer`. Between its turns, a request holds neither its values nor a policy."""
        with_onnx = partial(self._with_onnx, job_id, *await in_turn(body, body.choice))
        load = partial(self._models.load, read=self._store.objects.read)

        def act_if_loaded(file: StoredFile) -> bool:
            if not (model := self._models.find(file)):
                return False
            request = body.parse()
            if not body.is_long and model.takes_slices(request):
                body.is_long = True  # Its next turn is among the long ones.
                return False
            model.act(request, answer)
            return True

        async def attempt() -> str:
            while True:
                checkpoint_id, _, has_acted = await in_turn(body, partial(with_onnx, act_if_loaded))
                if has_acted:
                    return checkpoint_id
                await to_thread.run_sync(with_onnx, load)

        answer.checkpoint_id = await when_ready(attempt, closing)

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
            raise _failure(chosen, export)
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
            able = roster.able_to_export(connection, job, needs := exports.needs_of(job))
        if not able:
            raise _no_worker(chosen, needs)
        if export is None:
            with suppress(sa.exc.IntegrityError), self._store.database.write() as connection:
                exports.request(connection, chosen.id, deterministic)
        if export is None or export.worker not in able:
            self._store.broker.wake(unless_pending=export is not None)


def _no_worker(chosen: Saved, needs: list[str]) -> RefusalError:
    lack = f"has {in_words(needs)}" if needs else "is running"
    start = f"`{worker_command(needs)}`" if needs else "`rlyard serve` or `rlyard worker`"
    detail = f"No worker {lack}, and one must first make the ONNX file of {chosen.id}."
    return RefusalError(RefusalCode.NO_WORKER, f"{detail} Start {start}.")


def _failure(chosen: Saved, export: Row) -> RefusalError:
    detail = f"Checkpoint {chosen.id} could not be exported to ONNX: {export.error['message']}"
    codes = {
        FaultCode.WORKER_ERROR: RefusalCode.UNAVAILABLE,
        FaultCode.UNFIT_CHECKPOINT: RefusalCode.DAMAGED,
    }
    return RefusalError(codes.get(export.error["code"], RefusalCode.EXPORT_FAILED), detail)
