"""What training and loading can raise."""

import traceback

import torch

from rlyard_schemas.errors import Fault, FaultCode

# What users' code can raise: a script that calls sys.exit, or argparse, is at fault too.
USER_FAULTS = (Exception, SystemExit)

# torch has a class only for its own GPU allocator's failure, and not the CPU's, CUDA's or cuBLAS's.
_FAILED_ALLOCATIONS = ("can't allocate memory", "CUDA error: out of memory", "_ALLOC_FAILED")


class TrainingError(Exception):
    """Training cannot go on. `fault` has a stable code and says why."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault

    @classmethod
    def of(cls, code: FaultCode, message: str, *, traced: bool = False) -> "TrainingError":
        """`traced` keeps the traceback of the exception that is being handled."""
        trace = traceback.format_exc() if traced else None
        return cls(Fault(code=code, message=message, traceback=trace))


class FormatError(ValueError):
    """A file is not a policy or checkpoint that this version can read."""


class ExportError(Exception):
    """A policy cannot be written as ONNX."""


def unsupported(message: str) -> TrainingError:
    return TrainingError.of(FaultCode.UNSUPPORTED_SPACE, message)


def diverged(what: str) -> TrainingError:
    return TrainingError.of(
        FaultCode.DIVERGED,
        f"Training diverged: {what} no longer finite. Lower algorithm.learning_rate, or set "
        "env.normalize_observations and env.normalize_rewards.",
    )


def headline(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def reworded(error: TrainingError, before: str = "", after: str = "") -> TrainingError:
    stop = "." if after and not error.fault.message.endswith((".", "?", "!")) else ""
    message = f"{before}{error.fault.message}{stop}{after}"
    return TrainingError(error.fault.model_copy(update={"message": message}))


def is_out_of_memory(error: BaseException) -> bool:
    is_named = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return is_named or any(sign in str(error) for sign in _FAILED_ALLOCATIONS)


def fault_of(error: Exception) -> Fault:
    if isinstance(error, TrainingError):
        return error.fault
    trace = "".join(traceback.format_exception(error))
    if is_out_of_memory(error):
        message = f"Out of memory; use a smaller network, batch or buffer. {headline(error)}"
        return Fault(code=FaultCode.OUT_OF_MEMORY, message=message, traceback=trace)
    return Fault(code=FaultCode.EXCEPTION, message=headline(error), traceback=trace)
