"""Taking steps under the current policy: all that collecting experience has in common."""

import numpy as np

from rlyard_core.algorithms.learner import UNSAVED_ENVS, Setup
from rlyard_core.arrays import Array, State, copy_into
from rlyard_core.backends.eager.passes import Passes
from rlyard_core.backends.graphs.kernels import GraphActing
from rlyard_core.backends.protocols import Acting, Sequences
from rlyard_core.envs.normalization import Normalizers
from rlyard_core.networks.actors import Actor
from rlyard_core.networks.heads import SdeHead


class Explorer:
    """The environments, and what is carried from step to step for each of their rows."""

    def __init__(
        self, setup: Setup, actor: Actor, kernels: Acting, normalizers: Normalizers
    ) -> None:
        self._setup, self._head, self._kernels = setup, actor.head, kernels
        self._normalizers = normalizers
        self.envs = setup.make_envs()
        self.board = self.envs.board
        self.rows = len(self.board.rewards)
        self.memory = np.zeros((self.rows, actor.reader.state_size), np.float32)
        self.critic_memory = self.memory.copy()
        self._reward_sums = np.zeros(self.rows)
        matrix = self._head.log_std.shape if isinstance(self._head, SdeHead) else (0, 0)
        self._held_noise = np.zeros((self.rows, *matrix), np.float32)
        self._held_for = np.zeros(1, np.int64)
        if isinstance(kernels, GraphActing):
            rng = np.random.default_rng(0)
            noise = self._held_noise if self._held_noise.size else self._head.noise(rng, self.rows)
            kernels.capture(setup.recorder, setup.spaces.observations.random(rng, self.rows), noise)

    def start(self, seeds: list[int], saved: State | None) -> str | None:
        """Returns why this may not be where an unbroken run would be, if it may not."""
        if not self.envs.start(seeds, saved and saved["envs"]):
            return UNSAVED_ENVS
        if saved:
            copy_into(self._carried(), saved)
        return None

    def state(self) -> State:
        return {"envs": self.envs.state(), **self._carried()}

    def noise(self, rng: np.random.Generator, steps: int) -> Array:
        """Drawn for all learners' rows, so that sharing the environments out changes nothing."""
        peers = self._setup.peers
        rows = self.rows * peers.size
        if not self._held_noise.size:
            return self._head.noise(rng, steps, rows)[:, peers.share(rows)]
        noise = np.empty((steps, *self._held_noise.shape), np.float32)
        for step in noise:
            if self._held_for[0] == 0:
                shape = (rows, *self._held_noise.shape[1:])
                self._held_noise[:] = rng.standard_normal(shape, np.float32)[peers.share(rows)]
            self._held_for[0] = (self._held_for[0] + 1) % self._setup.spec.algorithm.sde_steps
            step[:] = self._held_noise
        return noise

    def act(self, observations: Array, noise: Array) -> Array:
        if not self.memory.size:
            return self._kernels.act(observations, noise)
        assert isinstance(self._kernels, Passes)
        past = Sequences(self.board.starts[None], self.memory)
        actions, memory = self._kernels.act_after(observations, noise, past)
        assert memory is not None
        self.memory = memory
        return actions

    def observe(self, successors: Array, rewards: Array, ended: Array, present: Array) -> int:
        """Update the running statistics from arrays of shape (steps, rows, ...).

        Returns the number of agent steps that all learners took.
        """
        setup = self._setup

        def samples(values: Array) -> Array:
            flat = values[present] if setup.spaces.agents else values.reshape(-1, values.shape[-1])
            return setup.peers.join(flat)

        gamma = setup.spec.algorithm.gamma
        self._normalizers.observe(successors, rewards, ended, self._reward_sums, gamma, samples)
        return int(present.sum()) if setup.spaces.agents else present.size * setup.peers.size

    def _carried(self) -> dict[str, Array]:
        return {
            "memory": self.memory,
            "critic_memory": self.critic_memory,
            "reward_sums": self._reward_sums,
            "held_noise": self._held_noise,
            "held_for": self._held_for,
        }
