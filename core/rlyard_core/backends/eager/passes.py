"""Running networks on arrays: the steps that every eager loss shares."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlyard_core.arrays import Array
from rlyard_core.backends.eager.precision import Precision
from rlyard_core.backends.protocols import Sequences
from rlyard_core.networks.actors import Actor
from rlyard_core.networks.flat import device_of
from rlyard_core.networks.memory import Past
from rlyard_core.networks.mlp import Mlp
from rlyard_core.networks.reader import Reader
from rlyard_core.networks.senses import Seen


class Reading(NamedTuple):
    """Of the rows that count."""

    features: Tensor
    masks: Tensor | None
    states: Tensor | None


class Passes:
    def __init__(self, actor: Actor, precision: Precision) -> None:
        self._actor, self._precision = actor, precision
        self._device = device_of(actor.head)

    def tensor(self, array: Array | Tensor) -> Tensor:
        """An array is copied: MKL's rounding depends on alignment, which NumPy does not fix."""
        return array if isinstance(array, Tensor) else torch.tensor(array, device=self._device)

    def read(
        self, reader: Reader, observations: Array, sequences: Sequences | None = None
    ) -> Reading:
        if sequences is None:
            return self._read(reader, observations, None)
        starts = self.tensor(sequences.starts)
        zeros = np.zeros((starts.shape[1], reader.state_size), np.float32)
        state = self.tensor(zeros if sequences.state is None else sequences.state)
        if sequences.burn_in is not None:
            early = len(sequences.burn_in) // starts.shape[1]
            with torch.no_grad():
                states = self._read(reader, sequences.burn_in, Past(state, starts[:early])).states
            assert states is not None
            state, starts = states[-len(state) :], starts[early:]
        reading = self._read(reader, observations, Past(state, starts))
        if sequences.kept is None:
            return reading
        kept = self.tensor(sequences.kept)
        return Reading(*(each if each is None else each[kept] for each in reading))  # type: ignore[arg-type]

    def read_next(self, reader: Reader, successors: Array, states: Tensor | None) -> Reading:
        """One more step from each state, within the same episode."""
        starts = torch.zeros((1, len(successors)), dtype=torch.bool, device=self._device)
        return self._read(reader, successors, None if states is None else Past(states, starts))

    def through(self, body: Mlp, features: Tensor) -> Tensor:
        with self._precision.lowered():
            hidden: Tensor = body(features)
        return hidden.float()

    def act(self, observations: Array, noise: Array) -> Array:
        return self.act_after(observations, noise, None)[0]

    def act_after(
        self, observations: Array, noise: Array, past: Sequences | None
    ) -> tuple[Array, Array | None]:
        """The actions, and with a memory its next state."""
        actions, states = self._choose(observations, noise, past)
        return actions.cpu().numpy(), None if states is None else states.cpu().numpy()

    @torch.no_grad()
    def _choose(
        self, observations: Array, noise: Array, past: Sequences | None = None
    ) -> tuple[Tensor, Tensor | None]:
        actor = self._actor
        features, masks, states = self.read(actor.reader, observations, past)
        return actor.head.act(self.through(actor.body, features), self.tensor(noise), masks), states

    def _read(self, reader: Reader, observations: Array, past: Past | None) -> Reading:
        seen = Seen.of(self.tensor(observations), reader.codec)
        with self._precision.lowered():
            features, states = reader(seen, past)
        return Reading(features.float(), seen.masks, states)
