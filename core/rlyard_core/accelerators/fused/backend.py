"""What `fused` puts in the place of each part of the definition.

A lone learner makes a round of updates in one call. Several must average their gradients before
each step, so they keep the definition's loop, and take only the kernels.
"""

from rlyard_core.accelerators.fused.gradients import FusedA2CKernels, FusedPPOKernels
from rlyard_core.accelerators.fused.on_policy import FusedA2C, FusedPPO
from rlyard_core.accelerators.fused.optimizer import FusedOptimizer
from rlyard_core.accelerators.fused.rollout import FusedCollector, FusedEstimator
from rlyard_core.accelerators.fused.sac import FusedSAC, FusedSacKernels
from rlyard_core.algorithms.backend import Backend
from rlyard_core.algorithms.on_policy.a2c import A2C, A2CKernels
from rlyard_core.algorithms.on_policy.advantages import AdvantageEstimator
from rlyard_core.algorithms.on_policy.ppo import PPO, PPOKernels
from rlyard_core.algorithms.on_policy.rollout import RolloutCollector
from rlyard_core.algorithms.optimizer import Optimizer
from rlyard_core.algorithms.sac.kernels import SacKernels
from rlyard_core.algorithms.sac.learner import SAC

FUSED = Backend(
    "fused",
    {
        A2C: FusedA2C,
        PPO: FusedPPO,
        SAC: FusedSAC,
        A2CKernels: FusedA2CKernels,
        PPOKernels: FusedPPOKernels,
        SacKernels: FusedSacKernels,
        Optimizer: FusedOptimizer,
        RolloutCollector: FusedCollector,
        AdvantageEstimator: FusedEstimator,
    },
)
