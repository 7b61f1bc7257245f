"""A deployment as separate processes, and what must hold of its jobs whatever happens to them."""

import json
import os
from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

import rlyard
from processes import Command, environment
from rlyard import embedded
from servers import free_ports
from training import Run


class Cluster(ExitStack):
    def __init__(self, home, variables, lease_seconds=6):
        super().__init__()
        self.home = home
        self.variables = variables | {"RLYARD_LEASE_SECONDS": str(lease_seconds)}
        self._port = free_ports(1)
        with self._own_variables(), embedded.open_store(home, migrate=True):
            pass

    def client(self):
        """Of an API in this process, which starts sooner. For tests that never kill it."""
        with self._own_variables():
            store = self.enter_context(embedded.open_store(self.home))
        api = self.enter_context(embedded.ApiServer(store, "127.0.0.1", 0))
        return self.enter_context(rlyard.Client(api.url, retries=0))

    def _own_variables(self):
        return patch.dict(os.environ, environment(self.home, **self.variables), clear=True)

    def api(self, port=None):
        """By default on the cluster's own port, so that a client outlives a restart."""
        return self._start("Serving", "api", "--port", self._port if port is None else port)

    def worker(self, *options, **variables):
        return self._start("Working", "worker", *options, **variables)

    def _start(self, ready, *arguments, **variables):
        command = self.enter_context(Command(self.home, *arguments, **self.variables | variables))
        command.wait_for_output(ready)
        return command


@cache
def _unbroken(resolved):
    return Run(json.loads(resolved))


def assert_equals_an_unbroken_run(job, folder):
    assert job.state == "succeeded", job.error
    unbroken = _unbroken(json.dumps(job.resolved | {"max_retries": 0, "checkpoints": {}}))
    unbroken.policy.save(folder / "unbroken")
    policy = job.download_policy(folder, checkpoint="latest")
    assert policy.read_bytes() == (folder / "unbroken").read_bytes()
    series = job.metrics(max_points=100_000).series
    curves = {name: dict(zip(s.steps, s.values, strict=True)) for name, s in series.items()}
    assert {
        name: curves[name] for name in curves if "time/" not in name
    } == unbroken.repeatable_curves
    assert [event.state for event in job.events()].count("succeeded") == 1
