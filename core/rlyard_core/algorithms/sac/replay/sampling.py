"""Drawing batches from replay: single transitions, or sequences for a network with memory."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from rlyard_core.algorithms.sac.replay.buffer import Replay
from rlyard_core.arrays import Array
from rlyard_core.networks.passes import Sequences
from rlyard_core.policies.normalization import Standardizer, standardized
from rlyard_core.spaces import Spaces
from rlyard_schemas.spec.algorithms import SACSpec
from rlyard_schemas.spec.job import JobSpec


class ReplayBatch(NamedTuple):
    observations: Array
    actions: Array
    rewards: Array  # Discounted and summed over the n steps.
    successors: Array  # The observation n steps later.
    discounts: Array  # gamma^n, or 0 if the episode terminated.
    sequences: Sequences | None = None


class Sampler:
    """`sample` does the host's part, and `batch_of` whatever is left for the update to do."""

    def __init__(
        self,
        replay: Replay,
        spec: JobSpec,
        spaces: Spaces,
        scale_rewards: Callable[[Array], Array],
        device: str = "cpu",
        has_fillers: bool = False,
    ) -> None:
        assert isinstance(spec.algorithm, SACSpec)
        self._replay, self._settings, self._scale_rewards = replay, spec.algorithm, scale_rewards
        self._spaces, self._device = spaces, device
        self._size = max(spec.algorithm.batch_size // spec.resources.learners, 1)
        self._has_fillers = has_fillers
        self._is_recurrent = spec.network.recurrent is not None

    def sample(
        self, rng: np.random.Generator, standardizer: Standardizer | None
    ) -> tuple[Any, int]:
        """A uniform sample, and the number of its transitions."""
        replay = self._replay

        def observed(name: str, slots: Array) -> Array:
            return standardized(replay.observations(name, slots), standardizer)

        if self._is_recurrent:
            early, shown, sequences = self._draw_sequences(rng)
            sequences = sequences._replace(
                burn_in=observed("observations", early) if len(early) else None
            )
            first = shown[sequences.kept]
        else:
            sequences = None
            shown = first = self.draw(rng, self._size)
        last, rewards, discounts = self._follow(first)
        observations, successors = observed("observations", shown), observed("successors", last)
        actions = replay.read("actions", first)
        return ReplayBatch(observations, actions, rewards, successors, discounts, sequences), len(
            first
        )

    def batch_of(self, sample: Any) -> ReplayBatch:
        return cast(ReplayBatch, sample)

    def example(self, rng: np.random.Generator, standardizer: Standardizer | None) -> Any:
        before, after = (self._spaces.observations.random(rng, self._size) for _ in range(2))
        rewards, discounts = rng.random((2, self._size), np.float32)
        return ReplayBatch(
            before, self._spaces.actions.uniform(rng, self._size), rewards, after, discounts
        )

    def _follow(self, first: Array) -> tuple[Array, Array, Array]:
        """The slots n steps on, the rewards on the way and the discounts of what comes after.

        The way stops early at an episode's end and at the newest step.
        """
        replay, gamma, last = self._replay, self._settings.gamma, first
        rewards = self._scale_rewards(replay.read("rewards", first))
        discounts = np.full(len(first), gamma, np.float32)
        for _ in range(self._settings.n_step - 1):
            going = ~replay.read("ended", last) & (last // replay.rows != replay.written - 1)
            last = last + going * replay.rows
            rewards += going * discounts * self._scale_rewards(replay.read("rewards", last))
            discounts[going] *= gamma
        return last, rewards, discounts * ~replay.read("terminated", last)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Among the slots that are no fillers. There must be one."""
        replay = self._replay
        bounds = replay.first_whole * replay.rows, replay.written * replay.rows
        slots = rng.integers(*bounds, size=count)
        while self._has_fillers and not (present := replay.read("present", slots)).all():
            slots[~present] = rng.integers(*bounds, size=count - int(present.sum()))
        return slots

    def _draw_sequences(self, rng: np.random.Generator) -> tuple[Array, Array, Sequences]:
        """The slots of the burn-in, and those after it. Each sequence lies around a drawn slot.

        A sequence may run on into the next episode, where the memory is cleared. What lies outside
        the buffer, or has no agent, is padding.
        """
        replay, steps, burn_in = (
            self._replay,
            self._settings.sequence_steps,
            self._settings.burn_in_steps,
        )
        count = max(self._size // steps, 1)
        offsets = np.arange(-burn_in, steps)[:, None] - rng.integers(steps, size=count)
        wanted = self.draw(rng, count) + offsets * replay.rows
        held = np.clip(wanted // replay.rows, replay.first_whole, replay.written - 1)
        slots = held * replay.rows + wanted % replay.rows
        starts = replay.read("starts", slots) | (held == replay.first_whole)
        counts = (slots == wanted) & replay.read("present", slots)
        sequences = Sequences(starts, kept=np.flatnonzero(counts[burn_in:]))
        return slots[:burn_in].ravel(), slots[burn_in:].ravel(), sequences
