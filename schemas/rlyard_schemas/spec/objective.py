"""Which of an environment's figures an objective is."""

from typing import NamedTuple

from rlyard_schemas.metrics import INFO_PREFIX
from rlyard_schemas.spec.job import EnvSpec, InfoMetricSpec, ObjectiveSpec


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
    [name] = (name for name, each in named.items() if each == figure)
    return Measured(metrics, INFO_PREFIX + name)
