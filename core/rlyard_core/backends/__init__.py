"""Ways to act and to compute gradients. `eager` is the definition; the others must equal it."""

from collections.abc import Callable
from typing import NamedTuple

from rlyard_core.backends.eager.actor_critic import EagerActorCritic
from rlyard_core.backends.eager.sac import EagerSac
from rlyard_core.backends.fused.actor_critic import FusedActorCritic
from rlyard_core.backends.fused.sac import FusedSac
from rlyard_core.backends.protocols import ActorCriticKernels, SacKernels
from rlyard_core.networks.actors import ActorCritic, SoftActorCritic
from rlyard_schemas.spec.job import JobSpec


class Backend(NamedTuple):
    name: str
    actor_critic: Callable[[ActorCritic], ActorCriticKernels]
    sac: Callable[[SoftActorCritic], SacKernels]


EAGER = Backend("eager", EagerActorCritic, EagerSac)
FUSED = Backend("fused", FusedActorCritic, FusedSac)


def choose_backend(spec: JobSpec) -> Backend:
    return EAGER if spec.resources.backend == "eager" else FUSED
