"""What `algorithm: auto` chooses, and why.

SAC learns from far fewer steps than PPO, and spends about 40 times as long on each. So it gains
where the steps themselves are dear or few, and where there is time for very many updates.
"""

import math
from typing import NamedTuple

from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.presets import LONG_SECONDS
from rlyard_schemas.spec.traits import EnvTraits

# A step is dear if it takes longer than SAC's update, which takes far longer with a CNN on a CPU.
_DEAR_SECONDS, _DEAR_SECONDS_WITH_CNN = 1e-3, 3e-2
_PPO_SECONDS = 2e-5  # What it adds to each step.
_FEWEST_PPO_STEPS, _FEWEST_PPO_EPISODES = 50_000, 150


class Choice(NamedTuple):
    name: str
    reason: str  # It follows "because".

    def __str__(self) -> str:
        return f"auto chose {self.name}, because {self.reason}."


def candidates(spec: JobSpec) -> list[str]:
    """The algorithms that a spec may turn out to have."""
    if spec.algorithm.name != "auto":
        return [spec.algorithm.name]
    return ["ppo"] if spec.network.shared else ["ppo", "sac"]


def choose_algorithm(spec: JobSpec, traits: EnvTraits) -> Choice:
    if "sac" not in candidates(spec):
        return Choice("ppo", "sac cannot have network.shared")
    if not traits.suits_sac:
        return Choice("ppo", "sac takes only one Discrete choice, or a bounded Box")

    cost = f"a step takes {traits.step_seconds * 1000:,.3g} ms"
    has_slow_cnn = traits.has_images and not traits.has_gpu
    dear = _DEAR_SECONDS_WITH_CNN if has_slow_cnn else _DEAR_SECONDS
    if traits.step_seconds > dear and not spec.env.is_atari:
        return Choice("sac", f"{cost}, and sac needs the fewest steps")
    if not has_slow_cnn and (steps := _too_few_steps(spec, traits)):
        return Choice("sac", f"the budget allows about {steps:,} steps, too few for ppo")
    seconds = spec.stop.seconds or 0
    if seconds >= LONG_SECONDS and traits.continuous_actions and not has_slow_cnn:
        return Choice("sac", f"in {seconds:,.0f} s it learns continuous actions better than ppo")
    return Choice("ppo", f"{cost}, and ppo learns soonest where steps are cheap")


def _too_few_steps(spec: JobSpec, traits: EnvTraits) -> int | None:
    """How many the budget allows, if PPO is unlikely to learn from them."""
    steps = (spec.stop.seconds or math.inf) / (traits.step_seconds + _PPO_SECONDS)
    if "total_steps" in spec.model_fields_set and spec.total_steps <= steps:
        enough = max(_FEWEST_PPO_STEPS, _FEWEST_PPO_EPISODES * (traits.episode_steps or 0))
        return spec.total_steps if spec.total_steps < enough else None
    # Where time is short, SAC's updates would take most of it, unless steps are nearly dear.
    is_costly = traits.step_seconds > _DEAR_SECONDS / 2
    return math.ceil(steps) if is_costly and steps < _FEWEST_PPO_STEPS else None
