"""Taking steps under the current policy: all that collecting experience has in common."""

import numpy as np

from rlyard_core.algorithms.learner import Setup
from rlyard_core.arrays import Array, State, copy_into
from rlyard_core.envs import open_envs
from rlyard_core.envs.attributes import changes
from rlyard_core.envs.batch import Purpose
from rlyard_core.envs.flags import LOST
from rlyard_core.envs.plan import BatchPlan
from rlyard_core.networks.heads import SdeHead
from rlyard_core.networks.passes import ForwardPasses, Sequences
from rlyard_core.policies.normalization import Normalizers
from rlyard_core.runtime.seeding import Stream, env_seeds
from rlyard_core.spaces.observations import numbers_of

_UNSAVED_ENVS = "the environments could not be saved and restored, so new episodes have begun"


class EnvRunner:
    """A learner's share of the environments, and what each row carries from step to step."""

    def __init__(self, setup: Setup, kernels: ForwardPasses, normalizers: Normalizers) -> None:
        self._setup, self._kernels, self._normalizers = setup, kernels, normalizers
        self.actor, self._head, env = kernels.actor, kernels.actor.head, setup.spec.env
        self._copies = range(env.num_envs)[setup.peers.share(env.num_envs)]
        plan = BatchPlan(env, setup.code, Purpose.TRAINING, self._copies, setup.seed)
        self.envs = open_envs(plan, setup.spaces, setup.restarts, env.processes)
        self.buffers = self.envs.buffers
        self.rows = len(self.buffers.rewards)
        self.memory = np.zeros((self.rows, kernels.actor.reader.state_size), np.float32)
        self.critic_memory = self.memory.copy()
        self._reward_sums = np.zeros(self.rows)
        matrix = self._head.log_std.shape if isinstance(self._head, SdeHead) else (0, 0)
        self._held_noise = np.zeros((self.rows, *matrix), np.float32)
        self._held_for = np.zeros(1, np.int64)

    def start(self, saved: State | None, step: int, *branch: int) -> str | None:
        """Carry on the saved episodes, or begin new ones with the seeds of that step and branch.

        Returns why this may not be where an unbroken run would be, if it may not.
        """
        setup = self._setup
        self.follow_curriculum(step)
        seeds = env_seeds(setup.seed, Stream.ENVS, step, *branch, count=setup.spec.env.num_envs)
        if not self.envs.start([seeds[copy] for copy in self._copies], saved and saved["envs"]):
            return _UNSAVED_ENVS
        if saved:
            copy_into(self._carried(), saved)
        return None

    def state(self) -> State:
        return {"envs": self.envs.state(), **self._carried()}

    def follow_curriculum(self, step: int) -> None:
        """Episodes that begin after this get the values of that step."""
        if self._setup.spec.env.curriculum:
            for name, value in changes(self.envs.attributes, self._setup.attributes(step)).items():
                self.envs.set_attribute(name, value)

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
        """Choose actions, and move the actor's memory on by this step."""
        if not self.memory.size:
            return self._kernels.act(observations, noise)
        past = Sequences(self.buffers.starts[None], self.memory)
        actions, self.memory = self._kernels.act_recurrent(observations, noise, past)
        return actions

    def step(self, actions: Array) -> list[int]:
        """Returns the rows whose step a fault has broken. Nothing may be learned from those."""
        lost: list[int] = []
        for copy, episode in self.envs.step(actions).items():
            if LOST in episode:
                agents = self._setup.spaces.agents or 1
                lost += range(copy * agents, (copy + 1) * agents)
            else:
                self._setup.window.add(episode)
        return lost

    def note_observations(self, normalizers: Normalizers, acted_on: Array, present: Array) -> None:
        """Update the running statistics from raw rows, of shape (steps, rows, ...)."""
        if (moments := normalizers.observations) and self._counts(present):
            moments.update(self._samples(numbers_of(acted_on, len(moments.mean)), present))

    def note_rewards(self, rewards: Array, ended: Array, present: Array) -> None:
        """Update the running statistics from arrays of shape (steps, rows)."""
        if moments := self._normalizers.reward_sums:
            gamma = self._setup.spec.algorithm.gamma
            sums = self._normalizers.discounted_sums(rewards, ended, self._reward_sums, gamma)
            if self._counts(present):
                moments.update(self._samples(sums, present))
        if self._normalizers.await_review:
            setup, played = self._setup, np.array([[(ended & present).sum(), present.sum()]], float)
            counts = setup.peers.join(played).sum(0) / (setup.spaces.agents or 1)
            self._normalizers.count_toward_review(*counts)

    def agent_steps(self, present: Array) -> int:
        """How many all learners have taken."""
        setup = self._setup
        return int(present.sum()) if setup.has_fillers else present.size * setup.peers.size

    def _counts(self, present: Array) -> bool:
        return not self._setup.has_fillers or bool(present.any())

    def _samples(self, values: Array, present: Array) -> Array:
        """The entries that count, from all learners."""
        setup = self._setup
        flat = values[present] if setup.has_fillers else values.reshape(-1, values.shape[-1])
        return setup.peers.join(flat)

    def _carried(self) -> dict[str, Array]:
        return {
            "memory": self.memory,
            "critic_memory": self.critic_memory,
            "reward_sums": self._reward_sums,
            "held_noise": self._held_noise,
            "held_for": self._held_for,
        }
