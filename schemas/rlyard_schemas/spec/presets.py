"""The settings that a job gets when it names none, by algorithm and kind of environment."""

import math
import re
import secrets
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from rlyard_schemas.spec.algorithms import ActorCriticSpec, PPOSpec, SACSpec
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.schedules import Ramp, pin

Settings = dict[str, Any]

_SMALL_OBSERVATION = 10
_DISCRETE_ENTROPY_SHARE = 0.89
_EVALUATIONS = 20
_METRIC_POINTS = 200


class EnvKind(StrEnum):
    DISCRETE = "discrete"
    SMALL_CONTINUOUS = "small_continuous"
    CONTINUOUS = "continuous"
    PIXELS = "pixels"
    ATARI = "atari"


@dataclass(frozen=True)
class EnvTraits:
    """All that presets know of an environment."""

    observation_size: int
    continuous_actions: int
    options: int = 0  # Of its discrete actions.
    has_images: bool = False
    is_slow: bool = False

    def kind(self, spec: JobSpec) -> EnvKind:
        if self.has_images:
            return EnvKind.ATARI if spec.env.is_atari else EnvKind.PIXELS
        if not self.continuous_actions:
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
_ATARI_ENV: Settings = {
    "frame_skip": 4,
    "frame_stack": 4,
    "clip_rewards": True,
    "end_on_life_loss": True,
}
_ATARI_EVALUATION: Settings = {"max_episode_steps": 27_000}
_ACTOR_CRITIC_PIXELS: Settings = {
    "total_steps": 1_000_000,
    "algorithm": {
        "learning_rate": 5e-4,
        "optimizer": {"name": "adam", "eps": 1e-5},
        "max_grad_norm": 0.5,
        "rollout_steps": 5,
        "entropy_coef": 0.01,
        "value_coef": 0.25,
    },
    "env": {"num_envs": 16, "normalize_observations": True, "normalize_rewards": True},
    "network": {"hidden": [], "activation": "relu", "shared": True},
}
_SAC_PIXELS: Settings = {
    "total_steps": 200_000,
    "algorithm": {
        "learning_starts": 2000,
        "batch_size": 64,
        "buffer_size": 100_000,
        "initial_alpha": 0.1,
    },
    "env": {"normalize_observations": True},
    "network": {"hidden": [256], "activation": "relu"},
}
_ACTOR_CRITIC = {
    EnvKind.DISCRETE: _ACTOR_CRITIC_DISCRETE,
    EnvKind.SMALL_CONTINUOUS: overlay(_ACTOR_CRITIC_CONTINUOUS, {"total_steps": 500_000}),
    EnvKind.CONTINUOUS: _ACTOR_CRITIC_CONTINUOUS,
    EnvKind.PIXELS: _ACTOR_CRITIC_PIXELS,
    EnvKind.ATARI: overlay(
        _ACTOR_CRITIC_PIXELS,
        {
            "total_steps": 10_000_000,
            "env": _ATARI_ENV | {"normalize_observations": False, "normalize_rewards": False},
            "evaluation": _ATARI_EVALUATION,
        },
    ),
}
_PPO_VECTORS: Settings = {
    "total_steps": 1_000_000,
    "algorithm": {
        "learning_rate": {"start": 1e-3, "end": 1e-4},
        "optimizer": {"name": "adam", "eps": 1e-5},
        "max_grad_norm": 0.5,
        "rollout_steps": 128,
        "gae_lambda": 0.95,
        "normalize_advantage": True,
        "epochs": 6,
        "batch_size": 256,
        "target_kl": 0.02,
    },
    "env": {"num_envs": 16, "normalize_observations": True, "normalize_rewards": True},
}
_PPO_PIXELS: Settings = {
    "algorithm": _PPO_VECTORS["algorithm"]
    | {
        "learning_rate": 2.5e-4,
        "entropy_coef": 0.01,
        "value_coef": 0.5,
        "epochs": 4,
        "clip_range": 0.1,
    },
    "env": {"num_envs": 8},
}

PRESETS: dict[str, dict[EnvKind, Settings]] = {
    "a2c": _ACTOR_CRITIC,
    "a3c": _ACTOR_CRITIC,
    "ppo": {
        EnvKind.DISCRETE: overlay(_PPO_VECTORS, {"algorithm": {"entropy_coef": 0.01}}),
        EnvKind.SMALL_CONTINUOUS: _PPO_VECTORS,
        EnvKind.CONTINUOUS: _PPO_VECTORS,
        EnvKind.PIXELS: overlay(_ACTOR_CRITIC[EnvKind.PIXELS], _PPO_PIXELS),
        EnvKind.ATARI: overlay(_ACTOR_CRITIC[EnvKind.ATARI], _PPO_PIXELS),
    },
    "sac": {
        EnvKind.DISCRETE: {
            "total_steps": 100_000,
            "algorithm": {
                "learning_rate": 1e-3,
                "learning_starts": 1000,
                "train_every": 2,
                "batch_size": 128,
                "n_step": 3,
                "initial_alpha": 0.2,
            },
            "env": {"normalize_observations": True},
            "network": {"hidden": [64, 64], "activation": "relu"},
        },
        EnvKind.SMALL_CONTINUOUS: {
            "total_steps": 20_000,
            "algorithm": {
                "learning_rate": 3e-3,
                "learning_starts": 5000,
                "warmup_hold_steps": 24,
                "batch_size": 128,
                "tau": 0.02,
                "n_step": 2,
                "initial_alpha": 0.2,
            },
            "env": {"normalize_observations": True},
            "network": {"hidden": [64, 64], "activation": "relu"},
        },
        EnvKind.CONTINUOUS: {
            "total_steps": 1_000_000,
            "algorithm": {"learning_rate": 1e-3, "learning_starts": 5000},
            "network": {"hidden": [256, 256], "activation": "relu"},
        },
        EnvKind.PIXELS: _SAC_PIXELS,
        EnvKind.ATARI: overlay(
            _SAC_PIXELS,
            {
                "total_steps": 5_000_000,
                "algorithm": {
                    "learning_starts": 20_000,
                    "buffer_size": 1_000_000,
                    "train_every": 4,
                },
                "env": _ATARI_ENV | {"normalize_observations": False},
                "network": {"hidden": []},
                "evaluation": _ATARI_EVALUATION,
            },
        ),
    },
}

_NAMED_A2C: dict[str, Settings] = {
    "LunarLander": {
        "total_steps": 500_000,
        "algorithm": {
            "learning_rate": {"start": 2e-3, "end": 1e-4},
            "gamma": 0.998,
            "rollout_steps": 32,
            "gae_lambda": 0.95,
            "entropy_coef": {"start": 0.01, "end": 0},
            "normalize_advantage": True,
            "critic_batch_size": 64,
            "optimizer": "adam",
        },
        "network": {"activation": "relu"},
    },
    "HalfCheetah": {
        "algorithm": {
            "learning_rate": {"start": 4e-4, "end": 0},
            "critic_learning_rate": {"start": 2e-3, "end": 1e-4},
            "gae_lambda": 0.92,
            "rollout_steps": 16,
            "initial_log_std": -0.8,
        },
        # A cheetah that falls on its back stays there. In long episodes it learns to run that way.
        "env": {"max_training_episode_steps": 60},
        "network": {"hidden": [128, 128]},
    },
    "mpe2.simple_spread": {
        "total_steps": 500_000,
        "algorithm": {
            "gamma": 0.9,
            "gae_lambda": 0.9,
            "normalize_advantage": True,
            "optimizer": "adam",
        },
        "network": {"activation": "relu"},
    },
}

# Over the preset of its kind, by an environment's name without its version.
NAMED_PRESETS = {("a2c", name): each for name, each in _NAMED_A2C.items()}

# With no critic to bootstrap from, a rollout must be long enough to show an action's effect.
_WITHOUT_CRITIC: Settings = {
    "algorithm": {"rollout_steps": 128, "gae_lambda": 1.0, "normalize_advantage": True},
    "network": {"shared": False},
}
# One update from each of those must be a large one.
_REINFORCE: Settings = {
    "algorithm": {"optimizer": "adam", "learning_rate": {"start": 5e-3, "end": 5e-4}}
}


def resolve(spec: JobSpec, traits: EnvTraits) -> JobSpec:
    """Fill in every omitted setting. Resolving the result again changes nothing."""
    merged = _complete(spec, traits.kind(spec), traits.is_slow)
    seed = secrets.randbelow(2**32) if merged.seed is None else merged.seed
    algorithm = {
        key: pin(value, merged.total_steps) if isinstance(value, Ramp) else value
        for key, value in merged.algorithm
    }
    if algorithm["critic_learning_rate"] is None:
        algorithm["critic_learning_rate"] = algorithm["learning_rate"]
    if algorithm.get("target_entropy") == "auto":
        algorithm["target_entropy"] = (
            _DISCRETE_ENTROPY_SHARE * math.log(traits.options)
            if traits.options
            else -traits.continuous_actions
        )
    algorithm["optimizer"] = merged.algorithm.optimizer.model_dump()
    return JobSpec.model_validate(merged.model_dump() | {"algorithm": algorithm, "seed": seed})


def possible_completions(spec: JobSpec) -> list[JobSpec]:
    """The spec under each preset that its environment might bring."""
    # Each completion checks the spec anew, so leave out what can be long and has no bearing.
    env = spec.env.model_copy(update={"kwargs": {}, "wrappers": (), "info_metrics": ()})
    spec = spec.model_copy(update={"env": env, "labels": {}})
    return [_complete(spec, kind) for kind in EnvKind if kind != EnvKind.ATARI or spec.env.is_atari]


def _complete(spec: JobSpec, kind: EnvKind, is_slow: bool = False) -> JobSpec:
    settings = overlay(PRESETS[spec.algorithm.name][kind], _named_preset(spec))
    for adjust in (_to_features, _to_length):
        settings = overlay(settings, adjust(spec, settings))
    settings = overlay(settings, _to_resources(spec, settings, is_slow))
    settings = overlay(settings, _to_rollout(spec, settings))
    return JobSpec.model_validate(overlay(settings, spec.as_submitted()))


def _named_preset(spec: JobSpec) -> Settings:
    """Tuned for a plain network with a critic, and at odds with some other choices."""
    algorithm = spec.algorithm
    has_no_critic = isinstance(algorithm, ActorCriticSpec) and not algorithm.use_critic
    is_plain = not (spec.network.recurrent or spec.env.from_pixels or has_no_critic)
    if not is_plain:
        return {}
    return NAMED_PRESETS.get((algorithm.name, re.sub(r"[-_]v\d+(:\w+)?$", "", spec.env.name)), {})


def _to_features(spec: JobSpec, settings: Settings) -> Settings:
    algorithm = spec.algorithm
    changes: Settings = {"algorithm": {}, "env": {}}
    if spec.env.from_pixels and not spec.network.recurrent:  # One picture shows no movement.
        changes["env"]["frame_stack"] = settings.get("env", {}).get("frame_stack", 3)
    if spec.network.layer_norm and settings.get("network", {}).get("hidden") == []:
        changes["network"] = {"hidden": [256]}
    if algorithm.sde:
        changes["algorithm"]["initial_log_std"] = -2.0
    if isinstance(algorithm, SACSpec) and spec.network.recurrent:
        changes["algorithm"]["n_step"] = 1
    if not isinstance(algorithm, ActorCriticSpec):
        return changes
    if spec.network.recurrent:  # Gradients reach back only to the start of the rollout.
        changes["algorithm"]["rollout_steps"] = 32
    if algorithm.use_critic:
        return changes
    changes = overlay(changes, _WITHOUT_CRITIC)
    return changes if isinstance(algorithm, PPOSpec) else overlay(changes, _REINFORCE)


def _to_length(spec: JobSpec, settings: Settings) -> Settings:
    total = spec.total_steps if "total_steps" in spec.model_fields_set else settings["total_steps"]
    changes: Settings = {
        "evaluation": {"every_steps": max(total // _EVALUATIONS, 1000)},
        "metrics": {"every_steps": min(max(total // _METRIC_POINTS, 100), 10_000)},
    }
    if spec.checkpoints.every_steps:
        changes["checkpoints"] = {"every_seconds": None}
    if warm_up := settings["algorithm"].get("learning_starts"):
        changes["algorithm"] = {"learning_starts": min(warm_up, total // 4)}
    return changes


def _to_resources(spec: JobSpec, settings: Settings, is_slow: bool) -> Settings:
    learners = spec.resources.learners

    def divisible(count: int) -> int:
        return math.ceil(count / learners) * learners

    envs = divisible(settings.get("env", {}).get("num_envs", 1))
    changes: Settings = {"env": {"num_envs": envs}}
    if isinstance(spec.algorithm, SACSpec):
        changes["algorithm"] = {
            "batch_size": divisible(settings["algorithm"].get("batch_size", 256))
        }
    if spec.resources.backend == "cuda_graph" and "critic_batch_size" in settings["algorithm"]:
        changes["algorithm"] = {"critic_batch_size": None}  # Its graphs have no minibatches.
    if is_slow and learners == 1 and spec.algorithm.name != "a3c":
        envs = spec.env.num_envs if "num_envs" in spec.env.model_fields_set else envs
        changes["env"]["processes"] = min(spec.resources.cpus, envs)
    return changes


def _to_rollout(spec: JobSpec, settings: Settings) -> Settings:
    """PPO's batch fits in the rollout, and gives each learner whole steps or whole sequences."""
    if not isinstance(spec.algorithm, PPOSpec):
        return {}
    given = overlay(settings, spec.as_submitted())
    steps, envs = given["algorithm"]["rollout_steps"], given["env"]["num_envs"]
    unit = spec.resources.learners * (steps if spec.network.recurrent else 1)
    size = min(settings["algorithm"]["batch_size"], steps * envs)
    return {"algorithm": {"batch_size": max(size // unit, 1) * unit}}
