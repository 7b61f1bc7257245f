"""The jobs that speed is measured on. Each names what a peer must share."""

from typing import Any

Spec = dict[str, Any]

LEAST_SECONDS = 20  # Of a timed run. A shorter one measures noise and start-up.

_PLAIN = {"normalize_observations": False, "normalize_rewards": False}
# The least that a job can have. The peers have none.
_EVALUATION = {"every_steps": 10**9, "episodes": 1}
_A2C = {
    "name": "a2c",
    "learning_rate": 7e-4,
    "critic_learning_rate": 7e-4,
    "gamma": 0.99,
    "optimizer": "rmsprop",
    "max_grad_norm": 0.5,
    "rollout_steps": 5,
    "gae_lambda": 1.0,
    "entropy_coef": 0.0,
    "value_coef": 0.5,
    "initial_log_std": 0.0,
    "normalize_advantage": False,
    "normalize_returns": False,
}

A2C_CARTPOLE: Spec = {
    "algorithm": _A2C,
    "env": {"id": "CartPole-v1", "num_envs": 8, **_PLAIN},
    "network": {"hidden": [64, 64], "activation": "tanh"},
    "resources": {"cpus": 1},
    "evaluation": _EVALUATION,
    "total_steps": 1_300_000,
}
A2C_CHEETAH = A2C_CARTPOLE | {
    "env": {"id": "HalfCheetah-v5", "num_envs": 8, **_PLAIN},
    "total_steps": 320_000,
}
A2C_PONG = A2C_CARTPOLE | {
    "algorithm": _A2C | {"optimizer": "rmsprop_tf", "entropy_coef": 0.01, "value_coef": 0.25},
    "env": {"id": "PongNoFrameskip-v4", "num_envs": 16, "frame_skip": 4, "frame_stack": 4},
    "network": {"hidden": [], "activation": "relu", "shared": True},
    "evaluation": _EVALUATION | {"max_episode_steps": 100},
    "total_steps": 13_000,
}
SAC_CHEETAH: Spec = {
    "algorithm": {
        "name": "sac",
        "learning_rate": 3e-4,
        "critic_learning_rate": 3e-4,
        "gamma": 0.99,
        "optimizer": "adam",
        "batch_size": 256,
        "buffer_size": 1_000_000,
        "learning_starts": 100,
        "train_every": 1,
        "gradient_steps": 1,
        "tau": 0.005,
        "alpha": "auto",
        "initial_alpha": 1.0,
        "target_entropy": "auto",
        "n_step": 1,
        "actor_every": 1,
        "warmup_hold_steps": 1,
    },
    "env": {"id": "HalfCheetah-v5", "num_envs": 1, **_PLAIN},
    "network": {"hidden": [256, 256], "activation": "relu", "layer_norm": False},
    "resources": {"cpus": 1},
    "evaluation": _EVALUATION,
    "total_steps": 3_100,
}
SAC_SMALL = SAC_CHEETAH | {
    "algorithm": SAC_CHEETAH["algorithm"] | {"batch_size": 128},
    "env": {"id": "Pendulum-v1", "num_envs": 1, **_PLAIN},
    "network": {"hidden": [64, 64], "activation": "relu", "layer_norm": False},
    "total_steps": 52_000,
}
PPO_PENDULUM = A2C_CARTPOLE | {
    "algorithm": _A2C
    | {
        "name": "ppo",
        "learning_rate": 3e-4,
        "critic_learning_rate": 3e-4,
        "optimizer": {"name": "adam", "eps": 1e-5},
        "rollout_steps": 2048,
        "epochs": 10,
        "batch_size": 64,
        "gae_lambda": 0.95,
        "clip_range": 0.2,
        "target_kl": None,
        "normalize_advantage": True,
    },
    "env": {"id": "Pendulum-v1", "num_envs": 1, **_PLAIN},
    "total_steps": 250 * 2048,
}
SAC_PENDULUM: Spec = {
    "algorithm": "sac",
    "env": "Pendulum-v1",
    "resources": {"cpus": 1},
    "stop": {"eval_return": -200},
    "total_steps": 20_000,
}


def learning_steps(spec: Spec, steps: int) -> int:
    """Those before SAC's first update cost next to nothing, and would flatter a short run."""
    return steps - spec["algorithm"].get("learning_starts", 0)


def with_cpus(spec: Spec, cpus: int) -> Spec:
    return spec | {"resources": {"cpus": cpus}}


def a3c(actors: int) -> Spec:
    algorithm = _A2C | {"name": "a3c", "actors": actors}
    return with_cpus(A2C_CARTPOLE, actors) | {
        "algorithm": algorithm,
        "total_steps": 1_300_000 * actors,
    }
