"""The stored files that rows name. Backups copy these, and the sweeper deletes all others."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from rlyard_store.database import Row
from rlyard_store.objects import StoredFile
from rlyard_store.tables.artifacts import bundles, exports, videos
from rlyard_store.tables.jobs import checkpoints, jobs
from rlyard_store.tables.policies import policy_versions

_ROWS_AT_ONCE = 500


class NamedFile(NamedTuple):
    file: StoredFile
    owner: str  # What it belongs to, in words.


class _Source(NamedTuple):
    """A column that names files, in any of the shapes that `_files_in` knows."""

    column: sa.Column[Any]
    about: sa.Select[*tuple[Any, ...]]
    owner: Callable[[Row], str]


def _version(row: Row) -> str:
    name = f"{row.name}@{row.version}" if row.version else f"a draft of {row.name}"
    return f"{name} in project {row.project}"


_JOB = jobs.c.id.label("job_id")
# These read only columns that their tables were created with, so they suit older schemas too.
_SOURCES = (
    _Source(
        checkpoints.c.files,
        sa.select(checkpoints.c.id, _JOB).join_from(checkpoints, jobs),
        lambda row: f"checkpoint {row.id} of {row.job_id}",
    ),
    _Source(jobs.c.origin, sa.select(_JOB), lambda row: f"a policy copied for {row.job_id}"),
    _Source(
        exports.c.file,
        sa.select(exports.c.checkpoint, _JOB).select_from(exports.join(checkpoints).join(jobs)),
        lambda row: f"an ONNX export of checkpoint {row.checkpoint} of {row.job_id}",
    ),
    _Source(
        videos.c.file,
        sa.select(videos.c.id, _JOB).join_from(videos, jobs),
        lambda row: f"video {row.id} of {row.job_id}",
    ),
    _Source(bundles.c.file, sa.select(bundles.c.id), lambda row: f"bundle {row.id}"),
    _Source(
        policy_versions.c.files,
        sa.select(*policy_versions.c["name", "version", "project"]),
        _version,
    ),
)


def named_files(connection: sa.Connection) -> Iterator[NamedFile]:
    """Read a few at a time. A file that several rows share comes once for each."""
    present = sa.inspect(connection).get_table_names()
    for column, about, owner in _SOURCES:
        if column.table.name in present:
            query = about.add_columns(column).where(column.is_not(None))
            for row in connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)):
                yield from (NamedFile(file, owner(row)) for file in _files_in(row[-1]))


def _files_in(value: dict[str, Any]) -> list[StoredFile]:
    """It is one file, or files by name, or an origin or a plan that has those under `files`."""
    if "key" in value:
        return [StoredFile(**value)]
    return [StoredFile(**file) for file in value.get("files", value).values()]
