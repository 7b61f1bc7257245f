"""Running networks on NumPy arrays: the steps that acting and every loss share.

Arrays have one row for each sample, laid out by the codecs in `rlyard_core.spaces`.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlyard_core.arrays import Array
from rlyard_core.networks.actors import Actor
from rlyard_core.networks.encoders import ObservationBatch
from rlyard_core.networks.extractor import FeatureExtractor
from rlyard_core.networks.flat import device_of
from rlyard_core.networks.memory import RecurrentInput
from rlyard_core.networks.mlp import Mlp
from rlyard_core.networks.precision import Precision


class Sequences(NamedTuple):
    """For a network with memory: the observations are consecutive steps, one after another."""

    starts: Array  # (steps, sequences): where an episode begins.
    state: Array | None = None  # (sequences, size), before the first step. None is zeros.
    kept: Array | None = None  # The rows that count, which other arrays hold alone. None is all.
    burn_in: Array | None = None  # Earlier observations, which only warm the state up.


class Features(NamedTuple):
    """A network's features, action masks and memory states, with a row for each sample."""

    features: Tensor
    masks: Tensor | None
    states: Tensor | None


class ForwardPasses:
    rows_at_once = 0  # The most rows that go through an encoder in one call. 0 is no limit.

    def __init__(self, actor: Actor, precision: Precision) -> None:
        self.actor, self._precision = actor, precision
        self._device = device_of(actor.head)

    def act(self, observations: Array, noise: Array) -> Array:
        return self.act_on_device(observations, noise)[0].cpu().numpy()

    def act_recurrent(
        self, observations: Array, noise: Array, past: Sequences
    ) -> tuple[Array, Array]:
        """The actions, and the memory's next state."""
        actions, states = self.act_on_device(observations, noise, past)
        assert states is not None
        return actions.cpu().numpy(), states.cpu().numpy()

    @torch.no_grad()
    def act_on_device(
        self, observations: Array, noise: Array, past: Sequences | None = None
    ) -> tuple[Tensor, Tensor | None]:
        actor = self.actor
        features, masks, states = self.extract(actor.reader, observations, past)
        return actor.head.act(self.through(actor.body, features), self.tensor(noise), masks), states

    def tensor(self, array: Array | Tensor) -> Tensor:
        """An array is copied: MKL's rounding depends on alignment, which NumPy does not fix."""
        return array if isinstance(array, Tensor) else torch.tensor(array, device=self._device)

    def extract(
        self, extractor: FeatureExtractor, observations: Array, sequences: Sequences | None = None
    ) -> Features:
        if sequences is None:
            return self._extract(extractor, observations, None)
        starts = self.tensor(sequences.starts)
        zeros = np.zeros((starts.shape[1], extractor.state_size), np.float32)
        state = self.tensor(zeros if sequences.state is None else sequences.state)
        if sequences.burn_in is not None:
            early = len(sequences.burn_in) // starts.shape[1]
            with torch.no_grad():
                past = RecurrentInput(state, starts[:early])
                states = self._extract(extractor, sequences.burn_in, past).states
            assert states is not None
            state, starts = states[-len(state) :], starts[early:]
        found = self._extract(extractor, observations, RecurrentInput(state, starts))
        if sequences.kept is None:
            return found
        kept = self.tensor(sequences.kept)
        return Features._make(each if each is None else each[kept] for each in found)

    def extract_next(
        self, extractor: FeatureExtractor, successors: Array, states: Tensor | None
    ) -> Features:
        """One more step from each state, within the same episode."""
        starts = torch.zeros((1, len(successors)), dtype=torch.bool, device=self._device)
        past = None if states is None else RecurrentInput(states, starts)
        return self._extract(extractor, successors, past)

    def through(self, body: Mlp, features: Tensor) -> Tensor:
        with self._precision.lowered():
            hidden: Tensor = body(features)
        return hidden.float()

    def _extract(
        self, extractor: FeatureExtractor, observations: Array, past: RecurrentInput | None
    ) -> Features:
        batch = ObservationBatch.of(self.tensor(observations), extractor.codec)
        with self._precision.lowered():
            features, states = extractor(batch, past, self.rows_at_once)
        return Features(features.float(), batch.masks, states)
