"""What the arithmetic and the size of a run depend on, outside its spec."""

import logging
import platform
import re
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import torch

from rlyard_core.errors import TrainingError, headline
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.spec.job import JobSpec

log = logging.getLogger(__name__)


def versions() -> dict[str, str]:
    used = [
        name for name in ("torch", "numpy", "gymnasium", "mujoco", "ale_py") if name in sys.modules
    ]
    return {
        "python": platform.python_version(),
        "rlyard": version("rlyard"),
        **{name: str(sys.modules[name].__version__) for name in used},
    }


def processor(device: str) -> str:
    """Maths libraries choose their kernels, and so their rounding, by the processor."""
    name = platform.processor()
    with suppress(OSError):
        info = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
        name = " ".join(
            re.findall(r"^(?:vendor_id|cpu family|model|CPU part)\s*: (.*)", info, re.M)
        )
    gpu = f", {torch.cuda.get_device_name()}" if device == "cuda" else ""
    return f"{platform.machine()} {name} {torch.backends.cpu.get_cpu_capability()}{gpu}"


@cache
def mkl_is_quickest() -> bool:
    """torch's MKL multiplies faster than OpenBLAS on Intel's processors, but not on AMD's.

    Timing them instead would let a resumed job choose, and so round, differently.
    """
    return torch.backends.mkl.is_available() and "GenuineIntel" in processor("cpu")


def may_use_gpu(spec: JobSpec) -> bool:
    resources = spec.resources
    is_barred = resources.device == "cpu" or resources.backend == "fused"
    return not is_barred and torch.cuda.device_count() >= resources.learners


def choose_device(spec: JobSpec, has_images: bool) -> str:
    """On-policy updates are small, and quicker on the CPU unless there is a CNN."""
    resources, name = spec.resources, spec.algorithm.name
    gains = (name == "sac" or (name != "a3c" and has_images)) and resources.backend != "fused"
    if resources.device == "cpu" or (resources.device == "auto" and not gains):
        return "cpu"
    if not (obstacle := why_no_gpus(resources.learners)):
        return "cuda"
    if resources.device == "cuda":
        message = f"resources.device is cuda, but {obstacle}. Use auto or cpu."
        raise TrainingError.of(FaultCode.NO_DEVICE, message)
    if torch.cuda.device_count():
        log.warning("Training on the CPU, since %s.", obstacle)
    return "cpu"


def why_no_gpus(learners: int) -> str | None:
    """torch also counts a GPU whose driver or design is too old for it, so one is tried."""
    if not (found := torch.cuda.device_count()):
        return "torch finds no GPU here"
    if found < learners:
        return f"{learners} learners need a GPU each, and torch finds {found}"
    try:
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        return f"torch cannot use the GPU ({headline(error).splitlines()[0]})"
    return None
