"""What clients in other languages are made from: the OpenAPI document and the .proto."""

import importlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from processes import need_program
from protocols import METHODS, documented, openapi_document, parameters_of, routes
from publishing import adder, exporting, policy_file
from records import save_checkpoint
from rlyard_api.rpc.v1 import training_pb2 as pb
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


def fields_of(message):
    return {field.name.removesuffix("_json") for field in message.fields}


def test_a_message_has_the_fields_of_its_record(document):
    schemas, messages = document["components"]["schemas"], pb.DESCRIPTOR.message_types_by_name
    records = {name for name in schemas.keys() & set(messages) if not name.endswith("Request")}
    assert {"Job", "Evaluation", "Evidence", "PolicyVersion", "AliasMove"} < records
    for name in records:
        assert fields_of(messages[name]) == schemas[name]["properties"].keys(), name


def test_a_method_takes_all_that_its_route_does(document):
    for operation, method in METHODS.items():
        taken, wanted = fields_of(method.input_type), parameters_of(operation, "path")
        wanted |= parameters_of(operation, "query") - {"validate_only"}
        body = documented(operation).get("requestBody", {}).get("content", {})
        if "application/json" in body and not taken & {"spec", "data"}:
            model = body["application/json"]["schema"]["$ref"].rpartition("/")[2]
            wanted |= document["components"]["schemas"][model]["properties"].keys()
        only_for_a_file = {"bundle"} if operation == "publish_policy" else set()
        assert wanted - taken == only_for_a_file, operation


def test_a_generated_client_submits_and_publishes(api, store, document, tmp_path, monkeypatch):
    def call(operation, *arguments, **options):
        module = f"made.api.{documented(operation)['tags'][0].replace(' ', '_')}.{operation}"
        return importlib.import_module(module).sync(*arguments, client=client, **options)

    (tmp_path / "openapi.json").write_text(json.dumps(document))
    (tmp_path / "config.yaml").write_text("post_hooks: []")
    options = "generate --path openapi.json --config config.yaml --meta none --output-path made"
    command = [need_program("openapi-python-client"), *options.split()]
    variables = {"PATH": os.environ["PATH"]}
    result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Unable to process" not in result.stdout + result.stderr

    monkeypatch.syspath_prepend(tmp_path)
    made, models, types = (importlib.import_module(f"made{n}") for n in ("", ".models", ".types"))
    with made.Client(api.url, httpx_args={"trust_env": False}) as client:
        spec = models.JobSpec(algorithm=models.SACSpec(name="sac"), env="Pendulum-v1", seed=7)
        job = call("create_job", body=spec)
        assert (job.state, job.spec["seed"]) == (models.JobState.QUEUED, 7)
        assert call("get_job", "none").code == "not_found"
        save_checkpoint(store, transact(store, jobs.get, job.id), 1, b"\xff\x00")
        assert call("download_policy", job.id).payload.read() == b"\xff\x00"
        assert call("update_job", job.id, body=models.JobEdit(name="a")).name == "a"

        spec = models.EvaluationRequest.from_dict({"env": "X", "policies": {"chance": "random"}})
        evaluation = call("create_evaluation", body=spec)
        assert evaluation.policies[0].kind == "random"
        assert call("export_episodes", evaluation.id).startswith("policy,")

        assert call("publish_policy", "toy", body=models.PublishRequest("none")).code == "not_found"
        file = types.File(io.BytesIO(policy_file(1)))
        version = exporting(store, lambda: call("publish_policy", "toy", body=file), adder(1))
        call("move_alias", "toy", "live", body=models.MoveRequest(version.version))
        answer = call("act_by_name", "toy@live", body=models.NamedActRequest([0, 1]))
        assert (answer.version, answer.actions) == (1, [1, 2])
        assert call("download_policy_version", "toy@live").payload.read() == policy_file(1)
