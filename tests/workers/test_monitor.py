from threading import Event
from types import SimpleNamespace
from unittest.mock import Mock

from rlyard_workers import monitor
from rlyard_workers.messages import Compiling


def test_compiling_is_no_stall_but_silence_after_it_is(monkeypatch):
    now = [0]
    monkeypatch.setattr(monitor, "time", SimpleNamespace(monotonic=lambda: now[0]))
    watching = monitor.Monitor(Mock(), Mock(), Mock(), Event(), 5, Mock(), installs=False)
    for is_done in (False, True):
        watching.on_message(Compiling(is_done=is_done))
        now[0] += 300
        assert bool(watching.stall()) == is_done
