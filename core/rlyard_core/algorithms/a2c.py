"""A2C: one process collects a rollout, learns from it, and repeats."""

from rlyard_core.algorithms.actor_critic import ActorCriticAgent
from rlyard_core.algorithms.learner import Setup
from rlyard_core.arrays import State, copy_into
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.runtime.seeding import Stream, generator


class A2C:
    def __init__(self, setup: Setup) -> None:
        self.step = 0
        self._setup = setup
        self._agent = ActorCriticAgent(setup)
        self._explorer = self._agent.explorer
        self._rng = generator(setup.seed, Stream.LEARNER)

    def arrays(self) -> State:
        return self._agent.arrays()

    def start(self, saved: State | None) -> str | None:
        if saved:
            self.step = saved["step"]
            self._rng.bit_generator.state = saved["rng"]
            copy_into(self._agent.arrays(), saved["agent"])
        return self._explorer.start(self._setup.env_seeds(self.step), saved and saved["explorer"])

    def advance(self, rest_at: int) -> None:
        self.step += self._agent.train(self._rng, self.step)

    def snapshot(self) -> Snapshot:
        return self._agent.snapshot()

    def state(self) -> State:
        return {
            "step": self.step,
            "rng": self._rng.bit_generator.state,
            "agent": self._agent.arrays(),
            "explorer": self._explorer.state(),
        }

    def close(self) -> None:
        self._explorer.envs.close()
