"""All of a network that comes before its hidden layers: an encoder, and perhaps a memory."""

import math

import torch
from torch import Tensor, nn

from rlyard_core.networks.encoders import CustomEncoder, ObservationBatch, ObservationEncoder
from rlyard_core.networks.memory import Memory, RecurrentInput
from rlyard_core.networks.mlp import init_orthogonal
from rlyard_core.spaces.observations import ObservationCodec
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.job import NetworkSpec


class FeatureExtractor(nn.Module):
    """With vector observations and default settings it has no weights, and passes its input on."""

    def __init__(
        self,
        codec: ObservationCodec,
        spec: NetworkSpec,
        code: UserCode,
        generator: torch.Generator | None,
    ) -> None:
        """With no `generator`, the weights are left to be loaded."""
        super().__init__()
        self.codec = codec
        with torch.random.fork_rng(devices=[]):  # torch's layers draw from its global generator.
            if generator and (codec.images or spec.entry_point or spec.recurrent):
                torch.default_generator.manual_seed(
                    int(torch.randint(2**62, (), generator=generator))
                )
            self.senses = (  # Policy files name the encoder's weights so.
                CustomEncoder(codec, spec, code) if spec.entry_point else ObservationEncoder(codec)
            )
            self.memory = Memory(self.senses.output_size, spec) if spec.recurrent else None
        if generator and not spec.entry_point:
            init_orthogonal(self.senses, math.sqrt(2), generator)
        self.output_size: int = (self.memory or self.senses).output_size
        self.state_size = self.memory.state_size if self.memory else 0

    def forward(
        self, batch: ObservationBatch, past: RecurrentInput | None = None, rows_at_once: int = 0
    ) -> tuple[Tensor, Tensor | None]:
        """The features of each row, and with a memory its state after each.

        `rows_at_once` bounds the space that the encoder needs where no gradient is kept.
        """
        if rows_at_once:
            features = torch.cat([self.senses(piece) for piece in batch.split(rows_at_once)])
        else:
            features = self.senses(batch)
        return self.memory(features, past) if self.memory else (features, None)
