"""A2C: one process collects a rollout, learns from it, and repeats."""

from rlyard_core.algorithms.actor_critic import ActorCriticAgent
from rlyard_core.algorithms.learner import UNSAVED_ENVS, Setup
from rlyard_core.arrays import State, copy_into
from rlyard_core.policy import Policy
from rlyard_core.seeding import Stream, generator, seeds


class A2C:
    def __init__(self, setup: Setup) -> None:
        self.step = 0
        self._seed = setup.seed
        self._agent = ActorCriticAgent(setup)
        self._collector = self._agent.collector()
        self._rng = generator(setup.seed, Stream.LEARNER)

    def arrays(self) -> State:
        return self._agent.arrays()

    def start(self, saved: State | None) -> str | None:
        if saved:
            self.step = saved["step"]
            self._rng.bit_generator.state = saved["rng"]
            copy_into(self._agent.arrays(), saved["agent"])
        envs = self._collector.envs
        fresh = seeds(self._seed, Stream.ENVS, self.step, count=len(envs))
        return None if envs.start(fresh, saved and saved["envs"]) else UNSAVED_ENVS

    def advance(self, rest_at: int) -> None:
        self.step += self._agent.train(self._collector, self._rng, self.step)

    def policy(self) -> Policy:
        return self._agent.policy()

    def state(self) -> State:
        return {
            "step": self.step,
            "rng": self._rng.bit_generator.state,
            "agent": self._agent.arrays(),
            "envs": self._collector.envs.state(),
        }

    def close(self) -> None:
        self._collector.envs.close()
