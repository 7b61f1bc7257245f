"""A trial of the environment that evaluations play, where that is not training's own."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from rlyard_core.envs import open_envs
from rlyard_core.envs.batch import Purpose
from rlyard_core.envs.plan import BatchPlan
from rlyard_core.envs.restarts import Restarts
from rlyard_core.errors import TrainingError, reworded, unsupported
from rlyard_core.runtime import seeding
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.evaluated import differs_from_training, evaluated_attributes, evaluated_env
from rlyard_schemas.spec.job import JobSpec


def try_evaluated_env(spec: JobSpec, spaces: Spaces, code: UserCode, restarts: Restarts) -> None:
    """Make a copy and take a step. Raises a TrainingError that names the setting at fault."""
    env, evaluation = spec.env, spec.evaluation
    if not differs_from_training(env, evaluation):
        return
    plan = BatchPlan(evaluated_env(env, evaluation), code, Purpose.TRIAL, range(1))
    settings = {"evaluation.kwargs": evaluation.kwargs, "env.curriculum": env.curriculum}
    given = [name for name, value in settings.items() if value]
    with seeding.own_globals(0):
        with _blaming(given[0]):
            envs = open_envs(plan, None, restarts)
        with closing(envs):
            if difference := next(_differences(spaces, envs.spaces), None):
                raise unsupported(f"With {given[0]}, {difference}. One policy must fit both.")
            with _blaming(" and ".join(given)):
                for name, value in evaluated_attributes(env, evaluation).items():
                    envs.set_attribute(name, value)
                envs.start([0])
                rng = np.random.default_rng(0)
                envs.step(spaces.random_actions(envs.buffers.observations, rng))


@contextmanager
def _blaming(settings: str) -> Iterator[None]:
    try:
        yield
    except TrainingError as error:
        raise reworded(error, before=f"With {settings}: ") from error


def _differences(ours: Spaces, theirs: Spaces) -> Iterator[str]:
    """The bounds of observations may differ, since they often follow from the data."""
    if _layout(ours) != _layout(theirs):
        shown = theirs.observations.space, ours.observations.space
        yield f"the environment observes {shown[0]}, and in training {shown[1]}"
    pairs = {
        "action space": (theirs.actions.space, ours.actions.space),
        "number of agents": (theirs.agents, ours.agents),
        "number of copies": (theirs.batch, ours.batch),
        "source of action masks": (theirs.masks, ours.masks),
    }
    for name, (held_out, trained) in pairs.items():
        if held_out != trained:
            yield f"the environment's {name} is {held_out}, and in training {trained}"


def _layout(spaces: Spaces) -> list[Any]:
    leaves = (part.leaf for part in spaces.observations.parts)
    return [
        (leaf.name, (s.shape, s.dtype) if isinstance(s := leaf.space, gym.spaces.Box) else s)
        for leaf in leaves
    ]
