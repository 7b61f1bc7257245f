"""`env.step_timeout_seconds`, as the process of an environment keeps it.

An alarm breaks into the call, so that the copy can still be closed. If native code does not let
it, faulthandler's own thread writes the stack and ends the process a moment later.
"""

import faulthandler
import signal
import traceback
from collections.abc import Callable
from typing import IO, Any

from rlyard_core.envs.restarts import survivable
from rlyard_core.errors import TrainingError
from rlyard_schemas.errors import Fault, FaultCode
from rlyard_schemas.spec.job import EnvSpec

_RESET_FACTOR = 10
_MOST_GRACE_SECONDS = 1.0


class _LateError(BaseException):
    """Not an Exception, which a simulator that retries would catch."""


def hang(spec: EnvSpec, stack: str) -> TrainingError:
    message = (
        f"It hung: a step took over env.step_timeout_seconds, {spec.step_timeout_seconds:g}, or a "
        f"reset {_RESET_FACTOR} times that."
    )
    fault = Fault(code=FaultCode.ENV_ERROR, message=message, traceback=stack)
    return survivable(TrainingError(fault), spec)


def limit_calls(target: Any, spec: EnvSpec, stack_file: IO[bytes]) -> None:
    """Give its `step` and `reset` time limits. The first reset has none: it may start a solver."""

    def limited(call: Callable[..., Any], limit: float, is_exempt: bool) -> Callable[..., Any]:
        latest = limit + min(limit, _MOST_GRACE_SECONDS)

        def call_in_time(*arguments: Any) -> Any:
            nonlocal is_exempt
            if is_exempt:
                is_exempt = False
                return call(*arguments)
            faulthandler.dump_traceback_later(latest, exit=True, file=stack_file)
            try:
                try:
                    signal.setitimer(signal.ITIMER_REAL, limit)
                    return call(*arguments)
                finally:
                    signal.setitimer(signal.ITIMER_REAL, 0)
            except _LateError:
                raise hang(spec, traceback.format_exc()) from None
            finally:
                faulthandler.cancel_dump_traceback_later()

        return call_in_time

    if seconds := spec.step_timeout_seconds:
        signal.signal(signal.SIGALRM, _break_in)
        target.step = limited(target.step, seconds, is_exempt=False)
        target.reset = limited(target.reset, _RESET_FACTOR * seconds, is_exempt=True)


def _break_in(*_: object) -> None:
    raise _LateError
