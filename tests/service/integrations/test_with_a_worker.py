"""`rlyard serve` on PostgreSQL, Redis and S3, driven as the docs say and by gRPC's own client."""

import csv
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
from protocols import Grpc, RefusedError, Rest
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


def test_a_policy_is_evaluated_published_promoted_served_and_rolled_back_over_grpc(service):
    def read(operation, **fields):
        answer = rpc.call(operation, **fields)
        assert answer == rest.call(operation, **fields), operation
        return answer

    def act():
        answer = read("act_by_name", reference="stall@live", observations=[0, 0])
        assert answer["actions"] in (0, 1)
        return answer["version"], answer["checkpoint_id"]

    with closing(Grpc(service.grpc_address)) as rpc, closing(Rest(service.url)) as rest:
        spec = toy_job(total_steps=40) | {"env": {"entry_point": "stalls:Stall", "isolate": False}}
        spec["evaluation"]["objective"] = {"key": "profit", "reduce": "sum"}
        job_id, other_id = (rpc.call("create_job", spec=spec | {"seed": n})["id"] for n in (1, 2))
        *_, (_, _, job) = rpc.watch(job_id)
        [best] = [c for c in read("list_checkpoints", job_id=job_id)["checkpoints"] if c["best"]]
        assert best["objective"] == job["summary"]["best_objective"] is not None

        published = rpc.call("publish_policy", name="stall", job=job_id)
        assert (published["version"], published["checkpoint_id"]) == (1, best["id"])
        list(rpc.watch(other_id))
        file = rpc.call("download_policy", job_id=other_id)
        assert rpc.call("upload_policy", name="stall", data=file)["version"] == 2
        assert read("download_policy_version", reference="stall") == file
        live = {"name": "stall", "alias": "live"}
        rpc.call("move_alias", version=1, **live)

        policies = {"new": "stall@2", "lost": "stalls:absent", "live": "stall@live"}
        made = rpc.call("create_evaluation", spec={"policies": policies, "episodes": 5})
        this = {"evaluation_id": made["id"]}
        wait_for(lambda: rpc.call("get_evaluation", **this)["finished_at"], seconds=120)
        found = read("get_evaluation", **this)
        assert {each["metric"] for each in found["differences"]} == {"return", "info/profit"}
        assert [each["policy"] for each in found["failures"]] == ["lost"]
        rows = csv.DictReader(read("export_episodes", **this).decode().splitlines())
        returns = [float(row["return"]) for row in rows if row["policy"] == "new"]
        means = {(each["policy"], each["metric"]): each["mean"] for each in found["results"]}
        assert sum(returns) / 5 == pytest.approx(means["new", "return"])
        assert read("get_evaluation_logs", **this)["lines"]
        assert read("get_policy_version", reference="stall@2")["evaluations"][0]["id"] == made["id"]

        evidence = {"version": 2, "evaluation": made["id"]}
        with pytest.raises(RefusedError, match="info/absent"):
            rpc.call("move_alias", metric="info/absent", goal="min", **evidence, **live)
        rpc.call("move_alias", metric="info/profit", goal="max", margin=10, **evidence, **live)
        assert act() == (2, None)
        rpc.call("roll_back_alias", expected=2, **live)
        assert act() == (1, best["id"])
        moves = read("get_alias_history", name="stall")["moves"]
        assert [move["evaluation_id"] for move in moves] == [None, made["id"], None]
        assert "info/profit no worse, within 10," in moves[1]["reason"]
        assert b"stall" in read("download_policy_version", reference="stall@live", format="onnx")

        rpc.call("update_job", job_id=job_id, name="shipped", labels={"policy": "stall"})
        assert [j["name"] for j in read("list_jobs", label=["policy=stall"])["jobs"]] == ["shipped"]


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
