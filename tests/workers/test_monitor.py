from contextlib import closing
from threading import Event
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from rlyard_workers import monitor
from rlyard_workers.messages import Compiling, Ended
from rlyard_workers.processes.tree import ProcessTree


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(monitor, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.fixture
def watching(clock):
    return monitor.Monitor(Mock(), Mock(), Event(), 5, installs=False)


def test_compiling_is_no_stall_but_silence_after_it_is(clock, watching):
    for is_done in (False, True):
        watching.on_message(Compiling(is_done=is_done))
        clock.now += 300
        assert bool(watching.stall()) == is_done


@pytest.mark.parametrize(
    ("has_started", "is_compiling", "seconds", "limit"),
    [
        (False, False, 60, "the limit while starting"),
        (False, True, 1200, "the limit while compiling"),
        (True, False, 5, "stall_seconds)"),
    ],
)
def test_a_stall_says_how_long_it_lasted(
    clock, watching, has_started, is_compiling, seconds, limit
):
    watching.has_started = has_started
    watching.on_message(Compiling(is_done=not is_compiling))
    clock.now = seconds
    assert not watching.stall()
    clock.now += 1
    assert f"no progress for {seconds} s ({limit}" in watching.stall().fault.message


def test_a_job_that_has_ended_by_itself_has_30_seconds_to_close(clock, watching):
    watching.on_message(Ended(finished=True))
    clock.now = 30
    assert not watching.stall()
    clock.now = 31
    assert watching.stall()


def test_a_job_that_is_interrupted_has_15_seconds_to_close(tmp_path):
    launcher = Mock()
    with closing(ProcessTree(launcher, tmp_path, {}, {}, (), Mock())) as tree:
        tree.kill()
        launcher.launch.return_value.kill.assert_called_once_with(15)
