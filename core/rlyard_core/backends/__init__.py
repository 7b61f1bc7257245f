"""Ways to act, differentiate and optimise. `eager` is the definition; the others must equal it."""

from collections.abc import Callable
from typing import NamedTuple

from rlyard_core.backends.eager.actor_critic import EagerActorCritic
from rlyard_core.backends.eager.optimizers import EagerOptimizer
from rlyard_core.backends.eager.precision import Precision
from rlyard_core.backends.eager.sac import EagerSac
from rlyard_core.backends.fused.actor_critic import FusedActorCritic
from rlyard_core.backends.fused.optimizers import FusedOptimizer
from rlyard_core.backends.fused.sac import FusedDiscreteSac, FusedSac
from rlyard_core.backends.protocols import (
    ActorCriticKernels,
    OptimizerKernels,
    OptimizerVectors,
    SacKernels,
)
from rlyard_core.errors import unsupported
from rlyard_core.networks.actors import ActorCritic, SoftActorCritic
from rlyard_core.networks.heads import CategoricalHead
from rlyard_core.spaces import Spaces
from rlyard_schemas.spec.combinations import beyond_fused
from rlyard_schemas.spec.job import JobSpec


class Backend(NamedTuple):
    name: str
    actor_critic: Callable[[ActorCritic, Precision], ActorCriticKernels]
    sac: Callable[[SoftActorCritic, Precision], SacKernels]
    optimizer: Callable[[OptimizerVectors], OptimizerKernels]


def _fused_sac(networks: SoftActorCritic, _: Precision) -> SacKernels:
    is_discrete = isinstance(networks.actor.head, CategoricalHead)
    return FusedDiscreteSac(networks) if is_discrete else FusedSac(networks)


EAGER = Backend("eager", EagerActorCritic, EagerSac, EagerOptimizer)
FUSED = Backend("fused", lambda nets, _: FusedActorCritic(nets), _fused_sac, FusedOptimizer)


def choose_backend(spec: JobSpec, spaces: Spaces, device: str) -> Backend:
    obstacles = {
        "images": spaces.observations.images,
        "action masks": spaces.masks,
        "several choices in one action": spaces.actions.choices and not spaces.actions.is_index,
    }
    obstacle = beyond_fused(spec) or next(
        (name for name, is_met in obstacles.items() if is_met), None
    )
    if obstacle and spec.resources.backend == "fused":
        raise unsupported(
            f"The fused back end does not cover {obstacle}. Set resources.backend to auto."
        )
    return EAGER if obstacle or spec.resources.backend == "eager" or device != "cpu" else FUSED
