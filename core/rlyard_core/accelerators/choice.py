"""Which accelerators a job gets. `rlyard_schemas.spec.support` lists what each supports."""

import logging
from typing import Any

from rlyard_core.accelerators.feature_reuse.kernels import FeatureReusingA2C
from rlyard_core.accelerators.graphs.capture import GraphRecorder
from rlyard_core.accelerators.graphs.env_runner import GraphEnvRunner
from rlyard_core.accelerators.graphs.replay import device_sampler
from rlyard_core.accelerators.graphs.sac import GraphSac
from rlyard_core.algorithms.backend import Backend, Recorder
from rlyard_core.algorithms.env_runner import EnvRunner
from rlyard_core.algorithms.on_policy.a2c import A2CKernels
from rlyard_core.algorithms.optimizer import Optimizer
from rlyard_core.algorithms.sac.kernels import SacKernels
from rlyard_core.algorithms.sac.replay.sampling import Sampler
from rlyard_core.errors import unsupported
from rlyard_core.spaces import Spaces
from rlyard_schemas.spec import support
from rlyard_schemas.spec.job import JobSpec

log = logging.getLogger(__name__)

EAGER = Backend()
CUDA_GRAPH = Backend(
    "cuda_graph",
    {
        Recorder: GraphRecorder,
        EnvRunner: GraphEnvRunner,
        SacKernels: GraphSac,
        Sampler: device_sampler,
    },
)


def choose_backend(
    spec: JobSpec, spaces: Spaces, device: str, has_fillers: bool = False
) -> Backend:
    """The device's own back end if it supports the job, and otherwise the definition."""
    if spec.resources.backend == EAGER.name:
        return EAGER
    name, supported = (
        ("fused", support.FUSED) if device == "cpu" else ("cuda_graph", support.CUDA_GRAPH)
    )
    tuned = _fused() if device == "cpu" else CUDA_GRAPH
    features = [*spaces.features, *([support.SpaceFeature.FILLERS] if has_fillers else [])]
    obstacle = supported.obstacle(spec, features)
    if tuned and not obstacle:
        return tuned
    reason = f"does not cover {obstacle}" if obstacle else "is switched off by NUMBA_DISABLE_JIT"
    if spec.resources.backend == name:
        raise unsupported(f"The {name} back end {reason}. Set resources.backend to auto.")
    log.warning("The %s back end %s, so this job uses eager.", name, reason)
    return _assisted_definition(spec, features, tuned)


def compile_kernels() -> None:
    """For any back end, since evaluations act through a kernel."""
    from rlyard_core.accelerators.fused import compiler

    compiler.compile_all()


def _fused() -> Backend | None:
    """Numba is imported only by a program that needs it."""
    from rlyard_core.accelerators.fused import backend, compiler

    return None if compiler.is_switched_off() else backend.FUSED


def _assisted_definition(
    spec: JobSpec, features: list[support.SpaceFeature], tuned: Backend | None
) -> Backend:
    """Autograd's gradients, with the smaller accelerators that support the job."""
    substitutes: dict[Any, Any] = {}
    optimizer = spec.algorithm.optimizer
    if tuned and not support.FUSED.obstacle(optimizer, prefix="algorithm.optimizer."):
        substitutes[Optimizer] = tuned.substitutes.get(Optimizer, Optimizer)
    has_shared_cnn = spec.network.shared and support.SpaceFeature.IMAGES in features
    if has_shared_cnn and not support.FEATURE_REUSE.obstacle(spec, features):
        substitutes[A2CKernels] = FeatureReusingA2C
    return Backend(substitutes=substitutes)
