"""The kinds of processor that kernels are compiled for."""

import platform
from typing import Any, NamedTuple

import llvmlite.binding
import numba
from numba.core.codegen import get_host_cpu_features

_X86_64_V3 = (
    *("avx", "avx2", "bmi", "bmi2", "cx16", "f16c", "fma", "lzcnt", "movbe", "popcnt", "sahf"),
    *("sse3", "sse4.1", "sse4.2", "ssse3", "xsave"),
)


class Processor(NamedTuple):
    """A compiler's target, in LLVM's names."""

    name: str
    features: str

    def as_variables(self) -> dict[str, str]:
        """These make a new process's Numba compile for it."""
        return {"NUMBA_CPU_NAME": self.name, "NUMBA_CPU_FEATURES": self.features}


def native() -> Processor:
    """What this process compiles for: its own processor, unless Numba was told otherwise."""
    config: Any = numba.config
    return Processor(
        config.CPU_NAME or llvmlite.binding.get_host_cpu_name(),
        get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES,
    )


def portable() -> Processor:
    """What most processors of this architecture can run. On x86-64, that is those with AVX2."""
    return Processor("x86-64-v3" if platform.machine() == "x86_64" else "generic", "")


def runnable() -> list[Processor]:
    """Those whose code this process may run, the quickest first."""
    own = native()
    needed = _X86_64_V3 if platform.machine() == "x86_64" else ()
    has_all = {f"+{each}" for each in needed} <= set(own.features.split(","))
    return [own, portable()] if has_all else [own]
