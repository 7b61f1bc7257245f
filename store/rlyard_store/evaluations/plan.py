"""What an evaluation is to play, as fixed at its submission."""

from functools import cached_property
from typing import NamedTuple

from pydantic import BaseModel

from rlyard_schemas.evaluations.records import Player
from rlyard_schemas.records.jobs import JobWarning
from rlyard_schemas.spec.job import Goal
from rlyard_store.database import Row
from rlyard_store.objects import StoredFile


class Cell(NamedTuple):
    """One policy in one scenario. It is played whole, in a process of its own."""

    number: int
    policy: str
    scenario: str


class Plan(BaseModel):
    """An evaluation's row holds this as `origin`."""

    players: list[Player]
    baseline: str
    scenarios: list[str]
    goals: dict[str, Goal]  # Of the metrics for which it is known.
    files: dict[str, dict[str, str | int]]  # Its own copies of the policies, by their SHA-256.
    network_bundles: dict[str, str] = {}  # Of the policies whose own network is in another bundle.
    warnings: list[JobWarning] = []  # What was doubtful about the request.
    submitted: str  # A digest of the request, for an idempotency key that comes again.

    @classmethod
    def of(cls, evaluation: Row) -> "Plan":
        return cls.model_validate(evaluation.origin)

    @cached_property
    def cells(self) -> list[Cell]:
        """In the order of play. The baseline goes first, so each other can be compared at once."""
        names = sorted((each.name for each in self.players), key=lambda name: name != self.baseline)
        pairs = ((policy, scenario) for scenario in self.scenarios for policy in names)
        return [Cell(number, *pair) for number, pair in enumerate(pairs)]

    def cell(self, policy: str, scenario: str) -> Cell:
        return next(each for each in self.cells if each[1:] == (policy, scenario))

    def file_of(self, policy: str) -> StoredFile | None:
        sha256 = next(each.sha256 for each in self.players if each.name == policy)
        return StoredFile(**self.files[sha256]) if sha256 else None  # type: ignore[arg-type]
