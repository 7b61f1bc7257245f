"""Train Stable-Baselines3 with the settings of an rlyard spec, and print its start and end."""

import json
import sys
import time

import torch
from stable_baselines3 import A2C, SAC
from stable_baselines3.common.env_util import make_vec_env

spec = json.loads(sys.argv[1])
settings, network = spec["algorithm"], spec["network"]
torch.set_num_threads(1)

common = {
    "policy": "MlpPolicy",
    "env": make_vec_env(spec["env"]["id"], spec["env"]["num_envs"], seed=spec["seed"]),
    "learning_rate": settings["learning_rate"],
    "gamma": settings["gamma"],
    "policy_kwargs": {
        "net_arch": network["hidden"],
        "activation_fn": {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[network["activation"]],
    },
    "seed": spec["seed"],
    "device": "cpu",
}
if settings["name"] == "a2c":
    model = A2C(
        n_steps=settings["rollout_steps"],
        gae_lambda=settings["gae_lambda"],
        ent_coef=settings["entropy_coef"],
        vf_coef=settings["value_coef"],
        max_grad_norm=settings["max_grad_norm"],
        normalize_advantage=settings["normalize_advantage"],
        use_rms_prop=settings["optimizer"] == "rmsprop",
        **common,
    )
else:
    model = SAC(
        batch_size=settings["batch_size"],
        buffer_size=settings["buffer_size"],
        learning_starts=settings["learning_starts"],
        train_freq=settings["train_every"],
        gradient_steps=settings["gradient_steps"],
        tau=settings["tau"],
        ent_coef=settings["alpha"],
        n_steps=settings["n_step"],
        **common,
    )

began = time.time()
model.learn(spec["total_steps"])
print(json.dumps({"began": began, "ended": time.time(), "steps": model.num_timesteps}))
