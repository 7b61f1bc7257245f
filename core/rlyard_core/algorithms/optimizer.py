"""An optimiser's state, in flat vectors.

`torch.optim` spends longer on bookkeeping than on arithmetic for networks of this size, has no
RMSprop with epsilon inside the root, and cannot keep its averages in shared memory.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from rlyard_core.arrays import Place, State, in_place
from rlyard_core.backends import Backend
from rlyard_core.backends.protocols import OptimizerVectors
from rlyard_core.errors import diverged
from rlyard_core.networks.flat import FlatParameters
from rlyard_core.peers import Peers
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
        self,
        spec: AdamSpec | RmspropSpec,
        module: nn.Module,
        backend: Backend,
        place: Place = in_place,
    ) -> None:
        def placed(tensor: Tensor) -> Tensor:
            return torch.from_numpy(place(tensor.numpy())) if tensor.is_cpu else tensor

        self._spec = spec
        self._parameters = FlatParameters(module)
        self.gradients = self._parameters.gradients
        self.weights = placed(self._parameters.values)
        start = 1.0 if spec.name == "rmsprop_tf" else 0.0
        self._averages = {"square": placed(torch.full_like(self.weights, start))}
        if isinstance(spec, AdamSpec):
            self._averages["mean"] = placed(torch.zeros_like(self.weights))
        for buffer in module.buffers():
            buffer.data = placed(buffer.data)
        self._steps = place(np.zeros(1, np.int64))
        square, mean = self._averages["square"], self._averages.get("mean")
        self.kernels = backend.optimizer(
            OptimizerVectors(self.weights, self.gradients, square, mean)
        )

    def pull(self) -> None:
        self._parameters.values.copy_(self.weights)

    def step(self, rate: float) -> None:
        self._steps[0] = steps = int(self._steps[0]) + 1
        if isinstance(self._spec, AdamSpec):
            self.kernels.adam(self._spec, rate, steps)
        else:
            self.kernels.rmsprop(self._spec, rate)
        if steps % _SWEEP_EVERY == 0:
            for average in self._averages.values():
                average.masked_fill_(average.abs() < _NEGLIGIBLE, 0.0)

    def arrays(self) -> State:
        vectors = {"weights": self.weights, **self._averages}
        named = {name: self._parameters.by_name(vector) for name, vector in vectors.items()}
        return {**named, "constants": self._parameters.constants(), "steps": self._steps}


def clip_gradients(
    optimizers: Sequence[Optimizer], limit: float | None, peers: Peers | None = None
) -> list[float]:
    """Average the learners' gradients, and shorten their joint length to `limit`.

    Returns each part's norm from before it was shortened.
    """
    if peers:
        for each in optimizers:
            peers.average(each.gradients)
    norms = [each.kernels.gradient_norm() for each in optimizers]
    total = math.hypot(*norms)
    if not math.isfinite(total):
        raise diverged("the gradient is")
    if limit is not None and total > limit:
        for each in optimizers:
            each.kernels.scale_gradients(limit / (total + 1e-6))
    return norms
