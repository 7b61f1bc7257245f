"""`rlyard serve` on PostgreSQL, Redis and S3, driven as the docs say and by gRPC's own client."""

import io
import json
import os
import re
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

import rlyard
from processes import need_program, serve, toy_job, wait_for
from protocols import Grpc, Rest
from rlyard_migrations import upgrade
from rlyard_store.database import Database
from servers import new_deployment

PAGE = (Path(__file__).parents[3] / "docs" / "any-language.md").read_text()
SCRIPTS = dict(re.findall(r"^## (curl|Python|grpcurl)\n.*?```\w+\n(.*?)```", PAGE, re.S | re.M))


@pytest.fixture(scope="module")
def service(tmp_path_factory, postgres, redis, s3):
    variables = new_deployment(postgres, redis, s3) | {"RLYARD_LOG_FORMAT": "json"}
    with closing(Database(variables["RLYARD_DATABASE_URL"])) as database:
        upgrade(database)
    with serve(tmp_path_factory.mktemp("service") / "home", **variables) as command:
        command.grpc_address = command.wait_for_output(r'gRPC is at ([^"]+)')[1]
        yield command


@pytest.mark.parametrize("tool", ["curl", "Python", "grpcurl"])
def test_the_docs_page_submits_waits_and_fetches_a_policy(service, tool, tmp_path):
    folders = [Path(need_program(name)).parent for name in ("curl", "jq", "grpcurl")]
    variables = {
        "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]]),
        "RLYARD_URL": service.url,
        "RLYARD_GRPC": service.grpc_address,
    }
    runner = [sys.executable, "-c"] if tool == "Python" else ["bash", "-euo", "pipefail", "-c"]
    result = subprocess.run(
        [*runner, SCRIPTS[tool]], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert "succeeded" in result.stdout.lower(), result.stderr
    assert result.returncode == 0, result.stderr
    policy = rlyard.load_policy(tmp_path / "policy.safetensors")
    assert policy.predict([0, 0, 0, 0])[0] in (0, 1)


def test_a_bundle_trains_and_its_policy_acts_over_grpc(service):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(
            "mine.py", "import gymnasium\nmake = lambda: gymnasium.make('CartPole-v1')"
        )
    with closing(Grpc(service.grpc_address)) as rpc, closing(Rest(service.url)) as rest:
        bundle = rpc.call("create_bundle", data=buffer.getvalue())["id"]
        spec = toy_job(bundle=bundle) | {"env": {"entry_point": "mine:make"}}
        this = {"job_id": rpc.call("create_job", spec=spec)["id"]}
        *_, (_, _, job) = rpc.watch(**this)
        assert job["state"] == "succeeded", job["error"]

        asked = this | {"observations": [[0, 0, 0.1, 1], [0, 0, -0.1, -1]]}
        answer = rpc.call("act", **asked)
        assert (len(answer["actions"]), answer) == (2, rest.call("act", **asked))
        onnx = rpc.call("download_policy", format="onnx", **this)
        assert onnx == rest.call("download_policy", format="onnx", **this)

    wait_for(lambda: f"{job['id']} is succeeded" in service.output)
    lines = [json.loads(line) for line in service.output.split("\n")[:-1]]
    speakers = {
        line["logger"].partition(".")[0] for line in lines if line.get("job_id") == job["id"]
    }
    assert speakers == {"rlyard_api", "rlyard_workers"}


def test_a_search_from_a_stored_checkpoint_runs_over_grpc(service):
    with closing(Grpc(service.grpc_address)) as rpc, closing(Rest(service.url)) as rest:
        *_, (_, _, origin) = rpc.watch(rpc.call("create_job", spec=toy_job())["id"])
        spec = {
            "job": toy_job(start_from=origin["id"]),
            "search": {"env.kwargs.trouble": [None, "raise"]},
            "seeds": 1,
            "confirmation_seeds": 2,
        }
        this = {"study_id": rpc.call("create_study", spec=spec)["id"]}
        wait_for(lambda: rpc.call("get_study", **this)["finished_at"], seconds=120)

        study, trials = (rpc.call(operation, **this) for operation in ("get_study", "list_trials"))
        assert (study["state"], study["summary"]["succeeded"]) == ("succeeded", 2), study["error"]
        assert [trial["state"] for trial in trials["trials"]] == ["succeeded", "failed"]
        assert (study, trials) == (rest.call("get_study", **this), rest.call("list_trials", **this))
        assert rpc.call("get_study_curve", **this)["mean"][-1] == study["summary"]["mean"]
        assert rpc.call("download_policy", job_id=study["runs"][0]["job_id"])
        assert rpc.call("validate_job", spec=study["best"]["job"])["spec"] == study["best"]["job"]
