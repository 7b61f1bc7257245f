"""Processes of our own: actors, learners, environments and the camera. A dead one is noticed."""

import ctypes
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pickle import PicklingError
from typing import Any

import numpy as np

from rlyard_core.arrays import Array, State
from rlyard_core.errors import TrainingError, fault_of, headline, reworded
from rlyard_core.files import pack, unpack
from rlyard_core.runtime.numerics import training_numerics
from rlyard_schemas.errors import Fault, FaultCode

_PATIENCE_SECONDS = 0.25
_EXIT_SECONDS = 2.0
_FAULT = "$fault"

# A child forked from us would inherit the locks of threads that it does not have. A fork server has
# none, and loads torch and the kernels once for all of them.
_PROCESSES: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
_PRELOADED = [__name__, "rlyard_core.accelerators.fused.preload"]


class SharedArrays:
    """The parent places its arrays here. A child attaches to them, in the same order."""

    def __init__(self) -> None:
        self._blocks: list[Any] = []
        self._attached = 0

    def place(self, initial: Array) -> Array:
        self._blocks.append(_PROCESSES.RawArray(ctypes.c_byte, initial.nbytes))
        shared = _view(self._blocks[-1], initial)
        shared[...] = initial
        return shared

    def attach(self, like: Array) -> Array:
        self._attached += 1
        return _view(self._blocks[self._attached - 1], like)


class _OrphanedError(BaseException):
    """The parent has closed its end of the pipe, or is gone."""


class Link:
    """A child's end of its pipe."""

    def __init__(self, pipe: "Connection[Any, Any]") -> None:
        self._pipe = pipe

    def send(self, message: State) -> None:
        try:
            self._pipe.send_bytes(pack(message))
        except OSError:
            raise _OrphanedError from None

    def receive(self) -> State:
        try:
            return unpack(self._pipe.recv_bytes())
        except (EOFError, OSError):
            raise _OrphanedError from None


class Child:
    """Runs `serve(link, *arguments)` with one thread, until its pipe is closed."""

    def __init__(self, who: str, serve: Callable[..., None], *arguments: Any) -> None:
        self.who = who
        self.pipe, theirs = _PROCESSES.Pipe()
        multiprocessing.set_forkserver_preload(_PRELOADED)
        everything = (serve, theirs, dict(os.environ), *arguments)
        self.process = _PROCESSES.Process(target=_run, args=everything, name=who)
        try:
            self.process.start()
        except (OSError, TypeError, PicklingError) as error:  # Such as a factory that holds a lock.
            message = f"{who} could not be started: {headline(error)}"
            raise TrainingError.of(FaultCode.EXCEPTION, message, traced=True) from error
        theirs.close()

    def send(self, message: State) -> None:
        with suppress(OSError):  # Receiving finds out why it is gone.
            self.pipe.send_bytes(pack(message))

    def has_news(self, seconds: float = 0) -> bool:
        # A child of its own may keep the pipe open after its death.
        return self.pipe.poll(seconds) or not self.process.is_alive()

    def receive(self) -> State:
        """Raises the child's own failure, or its death, as a TrainingError."""
        while not self.has_news(_PATIENCE_SECONDS):
            pass
        with suppress(EOFError, OSError):
            if self.pipe.poll():
                if _FAULT in (message := unpack(self.pipe.recv_bytes())):
                    raise reworded(TrainingError(Fault(**message[_FAULT])), before=f"{self.who}: ")
                return message
        self.process.join(_EXIT_SECONDS)
        raise TrainingError(Fault.of_dead_process(self.who, self.process.exitcode or 0))


def close_children(children: Sequence[Child]) -> None:
    """Give them a moment to close their environments."""
    for child in children:
        child.pipe.close()
    deadline = time.monotonic() + _EXIT_SECONDS
    for child in children:
        child.process.join(max(deadline - time.monotonic(), 0))
        child.process.kill()
        child.process.join()


def _view(block: Any, like: Array) -> Array:
    return np.frombuffer(block, like.dtype).reshape(like.shape)


def _run(
    serve: Callable[..., None],
    pipe: "Connection[Any, Any]",
    variables: dict[str, str],
    *arguments: Any,
) -> None:
    os.environ.update(variables)  # The server's are as old as it is.
    for request in (signal.SIGINT, signal.SIGTERM):  # The parent saves first, and then ends us.
        signal.signal(request, lambda *_: None)  # A simulator's process would inherit SIG_IGN.
    link = Link(pipe)
    with suppress(_OrphanedError):
        try:
            with training_numerics(threads=1):
                serve(link, *arguments)
        except Exception as error:
            link.send({_FAULT: fault_of(error).model_dump()})
    sys.stdout.flush()
    os._exit(0)  # Unloading torch takes a second that the parent would have to wait for.
