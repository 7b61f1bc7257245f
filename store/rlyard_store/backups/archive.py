"""A backup's file: a plain tar archive, written in one pass. Its members, in order:

    rlyard-backup.json     a `Header`
    tables/NAME.jsonl.gz   a table's rows (see `rows.py`), each after the tables that it refers to
    objects/KEY            a stored file
    contents.json          a `Contents`
    sha256                 of every byte before it: `head -c -1536 FILE | sha256sum`

Later releases must open this. To change it, raise `VERSION` and keep reading the older ones.
"""

import hashlib
import io
import os
import tarfile
from collections.abc import Iterator
from datetime import datetime
from typing import IO, Literal

from pydantic import BaseModel, ValidationError

VERSION = 1
TABLES, TABLE_SUFFIX, OBJECTS = "tables/", ".jsonl.gz", "objects/"

_HEADER, _CONTENTS, _CHECKSUM = "rlyard-backup.json", "contents.json", "sha256"
_BLOCK = tarfile.BLOCKSIZE
_ENDING_BYTES = 3 * _BLOCK  # The checksum's block, and the two empty ones that end a tar archive.
_CHUNK_BYTES = 2**20


class BackupError(Exception):
    """A backup cannot be made or restored. The message says why, and what to do."""


class _Format(BaseModel):
    """What the header has in every version."""

    format: Literal["rlyard.backup"]
    version: int


class Header(_Format):
    revision: str  # Of the database's schema.
    created_at: datetime


class Damage(BaseModel):
    """A file that a row names, and that storage does not hold as it was stored."""

    key: str
    problem: Literal["missing", "damaged"]
    belongs_to: str


class Contents(BaseModel):
    rows: int = 0
    files: int = 0
    file_bytes: int = 0
    left_out: list[Damage] = []


class Writer:
    """It needs no seeking, and keeps no list of members."""

    def __init__(self, output: IO[bytes], header: Header) -> None:
        self._output, self._digest = output, hashlib.sha256()
        self._time = int(header.created_at.timestamp())
        self._add_json(_HEADER, header)

    def add(self, name: str, content: IO[bytes]) -> None:
        size = content.seek(0, os.SEEK_END)
        content.seek(0)
        self._begin(name, size)
        while chunk := content.read(_CHUNK_BYTES):
            self._write(chunk)
        self._write(bytes(-size % _BLOCK))

    def finish(self, contents: Contents) -> None:
        self._add_json(_CONTENTS, contents)
        self._begin(_CHECKSUM, 2 * self._digest.digest_size)
        self._output.write(_ending(self._digest.hexdigest()))
        self._output.flush()

    def _add_json(self, name: str, model: BaseModel) -> None:
        self.add(name, io.BytesIO(model.model_dump_json(indent=1).encode()))

    def _begin(self, name: str, size: int) -> None:
        member = tarfile.TarInfo(name)
        member.size, member.mtime, member.mode = size, self._time, 0o600
        self._write(member.tobuf(tarfile.PAX_FORMAT))

    def _write(self, data: bytes) -> None:
        self._digest.update(data)
        self._output.write(data)


class Reader:
    """Opening one checks every byte of the file, which must allow seeking."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        first = self._first_member()
        self._check_sum()
        self.header = Header.model_validate_json(first)

    def members(self, prefix: str) -> Iterator[tuple[str, IO[bytes]]]:
        """The rest of each name that starts so, and its content. Read it before the next."""
        self._file.seek(0)
        with tarfile.open(fileobj=self._file, mode="r:") as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # It would keep them all.
                if member.name.startswith(prefix) and (content := archive.extractfile(member)):
                    yield member.name.removeprefix(prefix), content

    def contents(self) -> Contents:
        [found] = (content.read() for _, content in self.members(_CONTENTS))
        return Contents.model_validate_json(found)

    def _first_member(self) -> bytes:
        self._file.seek(0)
        if self._file.read(_BLOCK).partition(b"\0")[0] != _HEADER.encode():
            raise BackupError(
                "The file is not one that `rlyard backup` wrote. If it has been compressed or "
                "encrypted, undo that first."
            )
        first = self._file.read(_CHUNK_BYTES).partition(b"\0")[0]
        try:
            version = _Format.model_validate_json(first).version
        except ValidationError:
            raise _damaged() from None
        if version > VERSION:
            raise BackupError(
                f"The backup has format {version}, and this rlyard reads up to {VERSION}. "
                "Upgrade rlyard."
            )
        return first

    def _check_sum(self) -> None:
        left, digest = self._file.seek(0, os.SEEK_END) - _ENDING_BYTES, hashlib.sha256()
        self._file.seek(0)
        while left > 0 and (chunk := self._file.read(min(left, _CHUNK_BYTES))):
            digest.update(chunk)
            left -= len(chunk)
        if self._file.read(_ENDING_BYTES) != _ending(digest.hexdigest()):
            raise _damaged()


def _ending(checksum: str) -> bytes:
    return checksum.encode().ljust(_ENDING_BYTES, b"\0")


def _damaged() -> BackupError:
    return BackupError("The backup is damaged or cut short. Copy it again, or use another.")
