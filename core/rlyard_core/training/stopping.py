"""The settings that end a run."""

import math

from rlyard_core.checks.scores import Scores, mean_of
from rlyard_schemas.records.jobs import StopReason
from rlyard_schemas.spec.job import JobSpec, StopSpec


def rule_met(rules: StopSpec, scores: Scores) -> StopReason | None:
    """By the evaluations so far."""
    goal, last = rules.eval_return, mean_of(scores.last)
    if goal is not None and last is not None and last >= goal:
        return StopReason.EVAL_RETURN
    return StopReason.PATIENCE if scores.without_gain >= (rules.patience or math.inf) else None


def budget_spent(spec: JobSpec, step: int, seconds: float) -> StopReason | None:
    if step >= spec.total_steps:
        return StopReason.TOTAL_STEPS
    return StopReason.SECONDS if seconds >= (spec.stop.seconds or math.inf) else None
