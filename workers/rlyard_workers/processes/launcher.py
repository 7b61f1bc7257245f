"""Starting a job process under a keeper: forked from a template if possible, or cold."""

import json
import select
import signal
import site
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from rlyard_workers.processes.environment import PYTHON, environment, hardware_variables
from rlyard_workers.processes.family import Family

_JOB = ("rlyard_workers.job_process",)
_KEEPER = "rlyard_workers.job_process.keeper"
_TEMPLATE = "rlyard_workers.job_process.template"
_TICK_SECONDS = 0.1


class JobProcess:
    """A job process as its keeper reports it. Once it has a status, its descendants have gone."""

    def __init__(
        self, line: socket.socket, scratch: Path, keeper: subprocess.Popen[bytes] | None = None
    ) -> None:
        """`keeper` is given if it is our own child."""
        self._line, self._keeper = line, keeper
        self._lock = threading.Lock()
        self._status: int | None = None
        self.pid = self._read_number()
        self.family = Family(self.pid, scratch)

    def poll(self) -> int | None:
        return self.wait() if self._status is not None or _is_readable(self._line, 0) else None

    def wait(self) -> int:
        if self._status is None:
            try:
                self._status = self._read_number()
            except (ConnectionError, EOFError):  # If the keeper is killed, so is its job.
                self.family.kill()
                self._status = -signal.SIGKILL
            with suppress(ConnectionError):
                self._line.recv(1)  # Until the keeper too has gone.
            with self._lock:
                self._line.close()
            if self._keeper:
                self._keeper.wait()
        return self._status

    def kill(self, grace_seconds: int) -> None:
        """Have the keeper interrupt it now, and kill it later. Any thread may call this."""
        with self._lock, suppress(OSError):
            self._line.send(bytes([grace_seconds]), socket.MSG_DONTWAIT)

    def _read_number(self) -> int:
        text = b""
        while not text.endswith(b"\n"):
            if not (byte := self._line.recv(1)):
                raise EOFError("the job's keeper has exited")
            text += byte
        return int(text)


class Launcher:
    """Any thread may call `launch`, between `start` and `stop`."""

    def __init__(self, withheld: Collection[str] = ()) -> None:
        """No process inherits the variables that are `withheld`."""
        self._withheld = withheld
        self._template: _Template | None = None
        self._lock = threading.Lock()

    def start(self) -> None:
        """Returns at once, while the template imports torch."""
        with self._lock:
            self._current_template()

    def stop(self) -> None:
        with self._lock:
            if self._template:
                self._template.close()
            self._template = None

    def launch(
        self,
        variables: dict[str, str],
        scratch: Path,
        channel: int,
        output: int,
        prelude: Sequence[str],
        on_tick: Callable[[], None],
        *,
        cold: bool = False,
    ) -> JobProcess:
        """`prelude` is a module, with its arguments, that runs first and then becomes the job.

        With one, or if `cold`, the job gets a new interpreter and is not forked from the template.
        `on_tick` is called while the template is not ready, and may raise to give up.
        """
        request = json.dumps({"variables": variables, "scratch": str(scratch)}).encode() + b"\n"
        may_fork = not (cold or prelude)
        if may_fork and (forked := self._fork(request, scratch, channel, output, on_tick)):
            return forked
        return _start_cold(request, scratch, channel, output, prelude or _JOB, self._withheld)

    def _fork(
        self, request: bytes, scratch: Path, channel: int, output: int, on_tick: Callable[[], None]
    ) -> JobProcess | None:
        ours, theirs = socket.socketpair()
        try:
            # Neither send waits for room, since `on_tick` would not be called meanwhile.
            with self._lock, theirs:
                ours.sendall(request, socket.MSG_DONTWAIT)
                if template := self._current_template():
                    socket.send_fds(template.requests, [b"."], [theirs.fileno(), channel, output])
            while not _is_readable(ours, _TICK_SECONDS):
                on_tick()
            return JobProcess(ours, scratch)
        except BaseException as error:
            ours.close()
            if isinstance(error, BlockingIOError | ConnectionError | EOFError):
                return None
            raise

    def _current_template(self) -> "_Template | None":
        if sys.platform != "linux":  # macOS's system libraries do not survive a fork.
            return None
        if self._template and self._template.is_outdated():
            self._template.close()
            self._template = None
        self._template = self._template or _Template(self._withheld)
        return self._template


class _Template:
    def __init__(self, withheld: Collection[str]) -> None:
        self._packages = _package_folder_times()
        self.requests, theirs = socket.socketpair()
        self.requests.setblocking(False)
        with theirs:
            self._process = subprocess.Popen(
                [*PYTHON, _TEMPLATE, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment(hardware_variables(threads=1), withheld),  # So none is started.
                start_new_session=True,
            )

    def is_outdated(self) -> bool:
        """One that gave up by itself would do so again, so its jobs start cold."""
        was_killed = (self._process.poll() or 0) < 0
        return was_killed or self._packages != _package_folder_times()

    def close(self) -> None:
        self.requests.close()
        self._process.kill()
        self._process.wait()


def _start_cold(
    request: bytes,
    scratch: Path,
    channel: int,
    output: int,
    module: Sequence[str],
    withheld: Collection[str],
) -> JobProcess:
    ours, theirs = socket.socketpair()
    with ExitStack() as on_failure:
        on_failure.enter_context(ours)
        with theirs:
            descriptors = [theirs.fileno(), channel, output]
            keeper = subprocess.Popen(
                [*PYTHON, _KEEPER, *map(str, descriptors), *PYTHON, *module],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=environment({}, withheld),
                start_new_session=True,
            )
        ours.sendall(request)
        job = JobProcess(ours, scratch, keeper)
        on_failure.pop_all()
    return job


def _is_readable(line: socket.socket, seconds: float) -> bool:
    poller = select.poll()
    poller.register(line, select.POLLIN)
    return bool(poller.poll(seconds * 1000))


def _package_folder_times() -> list[int]:
    """Installing, upgrading or removing a package changes these."""
    folders = map(Path, [*site.getsitepackages(), site.getusersitepackages()])
    return [folder.stat().st_mtime_ns for folder in folders if folder.is_dir()]
