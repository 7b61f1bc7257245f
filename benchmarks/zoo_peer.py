"""Train Stable-Baselines3 with rl-baselines3-zoo's settings, and print its last policy's score.

python benchmarks/zoo_peer.py ALGORITHM ENV STEPS SEED EPISODES [RETURN_TO_STOP_AT]
"""

import json
import subprocess
import sys
import time
from importlib.metadata import version
from inspect import signature
from pathlib import Path

import torch

KEPT = Path(__file__).parents[1] / "build" / "peer-scores"
LOOK_EVERY = 1000  # Steps, when there is a return to stop at.

ZOO = {
    ("a2c", "CartPole-v1"): {"n_envs": 8},
    ("a2c", "Acrobot-v1"): {"n_envs": 16, "normalize": True},
    ("a2c", "LunarLander-v3"): {
        "n_envs": 8,
        "gamma": 0.995,
        "ent_coef": 1e-5,
        "learning_rate": lambda left: 8.3e-4 * left,
    },
    ("a2c", "HalfCheetah-v5"): {"normalize": True},
    ("a2c", "Hopper-v5"): {"normalize": True},
    ("a2c", "BreakoutNoFrameskip-v4"): {"n_envs": 16, "ent_coef": 0.01, "vf_coef": 0.25},
    ("ppo", "CartPole-v1"): {
        "n_envs": 8,
        "n_steps": 32,
        "batch_size": 256,
        "n_epochs": 20,
        "gamma": 0.98,
        "gae_lambda": 0.8,
        "learning_rate": lambda left: 1e-3 * left,
        "clip_range": lambda left: 0.2 * left,
    },
    ("ppo", "LunarLander-v3"): {
        "n_envs": 16,
        "n_steps": 1024,
        "n_epochs": 4,
        "gamma": 0.999,
        "gae_lambda": 0.98,
        "ent_coef": 0.01,
    },
    ("ppo", "Pendulum-v1"): {
        "n_envs": 4,
        "n_steps": 1024,
        "gamma": 0.9,
        "learning_rate": 1e-3,
        "use_sde": True,
        "sde_sample_freq": 4,
    },
    ("ppo", "Hopper-v5"): {
        "normalize": True,
        "n_steps": 512,
        "batch_size": 32,
        "n_epochs": 5,
        "gamma": 0.999,
        "gae_lambda": 0.99,
        "learning_rate": 9.80828e-05,
        "ent_coef": 0.00229519,
        "vf_coef": 0.835671,
        "max_grad_norm": 0.7,
        "policy_kwargs": {
            "log_std_init": -2,
            "ortho_init": False,
            "activation_fn": torch.nn.ReLU,
            "net_arch": [256, 256],
        },
    },
    ("sac", "Pendulum-v1"): {"learning_rate": 1e-3},
    ("sac", "HalfCheetah-v5"): {"learning_starts": 10_000},
    ("sac", "MountainCarContinuous-v0"): {
        "buffer_size": 50_000,
        "batch_size": 512,
        "ent_coef": 0.1,
        "train_freq": 32,
        "gradient_steps": 32,
        "gamma": 0.9999,
        "tau": 0.01,
        "learning_starts": 0,
        "use_sde": True,
        "policy_kwargs": {"log_std_init": -3.67, "net_arch": [64, 64]},
    },
}

PPO_NAMES = {
    **{name: name for name in ("learning_rate", "batch_size", "gamma", "gae_lambda", "clip_range")},
    **{name: name for name in ("normalize_advantage", "max_grad_norm", "target_kl")},
    "rollout_steps": "n_steps",
    "epochs": "n_epochs",
    "sde": "use_sde",
    "entropy_coef": "ent_coef",
    "value_coef": "vf_coef",
}


def ppo_settings(env_id: str) -> dict:
    """The peer's PPO, as an rlyard spec."""
    from stable_baselines3 import PPO

    defaults = {name: each.default for name, each in signature(PPO).parameters.items()}
    zoo = defaults | ZOO["ppo", env_id]
    policy, normalize = zoo["policy_kwargs"] or {}, zoo.get("normalize", False)
    algorithm = {
        ours: {"start": value(1), "end": value(0)} if callable(value := zoo[theirs]) else value
        for ours, theirs in PPO_NAMES.items()
    }
    algorithm |= {"name": "ppo", "optimizer": {"name": "adam", "eps": 1e-5}}
    algorithm |= {"sde_steps": zoo["sde_sample_freq"]} if zoo["use_sde"] else {}
    algorithm["initial_log_std"] = policy.get("log_std_init", 0)
    algorithm["orthogonal_init"] = policy.get("ortho_init", True)
    return {
        "algorithm": algorithm,
        "env": {
            "id": env_id,
            "num_envs": zoo.get("n_envs", 1),
            "normalize_observations": normalize,
            "normalize_rewards": normalize,
        },
        "network": {
            "hidden": policy.get("net_arch", [64, 64]),
            "activation": policy.get("activation_fn", torch.nn.Tanh).__name__,
        },
    }


def peer_result(*run: str | int, script: str = __file__, label: str = "") -> dict[str, float]:
    """Kept between runs, since it takes hours and no change to rlyard moves it."""
    arguments = list(map(str, run))
    versions = map(version, ("stable-baselines3", "gymnasium"))
    path = KEPT / f"{label}{'_'.join([*arguments, *versions])}.json"
    if not path.exists():
        printed = subprocess.check_output([sys.executable, script, *arguments], text=True)
        KEPT.mkdir(parents=True, exist_ok=True)
        path.write_text(printed.splitlines()[-1])
    return json.loads(path.read_text())


def main(
    algorithm: str, env_id: str, steps: int, seed: int, episodes: int, goal: int | None = None
) -> None:
    import ale_py  # noqa: F401  It registers the games.
    from stable_baselines3 import A2C, PPO, SAC
    from stable_baselines3.common.env_util import make_atari_env, make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
    from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

    torch.set_num_threads(1)
    settings, is_atari = dict(ZOO[algorithm, env_id]), "NoFrameskip" in env_id
    count, normalize = settings.pop("n_envs", 1), settings.pop("normalize", False)

    def make(count: int, seed: int):
        if is_atari:
            return VecFrameStack(make_atari_env(env_id, count, seed), 4)
        # By default it asks for rgb_array, under which LunarLander also simulates its exhaust.
        envs = make_vec_env(env_id, count, seed, env_kwargs={"render_mode": None})
        return VecNormalize(envs, gamma=settings.get("gamma", 0.99)) if normalize else envs

    if is_atari:
        settings["policy_kwargs"] = {
            "optimizer_class": RMSpropTFLike,
            "optimizer_kwargs": {"eps": 1e-5},
        }
    envs, fresh = make(count, seed), make(4, 10**6)
    kind = {"a2c": A2C, "ppo": PPO, "sac": SAC}[algorithm]
    model = kind(
        "CnnPolicy" if is_atari else "MlpPolicy", envs, seed=seed, device="cpu", **settings
    )
    seconds = 0.0
    while model.num_timesteps < steps:
        began = time.process_time()
        model.learn(steps if goal is None else LOOK_EVERY, reset_num_timesteps=not seconds)
        seconds += time.process_time() - began
        if normalize:
            fresh.obs_rms, fresh.training = envs.obs_rms, False
        score = float(evaluate_policy(model, fresh, episodes)[0])
        if goal is not None and score >= goal:
            break
    print(json.dumps({"score": score, "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
