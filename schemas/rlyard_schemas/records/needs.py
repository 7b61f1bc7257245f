"""The tags and secrets that a job needs and a worker offers, as one kind of thing.

A need is written as the worker's option that meets it: `tag matlab`, or `secret LICENSE_KEY`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol


class Offering(Protocol):
    @property
    def tags(self) -> Sequence[str]: ...

    @property
    def secrets(self) -> Sequence[str]: ...


def needed_by(spec: Mapping[str, Any]) -> list[str]:
    """Of a spec as a job keeps it."""
    return _needs(spec.get("resources", {}).get("tags", ()), spec["env"].get("secrets", ()))


def offered_by(worker: Offering) -> set[str]:
    return set(_needs(worker.tags, worker.secrets))


def in_words(needs: Iterable[str]) -> str:
    *others, last = (f"the {need}" for need in needs)
    return f"{', '.join(others)} and {last}" if others else last


def worker_command(needs: Iterable[str]) -> str:
    """What starts a worker that meets them."""
    return " --".join(["rlyard worker", *needs])


def _needs(tags: Iterable[str], secrets: Iterable[str]) -> list[str]:
    return [*(f"tag {tag}" for tag in tags), *(f"secret {name}" for name in secrets)]
