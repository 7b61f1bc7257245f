"""`env.step_timeout_seconds`, as the process of an environment keeps it.

faulthandler's own thread writes the stack and ends the process, even while native code holds the
interpreter's lock.
"""

import faulthandler
from collections.abc import Callable
from typing import IO, Any

RESET_FACTOR = 10


def limit_calls(target: Any, seconds: float, stack_file: IO[bytes]) -> None:
    """Give its `step` and `reset` time limits. The first reset has none: it may start a solver."""

    def limited(call: Callable[..., Any], limit: float, is_exempt: bool) -> Callable[..., Any]:
        def call_in_time(*arguments: Any) -> Any:
            nonlocal is_exempt
            if not is_exempt:
                faulthandler.dump_traceback_later(limit, exit=True, file=stack_file)
            is_exempt = False
            try:
                return call(*arguments)
            finally:
                faulthandler.cancel_dump_traceback_later()

        return call_in_time

    target.step = limited(target.step, seconds, is_exempt=False)
    target.reset = limited(target.reset, RESET_FACTOR * seconds, is_exempt=True)
