"""Turning a draft into the next version of its name, once a worker has made its ONNX files.

Only then does it get a number, so a draft that fails leaves no gap.
"""

import sqlalchemy as sa

from rlyard_api.service import audit
from rlyard_api.service.access import Caller
from rlyard_api.service.acting.cache import ModelCache
from rlyard_api.service.evaluations.evidence import evidence_for
from rlyard_api.service.policies import export_failure, require_exporters
from rlyard_api.service.registry.drafts import delete_files
from rlyard_api.service.registry.finding import reference_of
from rlyard_api.service.registry.provenance import provenance_of
from rlyard_api.service.registry.serving import preload
from rlyard_api.service.registry.views import present_version
from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.errors import MACHINE_FAULTS, FaultCode, RefusalCode, RefusalError
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.records.policies import PolicyVersion
from rlyard_schemas.records.webhooks import EventType
from rlyard_store.database import Row
from rlyard_store.integrations import outbox
from rlyard_store.registry import names, versions
from rlyard_store.results import exports
from rlyard_store.store import Store

_ANNOUNCED = {"name", "project", "version", "job_id", "checkpoint_id", "sha256", "servable"}
_AUDITED = {"version", "job_id", "sha256"}


class Publishing:
    def __init__(self, store: Store, caller: Caller, models: ModelCache) -> None:
        self._store, self._caller, self._models = store, caller, models

    def finish(self, draft_id: str) -> PolicyVersion:
        """Refuses with `not_ready` while a worker is at it, so call this through `when_ready`."""
        self._caller.require(Scope.WRITE)
        with self._store.database.read() as connection:
            draft = _get(connection, draft_id)
        try:
            self._require_exported(draft)
        except RefusalError as error:
            if error.code != RefusalCode.NOT_READY:
                self._discard(draft)
            raise
        preload(self._store, self._models, draft.files)
        with self._store.database.write() as connection:
            policy = names.lock(connection, draft.name, draft.project)
            if (draft := _get(connection, draft_id)).version:  # The request is a repeat.
                return present_version(connection, draft)
            return _publish(connection, self._caller, policy, draft)

    def _require_exported(self, draft: Row) -> None:
        """A sound policy that ONNX cannot express passes, to be published as unservable."""
        if draft.error and draft.error["code"] != FaultCode.EXPORT_FAILED:
            raise _failure(draft)
        if draft.finished_at or draft.version:
            return
        subject = draft.checkpoint_id or "this policy"
        with self._store.database.read() as connection:
            job = exports.job_of_draft(connection, draft)
            able = require_exporters(connection, draft.spec, job, subject)
        if draft.worker not in able:
            self._store.broker.wake(unless_pending=True)
        detail = f"A worker is making the ONNX files of {subject}."
        advice = "Ask again, with the same Idempotency-Key."
        raise RefusalError(RefusalCode.NOT_READY, f"{detail} {advice}", retry_after=1)

    def _discard(self, draft: Row) -> None:
        with self._store.database.write(urgent=True) as connection:
            was_draft = versions.discard_draft(connection, draft.id)
        if was_draft:
            delete_files(self._store, draft.id)


def _get(connection: sa.Connection, draft_id: str) -> Row:
    if draft := versions.get(connection, draft_id):
        return draft
    detail = "An earlier request with this idempotency key has just failed. Try again."
    raise RefusalError(RefusalCode.UNAVAILABLE, detail)


def _publish(connection: sa.Connection, caller: Caller, policy: Row, draft: Row) -> PolicyVersion:
    number = names.take_number(connection, policy, caller.name)
    evidence = evidence_for(connection, draft.project, draft.files[POLICY_FILE]["sha256"])
    provenance = provenance_of(draft, number, evidence)
    row = versions.publish(connection, draft, policy, number, provenance, caller.name)
    version = present_version(connection, row)
    news = {"id": reference_of(row), **version.model_dump(include=_ANNOUNCED)}
    outbox.publish(connection, EventType.POLICY_PUBLISHED, row.project, news)
    details = version.model_dump(include=_AUDITED, exclude_none=True)
    audit.record(connection, caller, Action.VERSION_PUBLISH, row.name, row.project, details)
    return version


def _failure(draft: Row) -> RefusalError:
    if draft.checkpoint_id:
        return export_failure(f"Checkpoint {draft.checkpoint_id}", draft.error)
    if draft.error["code"] in MACHINE_FAULTS:
        return export_failure("The file", draft.error)
    detail = f"The file cannot be loaded: {draft.error['message']}"
    if draft.spec["network"]["entry_point"] and not draft.bundle:
        detail += " Its network's code goes in the parameter bundle."
    return RefusalError(RefusalCode.INVALID_REQUEST, detail)
