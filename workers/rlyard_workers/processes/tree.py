"""A job process and its descendants, none of which can outlive it or the supervisor."""

import os
import selectors
import signal
import socket
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from rlyard_workers.messages import Channel, Message, encode
from rlyard_workers.processes.family import temporary_folder
from rlyard_workers.processes.launcher import Launcher
from rlyard_workers.processes.output import Output
from rlyard_workers.processes.stacks import stacks_of

_GRACE_SECONDS = 15  # For a job that is interrupted to close its environments.
_TICK_SECONDS = 0.25


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """For one job process. A stray child that still writes there is no reason to fail its job."""
    return tempfile.TemporaryDirectory(prefix="rlyard-", ignore_cleanup_errors=True)


class Listener(Protocol):
    def on_message(self, message: Message) -> None: ...

    def on_tick(self) -> None:
        """Called a few times a second, at least."""


class ProcessTree:
    """A job process, in a session of its own, and whatever it starts."""

    def __init__(
        self,
        launcher: Launcher,
        scratch: Path,
        hardware: dict[str, str],
        own: dict[str, str],
        prelude: Sequence[str],
        while_starting: Callable[[], None],
    ) -> None:
        """`hardware` has the variables that share out the machine, and `own` the job's own.

        The linker, Python and many libraries read their variables once, as they load, so a job
        that has its own starts cold.
        """
        with ExitStack() as stack:
            ours, theirs = socket.socketpair()
            self._channel = Channel(stack.enter_context(ours))
            self._sender = stack.enter_context(ThreadPoolExecutor(1, "sender"))
            stack.callback(_hang_up, ours)
            self._output, printed = os.pipe()
            stack.callback(os.close, self._output)
            # A process that is killed deletes none of its temporary files, so they go with ours.
            (temporary := temporary_folder(scratch)).mkdir()
            variables = hardware | own | {"TMPDIR": str(temporary)}
            with theirs, os.fdopen(printed, "wb"):
                channel = theirs.fileno()
                self._job = launcher.launch(
                    variables, scratch, channel, printed, prelude, while_starting, cold=bool(own)
                )
            self._resources = stack.pop_all()

    def send(self, message: Message) -> None:
        """Returns at once, however large it is and whether or not the process reads.

        If the process has gone, the message is lost, and its exit status says why.
        """
        self._sender.submit(self._channel.socket.sendall, encode(message))

    def listen(self, listener: Listener, output: Output) -> int:
        """Until the process has exited, and all that it sent is handled. Returns its status."""

        def read_output() -> None:
            output.feed(_read_some(self._output))

        def read_messages() -> None:
            for message in self._channel.read():
                listener.on_message(message)

        with selectors.DefaultSelector() as sources:
            sources.register(self._output, selectors.EVENT_READ, read_output)
            sources.register(self._channel.socket, selectors.EVENT_READ, read_messages)
            while (status := self._job.poll()) is None:
                _read(sources, _TICK_SECONDS if len(sources.get_map()) == 2 else 0.01)
                listener.on_tick()
            for _ in range(100):  # Bounded, since a child that cannot be killed may print for ever.
                if not _read(sources, 0):
                    break
        output.end()
        return status

    def ask_to_stop(self) -> None:
        if self._job.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self._job.pid, signal.SIGTERM)

    def stacks(self, output: Output) -> str | None:
        """Where each of its Python processes is. They print it, so it goes to `output` too."""

        def read(seconds: float) -> bytes:
            data = os.read(self._output, 1 << 16) if printed.select(seconds) else b""
            output.feed(data)
            return data

        with selectors.DefaultSelector() as printed:
            printed.register(self._output, selectors.EVENT_READ)
            return stacks_of(self._job.family.members(), read)

    def kill(self, *, at_once: bool = False) -> None:
        """Interrupt the job, so that it closes its environments, and kill it after a grace.

        Returns without waiting, and any thread may call it.
        """
        self._job.kill(0 if at_once else _GRACE_SECONDS)

    def close(self) -> None:
        """Returns once all its processes have gone."""
        self.kill()
        with self._resources, selectors.DefaultSelector() as sources:
            # Unread, these would fill up, and hold the job back from closing.
            for source in (self._output, self._channel.socket.fileno()):
                sources.register(source, selectors.EVENT_READ, partial(_read_some, source))
            while self._job.poll() is None:
                _read(sources, 0.01)


def _hang_up(connection: socket.socket) -> None:
    """Ends a send that waits, even if a stray child of the job holds the other end open."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _read_some(descriptor: int) -> bytes:
    with suppress(ConnectionError):
        if data := os.read(descriptor, 1 << 16):
            return data
    raise EOFError


def _read(sources: selectors.BaseSelector, timeout: float) -> bool:
    ready = sources.select(timeout)
    for source, _ in ready:
        try:
            source.data()
        except EOFError:
            sources.unregister(source.fileobj)
    return bool(ready)
