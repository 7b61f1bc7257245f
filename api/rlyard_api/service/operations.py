"""Looking after the service: its keys, its queue and its workers."""

import sqlalchemy as sa

from rlyard_api.service import audit
from rlyard_api.service.access import Caller
from rlyard_api.service.evaluations.use_cases import summarize_all
from rlyard_api.service.jobs import present_all
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.keys import Identity, Key, KeyList, KeyRequest, NewKey, Scope
from rlyard_schemas.records.queue import SHOWN_OF_QUEUE, Queue
from rlyard_schemas.records.workers import Worker, WorkerList
from rlyard_store import keys
from rlyard_store.database import Row, fields_of
from rlyard_store.kinds import Kind
from rlyard_store.scheduling import queue, roster
from rlyard_store.store import Store

_AUDITED_OF_KEY = {"name", "scopes", "expires_at"}


class Operations:
    """An admin key that is tied to a project manages only that project's keys."""

    def __init__(self, store: Store, caller: Caller) -> None:
        self._database, self._caller = store.database, caller

    def identity(self) -> Identity:
        return self._caller.identity()

    def require_more_than_act(self) -> None:
        """For what needs no one scope, and for refusing such a key before a request is read."""
        if self._caller.scopes == {Scope.ACT}:
            detail = "This key has only the act scope, so it can only ask a named policy to act."
            raise RefusalError(RefusalCode.FORBIDDEN, detail)

    def create_key(self, request: KeyRequest) -> NewKey:
        self._caller.require(Scope.ADMIN)
        if request.project:
            self._caller.require_project(request.project)
        request = request.model_copy(update={"project": request.project or self._caller.project})
        with self._database.write() as connection:
            made = keys.create(connection, request)
            self._record(connection, Action.KEY_CREATE, made)
        return made

    def keys(self) -> KeyList:
        self._caller.require(Scope.ADMIN)
        with self._database.read() as connection:
            return KeyList(keys=keys.oldest_first(connection, self._caller.project))

    def revoke_key(self, key_id: str) -> Key:
        self._caller.require(Scope.ADMIN)
        with self._database.write_alone() as connection:
            before = keys.oldest_first(connection, self._caller.project)
            key = keys.revoke(connection, key_id, self._caller.project)
            if key not in before:  # Or it had been revoked already.
                self._record(connection, Action.KEY_REVOKE, key)
        return key

    def _record(self, connection: sa.Connection, action: Action, key: Key) -> None:
        about = key.model_dump(mode="json", include=_AUDITED_OF_KEY, exclude_none=True)
        audit.record(connection, self._caller, action, key.id, key.project, about)

    def queue(self) -> Queue:
        self._caller.require(Scope.READ)
        project = self._caller.project
        with self._database.read() as connection:
            first = queue.head(connection, project, SHOWN_OF_QUEUE)
            evaluations = queue.head(connection, project, SHOWN_OF_QUEUE, Kind.EVALUATION)
            return Queue(
                length=queue.length(connection, project),
                jobs=present_all(connection, first),
                positions=[job.position for job in first],
                evaluations=summarize_all(connection, evaluations),
                evaluation_positions=[each.position for each in evaluations],
                total_length=queue.length(connection, None),
            )

    def workers(self) -> WorkerList:
        self._caller.require(Scope.READ)
        with self._database.read() as connection:
            living, running = roster.alive(connection), roster.running_jobs(connection)
        visible = [job for job in running if self._caller.sees(job.project)]

        def present(worker: Row) -> Worker:
            its = [job for job in visible if job.worker == worker.id]
            return Worker(
                job_ids=[job.id for job in its if job.kind == Kind.JOB],
                evaluation_ids=[job.id for job in its if job.kind == Kind.EVALUATION],
                **fields_of(worker),
            )

        return WorkerList(workers=list(map(present, living)))
