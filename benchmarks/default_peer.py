"""Train Stable-Baselines3 at its defaults for a CPU time, and print its last policy's score.

python benchmarks/default_peer.py ALGORITHM ENV SECONDS SEED EPISODES
"""

import json
import sys
import time
from functools import partial

import gymnasium as gym
import torch
from gymnasium.spaces import Box, Dict

FRESH_SEED = 10**6  # No job has it, so these episodes picked no checkpoint.


def main(algorithm: str, env_id: str, seconds: int, seed: int, episodes: int) -> None:
    from stable_baselines3 import PPO, SAC
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    options = {} if ":" in env_id else {"render_mode": None}  # Or it asks for rgb_array.
    envs, fresh = (
        make_vec_env(partial(gym.make, env_id, **options), 1, each) for each in (seed, FRESH_SEED)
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
