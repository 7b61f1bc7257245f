"""SAC's temperature: the price of entropy."""

import math

import torch
from torch import nn

from rlyard_core.algorithms.backend import Backend
from rlyard_core.algorithms.optimizer import Optimizer
from rlyard_core.arrays import State
from rlyard_core.runtime.peers import Peers
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.algorithms import SACSpec


class FixedTemperature:
    def __init__(self, value: float) -> None:
        self.value = value

    def learn(self, entropy: float, entropy_share: float, rate: float) -> dict[str, float]:
        return {}

    def arrays(self) -> State:
        return {}


class LearnedTemperature:
    """Descends log(alpha) (H - target), so alpha rises while entropy is below its target."""

    def __init__(self, settings: SACSpec, backend: Backend, peers: Peers) -> None:
        self._peers = peers
        self._target = float(settings.target_entropy)
        parameters = nn.ParameterDict(
            {"log_alpha": nn.Parameter(torch.full((1,), math.log(settings.initial_alpha)))}
        )
        self._optimizer = backend.make(Optimizer, settings.optimizer, parameters)
        self._log_alpha = self._optimizer.weights.numpy()  # Quicker to read and write than torch's.
        self._gradient = self._optimizer.gradients.numpy()

    @property
    def value(self) -> float:
        return math.exp(self._log_alpha.item())

    def learn(self, entropy: float, entropy_share: float, rate: float) -> dict[str, float]:
        excess = entropy - self._target * entropy_share
        loss = self._log_alpha.item() * excess
        self._gradient[0] = excess
        self._peers.average(self._optimizer.gradients)
        self._optimizer.apply(self._optimizer.next_step(rate))
        return {Metric.TEMPERATURE_LOSS: loss}

    def arrays(self) -> State:
        return self._optimizer.arrays()
