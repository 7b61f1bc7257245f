"""Acting as one captured graph."""

import numpy as np

from rlyard_core.algorithms.env_runner import EnvRunner
from rlyard_core.algorithms.learner import Setup
from rlyard_core.arrays import Array
from rlyard_core.networks.passes import ForwardPasses
from rlyard_core.policies.normalization import Normalizers


class GraphEnvRunner(EnvRunner):
    def __init__(self, setup: Setup, kernels: ForwardPasses, normalizers: Normalizers) -> None:
        super().__init__(setup, kernels, normalizers)
        rng = np.random.default_rng(0)
        noise = self._held_noise if self._held_noise.size else self._head.noise(rng, self.rows)
        example = setup.spaces.observations.random(rng, self.rows), noise
        self._act = setup.recorder.record(
            lambda *given: kernels.act_on_device(*given)[0], lambda: example
        )

    def act(self, observations: Array, noise: Array) -> Array:
        actions: Array = self._act(observations, noise)
        return actions
