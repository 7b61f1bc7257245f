"""A head start for a job's own children: actors, learners and environments.

They come from multiprocessing's fork server, which is a new interpreter and takes seconds to import
torch. A job process that has run nothing yet can fork that server from itself instead.

multiprocessing has no public way to do so: a preload is imported afresh for each job, and the
`fork` method is unsafe once torch or an environment has threads. So all that rlyard uses of its
private parts is in this file, and tests/workers/test_fork_server.py fails if they change.
"""

import os
import sys
import tempfile
import traceback
from collections.abc import Sequence
from itertools import pairwise
from multiprocessing import forkserver, resource_tracker, util
from pathlib import Path

from rlyard_workers.job_process.naming import CHILD, name_process


def is_single_threaded() -> bool:
    """Otherwise a fork would inherit the locks of threads that it does not have."""
    return sys.platform == "linux" and len(list(Path("/proc/self/task").iterdir())) == 1


def helper_pids() -> set[int | None]:
    """Of this process's fork server and resource tracker, which end by themselves when it does."""
    server, tracker = vars(forkserver._forkserver), vars(resource_tracker._resource_tracker)
    return {server["_forkserver_pid"], tracker["_pid"]}


def shorten_socket_paths() -> None:
    """Have multiprocessing reach its temporary folder by a short path, on Linux.

    It puts sockets there, whose paths may have 107 bytes, and a job's TMPDIR lies deep.
    """
    folder = tempfile.gettempdir()
    short = Path(f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_RDONLY)}")
    if short.is_dir():
        tempfile.tempdir = str(short)
        try:
            util.get_temp_dir()  # It is made once, and children inherit its path.
        finally:
            tempfile.tempdir = folder


def start_warm() -> None:
    if not is_single_threaded():
        return
    resource_tracker.ensure_running()
    spawn, util.spawnv_passfds = util.spawnv_passfds, _fork_instead  # type: ignore[assignment]
    try:
        forkserver.ensure_running()
    finally:
        util.spawnv_passfds = spawn


def _fork_instead(_: str, command: Sequence[str], passed: Sequence[int]) -> int:
    """Run the `python -c` command of the server, with only the descriptors that it is passed."""
    if pid := os.fork():
        return pid
    try:
        for kept, following in pairwise([2, *sorted(passed), os.sysconf("SC_OPEN_MAX")]):
            os.closerange(kept + 1, following)
        forkserver._forkserver.__init__()  # type: ignore[misc]  # Its lock was held at the fork.
        name_process(CHILD)
        exec(command[command.index("-c") + 1], {})
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
