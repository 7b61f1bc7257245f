"""Adam and RMSprop, over flat vectors.

`torch.optim` spends longer on bookkeeping than on arithmetic for networks of this size, has no
RMSprop with epsilon inside the root, and cannot keep its averages in shared memory.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from rlyard_core.arrays import Place, Report, Scalar, State, in_place
from rlyard_core.errors import diverged
from rlyard_core.networks.flat import FlatParameters
from rlyard_core.runtime.peers import Peers
from rlyard_schemas.spec.algorithms import AdamSpec, RmspropSpec

# The averages of a unit that gets no gradient decay into subnormal numbers, on which processors
# are many times slower. Values this small have no effect, so they are zeroed now and then.
NEGLIGIBLE = 1e-30
_SWEEP_EVERY = 100

# The rate of a step, and its number.
OptimizerStep = tuple[Scalar, Scalar]


class Optimizer:
    """Applies a module's gradients to `weights`.

    These are the module's own, unless `place` moves them to shared memory. Then the module holds
    a private copy, which `pull` refreshes.
    """

    def __init__(
        self, spec: AdamSpec | RmspropSpec, module: nn.Module, place: Place = in_place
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

    @property
    def steps(self) -> int:
        return int(self._steps[0])

    def pull(self) -> None:
        self._parameters.values.copy_(self.weights)

    def next_step(self, rate: float) -> OptimizerStep:
        """Count a step, and return what `apply` needs for it. This is the host's part."""
        self._steps[0] = steps = self.steps + 1
        if steps % _SWEEP_EVERY == 0:
            for average in self._averages.values():
                average.masked_fill_(average.abs() < NEGLIGIBLE, 0.0)
        return rate, steps

    def apply(self, step: OptimizerStep) -> None:
        if isinstance(self._spec, AdamSpec):
            self._adam(self._spec, *step)
        else:
            self._rmsprop(self._spec, step[0])

    def gradient_norm(self) -> Scalar:
        return self.gradients.dot(self.gradients).sqrt()

    def shorten_gradients(self, norm: Scalar, limit: float) -> None:
        """Scale them by limit / norm, if that is below 1."""
        self.gradients.mul_(torch.where(norm > limit, limit / (norm + 1e-6), 1.0))

    def vectors(self) -> list[Tensor]:
        """All that `apply` changes."""
        return [self.weights, *self._averages.values()]

    def arrays(self) -> State:
        vectors = {"weights": self.weights, **self._averages}
        named = {name: self._parameters.by_name(vector) for name, vector in vectors.items()}
        return {**named, "constants": self._parameters.constants(), "steps": self._steps}

    def _adam(self, spec: AdamSpec, rate: Scalar, steps: Scalar) -> None:
        """w -= rate m / (sqrt(v) + eps), with both averages unbiased (Kingma and Ba, 2015)."""
        first, second = spec.betas
        mean = self._averages["mean"].lerp_(self.gradients, 1 - first)
        root = torch.sqrt(self._average_square(second) / (1 - second**steps)) + spec.eps
        self.weights.addcdiv_(mean * (rate / (1 - first**steps)), root, value=-1)

    def _rmsprop(self, spec: RmspropSpec, rate: Scalar) -> None:
        """w -= rate g / (sqrt(v) + eps), or in TensorFlow's form g / sqrt(v + eps)."""
        square = self._average_square(spec.alpha)
        root = (square + spec.eps).sqrt() if spec.name == "rmsprop_tf" else square.sqrt() + spec.eps
        self.weights.addcdiv_(self.gradients * rate, root, value=-1)

    def _average_square(self, decay: float) -> Tensor:
        """Returns a private copy, which no other A3C actor can overwrite meanwhile."""
        square = self._averages["square"].lerp(self.gradients.square(), 1 - decay)
        self._averages["square"].copy_(square)
        return square


def clip_gradients(
    optimizers: Sequence[Optimizer], limit: float | None, peers: Peers | None = None
) -> list[Scalar]:
    """Average the learners' gradients, and shorten their joint length to `limit`.

    Returns each part's norm from before it was shortened.
    """
    if peers:
        for each in optimizers:
            peers.average(each.gradients)
    norms = [each.gradient_norm() for each in optimizers]
    if limit is not None:
        total = sum(norm * norm for norm in norms) ** 0.5
        for each in optimizers:
            each.shorten_gradients(total, limit)
    return norms


def on_the_host(report: Report) -> dict[str, float]:
    """What an update has reported, unless that shows it to have diverged."""
    values = {name: float(value) for name, value in report.items()}
    check_losses(values.values())
    return values


def check_losses(values: Iterable[float]) -> None:
    if not math.isfinite(sum(values)):
        raise diverged("a loss or its gradient is")
