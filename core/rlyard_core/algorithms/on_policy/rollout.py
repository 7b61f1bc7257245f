"""Collecting a few steps of every environment under the current policy."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from rlyard_core.algorithms.env_runner import EnvRunner
from rlyard_core.algorithms.learner import Heartbeat
from rlyard_core.arrays import Array
from rlyard_core.maths.returns import credit_late_rewards
from rlyard_core.policies.normalization import Normalizers, standardized
from rlyard_core.spaces.observations import numbers_of


class Rollout(NamedTuple):
    """Arrays of shape (steps, rows, ...), normalised as the networks see them."""

    observations: Array  # With one more step at the end: where the rollout stopped.
    starts: Array  # Likewise.
    present: Array
    actions: Array
    rewards: Array
    terminated: Array
    ended: Array
    cut: Array  # Ended, but not terminated.
    cut_observations: Array  # The last observation of each cut episode, in the order of `cut`.
    memory: Array  # The actor's, before the first step.
    agent_steps: int


class RolloutCollector:
    def __init__(
        self, runner: EnvRunner, steps: int, normalizers: Normalizers, gamma: float
    ) -> None:
        spaces = runner.envs.spaces
        self._runner, self._normalizers = runner, normalizers
        self._has_agents, self._gamma = bool(spaces.agents), gamma
        shape = (steps, runner.rows)
        self._observations = spaces.observations.empty(steps + 1, runner.rows)
        self._starts = np.zeros((steps + 1, runner.rows), bool)
        self._actions = spaces.actions.empty(*shape)
        self._successors = spaces.observations.empty(*shape)
        measured = len(normalizers.observations.mean) if normalizers.observations else 0
        self._acted_on = np.zeros((*shape, measured), np.float32)  # The quantities, still raw.
        self._standardizer = normalizers.standardizer()  # Its arrays are overwritten.
        self._rewards = np.zeros(shape, np.float32)
        self._present, self._terminated, self._ended = np.ones((3, *shape), bool)

    def collect(self, rng: np.random.Generator, heartbeat: Heartbeat) -> Rollout:
        """The next rollout, in arrays that the one after it overwrites.

        Observation statistics stay frozen meanwhile, so acting and learning see the same.
        """
        runner, normalizers = self._runner, self._normalizers
        memory = runner.memory
        if normalizers.observations and normalizers.observations.is_empty:
            heartbeat = self._following_observations(heartbeat)
        else:
            self._freeze(normalizers)
        self._play(runner.noise(rng, len(self._rewards)), heartbeat)
        runner.note_observations(normalizers, self._acted_on, self._present)
        runner.note_rewards(self._rewards, self._ended, self._present)
        cut = self._ended ^ self._terminated
        return Rollout(
            self._observations,
            self._starts,
            self._present,
            self._actions,
            self._normalizers.scale_rewards(self._rewards),
            self._terminated,
            self._ended,
            cut,
            standardized(self._successors[cut], self._standardizer),
            memory,
            runner.agent_steps(self._present),
        )

    def _following_observations(self, heartbeat: Heartbeat) -> Heartbeat:
        """The first rollout has no statistics to freeze, so it keeps its own, step by step."""
        buffers, so_far = self._runner.buffers, deepcopy(self._normalizers)

        def look() -> None:
            self._runner.note_observations(
                so_far, buffers.observations[None], buffers.present[None]
            )
            self._freeze(so_far)

        def after_step() -> None:
            heartbeat()
            look()

        look()
        return after_step

    def _freeze(self, normalizers: Normalizers) -> None:
        if self._standardizer and (latest := normalizers.standardizer()):
            self._standardizer.mean[:], self._standardizer.scale[:] = latest

    def _play(self, noise: Array, heartbeat: Heartbeat) -> None:
        runner, buffers, standardizer = self._runner, self._runner.buffers, self._standardizer
        for t, draws in enumerate(noise):
            self._observations[t] = standardized(buffers.observations, standardizer)
            self._acted_on[t] = numbers_of(buffers.observations, self._acted_on.shape[-1])
            self._starts[t], self._present[t] = buffers.starts, buffers.present
            self._actions[t] = actions = runner.act(self._observations[t], draws)
            if lost := runner.step(actions):
                self._discard(t, lost)
            heartbeat()
            self._successors[t] = buffers.successors
            self._rewards[t] = buffers.rewards
            self._terminated[t] = buffers.terminated
            self._ended[t] = buffers.ended
            if self._has_agents:
                self._credit_late_rewards(t)
        self._observations[-1] = standardized(buffers.observations, standardizer)
        self._starts[-1] = buffers.starts

    def _discard(self, t: int, rows: list[int]) -> None:
        """Make a step a filler, and so cut its episode at the step before."""
        self._present[t, rows] = False
        self._ended[max(t - 1, 0) : t, rows] = True

    def _credit_late_rewards(self, t: int) -> None:
        credit_late_rewards(self._rewards, self._present, self._starts, range(t + 1), self._gamma)
