"""Requests for a policy as ONNX, and what the workers have made of them.

A request is a row of `exports`, for one file of a checkpoint, or a named policy's version, for
whichever files it lacks: as a draft, or after storage has lost one.
A claim lasts for as long as its worker is alive, so it needs no lease of its own.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from rlyard_schemas.checkpoints import ONNX_FILES, POLICY_FILE
from rlyard_schemas.errors import Fault
from rlyard_schemas.records.needs import needed_by
from rlyard_store.database import Now, Row
from rlyard_store.ids import new_id
from rlyard_store.objects import StoredFile
from rlyard_store.registry import versions
from rlyard_store.results.checkpoints import job_prefix, pack_files, unpack_files
from rlyard_store.scheduling.roster import Profile, meets_needs, would_export
from rlyard_store.tables.artifacts import exports
from rlyard_store.tables.jobs import checkpoints, jobs
from rlyard_store.tables.operations import workers
from rlyard_store.tables.policies import policy_versions

_Query = sa.Select[*tuple[Any, ...]]

# The cause of a failure may pass, as an outage of a package index does.
FAILURE_SECONDS = 30.0

# Built once, since each request for actions runs `_FIND`.
_IS_NAMED = sa.and_(
    exports.c.checkpoint == sa.bindparam("checkpoint_id"),
    exports.c.deterministic == sa.bindparam("is_deterministic"),
)
_IS_OLD_FAILURE = sa.and_(
    exports.c.error.is_not(None), exports.c.finished_at < Now() - sa.bindparam("seconds")
)
_FIND = exports.select().where(_IS_NAMED, sa.not_(_IS_OLD_FAILURE))
_OWN_NETWORK = jobs.c.resolved["network", "entry_point"].as_string()


class Request(NamedTuple):
    """A claimed request, of either kind."""

    id: str
    subject: str  # For the log.
    policy: StoredFile
    spec: dict[str, Any]  # Resolved. It has at least `env` and `network`.
    bundle: str | None
    deterministic: list[bool]  # One for each file that is wanted.
    prefix: str  # Where those go.
    earlier: dict[bool, StoredFile]  # Those of them that were made before, and may be intact.


def needs_of(spec: dict[str, Any] | None) -> list[str]:
    """An export needs a resolved spec's tags and secrets only if it imports the spec's network."""
    return needed_by(spec) if spec and spec["network"]["entry_point"] else []


def find(connection: sa.Connection, checkpoint_id: str, deterministic: bool) -> Row | None:
    return connection.execute(_FIND, _naming(checkpoint_id, deterministic)).one_or_none()


def request(connection: sa.Connection, checkpoint_id: str, deterministic: bool) -> None:
    """Raises IntegrityError if it has just been requested, or the checkpoint has just gone."""
    outdated = exports.delete().where(_IS_NAMED, _IS_OLD_FAILURE)
    connection.execute(outdated, _naming(checkpoint_id, deterministic))
    values = {"id": new_id("export"), "checkpoint": checkpoint_id, "deterministic": deterministic}
    connection.execute(exports.insert().values(**values, created_at=Now()))


def request_again(connection: sa.Connection, version_id: str) -> None:
    """Ask for a version's damaged ONNX files, unless that has just been tried."""
    columns = policy_versions.c
    is_due = sa.or_(
        columns.finished_at <= columns.published_at, columns.finished_at < Now() - FAILURE_SECONDS
    )
    statement = policy_versions.update().where(columns.id == version_id, is_due)
    connection.execute(statement.values(finished_at=None, worker=None))


def job_of_draft(connection: sa.Connection, draft: Row) -> Row | None:
    """Its `id` and `study_id`, unless it has been deleted or the draft is an upload."""
    query = sa.select(jobs.c.id, jobs.c.study_id).where(jobs.c.id == draft.job_id)
    return connection.execute(query).one_or_none()


def claim(connection: sa.Connection, worker: Profile, in_hand: Collection[str]) -> Request | None:
    """The oldest request that nobody works on. Drafts go first, since each makes two files."""
    return _claim_draft(connection, worker, in_hand) or _claim_export(connection, worker, in_hand)


def _claim_export(
    connection: sa.Connection, worker: Profile, in_hand: Collection[str]
) -> Request | None:
    query = (
        _unclaimed(exports, worker, in_hand)
        .add_columns(checkpoints.c.files, jobs.c.id.label("job_id"), jobs.c.resolved)
        .select_from(exports.join(checkpoints).join(jobs))
        .where(_is_able(worker))
    )
    if not (row := _take(connection, exports, query, worker)):
        return None
    policy, spec = StoredFile(**row.files[POLICY_FILE]), row.resolved or {}
    prefix = f"{job_prefix(row.job_id)}/{row.checkpoint}"
    wanted = [row.deterministic]
    return Request(row.id, row.checkpoint, policy, spec, spec.get("bundle"), wanted, prefix, {})


def _claim_draft(
    connection: sa.Connection, worker: Profile, in_hand: Collection[str]
) -> Request | None:
    query = _unclaimed(policy_versions, worker, in_hand)
    able = [
        draft.id
        for draft in connection.execute(query).all()
        if would_export(worker, job_of_draft(connection, draft), needs_of(draft.spec))
    ]
    query = query.where(policy_versions.c.id.in_(able))
    if not (able and (row := _take(connection, policy_versions, query, worker))):
        return None
    files = unpack_files(row.files)
    made = {each: files[name] for each, name in ONNX_FILES.items() if name in files}
    if row.version:
        subject, wanted, earlier = f"{row.name}@{row.version}", list(made), made
    else:
        subject, earlier = f"The next version of {row.name}", {}
        wanted = [each for each in ONNX_FILES if each not in made]
    policy, prefix = files[POLICY_FILE], versions.prefix(row.id)
    return Request(row.id, subject, policy, row.spec, row.bundle, wanted, prefix, earlier)


def _unclaimed(table: sa.Table, worker: Profile, in_hand: Collection[str]) -> _Query:
    others = sa.select(workers.c.id).where(workers.c.expires_at >= Now(), workers.c.id != worker.id)
    return (
        table.select()
        .where(table.c.finished_at.is_(None), table.c.id.not_in(in_hand))
        .where(sa.or_(table.c.worker.is_(None), table.c.worker.not_in(others)))
        .order_by(table.c.created_at)
    )


def _take(connection: sa.Connection, table: sa.Table, query: _Query, worker: Profile) -> Row | None:
    locking = query.limit(1).with_for_update(of=table, skip_locked=True)
    if row := connection.execute(locking).one_or_none():
        connection.execute(table.update().where(table.c.id == row.id).values(worker=worker.id))
    return row


def _is_able(worker: Profile) -> sa.ColumnElement[bool]:
    if worker.only_job:
        return jobs.c.id == worker.only_job
    if worker.only_study:
        return jobs.c.study_id == worker.only_study
    return sa.or_(_OWN_NETWORK.is_(None), meets_needs(worker))


def finish(
    connection: sa.Connection, request_id: str, outcome: dict[bool, StoredFile] | Fault
) -> bool:
    """Record the files, each under its `deterministic`.

    False if another worker was first, or the checkpoint or the draft has gone.
    """
    of_version = sa.select(*policy_versions.c["files", "version"])
    held = connection.execute(of_version.where(policy_versions.c.id == request_id)).one_or_none()
    table = policy_versions if held else exports
    values: dict[str, Any]
    if isinstance(outcome, Fault):  # One that is published stays servable, to be tried again.
        values = {} if held and held.version else {"error": outcome.model_dump()}
    elif held:
        values = {"files": held.files | pack_files({ONNX_FILES[d]: f for d, f in outcome.items()})}
    else:
        values = {"file": next(iter(outcome.values()))._asdict()}
    statement = table.update().where(table.c.id == request_id, table.c.finished_at.is_(None))
    return bool(connection.execute(statement.values(**values, finished_at=Now())).rowcount)


def forget(connection: sa.Connection, export_id: str) -> None:
    connection.execute(exports.delete().where(exports.c.id == export_id))


def _naming(checkpoint_id: str, deterministic: bool) -> dict[str, Any]:
    return {
        "checkpoint_id": checkpoint_id,
        "is_deterministic": deterministic,
        "seconds": FAILURE_SECONDS,
    }
