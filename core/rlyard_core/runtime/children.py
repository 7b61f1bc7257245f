"""Processes of our own: actors, learners, environments and the camera. A dead one is noticed."""

import ctypes
import faulthandler
import logging
import multiprocessing
import os
import pickle
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any

import numpy as np

from rlyard_core.arrays import Array
from rlyard_core.errors import TrainingError, fault_of, headline, reworded
from rlyard_core.runtime.numerics import training_numerics
from rlyard_core.runtime.orphans import OrphanedError, interrupt_when_orphaned, uninterrupted
from rlyard_schemas.errors import Fault, FaultCode

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 0.25
_EXIT_SECONDS = 2.0
_CLOSING_SECONDS = 25.0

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


class DeadChildError(TrainingError):
    """A child has ended without saying why."""


class Link:
    """A child's end of its pipe."""

    def __init__(self, pipe: "Connection[Any, Any]") -> None:
        self._pipe = pipe

    def send(self, message: Any) -> None:
        try:
            self._pipe.send_bytes(pickle.dumps(message))
        except OSError:
            raise OrphanedError from None

    def receive(self) -> Any:
        try:
            return pickle.loads(self._pipe.recv_bytes())
        except (EOFError, OSError):
            raise OrphanedError from None


class Child:
    """Runs `serve(link, *arguments)` with one thread, until its pipe is closed.

    With `needs_main` it first imports the main script, which must therefore have a guard.
    """

    def __init__(
        self, who: str, serve: Callable[..., None], *arguments: Any, needs_main: bool = True
    ) -> None:
        self.who = who
        self.pipe, theirs = _PROCESSES.Pipe()
        self._poller = select.poll()  # The pipe's own `poll` builds a selector at every call.
        self._poller.register(self.pipe, select.POLLIN)
        multiprocessing.set_forkserver_preload(_PRELOADED)
        everything = (serve, theirs, dict(os.environ), *arguments)
        self.process = _PROCESSES.Process(target=_run, args=everything, name=who)
        try:
            with nullcontext() if needs_main else _hiding_main():
                self.process.start()
        except (OSError, TypeError, pickle.PicklingError) as error:  # A factory may hold a lock.
            message = f"{who} could not be started: {headline(error)}"
            raise TrainingError.of(FaultCode.EXCEPTION, message, traced=True) from error
        theirs.close()

    def send(self, message: Any) -> None:
        with suppress(OSError):  # Receiving finds out why it is gone.
            self.pipe.send_bytes(pickle.dumps(message))

    def has_news(self, seconds: float = 0) -> bool:
        # A child of its own may keep the pipe open after its death.
        return bool(self._poller.poll(1000 * seconds)) or not self.process.is_alive()

    def receive(self) -> Any:
        """Raises the child's own failure, or its death, as a TrainingError."""
        while not self.has_news(_PATIENCE_SECONDS):
            pass
        with suppress(EOFError, OSError):
            if self._poller.poll(0):
                if isinstance(message := pickle.loads(self.pipe.recv_bytes()), Fault):
                    raise reworded(TrainingError(message), before=f"{self.who}: ")
                return message
        self.process.join(_EXIT_SECONDS)
        raise DeadChildError(Fault.of_dead_process(self.who, self.process.exitcode or 0))


@uninterrupted()
def close_children(children: Sequence[Child], are_stuck: bool = False) -> None:
    """Interrupt whatever they are doing, and give them a while to close their environments."""
    for child in children:
        child.pipe.close()
    seconds = _EXIT_SECONDS if are_stuck else _CLOSING_SECONDS
    deadline = time.monotonic() + seconds
    for child in children:
        child.process.join(max(deadline - time.monotonic(), 0))
        if child.process.is_alive():
            log.warning("%s had not closed after %g s, and was killed.", child.who, seconds)
        child.process.kill()
        child.process.join()


@contextmanager
def _hiding_main() -> Iterator[None]:
    """multiprocessing has a child run the file of whichever module is `__main__` at its start."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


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
    faulthandler.register(signal.SIGURG)  # With which a worker asks where a stalled job is.
    link = Link(pipe)
    with suppress(OrphanedError):
        try:
            interrupt_when_orphaned(pipe.fileno())
            with training_numerics(threads=1):
                serve(link, *arguments)
        except Exception as error:
            link.send(fault_of(error))
    with uninterrupted():
        sys.stdout.flush()
        os._exit(0)  # Unloading torch takes a second that the parent would have to wait for.
