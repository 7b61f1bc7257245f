"""The settings that a job gets when it names none, by algorithm and kind of environment."""

import secrets
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from rlyard_schemas.spec.algorithms import SACSpec
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.schedules import Ramp, pin

Settings = dict[str, Any]

_SMALL_OBSERVATION = 10
_EVALUATIONS = 20
_METRIC_POINTS = 200


class EnvKind(StrEnum):
    DISCRETE = "discrete"
    SMALL_CONTINUOUS = "small_continuous"
    CONTINUOUS = "continuous"


@dataclass(frozen=True)
class EnvTraits:
    """All that presets know of an environment. Its name plays no part."""

    observation_size: int
    action_size: int
    discrete_actions: bool

    @property
    def kind(self) -> EnvKind:
        if self.discrete_actions:
            return EnvKind.DISCRETE
        is_small = self.observation_size <= _SMALL_OBSERVATION
        return EnvKind.SMALL_CONTINUOUS if is_small else EnvKind.CONTINUOUS


def overlay(base: Settings, changes: Settings) -> Settings:
    """Merge blocks setting by setting. A setting, such as a schedule, is replaced whole."""
    merged = dict(base)
    for key, value in changes.items():
        merged[key] = base[key] | value if isinstance(base.get(key), dict) else value
    return merged


_ACTOR_CRITIC_DISCRETE: Settings = {
    "total_steps": 200_000,
    "algorithm": {
        "learning_rate": {"start": 1e-3, "end": 1e-4},
        "optimizer": "rmsprop",
        "max_grad_norm": 0.5,
        "rollout_steps": 8,
    },
    "env": {"num_envs": 8, "normalize_observations": True, "normalize_rewards": True},
}
_ACTOR_CRITIC_CONTINUOUS = overlay(
    _ACTOR_CRITIC_DISCRETE,
    {"total_steps": 1_000_000, "algorithm": {"rollout_steps": 8, "gae_lambda": 0.9}},
)
_ACTOR_CRITIC = {
    EnvKind.DISCRETE: _ACTOR_CRITIC_DISCRETE,
    EnvKind.SMALL_CONTINUOUS: overlay(_ACTOR_CRITIC_CONTINUOUS, {"total_steps": 500_000}),
    EnvKind.CONTINUOUS: _ACTOR_CRITIC_CONTINUOUS,
}

PRESETS: dict[str, dict[EnvKind, Settings]] = {
    "a2c": _ACTOR_CRITIC,
    "a3c": _ACTOR_CRITIC,
    "sac": {
        EnvKind.SMALL_CONTINUOUS: {
            "total_steps": 20_000,
            "algorithm": {"learning_rate": 1e-3, "learning_starts": 500},
            "network": {"hidden": [64, 64], "activation": "relu"},
        },
        EnvKind.CONTINUOUS: {
            "total_steps": 1_000_000,
            "algorithm": {"learning_rate": 3e-4, "learning_starts": 10_000},
            "network": {"hidden": [256, 256], "activation": "relu"},
        },
    },
}

# With no critic to bootstrap from, a rollout must be long enough to show an action's effect.
_WITHOUT_CRITIC: Settings = {
    "algorithm": {
        "rollout_steps": 128,
        "gae_lambda": 1.0,
        "normalize_advantage": True,
        "optimizer": "adam",
        "learning_rate": {"start": 5e-3, "end": 5e-4},
    }
}


def resolve(spec: JobSpec, traits: EnvTraits) -> JobSpec:
    """Fill in every omitted setting. Resolving the result again changes nothing."""
    merged = _complete(spec, traits.kind)
    seed = secrets.randbelow(2**32) if merged.seed is None else merged.seed
    algorithm = {
        key: pin(value, merged.total_steps) if isinstance(value, Ramp) else value
        for key, value in merged.algorithm
    }
    if algorithm["critic_learning_rate"] is None:
        algorithm["critic_learning_rate"] = algorithm["learning_rate"]
    if algorithm.get("target_entropy") == "auto":
        algorithm["target_entropy"] = -traits.action_size
    algorithm["optimizer"] = merged.algorithm.optimizer.model_dump()
    return JobSpec.model_validate(merged.model_dump() | {"algorithm": algorithm, "seed": seed})


def possible_completions(spec: JobSpec) -> list[JobSpec]:
    """The spec under each preset that its environment might bring."""
    return [_complete(spec, kind) for kind in PRESETS[spec.algorithm.name]]


def _complete(spec: JobSpec, kind: EnvKind) -> JobSpec:
    return JobSpec.model_validate(overlay(_preset(spec, kind), spec.as_submitted()))


def _preset(spec: JobSpec, kind: EnvKind) -> Settings:
    settings = PRESETS[spec.algorithm.name][kind]
    total = spec.total_steps if "total_steps" in spec.model_fields_set else settings["total_steps"]
    scaled: Settings = {
        "evaluation": {"every_steps": max(total // _EVALUATIONS, 1000)},
        "metrics": {"every_steps": min(max(total // _METRIC_POINTS, 100), 10_000)},
    }
    if spec.checkpoints.every_steps:
        scaled["checkpoints"] = {"every_seconds": None}
    if isinstance(spec.algorithm, SACSpec):
        warm_up = min(settings["algorithm"]["learning_starts"], total // 4)
        scaled["algorithm"] = {"learning_starts": warm_up}
    elif not spec.algorithm.use_critic:
        scaled |= _WITHOUT_CRITIC
    return overlay(settings, scaled)
