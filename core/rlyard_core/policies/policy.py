"""A trained policy: observations in, actions out, in the environment's own units."""

import warnings
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import ArrayLike

from rlyard_core.arrays import Array
from rlyard_core.errors import FormatError
from rlyard_core.evaluation import completed, returns_of
from rlyard_core.files import POLICY
from rlyard_core.policies.export import export_onnx
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.runtime.numerics import training_numerics
from rlyard_core.spaces import MaskSource
from rlyard_core.user_code import UserCode, folder_of


class Policy:
    """An actor with its observation statistics and action scaling. `load_policy` makes one."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._spaces = snapshot, snapshot.spaces
        self._rng = np.random.default_rng()

    @property
    def observation_space(self) -> gym.Space[Any]:
        return self._spaces.observations.space

    @property
    def action_space(self) -> gym.Space[Any]:
        return self._spaces.actions.space

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """Answer one observation with one action, or a batch with a batch.

        The signature is Stable-Baselines3's. Pass the returned state back with the next call, and
        set `episode_start` where it is to be forgotten. Without a memory, the state is None.
        """
        values, is_single = self._spaces.observations.read(observation)
        rows = self._spaces.observations.rows(values)
        self._write_masks(rows, values, action_masks)
        starts, memory = self._recall(len(rows), state, episode_start)
        chosen, memory = self._snapshot.act(
            rows, starts, memory, None if deterministic else self._rng
        )
        if not np.isfinite(chosen).all():
            raise ValueError("The policy overflows on this observation, which is far too large.")
        if not is_single:
            return self._spaces.actions.decode(chosen), memory
        return self._spaces.actions.split(chosen)[0], memory

    def seed(self, seed: int) -> None:
        """Make sampled actions repeatable."""
        self._rng = np.random.default_rng(seed)

    def make_env(self, **kwargs: Any) -> Any:
        """Rebuild the training environment. `kwargs`, such as `render_mode`, join its own."""
        return self._snapshot.make_env(**kwargs)

    def evaluate(self, episodes: int | None = None, *, seed: int | None = None) -> list[float]:
        """The return of each episode. By default, the episodes of the job's own evaluations.

        One that a fault ends, within the job's `env.max_restarts`, is logged and left out.
        """
        with (
            training_numerics(threads=1),
            self._snapshot.code.in_folder(),
            self._snapshot.evaluator(episodes, seed) as evaluator,
        ):
            return returns_of(completed(evaluator.evaluate(self._snapshot.act)))

    def save(self, path: str | PathLike[str]) -> None:
        POLICY.write(Path(path).expanduser(), self._snapshot.content)

    def save_onnx(self, path: str | PathLike[str], *, deterministic: bool = True) -> None:
        """Write one file that onnxruntime runs alone, once it is seen to act as torch does."""
        model = export_onnx(
            self._snapshot.actor, self._spaces, self._snapshot.standardizer, deterministic
        )
        Path(path).expanduser().write_bytes(model)

    def _recall(self, rows: int, state: Any, episode_start: Any) -> tuple[Array, Array | None]:
        if not (size := self._snapshot.actor.reader.state_size) or state is None:
            return np.zeros(rows, bool), None
        memory = np.asarray(state, np.float32)
        starts = np.asarray(False if episode_start is None else episode_start, bool).ravel()
        if memory.size != rows * size or starts.size not in (1, rows):
            raise ValueError(
                f"expected a state of shape {(rows, size)} and {rows} episode_start flags, not "
                f"{memory.shape} and {starts.size}"
            )
        return np.resize(starts, rows), memory.reshape(rows, size)

    def _write_masks(self, rows: Array, values: list[Array], given: Any) -> None:
        spaces, codec = self._spaces, self._spaces.observations
        if not spaces.masks:
            if given is not None:
                raise ValueError(
                    "This policy was trained without action masks, and cannot apply them."
                )
            return
        if given is None and spaces.masks == MaskSource.OBSERVATION and codec.mask_part:
            given = spaces.shown_masks(values[codec.parts.index(codec.mask_part)])
        if given is None:
            warnings.warn(
                "With no action_masks, this policy may choose illegal actions.", stacklevel=3
            )
        codec.masks(rows)[:] = True if given is None else spaces.read_masks(given, len(rows))


def load_policy(
    path: str | PathLike[str],
    *,
    code: str | PathLike[str] | bool = False,
    env_factory: Callable[..., Any] | None = None,
    encoder: Callable[..., torch.nn.Module] | None = None,
) -> Policy:
    """Read a policy file. This runs no code from the file, and by default imports none.

    A policy with your own network, or `make_env` for your own environment, needs `code`: the
    folder that the job was sent, or True if its modules are installed. A policy from a `Trainer`
    that was given factories needs those again.
    """
    content = POLICY.read(Path(path).expanduser())
    folder = None if isinstance(code, bool) else folder_of(code)
    user_code = UserCode(folder, env_factory, encoder, may_import=bool(code))
    try:
        return Policy(Snapshot(content, user_code))
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged, or does not fit its code: {error}") from error
