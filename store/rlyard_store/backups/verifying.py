"""Checking that storage holds every file that a row names."""

from contextlib import closing

from pydantic import BaseModel

from rlyard_store.backups.archive import Damage
from rlyard_store.backups.files import FileList, overlapped
from rlyard_store.backups.rows import allow_pauses
from rlyard_store.backups.source import Source
from rlyard_store.named_files import named_files


class Verdict(BaseModel):
    files: int
    problems: list[Damage]


def verify(source: Source) -> Verdict:
    """Read each file, and compare it with its checksum. Nothing is written."""
    count, found = 0, []
    with closing(FileList()) as listed:
        with source.database.read() as connection:
            allow_pauses(connection)
            listed.extend(named_files(connection))
        for damage in overlapped(source.read, listed):
            count += 1
            if damage:
                found.append(damage)
    return Verdict(files=count, problems=source.still_named(found))
