"""Whether a job's settings suit its environment, and the settings that follow from it."""

from statistics import median
from typing import NamedTuple

from rlyard_core.checks.advice import advise
from rlyard_core.checks.trial import Trial, try_env
from rlyard_core.errors import unsupported
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.presets import EnvTraits, resolve

# A step that takes longer than this outweighs a round trip to another process.
_SLOW_SECONDS = 5e-4


class Examination(NamedTuple):
    spec: JobSpec  # Resolved.
    trial: Trial
    warnings: list[str]


def examine(given: JobSpec, code: UserCode, steps: int, seconds: float) -> Examination:
    """Try the environment, and again if its kind brings settings that change it."""
    trial = try_env(given.env, code, steps, seconds)
    codec, actions = trial.spaces.observations, trial.spaces.actions
    is_slow = median(trial.seconds) > _SLOW_SECONDS
    traits = EnvTraits(
        codec.vector_size, actions.continuous, sum(actions.choices), bool(codec.images), is_slow
    )
    spec = resolve(given, traits)
    if (spec.env.frame_skip, spec.env.frame_stack) != (given.env.frame_skip, given.env.frame_stack):
        trial = try_env(spec.env, code, steps, seconds)
    return Examination(spec, trial, advise(trial, spec.env))


def why_unfit(algorithm: str, spaces: Spaces) -> str | None:
    actions = spaces.actions
    if algorithm != "sac" or actions.is_index:
        return None
    if actions.choices:
        return (
            f"sac takes Box actions or one Discrete choice, and this environment has "
            f"{actions.space}. Use a2c or a3c."
        )
    if not actions.is_bounded:
        return (
            f"sac needs bounded actions, and this environment has {actions.space}. "
            "Give the space finite bounds, or use a2c or a3c."
        )
    return None


def check_fit(spec: JobSpec, spaces: Spaces) -> None:
    if reason := why_unfit(spec.algorithm.name, spaces):
        raise unsupported(reason)
    if spec.algorithm.sde and spaces.actions.choices:
        raise unsupported(
            f"algorithm.sde is for Box actions, not {spaces.actions.space}. Leave it out."
        )
    if spaces.agents and spec.resources.learners > 1:
        raise unsupported("resources.learners must be 1 for an environment with several agents.")
