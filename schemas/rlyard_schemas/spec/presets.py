"""The settings that a job gets when it names none, by algorithm and kind of environment.

No rate falls, since a run may be stopped or extended at any step. `total_steps` is only a cap.
"""

from typing import Any

from rlyard_schemas.spec.traits import EnvKind

Settings = dict[str, Any]


def overlay(base: Settings, changes: Settings) -> Settings:
    """Merge blocks setting by setting. A setting, such as a schedule, is replaced whole."""
    merged = dict(base)
    for key, value in changes.items():
        merged[key] = base[key] | value if isinstance(base.get(key), dict) else value
    return merged


_ACTOR_CRITIC_DISCRETE: Settings = {
    "total_steps": 10_000_000,
    "algorithm": {
        "learning_rate": 7e-4,
        "optimizer": "rmsprop",
        "max_grad_norm": 0.5,
        "rollout_steps": 8,
    },
    "env": {"num_envs": 8, "normalize_observations": True, "normalize_rewards": True},
}
_ACTOR_CRITIC_CONTINUOUS = overlay(_ACTOR_CRITIC_DISCRETE, {"algorithm": {"gae_lambda": 0.9}})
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
        "initial_alpha": 0.01,
    },
    "env": {"normalize_observations": True, "normalize_rewards": True},
    "network": {"hidden": [256], "activation": "relu"},
}
_SAC_VECTORS: Settings = {
    "total_steps": 1_000_000,
    "algorithm": {
        "learning_rate": 2e-3,
        "learning_starts": 2000,
        "batch_size": 128,
        "tau": 0.02,
        "n_step": 3,
        "actor_every": 2,
        "initial_alpha": 0.01,
    },
    "env": {"normalize_observations": True, "normalize_rewards": True},
    "network": {"hidden": [64, 64], "activation": "relu"},
}
_ACTOR_CRITIC = {
    EnvKind.DISCRETE: _ACTOR_CRITIC_DISCRETE,
    EnvKind.SMALL_CONTINUOUS: _ACTOR_CRITIC_CONTINUOUS,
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
    "total_steps": 10_000_000,
    "algorithm": {
        "learning_rate": 5e-4,
        "optimizer": {"name": "adam", "eps": 1e-5},
        "max_grad_norm": 0.5,
        "rollout_steps": 128,
        "gae_lambda": 0.95,
        "normalize_advantage": True,
        "epochs": 10,
        "batch_size": 128,
        "target_kl": 0.02,
    },
    "env": {"num_envs": 16, "normalize_observations": True, "normalize_rewards": True},
}
_PPO_CONTINUOUS = overlay(_PPO_VECTORS, {"network": {"activation": "relu"}})
_PPO_PIXELS: Settings = {
    "algorithm": _PPO_VECTORS["algorithm"]
    | {
        "learning_rate": 2.5e-4,
        "entropy_coef": 0.01,
        "value_coef": 0.5,
        "epochs": 4,
        "batch_size": 256,
        "clip_range": 0.1,
    },
    "env": {"num_envs": 8},
}

PRESETS: dict[str, dict[EnvKind, Settings]] = {
    "a2c": _ACTOR_CRITIC,
    "a3c": _ACTOR_CRITIC,
    "ppo": {
        EnvKind.DISCRETE: overlay(_PPO_VECTORS, {"algorithm": {"entropy_coef": 0.01}}),
        EnvKind.SMALL_CONTINUOUS: overlay(_PPO_CONTINUOUS, {"algorithm": {"entropy_coef": 0.003}}),
        EnvKind.CONTINUOUS: overlay(_PPO_CONTINUOUS, {"env": {"num_envs": 8}}),
        EnvKind.PIXELS: overlay(_ACTOR_CRITIC[EnvKind.PIXELS], _PPO_PIXELS),
        EnvKind.ATARI: overlay(_ACTOR_CRITIC[EnvKind.ATARI], _PPO_PIXELS),
    },
    "sac": {
        EnvKind.DISCRETE: overlay(
            _SAC_VECTORS, {"algorithm": {"learning_rate": 1e-3, "train_every": 2}}
        ),
        EnvKind.SMALL_CONTINUOUS: overlay(
            _SAC_VECTORS, {"algorithm": {"learning_starts": 5000, "warmup_hold_steps": 24}}
        ),
        EnvKind.CONTINUOUS: _SAC_VECTORS,
        EnvKind.PIXELS: _SAC_PIXELS,
        EnvKind.ATARI: overlay(
            _SAC_PIXELS,
            {
                "total_steps": 5_000_000,
                "algorithm": {
                    "learning_starts": 20_000,
                    "buffer_size": 1_000_000,
                    "train_every": 4,
                    "initial_alpha": 0.1,
                },
                "env": _ATARI_ENV | {"normalize_observations": False, "normalize_rewards": False},
                "network": {"hidden": []},
                "evaluation": _ATARI_EVALUATION,
            },
        ),
    },
}

# With this much time, larger and steadier critics repay what they cost.
LONG_SECONDS = 600
SAC_FOR_LONG: Settings = {
    "algorithm": {"learning_rate": 1e-3, "tau": 0.01, "n_step": 1, "gamma": 0.99},
    "network": {"critic_hidden": [128, 128], "layer_norm": True},
}

# A critic that keeps up lets the actor take small, safe steps.
PPO_CRITIC_RATE = 2e-3

# With no critic to bootstrap from, a rollout must be long enough to show an action's effect.
WITHOUT_CRITIC: Settings = {
    "algorithm": {"rollout_steps": 128, "gae_lambda": 1.0, "normalize_advantage": True},
    "network": {"shared": False},
}
# One update from each of those must be a large one.
REINFORCE: Settings = {"algorithm": {"optimizer": "adam", "learning_rate": 3e-3}}
