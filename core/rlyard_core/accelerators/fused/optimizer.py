"""The optimiser, compiled. It also serves jobs whose gradients come from autograd."""

import numpy as np
from torch import nn

from rlyard_core.accelerators.fused.compiler import bind
from rlyard_core.accelerators.fused.kernels import optimizers
from rlyard_core.accelerators.fused.kernels.optimizers import OptimizerState
from rlyard_core.accelerators.fused.networks import NOTHING
from rlyard_core.algorithms.optimizer import Optimizer, OptimizerStep
from rlyard_core.arrays import Place, in_place
from rlyard_schemas.spec.algorithms import AdamSpec, RmspropSpec

_RULES = {
    "adam": optimizers.ADAM,
    "rmsprop": optimizers.RMSPROP,
    "rmsprop_tf": optimizers.RMSPROP_TF,
}

NO_STEP = OptimizerState(
    NOTHING, NOTHING, NOTHING, NOTHING, np.zeros(0, np.int64), 0, 0.0, 0.0, 0.0
)


class FusedOptimizer(Optimizer):
    """Its kernel counts the step, and shortens the gradients as it reads them."""

    def __init__(
        self, spec: AdamSpec | RmspropSpec, module: nn.Module, place: Place = in_place
    ) -> None:
        super().__init__(spec, module, place)
        averages = {name: each.numpy() for name, each in self._averages.items()}
        decays = spec.betas if isinstance(spec, AdamSpec) else (0, spec.alpha)
        self.state = OptimizerState(
            self.weights.numpy(),
            self.gradients.numpy(),
            averages.get("mean", NOTHING),
            averages["square"],
            self._steps,
            _RULES[spec.name],
            float(decays[0]),
            float(decays[1]),
            float(spec.eps),
        )
        self._norm = bind(optimizers.gradient_norm, self.state)
        self._step = bind(optimizers.step, self.state)
        self._shortening_of = bind(optimizers.shortening_of)
        self._shortening = 1.0

    def next_step(self, rate: float) -> OptimizerStep:
        return rate, None

    def gradient_norm(self) -> float:
        return self._norm()

    def shorten_gradients(self, norm: float, limit: float) -> None:
        self._shortening = self._shortening_of(norm, limit)

    def apply(self, step: OptimizerStep) -> None:
        self._step(step[0], self._shortening)
        self._shortening = 1.0


def state_of(optimizer: Optimizer) -> OptimizerState:
    assert isinstance(optimizer, FusedOptimizer)
    return optimizer.state
