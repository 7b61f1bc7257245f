"""Train Stable-Baselines3 at its defaults for a CPU time, and print its last policy's score.

python benchmarks/default_peer.py ALGORITHM ENV SECONDS SEED EPISODES
"""

import json
import sys
import time

import torch
from gymnasium.spaces import Box, Dict


def main(algorithm: str, env_id: str, seconds: int, seed: int, episodes: int) -> None:
    from stable_baselines3 import PPO, SAC
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    envs, fresh = (
        make_vec_env(env_id, 1, each, env_kwargs={"render_mode": None})
        if ":" not in env_id
        else make_vec_env(lambda: __import__("gymnasium").make(env_id), 1, each)
        for each in (seed, 10**6)
    )
    space = envs.observation_space
    if algorithm == "ppo":  # VecNormalize takes only boxes.
        which = {"norm_obs": isinstance(space, Box | Dict)}
        if isinstance(space, Dict):
            which["norm_obs_keys"] = [key for key in space if isinstance(space[key], Box)]
        envs, fresh = VecNormalize(envs, **which), VecNormalize(fresh, training=False, **which)
        fresh.norm_reward = False
        if which["norm_obs"]:
            fresh.obs_rms = envs.obs_rms
    policy = "MultiInputPolicy" if isinstance(space, Dict) else "MlpPolicy"
    model = {"ppo": PPO, "sac": SAC}[algorithm](policy, envs, seed=seed, device="cpu")
    end = time.process_time() + seconds
    model.learn(10**9, callback=lambda *_: time.process_time() < end)
    score = float(evaluate_policy(model, fresh, episodes)[0])
    print(json.dumps({"score": score, "steps": model.num_timesteps}))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
