"""No send to a process that does not read can keep a supervisor from watching the clock."""

import os
import signal
import socket
from contextlib import closing, suppress
from pathlib import Path
from unittest.mock import Mock

import pytest

from rlyard_workers.messages import Assignment, Ended
from rlyard_workers.processes.launcher import Launcher
from rlyard_workers.processes.output import Output
from rlyard_workers.processes.tree import ProcessTree

pytestmark = pytest.mark.timeout(60)

DEAF = ("timeit", "import time; time.sleep(600)")
# Reads a whole line, and answers with its length.
COUNTER = """
import socket, sys
channel = socket.socket(fileno=int(sys.argv[-1]))
channel.sendall(b'{"kind": "ended", "fault": {"code": "%d", "message": ""}}\\n' % len(
    channel.makefile("rb").readline()
))
"""


@pytest.fixture(autouse=True)
def _smallest_buffers(monkeypatch):
    def socketpair(plain=socket.socketpair):
        for end in (pair := plain()):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
        return pair

    monkeypatch.setattr(socket, "socketpair", socketpair)


@pytest.fixture
def large(tmp_path):
    folders = dict.fromkeys(["code", "resume_from", "start_from", "save_to"], tmp_path)
    return Assignment(spec={}, stored=[f"replay-{n}" for n in range(50_000)], **folders)


def test_ticks_go_on_while_a_job_reads_nothing(tmp_path, large):
    listener = Mock(on_tick=Mock(side_effect=[None, TimeoutError]))
    with closing(ProcessTree(Launcher(), tmp_path, {}, {}, DEAF, Mock())) as tree:
        tree.send(large)
        tree.send(large)
        with pytest.raises(TimeoutError):
            tree.listen(listener, Output(0, 0))


def test_a_message_larger_than_the_buffer_arrives_whole(tmp_path, large):
    prelude, listener = ("timeit", "-n1", "-r1", COUNTER), Mock()
    with closing(ProcessTree(Launcher(), tmp_path, {}, {}, prelude, Mock())) as tree:
        tree.send(large)
        tree.listen(listener, Output(0, 0))
    listener.on_message.assert_called_once_with(Ended.by(str(len(large.model_dump_json()) + 1), ""))


def test_jobs_start_cold_once_a_frozen_template_can_be_sent_no_more(monkeypatch, tmp_path):
    monkeypatch.setattr("rlyard_workers.processes.launcher._TICK_SECONDS", 0)
    monkeypatch.setattr("rlyard_workers.processes.launcher._JOB", ("timeit", "-n1"))
    launcher, cold = Launcher(), None
    launcher.start()
    try:
        launcher._template._process.send_signal(signal.SIGSTOP)
        with Path(os.devnull).open() as channel, Path(os.devnull).open("w") as output:
            ends = channel.fileno(), output.fileno()
            while not cold:
                with suppress(TimeoutError):
                    give_up = Mock(side_effect=TimeoutError)
                    cold = launcher.launch({}, tmp_path, *ends, (), give_up)
        assert cold.wait() == 0
    finally:
        launcher.stop()
