"""A trained policy: observations in, actions out, in the environment's own units."""

import sys
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import ArrayLike

from rlyard_core.arrays import Array, State
from rlyard_core.backends.eager.autograd import act
from rlyard_core.envs.factory import Env, make_env
from rlyard_core.envs.normalization import Standardizer, standardized
from rlyard_core.envs.spaces import Spaces
from rlyard_core.errors import FormatError
from rlyard_core.files import POLICY
from rlyard_core.networks.actors import Actor
from rlyard_core.networks.heads import HEADS
from rlyard_core.networks.mlp import Mlp
from rlyard_schemas.spec.job import EnvSpec, JobSpec, NetworkSpec


class Policy:
    """An actor with its observation statistics and action scaling. `load_policy` makes one."""

    def __init__(self, content: State) -> None:
        self._content = content
        self._spaces = Spaces.from_description(content["spaces"])
        statistics = content["observation_statistics"]
        self._standardizer = Standardizer(**statistics) if statistics else None
        encoder = Mlp(self._spaces.observation_size, NetworkSpec(**content["network"]))
        head = HEADS[content["distribution"]](encoder.output_size, self._spaces.actions.size)
        self._actor = Actor(encoder, head)
        self._actor.load_state_dict({k: torch.tensor(v) for k, v in content["actor"].items()})
        self._rng = np.random.default_rng()

    @classmethod
    def snapshot(
        cls, spec: JobSpec, spaces: Spaces, actor: Actor[Any], standardizer: Standardizer | None
    ) -> "Policy":
        return cls(
            {
                "algorithm": spec.algorithm.name,
                "env": spec.env.model_dump(mode="json"),
                "network": spec.network.model_dump(mode="json"),
                "spaces": spaces.describe(),
                "distribution": actor.head.name,
                "observation_statistics": standardizer._asdict() if standardizer else None,
                "actor": {
                    name: each.cpu().numpy().copy() for name, each in actor.state_dict().items()
                },
            }
        )

    @property
    def observation_space(self) -> gym.Space[Any]:
        return self._spaces.observation_space

    @property
    def action_space(self) -> gym.Space[Any]:
        return self._spaces.actions.space

    def predict(
        self,
        observation: ArrayLike,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
        action_masks: ArrayLike | None = None,
    ) -> tuple[Any, Any]:
        """Answer one observation with one action, or a batch with a batch.

        The signature is Stable-Baselines3's. A policy without memory has no use for `state` and
        `episode_start`, and returns None as its state.
        """
        if action_masks is not None:
            raise ValueError("This policy was trained without action masks, and cannot apply them.")
        given = np.asarray(observation, np.float32)
        shape = self._spaces.observation_space.shape
        is_single = given.shape == shape
        if not is_single and given.shape[1:] != shape:
            raise ValueError(
                f"Expected an observation of shape {shape} or a batch of them, not {given.shape}."
            )
        if not np.isfinite(given).all():
            raise ValueError("The observation holds NaN or infinity.")
        rows = given.reshape(-1, self._spaces.observation_size)
        actions = self._spaces.actions.decode(self._act(rows, deterministic))
        return (actions[0] if is_single else actions), None

    def seed(self, seed: int) -> None:
        """Make sampled actions repeatable."""
        self._rng = np.random.default_rng(seed)

    def make_env(self, **kwargs: Any) -> Env:
        """Rebuild the training environment. `kwargs`, such as `render_mode`, join its own."""
        spec = EnvSpec(**self._content["env"])
        module = spec.name.rpartition(":")[0]
        if module and module not in sys.modules:
            raise ImportError(
                f"A policy file never imports code. Run `import {module}` first, if you trust it."
            )
        return make_env(spec.model_copy(update={"kwargs": spec.kwargs | kwargs}))

    def save(self, path: str | PathLike[str]) -> None:
        POLICY.write(Path(path).expanduser(), self._content)

    def _act(self, observations: Array, deterministic: bool) -> Array:
        head, rows = self._actor.head, len(observations)
        if deterministic:
            noise = np.zeros((rows, head.action_size), np.float32)
        else:
            noise = head.noise(self._rng, rows)
        return act(self._actor, standardized(observations, self._standardizer), noise)


def load_policy(path: str | PathLike[str]) -> Policy:
    """Read a policy file. This runs no code from the file, and imports none that it names."""
    content = POLICY.read(Path(path).expanduser())
    try:
        return Policy(content)
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged: {error}") from error
