"""Turning what a job process prints into a bounded log."""

import re
import time
from collections import deque

from rlyard_schemas.errors import storable
from rlyard_schemas.limits import MAX_LOG_LINE_BYTES
from rlyard_store.results.logs import Line
from rlyard_workers.secrets import Redactor

_LINE_END = re.compile(rb"[\r\n]")
_CRASH_MARK = "Fatal Python error:"
_LAST_LINES_BYTES = 64_000


class Output:
    def __init__(self, max_lines: int, max_bytes: int, redactor: Redactor | None = None) -> None:
        self._redactor = redactor or Redactor({})
        self.pending: list[Line] = []
        self.size = 0  # In bytes, of the job's log over all its attempts.
        self._max_lines, self._max_bytes = max_lines, max_bytes
        self._count = self._dropped = 0
        self._partial = b""
        self._recent: deque[str] = deque(maxlen=200)

    def feed(self, data: bytes) -> None:
        self._split(self._redactor.feed(data))  # First, since a cut may fall inside a secret.

    def end(self) -> None:
        """Even a log that was cut keeps its last lines, which may tell why the job ended."""
        self._split(self._redactor.end() + b"\n")
        if self._dropped:
            last = "\n".join(list(self._recent)[-self._dropped :]).encode()[-_LAST_LINES_BYTES:]
            self.note(f"The last lines were:\n{last.decode(errors='ignore')}")

    def note(self, text: str) -> None:
        """Add the supervisor's own words, which no limit holds back."""
        self.pending += [Line(time.time(), storable(line)) for line in text.splitlines()]

    def crash_report(self) -> str | None:
        """The stack that `faulthandler` printed, if the process crashed."""
        _, mark, stack = "\n".join(self._recent).rpartition(_CRASH_MARK)
        return mark + stack if mark else None

    def _split(self, data: bytes) -> None:
        *lines, rest = _LINE_END.split(self._partial + data)
        self._partial = rest[: MAX_LOG_LINE_BYTES + 1]
        for line in filter(None, lines):
            text = line[:MAX_LOG_LINE_BYTES].decode(errors="replace")
            self._print(f"{text} [cut]" if len(line) > MAX_LOG_LINE_BYTES else text)

    def _print(self, text: str) -> None:
        self._recent.append(text := storable(text))
        self._count += 1
        self.size += len(text.encode())
        if self._count > self._max_lines:
            limit = f"{self._max_lines:,} lines (RLYARD_MAX_LOG_LINES)"
        elif self.size > self._max_bytes:
            limit = f"{self._max_bytes:,} bytes (RLYARD_MAX_LOG_BYTES)"
        else:
            self.pending.append(Line(time.time(), text))
            return
        if not self._dropped:
            self.note(f"The log is cut at {limit}.")
        self._dropped += 1
