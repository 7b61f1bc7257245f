"""Use a running service as a pipeline step would, where only rlyard-client is installed.

check-install.sh runs this. It leaves policy.safetensors and policy.onnx in the working folder.
"""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import rlyard

HEAVY = ("torch", "gymnasium", "numba", "numpy", "celery", "fastapi", "grpc", "sqlalchemy")
SERVER = ("rlyard_api", "rlyard_core", "rlyard_migrations", "rlyard_store", "rlyard_workers")


def short_cartpole():
    import gymnasium  # The function travels as source, and only the worker runs it.

    return gymnasium.make("CartPole-v1", max_episode_steps=50)


def run_command(*arguments):
    command = [Path(sys.executable).with_name("rlyard"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check_talking_to_the_service():
    job = rlyard.Client().submit(algorithm="a2c", env=short_cartpole, total_steps=1000).wait(300)
    assert job.state == "succeeded", job
    assert list(job.logs())
    assert list(job.samples())
    assert job.act([[0, 0, 0, 0]]).actions in ([0], [1])
    job.download_policy("policy.safetensors")
    downloaded = run_command("download", job.id, "--output", "policy.onnx")
    assert downloaded.returncode == 0, downloaded.stderr


def check_needing_more():
    refused = run_command("serve", "--port", "0")
    assert refused.stderr.startswith("Error: Only rlyard-client is installed"), refused.stderr


if __name__ == "__main__":
    found = [name for name in HEAVY + SERVER if find_spec(name)]
    assert not found, f"rlyard-client has brought {', '.join(found)}."
    check_talking_to_the_service()
    check_needing_more()
