"""Telling forked processes apart, whose command lines are all their template's."""

from contextlib import suppress
from pathlib import Path

CHILD = "rlyard-child"


def name_process(name: str) -> None:
    """As `ps -e` and `top` show it, on Linux."""
    with suppress(OSError):
        Path("/proc/self/comm").write_text(name)
