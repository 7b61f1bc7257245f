"""The parent of a job process, which sees to it that no descendant outlives the job.

It runs no user's code, so it can act while native code holds the job's GIL. On Linux it adopts the
job's orphans, so they stay its descendants whatever their session or environment.

It has a line to the supervisor. There it reads the job's variables and scratch folder, and writes
the job's process id and, once all have gone, its exit status. Meanwhile, a byte from the supervisor
interrupts the job, and is the number of seconds until it is killed. If the line ends, the
supervisor has died, and the job is killed at once.
"""

import json
import math
import os
import selectors
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

from rlyard_workers.job_process.interruption import INTERRUPT
from rlyard_workers.job_process.naming import CHILD, name_process
from rlyard_workers.processes.family import KILL_SECONDS, Family, adopt_orphans, is_alive, kill_each

_REPEAT_SECONDS = 2.0
_AFTER_A_CRASH_SECONDS = 10.0


def keep(line: socket.socket, channel: int, output: int, become_job: Callable[[], object]) -> None:
    """`become_job` is called in the job process, and does not return."""
    name_process("rlyard-keeper")
    with line.makefile() as lines:
        request = json.loads(lines.readline())
    adopts = adopt_orphans()
    if (job := os.fork()) == 0:
        _set_up_job(line, output, request["variables"])
        become_job()
    os.close(channel)
    os.close(output)
    scratch = Path(request["scratch"])
    children, family = _Children(job), Family(job, scratch)
    try:
        _watch(line, children)
        if children.job_status:
            _let_environments_close()
    finally:
        if not adopts:
            family.kill()
        children.kill()
    try:
        line.sendall(b"%d\n" % children.wait_for_job())
    except OSError:  # The supervisor has died.
        shutil.rmtree(scratch, ignore_errors=True)


def _set_up_job(line: socket.socket, output: int, variables: dict[str, str]) -> None:
    os.setsid()
    with line:
        try:
            line.sendall(b"%d\n" % os.getpid())
        except OSError:  # The supervisor has stopped waiting.
            os._exit(1)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
    os.close(output)
    os.environ.update(variables)


class _Children:
    """The job process, and the orphans that were adopted."""

    def __init__(self, job: int) -> None:
        self.job = job
        self.job_status: int | None = None

    def reap(self) -> bool:
        """Collect those that have exited, and say whether any is left."""
        with suppress(ChildProcessError):
            while (exited := os.waitpid(-1, os.WNOHANG))[0]:
                if exited[0] == self.job:
                    self.job_status = os.waitstatus_to_exitcode(exited[1])
            return True
        return False

    def kill(self) -> None:
        """In rounds, since one may start another in the meantime."""
        deadline = time.monotonic() + KILL_SECONDS
        while self.reap() and time.monotonic() < deadline:
            kill_each(psutil.Process().children(recursive=True))
            time.sleep(0.005)

    def wait_for_job(self) -> int:
        if self.job_status is None:
            return os.waitstatus_to_exitcode(os.waitpid(self.job, 0)[1])
        return self.job_status


def _watch(line: socket.socket, children: _Children) -> None:
    """Until the job process has exited, or is due to be killed."""
    signalled, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    # The first ends the wait below. The rest may go to a whole service, and must not end us first.
    for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    kill_at = interrupt_at = math.inf
    with signalled, wake, selectors.DefaultSelector() as sources:
        sources.register(line, selectors.EVENT_READ)
        sources.register(signalled, selectors.EVENT_READ)
        while children.reap() and children.job_status is None:
            if (now := time.monotonic()) >= kill_at:
                break
            if now >= interrupt_at:
                os.kill(children.job, INTERRUPT)
                interrupt_at = now + _REPEAT_SECONDS
            for source, _ in sources.select(min(kill_at, interrupt_at, now + 3600) - now):
                if source.fileobj is signalled:
                    signalled.recv(1 << 10)
                else:
                    interrupt_at = 0 if kill_at == math.inf else interrupt_at
                    kill_at = min(kill_at, time.monotonic() + _read_grace(line))
        signal.set_wakeup_fd(-1)


def _let_environments_close() -> None:
    """The children of a job process that has died notice it, close their copies and exit."""
    deadline = time.monotonic() + _AFTER_A_CRASH_SECONDS
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            while process.name() == CHILD and is_alive(process) and time.monotonic() < deadline:
                time.sleep(0.01)


def _read_grace(line: socket.socket) -> int:
    with suppress(ConnectionError):
        return min(line.recv(1 << 10), default=0)
    return 0


def main() -> None:
    """Keep a job that starts cold. After three descriptors comes its command."""
    line, channel, output, *command = sys.argv[1:]

    def become_job() -> NoReturn:
        os.execv(command[0], [*command, channel])

    keep(socket.socket(fileno=int(line)), int(channel), int(output), become_job)


if __name__ == "__main__":
    main()
