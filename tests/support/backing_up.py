"""Backing up and restoring in this process, and looking at what came of it."""

import io
import os
from contextlib import contextmanager
from unittest.mock import patch

from commands import run_here
from rlyard import embedded
from rlyard_store.backups.saving import back_up
from rlyard_store.backups.source import open_source
from rlyard_store.named_files import named_files
from rlyard_store.objects import MARKER

_URLS = ("RLYARD_DATABASE_URL", "RLYARD_BROKER_URL", "RLYARD_STORAGE_URL")


class Site:
    """A home with its variables, whatever those of this process are."""

    def __init__(self, home, **variables):
        self.home, self.variables = home, dict.fromkeys(_URLS, "") | variables

    def run(self, *arguments):
        return run_here(*arguments, "--home", self.home, **self.variables)

    def must(self, *arguments):
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        return result

    @contextmanager
    def store(self, **options):
        with (
            patch.dict(os.environ, self.variables),
            embedded.open_store(self.home, **options) as store,
        ):
            yield store


def back_up_while(store, path, action):
    """`action` runs once, after the snapshot and before the first file is read."""
    pending = [action]

    class Output(io.FileIO):
        def write(self, data):
            while pending:
                pending.pop()()
            return super().write(data)

    with open_source(store.settings) as source, Output(path, "w") as output:
        return back_up(source, output)


def named_keys(store):
    with store.database.read() as connection:
        return {each.file.key for each in named_files(connection)}


def stored_keys(store):
    return set(store.objects.keys("")) - {MARKER}
