"""Adam and RMSprop with as few passes and as little dispatch as the CPU allows."""

import math

import numpy as np
import torch
from torch import nn

from rlyard_core.accelerators.torch_internals import fused_adam
from rlyard_core.algorithms.optimizer import Optimizer
from rlyard_core.arrays import Place, in_place
from rlyard_schemas.spec.algorithms import AdamSpec, RmspropSpec

_BLOCK = 32_768  # Values that stay in cache while several passes go over them.


class FusedOptimizer(Optimizer):
    def __init__(
        self, spec: AdamSpec | RmspropSpec, module: nn.Module, place: Place = in_place
    ) -> None:
        super().__init__(spec, module, place)
        weights, square = self.weights.numpy(), self._averages["square"].numpy()
        self._gradients = self.gradients.numpy()
        scratch = np.empty((2, _BLOCK), np.float32)
        self._blocks = [
            (weights[cut], self._gradients[cut], square[cut], *scratch[:, : len(weights[cut])])
            for cut in (slice(start, start + _BLOCK) for start in range(0, len(weights), _BLOCK))
        ]
        self._count = np.zeros((), np.float32)
        self._count_tensor = torch.from_numpy(self._count)

    def gradient_norm(self) -> float:
        return math.sqrt(self._gradients.dot(self._gradients))

    def shorten_gradients(self, norm: float, limit: float) -> None:
        if norm > limit:
            self._gradients *= limit / (norm + 1e-6)

    def _adam(self, spec: AdamSpec, rate: float, steps: int) -> None:
        self._count[()] = steps
        fused_adam(
            [self.weights],
            [self.gradients],
            [self._averages["mean"]],
            [self._averages["square"]],
            [],
            [self._count_tensor],
            lr=rate,
            beta1=spec.betas[0],
            beta2=spec.betas[1],
            weight_decay=0.0,
            eps=spec.eps,
            amsgrad=False,
            maximize=False,
        )

    def _rmsprop(self, spec: RmspropSpec, rate: float) -> None:
        for weights, gradients, square, scratch, kept in self._blocks:
            np.multiply(gradients, gradients, scratch)
            scratch *= 1 - spec.alpha
            scratch += np.multiply(square, spec.alpha, kept)
            # The step is taken from this private copy. Read back from shared memory, the average
            # might lack our gradient, after a race between A3C's actors, and the step be huge.
            square[:] = scratch
            if spec.name == "rmsprop_tf":
                np.sqrt(np.add(scratch, spec.eps, scratch), scratch)
            else:
                np.add(np.sqrt(scratch, scratch), spec.eps, scratch)
            np.divide(gradients, scratch, scratch)
            scratch *= rate
            weights -= scratch
