"""Fully connected layers, and how they start."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from rlyard_schemas.spec.job import NetworkSpec

ACTIVATIONS = {"relu": torch.relu, "tanh": torch.tanh}


class Mlp(nn.Module):
    """Hidden layers, each followed by the activation. With none, it passes its input on."""

    def __init__(self, input_size: int, spec: NetworkSpec) -> None:
        super().__init__()
        sizes = (input_size, *spec.hidden)
        self.layers = nn.ModuleList(linear(*pair) for pair in pairwise(sizes))
        self.norms = nn.ModuleList(
            nn.LayerNorm(size) if spec.layer_norm else nn.Identity() for size in spec.hidden
        )
        self.activation = spec.activation
        self.output_size = sizes[-1]

    def forward(self, features: Tensor) -> Tensor:
        for layer, norm in zip(self.layers, self.norms, strict=True):
            features = ACTIVATIONS[self.activation](norm(layer(features)))
        return features


class _BlankLinear(nn.Linear):
    def reset_parameters(self) -> None:
        """Leave torch's global generator alone; the weights are set or loaded afterwards."""


def linear(inputs: int, outputs: int) -> nn.Linear:
    return _BlankLinear(inputs, outputs)


def linears(module: nn.Module) -> list[nn.Linear]:
    return [layer for layer in module.modules() if isinstance(layer, nn.Linear)]


def init_orthogonal(module: nn.Module, gain: float, generator: torch.Generator) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
            nn.init.orthogonal_(layer.weight, gain, generator=generator)
            nn.init.zeros_(layer.bias)


def init_uniform(module: nn.Module, generator: torch.Generator) -> None:
    """The distribution that torch gives a new linear layer."""
    for layer in linears(module):
        bound = 1 / math.sqrt(layer.in_features)
        nn.init.uniform_(layer.weight, -bound, bound, generator=generator)
        nn.init.uniform_(layer.bias, -bound, bound, generator=generator)
