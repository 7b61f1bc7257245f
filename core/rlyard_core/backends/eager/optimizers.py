"""Adam and RMSprop over flat vectors, in ordinary torch operations."""

import torch
from torch import Tensor

from rlyard_core.arrays import Scalar
from rlyard_core.backends.protocols import OptimizerVectors
from rlyard_schemas.spec.algorithms import AdamSpec, RmspropSpec


class EagerOptimizer:
    def __init__(self, vectors: OptimizerVectors) -> None:
        self._weights, self._gradients, self._square, self._mean = vectors

    def gradient_norm(self) -> Tensor:
        return self._gradients.dot(self._gradients).sqrt()

    def shorten_gradients(self, norm: Tensor, limit: float) -> None:
        self._gradients.mul_(torch.where(norm > limit, limit / (norm + 1e-6), 1.0))

    def adam(self, spec: AdamSpec, rate: Scalar, steps: Scalar) -> None:
        assert self._mean is not None
        first, second = spec.betas
        mean = self._mean.lerp_(self._gradients, 1 - first)
        root = torch.sqrt(self._average_square(second) / (1 - second**steps)) + spec.eps
        self._weights.addcdiv_(mean * (rate / (1 - first**steps)), root, value=-1)

    def rmsprop(self, spec: RmspropSpec, rate: Scalar) -> None:
        square = self._average_square(spec.alpha)
        root = (square + spec.eps).sqrt() if spec.name == "rmsprop_tf" else square.sqrt() + spec.eps
        self._weights.addcdiv_(self._gradients * rate, root, value=-1)

    def _average_square(self, decay: float) -> Tensor:
        """Returns a private copy, which no other A3C actor can overwrite meanwhile."""
        square = self._square.lerp(self._gradients.square(), 1 - decay)
        self._square.copy_(square)
        return square
