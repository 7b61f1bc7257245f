"""Asking a hung job's processes where they are.

Each of ours has `faulthandler` print its Python stacks at SIGURG, which works even while native
code holds the GIL. Other programs ignore that signal.
"""

import re
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

_ALL_SECONDS, _ANSWER_SECONDS, _QUIET_SECONDS = 10.0, 2.0, 0.1
# Without threads' ids, so that processes that wait in the same place give the same text.
_STACK_LINE = re.compile(r'\(most recent call first\):$|  File ".*", line .* in .*$', re.MULTILINE)

Read = Callable[[float], bytes]


def stacks_of(processes: Iterable[psutil.Process], read: Read) -> str | None:
    """`read(seconds)` waits for what they print. They share a pipe, so each is asked in turn."""
    deadline = time.monotonic() + _ALL_SECONDS
    names: dict[str, list[str]] = {}
    for process in processes:
        with suppress(psutil.Error):
            if time.monotonic() < deadline and _may_answer(process):
                name = f"{process.name()} {process.pid}"
                process.send_signal(signal.SIGURG)
                if stack := _read_stack(read):
                    names.setdefault(stack, []).append(name)
    return "\n\n".join(f"{', '.join(each)}:\n{stack}" for stack, each in names.items()) or None


def _may_answer(process: psutil.Process) -> bool:
    """Linux tells which signals a process catches."""
    with suppress(OSError):
        status = Path(f"/proc/{process.pid}/status").read_bytes()
        if caught := re.search(rb"SigCgt:\s*(\w+)", status):
            return bool(int(caught[1], 16) >> (signal.SIGURG - 1) & 1)
    return True


def _read_stack(read: Read) -> str:
    deadline, printed = time.monotonic() + _ANSWER_SECONDS, b""
    while time.monotonic() < deadline:
        printed += (more := read(_QUIET_SECONDS))
        if not more and b'  File "' in printed:
            break
    lines = _STACK_LINE.findall(printed.decode(errors="replace"))
    return "\n".join(f"Thread {line}" if line.startswith("(") else line for line in lines)
