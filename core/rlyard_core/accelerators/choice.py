"""Which accelerators a job gets. `rlyard_schemas.spec.support` lists what each supports."""

from rlyard_core.accelerators.feature_reuse.kernels import FeatureReusingA2C
from rlyard_core.accelerators.fused.actor_critic import FusedA2C, FusedPPO
from rlyard_core.accelerators.fused.optimizer import FusedOptimizer
from rlyard_core.accelerators.fused.sac import fused_sac
from rlyard_core.accelerators.graphs.capture import GraphRecorder
from rlyard_core.accelerators.graphs.env_runner import GraphEnvRunner
from rlyard_core.accelerators.graphs.replay import device_sampler
from rlyard_core.accelerators.graphs.sac import GraphSac
from rlyard_core.algorithms.backend import Backend, Recorder
from rlyard_core.algorithms.env_runner import EnvRunner
from rlyard_core.algorithms.on_policy.a2c import A2CKernels
from rlyard_core.algorithms.on_policy.ppo import PPOKernels
from rlyard_core.algorithms.optimizer import Optimizer
from rlyard_core.algorithms.sac.kernels import SacKernels
from rlyard_core.algorithms.sac.replay.sampling import Sampler
from rlyard_core.errors import unsupported
from rlyard_core.spaces import Spaces
from rlyard_schemas.spec import support
from rlyard_schemas.spec.job import JobSpec

EAGER = Backend()
FUSED = Backend(
    "fused",
    {A2CKernels: FusedA2C, PPOKernels: FusedPPO, SacKernels: fused_sac, Optimizer: FusedOptimizer},
)
CUDA_GRAPH = Backend(
    "cuda_graph",
    {
        Recorder: GraphRecorder,
        EnvRunner: GraphEnvRunner,
        SacKernels: GraphSac,
        Sampler: device_sampler,
    },
)


def choose_backend(spec: JobSpec, spaces: Spaces, device: str) -> Backend:
    """The device's own back end if it supports the job, and otherwise the definition."""
    if spec.resources.backend == EAGER.name:
        return EAGER
    tuned, supported = (
        (FUSED, support.FUSED) if device == "cpu" else (CUDA_GRAPH, support.CUDA_GRAPH)
    )
    if not (obstacle := supported.obstacle(spec, spaces.features)):
        return tuned
    if spec.resources.backend == tuned.name:
        raise unsupported(
            f"The {tuned.name} back end does not cover {obstacle}. Set resources.backend to auto."
        )
    return _assisted_definition(spec, spaces, device)


def _assisted_definition(spec: JobSpec, spaces: Spaces, device: str) -> Backend:
    """Autograd's gradients, with the smaller accelerators that support the job."""
    substitutes: dict[type, type] = {}
    optimizer = spec.algorithm.optimizer
    if device == "cpu" and not support.FUSED.obstacle(optimizer, prefix="algorithm.optimizer."):
        substitutes[Optimizer] = FusedOptimizer
    has_shared_cnn = spec.network.shared and spaces.observations.images
    if has_shared_cnn and not support.FEATURE_REUSE.obstacle(spec, spaces.features):
        substitutes[A2CKernels] = FeatureReusingA2C
    return Backend(substitutes=substitutes)
