"""A process that loads torch and the kernels once, and forks a job process for each request.

It runs no job and no user's code itself, so nothing passes from one job to the next. A request
is three descriptors: a keeper's line to the supervisor, and the job's channel and output. Each job
has its own keeper, so a running job does not depend on the template.
"""

import gc
import importlib
import os
import signal
import socket
import sys
import tempfile
import traceback
from functools import partial
from typing import NoReturn

from rlyard_core.accelerators.fused import compiler
from rlyard_workers.job_process.duty import serve
from rlyard_workers.job_process.fork_server import is_single_threaded
from rlyard_workers.job_process.keeper import keep
from rlyard_workers.job_process.naming import name_process


def _load_kernels() -> None:
    """Until an install's first job has compiled them, there are none to load."""
    if compiler.is_ready():
        compiler.load_all()
    gc.freeze()  # Collecting would write to every page, and each job would get its own copy.


def _await_request(requests: socket.socket) -> list[int]:
    """Returns only in a forked child."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps the keepers.
    while True:
        message, descriptors, _, _ = socket.recv_fds(requests, 1, 3)
        if not message:  # The supervisor has gone.
            os._exit(0)
        _load_kernels()
        if not is_single_threaded():
            sys.exit("A library has started a thread, whose locks a fork would inherit.")
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            requests.close()
            return descriptors
        for each in descriptors:
            os.close(each)


def _become_job(channel: int) -> NoReturn:
    tempfile.tempdir = None  # It may remember the template's TMPDIR.
    importlib.invalidate_caches()
    try:
        serve(channel)
    except SystemExit as leaving:
        if not isinstance(leaving.code, int | None):
            print(leaving.code, file=sys.stderr)
        os._exit(leaving.code if isinstance(leaving.code, int) else int(bool(leaving.code)))
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def main() -> None:
    name_process("rlyard-template")
    _load_kernels()
    line, channel, output = _await_request(socket.socket(fileno=int(sys.argv[1])))
    try:
        os.setsid()
        keep(socket.socket(fileno=line), channel, output, partial(_become_job, channel))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
