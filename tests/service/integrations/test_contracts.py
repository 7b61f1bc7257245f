"""What clients in other languages are made from: the OpenAPI document and the .proto."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from processes import need_program
from protocols import METHODS, openapi_document, routes
from records import save_checkpoint
from rlyard_store import jobs
from rows import transact

ROOT = Path(__file__).parents[3]
STUBS = Path("rlyard_api/rpc/v1")


@pytest.fixture(scope="module")
def document():
    return openapi_document()


def test_the_stubs_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "stubs.py", tmp_path], check=True)
    made = list((tmp_path / STUBS).iterdir())
    stale = [p.name for p in made if p.read_text() != (ROOT / "api" / STUBS / p.name).read_text()]
    assert (len(made), stale) == (3, []), "run `make stubs`"


def test_every_operation_has_an_id_of_its_own_its_errors_and_an_example(document):
    operations = [each for path in document["paths"].values() for each in path.values()]
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    for operation in operations:
        assert "application/problem+json" in operation["responses"]["4XX"]["content"]
        if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
            assert body["example"]


def test_an_operation_has_one_name_in_both_protocols():
    """Prometheus and the log label requests by it."""
    assert METHODS.keys() - routes().keys() == set()
    assert routes()["export_metrics"][1].endswith(".jsonl")


def test_a_generated_client_submits_a_job(api, store, document, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    (tmp_path / "config.yaml").write_text("post_hooks: []")
    options = "generate --path openapi.json --config config.yaml --meta none --output-path made"
    command = [need_program("openapi-python-client"), *options.split()]
    variables = {"PATH": os.environ["PATH"]}
    result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Unable to process" not in result.stdout + result.stderr

    monkeypatch.syspath_prepend(tmp_path)
    made, models, create_job, get_job, download_policy = (
        importlib.import_module(f"made{name}")
        for name in (
            *("", ".models", ".api.jobs.create_job", ".api.jobs.get_job"),
            ".api.policies.download_policy",
        )
    )
    with made.Client(api.url, httpx_args={"trust_env": False}) as client:
        spec = models.JobSpec(algorithm=models.SACSpec(name="sac"), env="Pendulum-v1", seed=7)
        job = create_job.sync(client=client, body=spec)
        assert (job.state, job.spec["seed"]) == (models.JobState.QUEUED, 7)
        assert get_job.sync("none", client=client).code == "not_found"
        save_checkpoint(store, transact(store, jobs.get, job.id), 1, b"\xff\x00")
        assert download_policy.sync(job.id, client=client).payload.read() == b"\xff\x00"
