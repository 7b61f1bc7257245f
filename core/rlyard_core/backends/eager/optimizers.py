"""Adam and RMSprop over flat vectors, in ordinary torch operations."""

import math

import torch
from torch import Tensor

from rlyard_core.backends.protocols import OptimizerVectors
from rlyard_schemas.spec.algorithms import AdamSpec, RmspropSpec


class EagerOptimizer:
    def __init__(self, vectors: OptimizerVectors) -> None:
        self._weights, self._gradients, self._square, self._mean = vectors

    def gradient_norm(self) -> float:
        return math.sqrt(self._gradients.dot(self._gradients).item())

    def scale_gradients(self, factor: float) -> None:
        self._gradients.mul_(factor)

    def adam(self, spec: AdamSpec, rate: float, steps: int) -> None:
        assert self._mean is not None
        first, second = spec.betas
        mean = self._mean.lerp_(self._gradients, 1 - first)
        root = torch.sqrt(self._average_square(second) / (1 - second**steps)) + spec.eps
        self._weights.addcdiv_(mean, root, value=-rate / (1 - first**steps))

    def rmsprop(self, spec: RmspropSpec, rate: float) -> None:
        square = self._average_square(spec.alpha)
        root = (square + spec.eps).sqrt() if spec.name == "rmsprop_tf" else square.sqrt() + spec.eps
        self._weights.addcdiv_(self._gradients, root, value=-rate)

    def _average_square(self, decay: float) -> Tensor:
        """Returns a private copy, which no other A3C actor can overwrite meanwhile."""
        square = self._square.lerp(self._gradients.square(), 1 - decay)
        self._square.copy_(square)
        return square
