"""What clients in other languages are made from: the OpenAPI document and the .proto."""

import copy
import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from compatibility import breaking_changes
from processes import need_program
from protocols import METHODS, openapi_document, routes
from records import save_checkpoint
from rlyard_store import jobs
from rows import transact

ROOT = Path(__file__).parents[3]
STUBS = Path("rlyard_api/rpc/v1")
PROTO = (ROOT / "api" / STUBS / "training.proto").read_text()
SNAPSHOT = json.loads((ROOT / "contracts" / "openapi.json").read_text())


@pytest.fixture(scope="module")
def document():
    return openapi_document()


def test_the_stubs_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "stubs.py", tmp_path], check=True)
    made = list((tmp_path / STUBS).iterdir())
    stale = [p.name for p in made if p.read_text() != (ROOT / "api" / STUBS / p.name).read_text()]
    assert (len(made), stale) == (3, []), "run `make stubs`"


def proto_breaks(text, folder):
    shutil.copy(ROOT / "contracts" / "buf.yaml", folder)
    (folder / "training.proto").write_text(text)
    command = [need_program("buf"), "breaking", "--against", ROOT / "contracts"]
    variables = {"HOME": str(folder)}
    result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert result.returncode in (0, 100), result.stderr
    return result.stdout


def test_the_proto_breaks_no_client(tmp_path):
    assert proto_breaks(PROTO, tmp_path) == ""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("int64 step = 9;", "int64 step = 9; string added = 999;", ""),
        ("int64 step = 9;", "int64 step = 999;", "was deleted"),
        ("int64 step = 9;", "string step = 9;", "changed type"),
        ("rpc GetJob(", "rpc FetchJob(", "was deleted"),
    ],
)
def test_the_proto_check_tells_an_addition_from_a_break(tmp_path, old, new, words):
    found = proto_breaks(PROTO.replace(old, new), tmp_path)
    assert words in found if words else found == ""


def test_the_openapi_document_breaks_no_client(document):
    assert breaking_changes(SNAPSHOT, document) == []


JOB, SPEC = "components schemas Job", "components schemas JobSpec"
LIST = "paths /v1/jobs get"


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        ("paths /v1/new", {"get": {}}, ""),
        (f"{JOB} properties added", {"type": "string"}, ""),
        (f"{SPEC} properties added", {"type": "string"}, ""),
        (f"{SPEC} properties priority maximum", 10**9, ""),
        ("paths /v1/jobs", None, "GET /v1/jobs is gone"),
        (f"{LIST} operationId", "renamed", "changed its operationId"),
        (f"{LIST} parameters", [], "page_size is gone"),
        (f"{LIST} parameters 0 required", True, "has become required"),
        (f"{LIST} responses 200", None, "200 is gone"),
        (f"{JOB} properties step", None, "200.step is gone"),
        (f"{JOB} properties step type", "number", "200.jobs[].step has changed its type"),
        (f"{JOB} required", ["id"], "may lack attempt"),
        (f"{SPEC} required", ["algorithm", "env", "seed"], "now requires seed"),
        (f"{SPEC} properties priority maximum", 5, "priority has a tighter maximum"),
        (f"{SPEC} properties env", {"type": "string"}, "body.env has changed its type"),
        ("components schemas SACSpec properties tau", None, "body.algorithm.tau is gone"),
        ("components schemas JobState enum", ["queued"], "state[] takes fewer values"),
    ],
)
def test_the_openapi_check_tells_an_addition_from_a_break(place, value, words):
    changed = holder = copy.deepcopy(SNAPSHOT)
    *path, key = place.split()
    for part in path:
        holder = holder[int(part) if isinstance(holder, list) else part]
    holder.pop(key) if value is None else holder.update({key: value})
    found = "\n".join(breaking_changes(SNAPSHOT, changed))
    assert words in found if words else found == ""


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
