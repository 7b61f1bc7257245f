"""The settings that end a run."""

import math

from rlyard_core.training.scoreboard import Scoreboard
from rlyard_schemas.records.jobs import StopReason
from rlyard_schemas.spec.job import JobSpec, StopSpec


def rule_met(rules: StopSpec, scores: Scoreboard) -> StopReason | None:
    """By the evaluations so far."""
    goal, last = rules.eval_return, scores.last_return
    if goal is not None and last is not None and last >= goal:
        return StopReason.EVAL_RETURN
    goal, last = rules.objective, scores.last_objective
    if goal is not None and last is not None and scores.sign * last >= scores.sign * goal:
        return StopReason.OBJECTIVE
    is_stale = scores.merits.without_gain >= (rules.patience or math.inf)
    return StopReason.PATIENCE if is_stale else None


def budget_spent(spec: JobSpec, step: int, seconds: float) -> StopReason | None:
    if step >= spec.total_steps:
        return StopReason.TOTAL_STEPS
    return StopReason.SECONDS if seconds >= (spec.stop.seconds or math.inf) else None
