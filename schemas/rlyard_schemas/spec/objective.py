"""What scores an evaluation: the figure of `info` that an objective names, or the return."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from rlyard_schemas.metrics import INFO_PREFIX, Metric
from rlyard_schemas.spec.job import EnvSpec, InfoMetricSpec, JobSpec, ObjectiveSpec


class Measured(NamedTuple):
    info_metrics: tuple[InfoMetricSpec, ...]  # The environment's, with the objective among them.
    name: str  # Of the objective's value in an episode: `info/KEY` or `info/KEY/REDUCE`.


def figure_of(env: EnvSpec, objective: ObjectiveSpec) -> InfoMetricSpec:
    """The objective as an entry of `env.info_metrics`."""
    if objective.reduce:
        return InfoMetricSpec(key=objective.key, reduce=objective.reduce)
    listed = [each for each in env.info_metrics if each.key == objective.key]
    return listed[0] if len(listed) == 1 else InfoMetricSpec(key=objective.key)


def measure_objective(env: EnvSpec, objective: ObjectiveSpec) -> Measured:
    """What to gather from `info` so that each episode has the objective's value, and its name."""
    figure = figure_of(env, objective)
    metrics = env.info_metrics if figure in env.info_metrics else (*env.info_metrics, figure)
    named = env.model_copy(update={"info_metrics": metrics}).named_info_metrics
    name = next(name for name, each in named.items() if each == figure)
    return Measured(metrics, INFO_PREFIX + name)


def with_objective_listed(spec: JobSpec) -> JobSpec:
    """With the objective's `reduce` spelled out, and its figure in `env.info_metrics`."""
    if not (objective := spec.evaluation.objective):
        return spec
    objective = objective.model_copy(update={"reduce": figure_of(spec.env, objective).reduce})
    metrics = measure_objective(spec.env, objective).info_metrics
    env = spec.env.model_copy(update={"info_metrics": metrics})
    evaluation = spec.evaluation.model_copy(update={"objective": objective})
    return spec.model_copy(update={"env": env, "evaluation": evaluation})


def objective_in(settings: Mapping[str, Any]) -> ObjectiveSpec | None:
    """Of a job's stored spec."""
    given = settings.get("evaluation", {}).get("objective")
    return ObjectiveSpec.model_validate(given) if given else None


def score_metric(objective: ObjectiveSpec | None) -> str:
    """The name under which a job charts its score."""
    return str(Metric.EVAL_OBJECTIVE if objective else Metric.EVAL_RETURN_MEAN)


def sign_of(objective: ObjectiveSpec | None) -> int:
    """A score times this is its merit, of which more is always better."""
    return -1 if objective and objective.goal == "min" else 1


def rank_of(
    objective: ObjectiveSpec | None, eval_return: float | None, value: float | None
) -> tuple[float, ...]:
    """A key that is highest for the best evaluation, and empty for one with no score.

    `value` is the objective's. One without it ranks lowest, and the return breaks ties.
    """
    if eval_return is None:
        return ()
    if objective is None:
        return (eval_return,)
    return (-math.inf if value is None else sign_of(objective) * value, eval_return)
