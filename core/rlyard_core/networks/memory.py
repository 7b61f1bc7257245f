"""A recurrent layer, whose state is one vector and is cleared where an episode starts."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rlyard_schemas.spec.job import NetworkSpec


class RecurrentInput(NamedTuple):
    """Makes a batch's rows consecutive steps of several sequences, step by step."""

    state: Tensor  # (sequences, state_size), before the first step.
    starts: Tensor  # (steps, sequences)


class Memory(nn.Module):
    """Its output is joined to its input, so that the present need not pass through the gates."""

    def __init__(self, input_size: int, spec: NetworkSpec) -> None:
        super().__init__()
        self._size, self._is_lstm = spec.memory_size, spec.recurrent == "lstm"
        self.cell = (nn.LSTMCell if self._is_lstm else nn.GRUCell)(input_size, self._size)
        self.state_size = self._size * (2 if self._is_lstm else 1)
        self.output_size = input_size + self._size

    def forward(self, features: Tensor, past: RecurrentInput) -> tuple[Tensor, Tensor]:
        """The features, and the state after each step, both with a row for each input row."""
        state, states = past.state, []
        steps = features.reshape(*past.starts.shape, features.shape[1])
        for inputs, starts in zip(steps.unbind(), past.starts.unbind(), strict=True):
            state = state.masked_fill(starts[:, None], 0)
            if self._is_lstm:
                state = torch.cat(self.cell(inputs, state.chunk(2, dim=-1)), dim=-1)
            else:
                state = self.cell(inputs, state)
            states.append(state)
        after = torch.cat(states)
        return torch.cat([features, after[:, : self._size]], dim=-1), after.float()
