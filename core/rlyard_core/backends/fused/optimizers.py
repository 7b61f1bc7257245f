"""Adam and RMSprop with as few passes and as little dispatch as the CPU allows."""

import math

import numpy as np
import torch

from rlyard_core.backends.protocols import OptimizerVectors
from rlyard_schemas.spec.algorithms import AdamSpec, RmspropSpec


class FusedOptimizer:
    def __init__(self, vectors: OptimizerVectors) -> None:
        self._vectors = vectors
        self._weights, self._gradients = vectors.weights.numpy(), vectors.gradients.numpy()
        self._square = vectors.square.numpy()
        self._scratch = np.empty_like(self._weights)
        self._steps = np.zeros((), np.float32)
        self._steps_tensor = torch.from_numpy(self._steps)

    def gradient_norm(self) -> float:
        return math.sqrt(self._gradients.dot(self._gradients))

    def shorten_gradients(self, norm: float, limit: float) -> None:
        if norm > limit:
            self._gradients *= limit / (norm + 1e-6)

    def adam(self, spec: AdamSpec, rate: float, steps: int) -> None:
        """The one-pass kernel behind `torch.optim.Adam(fused=True)`, without its bookkeeping."""
        weights, gradients, square, mean = self._vectors
        assert mean is not None
        self._steps[()] = steps
        torch._fused_adam_(
            [weights],
            [gradients],
            [mean],
            [square],
            [],
            [self._steps_tensor],
            lr=rate,
            beta1=spec.betas[0],
            beta2=spec.betas[1],
            weight_decay=0.0,
            eps=spec.eps,
            amsgrad=False,
            maximize=False,
        )

    def rmsprop(self, spec: RmspropSpec, rate: float) -> None:
        scratch = np.multiply(self._gradients, self._gradients, self._scratch)
        scratch *= 1 - spec.alpha
        scratch += self._square * spec.alpha
        # The step is taken from this private copy. Read back from shared memory, the average might
        # lack our own gradient, after a race between A3C's actors, and the step would be huge.
        self._square[:] = scratch
        if spec.name == "rmsprop_tf":
            np.sqrt(np.add(scratch, spec.eps, scratch), scratch)
        else:
            np.add(np.sqrt(scratch, scratch), spec.eps, scratch)
        np.divide(self._gradients, scratch, scratch)
        scratch *= rate
        self._weights -= scratch
