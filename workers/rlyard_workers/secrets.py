"""Secrets: variables of the worker that only the jobs which name them get, and that none shows."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from rlyard_schemas.errors import Fault
from rlyard_schemas.records.jobs import JobWarning, Summary

_SHORTEST = 4  # Hiding less would riddle every log.


def why_unusable(names: Iterable[str]) -> str:
    """What keeps variables of this process from being secrets. Empty if nothing does."""
    return "; ".join(filter(None, map(_obstacle, names)))


def why_job_lacks(names: Iterable[str]) -> str:
    """The error for a job whose `env.secrets` this process cannot give. Empty if it can."""
    lacks = why_unusable(names)
    return lacks and f"env.secrets are taken from this command's environment, where {lacks}."


def values_of(names: Iterable[str]) -> dict[str, str]:
    """Of those that are usable."""
    return {name: os.environ[name] for name in names if not _obstacle(name)}


def _obstacle(name: str) -> str | None:
    if not (value := os.environ.get(name, "").strip()):
        return f"{name} is not set"
    if len(value) < _SHORTEST:
        return f"{name} has fewer than {_SHORTEST} characters, too few to find and hide in a log"
    return None


class Redactor:
    """Replaces each secret's value with `[secret NAME]`, in whole texts and in one stream.

    It guards against accidents. A job that means to give a secret away can encode it.
    """

    def __init__(self, secrets: dict[str, str]) -> None:
        self._marks = {
            os.fsencode(form): f"[secret {name}]".encode()
            for name, value in secrets.items()
            for form in _forms(value)
        }
        longest_first = sorted(self._marks, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, longest_first)))
        self._held = b""

    def text(self, text: str) -> str:
        return self._replace(text.encode(errors="replace")).decode(errors="replace")

    def fault(self, fault: Fault) -> Fault:
        traceback = fault.traceback and self.text(fault.traceback)
        return Fault(code=fault.code, message=self.text(fault.message), traceback=traceback)

    def warning(self, warning: JobWarning) -> JobWarning:
        return JobWarning(code=warning.code, message=self.text(warning.message))

    def summary(self, summary: Summary) -> Summary:
        warnings = list(map(self.warning, summary.warnings))
        choice = summary.choice and self.text(summary.choice)
        return summary.model_copy(update={"warnings": warnings, "choice": choice})

    def feed(self, data: bytes) -> bytes:
        """The stream so far, less an end that the next piece may turn into a secret."""
        if not self._marks:
            return data
        data = self._held + data
        cut = min(_unfinished_from(data, form) for form in self._marks)
        for found in self._pattern.finditer(data):
            if found.start() < cut < found.end():
                cut = found.start()
        self._held = data[cut:]
        return self._replace(data[:cut])

    def end(self) -> bytes:
        """What is left of the stream."""
        held, self._held = self._held, b""
        return self._replace(held)

    def _replace(self, data: bytes) -> bytes:
        return self._pattern.sub(lambda found: self._marks[found[0]], data) if self._marks else data


def _forms(value: str) -> Iterator[str]:
    """The value and each of its lines: as they are, and as `repr`, JSON and URLs spell them."""
    for part in map(str.strip, (value, *value.splitlines())):
        if len(part) >= _SHORTEST:
            yield from (part, repr(part)[1:-1], json.dumps(part)[1:-1])
            yield from (quote(os.fsencode(part), safe=safe) for safe in ("", "/"))


def _unfinished_from(data: bytes, form: bytes) -> int:
    """Where the longest end of `data` begins that `form` continues, or else its length."""
    at = data.find(form[:1], max(len(data) - len(form) + 1, 0))
    while at >= 0 and not form.startswith(data[at:]):
        at = data.find(form[:1], at + 1)
    return len(data) if at < 0 else at
