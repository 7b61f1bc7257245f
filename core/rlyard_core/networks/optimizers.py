"""Adam and RMSprop over flat vectors.

`torch.optim` spends longer on bookkeeping than on arithmetic for networks of this size, has no
RMSprop with epsilon inside the root, and cannot keep its averages in shared memory.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from rlyard_core.arrays import Place, State, in_place
from rlyard_core.errors import TrainingError
from rlyard_core.networks.flat import FlatParameters
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.spec.algorithms import AdamSpec, RmspropSpec

# The averages of a unit that gets no gradient decay into subnormal numbers, on which processors
# are many times slower. Values this small have no effect, so they are zeroed now and then.
_NEGLIGIBLE = 1e-30
_SWEEP_EVERY = 100


class Optimizer:
    """Applies a module's gradients to `weights`.

    These are the module's own, unless `place` moves them to shared memory. Then the module holds
    a private copy, which `pull` refreshes.
    """

    def __init__(
        self, spec: AdamSpec | RmspropSpec, module: nn.Module, place: Place = in_place
    ) -> None:
        def placed(tensor: Tensor) -> Tensor:
            return torch.from_numpy(place(tensor.numpy()))

        self._spec = spec
        self._parameters = FlatParameters(module)
        self.gradients = self._parameters.gradients
        self.weights = placed(self._parameters.values)
        start = 1.0 if spec.name == "rmsprop_tf" else 0.0
        self._averages = {"square": placed(torch.full_like(self.weights, start))}
        if isinstance(spec, AdamSpec):
            self._averages["mean"] = placed(torch.zeros_like(self.weights))
        self._steps = place(np.zeros(1, np.int64))
        self._scratch = torch.empty_like(self.weights)

    def pull(self) -> None:
        self._parameters.values.copy_(self.weights)

    def step(self, rate: float) -> None:
        self._steps[0] = steps = int(self._steps[0]) + 1
        if isinstance(self._spec, AdamSpec):
            self._adam(self._spec, rate, steps)
        else:
            self._rmsprop(self._spec, rate)
        if steps % _SWEEP_EVERY == 0:
            for average in self._averages.values():
                average.masked_fill_(average.abs() < _NEGLIGIBLE, 0.0)

    def arrays(self) -> State:
        vectors = {"weights": self.weights, **self._averages}
        named = {name: self._parameters.by_name(vector) for name, vector in vectors.items()}
        return {**named, "steps": self._steps}

    def _adam(self, spec: AdamSpec, rate: float, steps: int) -> None:
        first, second = spec.betas
        mean = self._averages["mean"].lerp_(self.gradients, 1 - first)
        root = torch.sqrt(self._average_square(second), out=self._scratch)
        # Both bias corrections are folded into scalars, which saves a pass.
        correction = math.sqrt(1 - second**steps)
        root.add_(spec.eps * correction)
        self.weights.addcdiv_(mean, root, value=-rate * correction / (1 - first**steps))

    def _rmsprop(self, spec: RmspropSpec, rate: float) -> None:
        square = self._average_square(spec.alpha)
        if spec.name == "rmsprop_tf":
            root = torch.add(square, spec.eps, out=self._scratch).sqrt_()
        else:
            root = torch.sqrt(square, out=self._scratch).add_(spec.eps)
        self.weights.addcdiv_(self.gradients, root, value=-rate)

    def _average_square(self, decay: float) -> Tensor:
        squares = torch.mul(self.gradients, self.gradients, out=self._scratch)
        return self._averages["square"].lerp_(squares, 1 - decay)


def clip_gradients(optimizers: Sequence[Optimizer], limit: float | None) -> list[float]:
    """Shorten the joint gradient to `limit`, and return each part's norm from before."""
    norms = [math.sqrt(each.gradients.dot(each.gradients).item()) for each in optimizers]
    total = math.hypot(*norms)
    if not math.isfinite(total):
        raise TrainingError.of(
            FaultCode.DIVERGED,
            "Training diverged: the gradient is no longer finite. Lower algorithm.learning_rate, "
            "or set env.normalize_observations and env.normalize_rewards.",
        )
    if limit is not None and total > limit:
        for each in optimizers:
            each.gradients.mul_(limit / (total + 1e-6))
    return norms
