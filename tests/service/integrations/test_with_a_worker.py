"""`rlyard serve`, driven as the docs say and by gRPC's own client."""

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

PAGE = (Path(__file__).parents[3] / "docs" / "any-language.md").read_text()
SCRIPTS = dict(re.findall(r"^## (curl|Python|grpcurl)\n.*?```\w+\n(.*?)```", PAGE, re.S | re.M))


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("service") / "home", RLYARD_LOG_FORMAT="json") as command:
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
