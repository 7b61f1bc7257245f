"""A study as it was at one moment, and what follows from that."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

import sqlalchemy as sa

from rlyard_schemas.studies.records import RunState, TrialState
from rlyard_schemas.studies.spec import StudySpec
from rlyard_store import studies
from rlyard_store.database import Row


def state_of(run: Row) -> RunState:
    return RunState(run.outcome or run.job_state or RunState.PENDING)


def scores_of(runs: Sequence[Row]) -> list[float]:
    return [run.score for run in runs if run.outcome == RunState.SUCCEEDED]


class Snapshot:
    def __init__(self, connection: sa.Connection, study: Row) -> None:
        self.study = study
        self.spec = StudySpec.model_validate(study.spec)
        self.trials = studies.trials_of(connection, study)
        self.runs = studies.runs_of(connection, study)
        self.open_runs = [run for run in self.runs if not run.outcome]
        self.confirming = [run for run in self.runs if run.confirms]
        self.runs_by_trial: dict[int, list[Row]] = defaultdict(list)
        for run in self.runs:
            if not run.confirms:
                self.runs_by_trial[run.trial].append(run)

    @property
    def reported(self) -> Sequence[Row]:
        """The runs that give the study's result."""
        return self.confirming if self.spec.search else self.runs

    def trials_in(self, state: TrialState) -> list[Row]:
        return [trial for trial in self.trials if trial.state == state]

    def runs_in(self, *states: RunState) -> list[Row]:
        return [run for run in self.runs if state_of(run) in states]

    @cached_property
    def ranked(self) -> list[Row]:
        """The trials with a score, best first. Of equals, the one that learned sooner is better."""

        def merit(trial: Row) -> tuple[float, float]:
            marks = [mark for run in self.runs_by_trial[trial.number] for mark in run.marks or ()]
            return self.spec.sign * trial.score, self.spec.sign * fmean(marks)

        return sorted(self.trials_in(TrialState.SUCCEEDED), key=merit, reverse=True)
