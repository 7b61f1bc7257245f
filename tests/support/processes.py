"""Real rlyard processes on loopback, and waiting for what they do."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import rlyard

RLYARD = [sys.executable, "-P", "-m", "rlyard"]
# Where scripts/install-servers.sh puts them.
_SERVERS = (
    "/opt/rlyard-test-servers" if os.geteuid() == 0 else Path(__file__).parents[2] / ".servers"
)
FAST = "TEST_FAST"  # Set by `pytest --fast`.
_MARK = "TEST_PROCESS_FAMILY"


def wait_for(condition, seconds=60):
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(pause := min(1.3 * pause, 0.1))  # Asking takes CPU time from what is awaited.
    return result


def leave_out_of_a_fast_run():
    if os.environ.get(FAST):
        pytest.skip("a fast run starts no server, browser or rlyard process")


def need_program(name):
    leave_out_of_a_fast_run()
    folders = [f"{_SERVERS}/bin", f"{_SERVERS}-python/bin", os.environ["PATH"], "/usr/sbin"]
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not installed")
    pytest.skip(f"{name} is not installed")


def environment(home, **variables):
    """The variables of an rlyard process."""
    leave_out_of_a_fast_run()
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RLYARD_", "AWS_"))}
    support = str(Path(__file__).parent)
    return {**inherited, "RLYARD_HOME": str(home), "PYTHONPATH": support, **variables}


def run_cli(home, *arguments, cwd=None, stdin=None, **variables):
    return subprocess.run(
        [*RLYARD, *map(str, arguments)],
        env=environment(home, **variables),
        cwd=cwd or home.parent,
        input=stdin,
        capture_output=True,
        text=True,
        check=False,
    )


class Command:
    """An rlyard command in the background, with everything that it starts."""

    def __init__(self, home, *arguments, **variables):
        self.home = home
        self._mark = uuid.uuid4().hex
        self._log = home.parent / f"{self._mark}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*RLYARD, *map(str, arguments)],
                env=environment(home, **{_MARK: self._mark}, **variables),
                cwd=home.parent,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        for member in self.family():
            with suppress(psutil.Error):
                member.kill()
        self.process.wait()
        if error_type:
            print(self.output)

    @property
    def output(self):
        return self._log.read_text()

    def wait_for_output(self, pattern):
        def found():
            exited = self.process.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not exited, self.output
            return match

        return wait_for(found)

    @property
    def url(self):
        return self.wait_for_output(r"(http://[\d.]+:\d+)[,\s]").group(1)

    def client(self):
        return rlyard.Client(self.url)

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def family(self):
        """Its live processes, found by a variable that they inherit, so orphans count too."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARK) == self._mark:
                    found.append(process)
        return found

    def job_processes(self):
        return self.processes_named("rlyard-job")

    def processes_named(self, wanted):
        return self._named(lambda name: name == wanted)

    def busy_processes(self):
        """All but the command itself and its template, which wait for jobs."""
        found = self._named(lambda name: name != "rlyard-template")
        return [process for process in found if process.pid != self.process.pid]

    def _named(self, is_wanted):
        found = []
        for process in self.family():
            with suppress(psutil.Error):
                if is_wanted(process.name()):
                    found.append(process)
        return found


def serve(home, slots=2, **variables):
    return Command(home, "serve", "--port", 0, "--slots", slots, **variables)


def toy_job(algorithm="a2c", total_steps=200, env=None, **settings):
    """A job on `Troubled`, with `env` as its arguments. `isolate` keeps its trial short."""
    return {
        "algorithm": algorithm,
        "env": {"id": "toy_envs:Troubled-v0", "num_envs": 1, "isolate": False, "kwargs": env or {}},
        "network": {"hidden": [8]},
        "total_steps": total_steps,
        "evaluation": {"every_steps": 10**9, "episodes": 1},
        "metrics": {"every_steps": 40},
        **settings,
    }


def endless_job(algorithm="a2c", **settings):
    return toy_job(algorithm, 10**9, {"delay": 0.002}, **settings)


def wait_until_training(job, past=0):
    def training():
        assert job.refresh().state.active, job.error
        return job.state == "running" and job.step > past

    wait_for(training)
    return job


def probe_job(total_steps=40, crash_at=None, **settings):
    env = {"id": "probe_envs:Probe-v0", "num_envs": 1, "kwargs": {"crash_at": crash_at}}
    return toy_job(total_steps=total_steps, **settings) | {"env": env | {"isolate": False}}


def findings_of(job):
    """What a `probe_job` has seen of its process."""
    lines = wait_for(lambda: [line.text for line in job.logs() if line.text.startswith("probe ")])
    return json.loads(lines[-1].removeprefix("probe "))
