"""Train Stable-Baselines3 with rl-baselines3-zoo's settings, and print its last policy's score."""

import json
import sys
import time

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


def main(algorithm: str, env_id: str, steps: int, seed: int, episodes: int) -> None:
    import ale_py  # noqa: F401  It registers the games.
    import torch
    from stable_baselines3 import A2C, SAC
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
        envs = make_vec_env(env_id, count, seed)
        return VecNormalize(envs) if normalize else envs

    if is_atari:
        settings["policy_kwargs"] = {
            "optimizer_class": RMSpropTFLike,
            "optimizer_kwargs": {"eps": 1e-5},
        }
    envs, fresh = make(count, seed), make(4, 10**6)
    kind = {"a2c": A2C, "sac": SAC}[algorithm]
    model = kind(
        "CnnPolicy" if is_atari else "MlpPolicy", envs, seed=seed, device="cpu", **settings
    )
    began = time.monotonic()
    model.learn(steps)
    seconds = time.monotonic() - began
    if normalize:
        fresh.obs_rms, fresh.training = envs.obs_rms, False
    print(
        json.dumps({"score": float(evaluate_policy(model, fresh, episodes)[0]), "seconds": seconds})
    )


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
