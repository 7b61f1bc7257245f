"""Starting a job process so that neither it nor its children can outlive the supervisor."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from rlyard_workers.messages import Channel

_SECRET_PREFIXES = ("RLYARD_", "AWS_", "PG", "POSTGRES_", "REDIS", "CELERY_", "DATABASE_URL")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

# Its input is a pipe that only the supervisor holds, so `read` returns however the supervisor
# dies. A thread in the job could not act while native code holds the GIL, and PDEATHSIG would
# leave grandchildren behind.
_WATCHDOG = 'trap "" INT TERM HUP; read -r reply || { kill -s KILL -- "-$1"; rm -rf -- "$2"; }'


class ProcessTree:
    """A job process, in a process group of its own, and whatever it starts."""

    def __init__(self, scratch: Path, threads: int, gpu: str | None) -> None:
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        with theirs:
            # -P keeps the working directory off the import path, and -u keeps the log live.
            module = ("-P", "-u", "-m", "rlyard_workers.job_process", str(theirs.fileno()))
            self._job = subprocess.Popen(
                [sys.executable, *module],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                env=_environment(threads, gpu),
                start_new_session=True,
            )
        assert self._job.stdout is not None
        self.output = self._job.stdout
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "rlyard-watchdog", str(self._job.pid), scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._closed = False

    def exit_status(self) -> int | None:
        return self._job.poll()

    def ask_to_stop(self) -> None:
        self._job.terminate()

    def kill(self) -> None:
        if not self._closed:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._job.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._closed = True
        self._job.wait()
        self._watchdog.communicate(b"done\n")
        self.output.close()
        self.channel.socket.close()


def _environment(threads: int, gpu: str | None) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_SECRET_PREFIXES)}
    return {
        **inherited,
        **dict.fromkeys(_THREAD_VARIABLES, str(threads)),
        "CUDA_VISIBLE_DEVICES": gpu or "",
        "PYTHONFAULTHANDLER": "1",
        "PYTHONIOENCODING": "utf-8:replace",
    }
