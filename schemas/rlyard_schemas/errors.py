"""Why a request is refused, and why a job fails."""

import signal
from collections.abc import Sequence
from enum import StrEnum
from http import HTTPStatus
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field


class RefusalCode(StrEnum):
    INVALID_SPEC = "invalid_spec"
    INVALID_REQUEST = "invalid_request"
    IDEMPOTENCY_KEY_REUSED = "idempotency_key_reused"
    TOO_LARGE = "too_large"
    QUEUE_FULL = "queue_full"
    RATE_LIMITED = "rate_limited"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "not_found"
    METHOD_NOT_ALLOWED = "method_not_allowed"
    WRONG_STATE = "wrong_state"
    DAMAGED = "damaged"
    EXPORT_FAILED = "export_failed"
    NOT_READY = "not_ready"
    NO_WORKER = "no_worker"
    UNAVAILABLE = "unavailable"
    DISK_FULL = "disk_full"
    INTERNAL = "internal"


_STATUS = {
    RefusalCode.INVALID_SPEC: 422,
    RefusalCode.INVALID_REQUEST: 422,
    RefusalCode.IDEMPOTENCY_KEY_REUSED: 422,
    RefusalCode.TOO_LARGE: 413,
    RefusalCode.QUEUE_FULL: 429,
    RefusalCode.RATE_LIMITED: 429,
    RefusalCode.UNAUTHENTICATED: 401,
    RefusalCode.FORBIDDEN: 403,
    RefusalCode.NOT_FOUND: 404,
    RefusalCode.METHOD_NOT_ALLOWED: 405,
    RefusalCode.WRONG_STATE: 409,
    RefusalCode.DAMAGED: 410,
    RefusalCode.EXPORT_FAILED: 409,
    RefusalCode.NOT_READY: 503,
    RefusalCode.NO_WORKER: 503,
    RefusalCode.UNAVAILABLE: 503,
    RefusalCode.DISK_FULL: 503,
    RefusalCode.INTERNAL: 500,
}


class FieldProblem(BaseModel):
    """What is wrong with one value."""

    pointer: str = Field(description="A JSON pointer into the body, or `/` and a parameter's name.")
    detail: str

    @classmethod
    def at(cls, path: Sequence[str | int], detail: str) -> "FieldProblem":
        parts = (str(part).replace("~", "~0").replace("/", "~1") for part in path)
        return cls(pointer="".join(f"/{part}" for part in parts), detail=detail)

    def __str__(self) -> str:
        parts = self.pointer.split("/")[1:]
        path = ".".join(parts).replace("~1", "/").replace("~0", "~")
        return f"{path}: {self.detail}" if path else self.detail


class Problem(BaseModel):
    """An error response, as RFC 9457 defines it."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description=f"Stable. One of: {', '.join(RefusalCode)}.")
    detail: str
    errors: list[FieldProblem] = []

    @classmethod
    def of(cls, refusal: "RefusalError") -> "Problem":
        status = HTTPStatus(_STATUS[refusal.code])
        return cls(
            title=status.phrase,
            status=status,
            code=refusal.code,
            detail=refusal.detail,
            errors=refusal.errors,
        )


class RefusalError(Exception):
    """A request that cannot be carried out. Each protocol words it in its own way."""

    def __init__(
        self,
        code: RefusalCode,
        detail: str,
        errors: Sequence[FieldProblem] = (),
        retry_after: int | None = None,
    ) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.errors = list(errors)
        self.retry_after = retry_after


class SpecError(RefusalError, ValueError):
    """A job spec that is not valid."""

    def __init__(self, *errors: FieldProblem) -> None:
        super().__init__(RefusalCode.INVALID_SPEC, "; ".join(map(str, errors)), errors)


def invalid_request(*errors: FieldProblem) -> RefusalError:
    return RefusalError(RefusalCode.INVALID_REQUEST, "; ".join(map(str, errors)), errors)


def invalid_parameter(name: str, detail: str) -> RefusalError:
    return invalid_request(FieldProblem.at([name], detail))


class FaultCode(StrEnum):
    # Faults of the job. Another attempt would meet them again, so the job fails at once.
    UNKNOWN_ENV = "unknown_env"
    MISSING_EXTRA = "missing_extra"
    BAD_BUNDLE = "bad_bundle"
    INSTALL_FAILED = "install_failed"
    UNSUPPORTED_SPACE = "unsupported_space"
    UNFIT_CHECKPOINT = "unfit_checkpoint"
    NO_DEVICE = "no_device"
    ENV_ERROR = "env_error"
    BAD_NETWORK = "bad_network"
    DIVERGED = "diverged"
    OUT_OF_MEMORY = "out_of_memory"
    CRASHED = "crashed"
    EXCEPTION = "exception"
    # Faults of the machine. The job resumes from its last checkpoint, up to `max_retries` times.
    KILLED = "killed"
    STALLED = "stalled"
    LEASE_EXPIRED = "lease_expired"
    WORKER_ERROR = "worker_error"
    # Of one policy in one scenario of an evaluation.
    UNFIT_POLICY = "unfit_policy"
    CONTROLLER_ERROR = "controller_error"
    # Of a sound policy that ONNX cannot express.
    EXPORT_FAILED = "export_failed"
    # Of a study, or of one of its seeds.
    NO_SCORE = "no_score"


MACHINE_FAULTS = frozenset(
    {FaultCode.KILLED, FaultCode.STALLED, FaultCode.LEASE_EXPIRED, FaultCode.WORKER_ERROR}
)


def storable(text: str) -> str:
    """Replace what a database or JSON would refuse: null characters and lone surrogates."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def _abridged(text: str) -> str:
    if len(text) > 2 * _KEPT_AT_EACH_END:
        text = f"{text[:_KEPT_AT_EACH_END]} [...] {text[-_KEPT_AT_EACH_END + 7 :]}"
    return storable(text)


_KEPT_AT_EACH_END = 8000
_Quoted = Annotated[str, AfterValidator(_abridged)]


class Fault(BaseModel):
    """What ended a job, a study or one of its seeds."""

    code: str = Field(description=f"Stable. One of: {', '.join(FaultCode)}.")
    message: _Quoted
    traceback: _Quoted | None = None

    @classmethod
    def of_dead_process(cls, who: str, status: int) -> "Fault":
        """Explain an exit status, which is negative when a signal ended the process."""
        if status >= 0:
            message = f"{who} exited with status {status} before its work was done."
            return cls(code=FaultCode.CRASHED, message=message)
        name = {known.value: known.name for known in signal.Signals}.get(
            -status, f"signal {-status}"
        )
        if name in ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT"):
            hint = ", perhaps for lack of memory" if name == "SIGKILL" else ""
            return cls(code=FaultCode.KILLED, message=f"{who} was killed by {name}{hint}.")
        return cls(code=FaultCode.CRASHED, message=f"{who} crashed with {name}.")
