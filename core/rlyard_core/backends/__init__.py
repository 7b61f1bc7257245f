"""Ways to act, differentiate and optimise. `eager` is the definition; the others must equal it."""

from collections.abc import Callable
from typing import NamedTuple

from rlyard_core.backends.eager.actor_critic import EagerActorCritic
from rlyard_core.backends.eager.optimizers import EagerOptimizer
from rlyard_core.backends.eager.precision import Precision
from rlyard_core.backends.eager.retaining import RetainingActorCritic
from rlyard_core.backends.eager.sac import EagerSac
from rlyard_core.backends.fused.actor_critic import FusedActorCritic
from rlyard_core.backends.fused.optimizers import FusedOptimizer
from rlyard_core.backends.fused.sac import FusedDiscreteSac, FusedSac
from rlyard_core.backends.graphs.capture import GraphRecorder, Recorder
from rlyard_core.backends.graphs.kernels import GraphActorCritic, GraphSac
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
from rlyard_schemas.spec.combinations import beyond_cuda_graph, beyond_fused
from rlyard_schemas.spec.job import JobSpec


class Backend(NamedTuple):
    name: str
    actor_critic: Callable[[ActorCritic, Precision], ActorCriticKernels]
    sac: Callable[[SoftActorCritic, Precision], SacKernels]
    optimizer: Callable[[OptimizerVectors], OptimizerKernels]
    recorder: Callable[[str], Recorder] = lambda device: Recorder()


def _fused_sac(networks: SoftActorCritic, _: Precision) -> SacKernels:
    is_discrete = isinstance(networks.actor.head, CategoricalHead)
    return FusedDiscreteSac(networks) if is_discrete else FusedSac(networks)


EAGER = Backend("eager", EagerActorCritic, EagerSac, EagerOptimizer)
FUSED = Backend("fused", lambda nets, _: FusedActorCritic(nets), _fused_sac, FusedOptimizer)
CUDA_GRAPH = Backend("cuda_graph", GraphActorCritic, GraphSac, EagerOptimizer, GraphRecorder)


def choose_backend(spec: JobSpec, spaces: Spaces, device: str) -> Backend:
    """The tuned back end of the device, if it covers the job."""
    features: dict[str, object]
    if device == "cpu":
        tuned, obstacle = FUSED, beyond_fused(spec)
        features = {
            "images": spaces.observations.images,
            "action masks": spaces.masks,
            "several choices in one action": spaces.actions.choices and not spaces.actions.is_index,
        }
    else:
        tuned, obstacle = CUDA_GRAPH, beyond_cuda_graph(spec)
        features = {"several agents": spaces.agents}
    obstacle = obstacle or next((name for name, is_used in features.items() if is_used), None)
    if obstacle and spec.resources.backend == tuned.name:
        raise unsupported(
            f"The {tuned.name} back end does not cover {obstacle}. Set resources.backend to auto."
        )
    if spec.resources.backend == "eager":
        return EAGER
    if not obstacle:
        return tuned
    backend = EAGER._replace(optimizer=FusedOptimizer) if device == "cpu" else EAGER
    can_retain = spec.network.shared and not (spec.network.recurrent or spaces.agents)
    if can_retain and spaces.observations.images:
        return backend._replace(actor_critic=RetainingActorCritic)
    return backend
