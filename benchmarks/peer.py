"""Train Stable-Baselines3 or SBX with an rlyard spec's settings. Prints its steps and seconds.

python benchmarks/peer.py stable_baselines3|sbx SPEC_AS_JSON
"""

import importlib
import json
import sys
import time

import ale_py  # noqa: F401  It registers the games.
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack

from simulator_envs import Pendulums
from workloads import LEAST_SECONDS, learning_steps

COMPILING_STEPS = 20


class Stopwatch(BaseCallback):
    """Ends the run between two rollouts, so that each step has had its updates."""

    result = None

    def _on_training_start(self) -> None:
        self._began = time.perf_counter()

    def _on_rollout_start(self) -> None:
        if (seconds := time.perf_counter() - self._began) >= LEAST_SECONDS:
            self.result = self.model.num_timesteps, seconds

    def _on_step(self) -> bool:
        return self.result is None


class AsVecEnv(VecEnv):
    """A same-step Gymnasium batch, with as little work as SB3's interface allows."""

    def __init__(self, batch) -> None:
        self._batch, self._no_infos = batch, [{}] * batch.num_envs
        super().__init__(batch.num_envs, batch.single_observation_space, batch.single_action_space)

    def reset(self):
        return self._batch.reset(seed=self._seeds[0])[0]

    def step_async(self, actions) -> None:
        self._actions = actions

    def step_wait(self):
        shown, rewards, _, cut, info = self._batch.step(self._actions)
        finals = info.get("final_obs", ())
        infos = [{"terminal_observation": each, "TimeLimit.truncated": True} for each in finals]
        return shown, rewards, cut, infos or self._no_infos

    def get_attr(self, attr_name, indices=None):
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = None


def a2c_arguments(settings: dict) -> dict:
    return {
        "n_steps": settings["rollout_steps"],
        "gae_lambda": settings["gae_lambda"],
        "ent_coef": settings["entropy_coef"],
        "vf_coef": settings["value_coef"],
        "max_grad_norm": settings["max_grad_norm"],
        "normalize_advantage": settings["normalize_advantage"],
    }


def ppo_arguments(settings: dict) -> dict:
    return a2c_arguments(settings) | {
        "n_epochs": settings["epochs"],
        "batch_size": settings["batch_size"],
        "clip_range": settings["clip_range"],
        "target_kl": settings["target_kl"],
    }


def sac_arguments(settings: dict) -> dict:
    return {
        "batch_size": settings["batch_size"],
        "buffer_size": settings["buffer_size"],
        "learning_starts": settings["learning_starts"],
        "train_freq": settings["train_every"],
        "gradient_steps": settings["gradient_steps"],
        "tau": settings["tau"],
        "ent_coef": settings["alpha"],
        "n_steps": settings["n_step"],
    }


ARGUMENTS = {"a2c": a2c_arguments, "ppo": ppo_arguments, "sac": sac_arguments}


def build(library: str, spec: dict):
    settings, env, network = spec["algorithm"], spec["env"], spec["network"]
    if env.get("frame_stack"):
        envs = make_atari_env(env["id"], env["num_envs"], spec["seed"])
        policy, envs, layers = "CnnPolicy", VecFrameStack(envs, env["frame_stack"]), {}
    elif env.get("entry_point"):
        policy, envs = "MlpPolicy", AsVecEnv(Pendulums(**env["kwargs"]))
        layers = {"net_arch": network["hidden"]}
    else:
        policy, envs = "MlpPolicy", make_vec_env(env["id"], env["num_envs"], spec["seed"])
        layers = {"net_arch": network["hidden"]}
    if library == "sbx":
        assert network["activation"] == {"ppo": "tanh", "sac": "relu"}[settings["name"]]  # Its own.
    else:
        layers["activation_fn"] = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[
            network["activation"]
        ]
    if settings["optimizer"] == "rmsprop_tf":
        layers |= {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}}
    return getattr(importlib.import_module(library), settings["name"].upper())(
        policy,
        envs,
        learning_rate=settings["learning_rate"],
        gamma=settings["gamma"],
        policy_kwargs=layers,
        seed=spec["seed"],
        device="cpu",
        **ARGUMENTS[settings["name"]](settings),
    )


def main(library: str, spec: dict) -> None:
    torch.set_num_threads(spec["resources"]["cpus"])
    model = build(library, spec)
    if library == "sbx":  # JAX compiles at the first updates, which counts as start-up.
        model.learn(spec["algorithm"].get("learning_starts", 0) + COMPILING_STEPS)
    model.learn(10**9, watch := Stopwatch())
    steps, seconds = watch.result
    print(json.dumps([learning_steps(spec, steps), seconds]))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
