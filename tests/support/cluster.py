"""A deployment as separate processes, and what must hold of its jobs whatever happens to them."""

import json
import os
from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

import rlyard
from processes import Command, environment, wait_for
from rlyard import embedded
from servers import free_ports
from supervising import supervising
from training import Run

# With a brake, so that it outlasts what a test does to it.
CARTPOLE = {
    "algorithm": "a2c",
    "env": {"id": "CartPole-v1", "wrappers": ["probe_envs:braked"]},
    "seed": 0,
    "total_steps": 12_800,
    "evaluation": {"episodes": 2, "every_steps": 4000, "max_episode_steps": 50},
    "checkpoints": {"every_steps": 400},
    "max_retries": 9,
}


class Cluster(ExitStack):
    def __init__(self, home, variables, lease_seconds=6):
        super().__init__()
        self.home = home
        self.variables = variables | {"RLYARD_LEASE_SECONDS": str(lease_seconds)}
        self.port = free_ports(1)
        with self._own_variables(), embedded.open_store(home, migrate=True):
            pass

    def store(self, **variables):
        with self._own_variables(**variables):
            return self.enter_context(embedded.open_store(self.home))

    def local_api(self, port=0, **variables):
        """In this process, where it starts sooner. For tests that never kill it."""
        return embedded.ApiServer(self.store(**variables), "127.0.0.1", port)

    def client(self, **variables):
        """Of a local API."""
        api = self.enter_context(self.local_api(**variables))
        return self.enter_context(rlyard.Client(api.url, retries=0))

    def local_worker(self, **variables):
        store = self.store(**variables)
        store.check_storage()
        return supervising(store, extras=["mujoco"])

    def _own_variables(self, **variables):
        own = environment(self.home, **self.variables | variables)
        return patch.dict(os.environ, own, clear=True)

    def api(self, port=None):
        """By default on the cluster's own port, so that a client outlives a restart."""
        return self._start("Serving", "api", "--port", self.port if port is None else port)

    def worker(self, *options, **variables):
        return self._start("Working", "worker", *options, **variables)

    def _start(self, ready, *arguments, **variables):
        command = self.enter_context(Command(self.home, *arguments, **self.variables | variables))
        command.wait_for_output(ready)
        return command


def wait_for_checkpoint(job, past=0):
    """Returns the step of a checkpoint that the current attempt has saved."""

    def saved():
        assert job.refresh().state.active, job.error
        steps = [c.step for c in job.checkpoints() if c.attempt == job.attempt and c.step > past]
        return job.state == "running" and max(steps, default=0)

    return wait_for(saved)


@cache
def _unbroken(resolved):
    return Run(json.loads(resolved))


def assert_equals_an_unbroken_run(job, folder):
    assert job.state == "succeeded", job.error
    beside_the_point = {"project": "default", "max_retries": 0, "checkpoints": {}}
    unbroken = _unbroken(json.dumps(job.resolved | beside_the_point))
    unbroken.policy.save(folder / "unbroken")
    policy = job.download_policy(folder, checkpoint="latest")
    assert policy.read_bytes() == (folder / "unbroken").read_bytes()
    series = job.metrics(max_points=100_000).series
    curves = {name: dict(zip(s.steps, s.values, strict=True)) for name, s in series.items()}
    assert {
        name: curves[name] for name in curves if "time/" not in name
    } == unbroken.repeatable_curves
    assert [event.state for event in job.events()].count("succeeded") == 1
