"""Ways to act, differentiate and optimise. `eager` is the definition; the others must equal it."""

from collections.abc import Callable
from typing import NamedTuple

from rlyard_core.backends.eager.actor_critic import EagerActorCritic
from rlyard_core.backends.eager.optimizers import EagerOptimizer
from rlyard_core.backends.eager.sac import EagerSac
from rlyard_core.backends.fused.actor_critic import FusedActorCritic
from rlyard_core.backends.fused.optimizers import FusedOptimizer
from rlyard_core.backends.fused.sac import FusedSac
from rlyard_core.backends.protocols import (
    ActorCriticKernels,
    OptimizerKernels,
    OptimizerVectors,
    SacKernels,
)
from rlyard_core.networks.actors import ActorCritic, SoftActorCritic
from rlyard_schemas.spec.job import JobSpec


class Backend(NamedTuple):
    name: str
    actor_critic: Callable[[ActorCritic], ActorCriticKernels]
    sac: Callable[[SoftActorCritic], SacKernels]
    optimizer: Callable[[OptimizerVectors], OptimizerKernels]


EAGER = Backend("eager", EagerActorCritic, EagerSac, EagerOptimizer)
FUSED = Backend("fused", FusedActorCritic, FusedSac, FusedOptimizer)


def choose_backend(spec: JobSpec) -> Backend:
    resources = spec.resources
    return EAGER if resources.backend == "eager" or resources.device == "cuda" else FUSED
