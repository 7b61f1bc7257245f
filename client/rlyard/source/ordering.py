"""Putting a module's statements in an order in which they can run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass
class Statement:
    """What binds one name. It reads the names in `at_once` as it runs, and `later` when called."""

    text: str = ""
    at_once: set[str] = field(default_factory=set)
    later: set[str] = field(default_factory=set)


def in_order(statements: Mapping[str, Statement]) -> Iterable[str]:
    """Each name follows all that it reads, since a decorator, say, is called at once.

    Where that would go in a circle, what is only read later gives way.
    """
    placed: dict[str, None] = {}
    waiting: set[str] = set()

    def needs_one_that_waits(name: str, seen: frozenset[str] = frozenset()) -> bool:
        needs = (statements[name].at_once & statements.keys()) - placed.keys() - seen
        return name in waiting or any(needs_one_that_waits(n, seen | {name}) for n in needs)

    def place(name: str) -> None:
        if name in placed or name in waiting:
            return
        waiting.add(name)
        for needed in sorted(statements[name].at_once & statements.keys()):
            place(needed)
        for needed in sorted(statements[name].later & statements.keys()):
            if not needs_one_that_waits(needed):
                place(needed)
        waiting.remove(name)
        placed[name] = None

    for name in statements:
        place(name)
    return placed
