"""The mirror, against a real MLflow server behind a proxy that can fail."""

import json
import math
import threading
import time
from pathlib import Path

import pytest
from pydantic import SecretStr

from fake_peers import Peer, Proxy
from processes import wait_for
from records import finish, record, save_checkpoint
from rlyard_api.background.mlflow import mirror
from rlyard_api.server import ApiServer
from rlyard_schemas.records.jobs import JobState
from rlyard_store.integrations import mirrors
from rlyard_store.scheduling import leases, transitions
from rlyard_store.settings import SetupError
from rlyard_store.tables import integrations as tables
from rows import claim, submit, transact
from servers import S3_KEY, S3_SECRET, Mlflow

RESOLVED = {
    "algorithm": {"name": "a2c", "learning_rate": [[0, 0.1], [9, 0.0]]},
    "env": {"id": "X", "kwargs": {"odd key?": "x" * 9000}},
    "total_steps": 100,
    "stop": {"seconds": None},
}


@pytest.fixture(scope="module")
def server():
    with Mlflow() as running:
        yield running


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as running:
        yield running


@pytest.fixture
def limits(proxy, monkeypatch):
    monkeypatch.setattr(mirror, "PERIOD_SECONDS", 0.05)
    monkeypatch.setattr(mirror, "REVISIT_SECONDS", 0.1)
    monkeypatch.setattr(mirror, "_LAST_ROUND_SECONDS", 120)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return {"mlflow_tracking_uri": proxy.url}


@pytest.fixture
def mlflow(server, limits):
    from mlflow import MlflowClient

    return MlflowClient(server.url)


def runs_of(mlflow, job):
    found = mlflow.get_experiment_by_name(f"rlyard/{job.project}")
    ours = f"tags.`rlyard.job_id` = '{job.id}'"
    return mlflow.search_runs([found.experiment_id], ours) if found else []


def caught_up(mlflow, store, job):
    wait_for(lambda: transact(store, mirrors.count_behind) == 0, seconds=120)
    [run] = runs_of(mlflow, job)
    return run


def curve(mlflow, run, name="m"):
    return sorted((p.step, p.value) for p in mlflow.get_metric_history(run.info.run_id, name))


def start(store, **settings):
    submit(store, **settings)
    return transact(store, transitions.update, claim(store), resolved=RESOLVED)


def test_a_job_is_mirrored_as_it_goes(idle_client, store, mlflow, tmp_path):
    queued = submit(store, name="é", project="a/b c", labels={"team": "a", "../é?": "b"})
    run = caught_up(mlflow, store, queued)
    assert (run.info.status, run.info.run_name, run.data.params) == ("SCHEDULED", "é", {})

    job = transact(store, transitions.update, claim(store), resolved=RESOLVED)
    record(store, job, {10: 1.5, 20: 2.5})
    wait_for(lambda: runs_of(mlflow, job)[0].info.status == "RUNNING" and curve(mlflow, run))
    record(store, job, {30: math.nan}, "info/a?")
    record(store, job, {40: math.inf}, "info/a!")
    save_checkpoint(store, job, 40, b"first")
    error = {"code": "crashed", "message": "Oh."}
    finish(store, job, JobState.FAILED, step=40, error=error)

    run = caught_up(mlflow, store, job)
    assert (run.info.status, run.data.tags["rlyard.error"]) == ("FAILED", "crashed: Oh.")
    assert run.info.end_time == round(idle_client.job(job.id).finished_at.timestamp() * 1000)
    assert run.data.params["algorithm.learning_rate"] == "[[0, 0.1], [9, 0.0]]"
    assert (run.data.tags["label.team"], len(run.data.metrics)) == ("a", 3)

    idle_client.job(job.id).edit(name="again", labels={"team": None}).resume(total_steps=200)
    job = claim(store)
    record(store, job, {50: 3.5})
    save_checkpoint(store, job, 50, b"better")
    finish(store, job)
    run = caught_up(mlflow, store, job)
    assert (run.info.status, "rlyard.error" in run.data.tags) == ("FINISHED", False)
    assert (run.info.run_name, "label.team" in run.data.tags) == ("again", False)
    steps = run.data.params["total_steps"], run.data.tags["rlyard.changed.total_steps"]
    assert steps == ("100", "200")
    assert curve(mlflow, run) == [(10, 1.5), (20, 2.5), (50, 3.5)]
    policy = mlflow.download_artifacts(run.info.run_id, "policy.safetensors", str(tmp_path))
    assert Path(policy).read_bytes() == b"better"


def test_jobs_go_on_while_mlflow_hangs_and_it_catches_up(idle_client, store, mlflow, proxy, caplog):
    recovered = threading.Event()
    proxy.answer = lambda _: recovered.wait() and (503, {}, b"")
    job = start(store)
    wait_for(lambda: proxy.received, seconds=120)
    record(store, job, dict.fromkeys(range(1, 3100), 1.0))
    finish(store, job)
    assert (idle_client.job(job.id).state, runs_of(mlflow, job)) == ("succeeded", [])

    recovered.set()
    wait_for(lambda: len(proxy.received) > 2)
    proxy.answer = proxy.forward
    run = caught_up(mlflow, store, job)
    assert run.info.status == "FINISHED"
    assert curve(mlflow, run) == [(step, 1.0) for step in range(1, 3100)]
    assert caplog.text.count("Could not mirror") == 1


@pytest.mark.parametrize("variables", ["embedded", "deployed"], indirect=True)
def test_lost_answers_replicas_and_a_resume_make_no_duplicates(api, store, mlflow, proxy):
    def lose_the_answer_to_each_new_write(request):
        answer = proxy.forward(request)
        is_new = [got.body for got in proxy.received if got.path == request.path].count(
            request.body
        )
        return None if request.method != "GET" and is_new == 1 else answer

    proxy.answer = lose_the_answer_to_each_new_write
    with ApiServer(store, "127.0.0.1", 0):
        job = start(store, project=f"lossy-{proxy.port}")
        record(store, job, {1: 1, 2: 1, 3: 1})
        save_checkpoint(store, job, 1)
        wait_for(lambda: [r for r in runs_of(mlflow, job) if r.data.metrics], seconds=120)
        transact(store, leases.hand_back, job, "Bye.")
        job = claim(store)
        record(store, job, {2: 1, 3: 1, 4: 1}, time=0.75)
        finish(store, job, JobState.CANCELLED)
        run = caught_up(mlflow, store, job)
    assert (run.info.status, curve(mlflow, run)) == ("KILLED", [(n, 1) for n in (1, 2, 3, 4)])
    batches = [json.loads(got.body) for got in proxy.received if got.path.endswith("log-batch")]
    assert sum(len(batch.get("metrics", ())) for batch in batches) == 4


def test_a_run_or_a_job_that_was_deleted_is_left_alone(idle_client, store, mlflow):
    job = submit(store)
    mlflow.delete_run(caught_up(mlflow, store, job).info.run_id)
    idle_client.job(job.id).cancel()
    idle_client.job(submit(store).id).delete()
    caught_up(mlflow, store, submit(store))
    assert runs_of(mlflow, job) == []


def test_a_short_lived_service_mirrors_earlier_jobs_before_it_stops(store, mlflow):
    job = finish(store, submit(store), JobState.CANCELLED)
    with ApiServer(store, "127.0.0.1", 0):
        pass
    [run] = runs_of(mlflow, job)
    assert (run.info.status, run.data.params["env.id"]) == ("KILLED", "CartPole-v1")


def test_a_deleted_experiment_holds_up_no_other_and_can_be_restored(store, mlflow, proxy, caplog):
    mlflow.delete_experiment(experiment := mlflow.create_experiment("rlyard/binned"))
    refused, other = [submit(store, project="binned") for _ in range(2)], submit(store)
    (copier := mirror.Mirror(store, proxy.url)).catch_up()
    assert (len(runs_of(mlflow, other)), caplog.text.count("Could not mirror")) == (1, 1)

    mlflow.restore_experiment(experiment)
    with store.database.write() as connection:
        earlier = tables.mirrors.c.due_at - mirror.REFUSED_SECONDS
        connection.execute(tables.mirrors.update().values(due_at=earlier))
    copier.catch_up()
    assert [len(runs_of(mlflow, job)) for job in refused] == [1, 1]


@pytest.mark.parametrize(("delay", "words"), [(0, "403"), (3, "Read timeout")])
def test_artifacts_go_straight_to_s3_and_its_refusal_or_silence_holds_up_nothing_else(
    store, mlflow, proxy, s3, monkeypatch, caplog, delay, words
):
    monkeypatch.setattr("rlyard_api.background.mlflow.runs.S3_SECONDS", 2)
    for name, value in (s3.variables() | {"AWS_SECRET_ACCESS_KEY": "for other storage"}).items():
        monkeypatch.setenv(name, value)
    keys = {"mlflow_s3_access_key_id": S3_KEY, "mlflow_s3_secret_access_key": SecretStr(S3_SECRET)}
    for name, value in keys.items():
        monkeypatch.setattr(store.settings, name, value)
    mlflow.create_experiment(f"rlyard/direct{delay}", "s3://rlyard/mlflow")
    save_checkpoint(store, job := start(store, project=f"direct{delay}"), 1, b"weights")
    finish(store, job)
    other, copier = submit(store), mirror.Mirror(store, proxy.url)

    with Peer(lambda _: time.sleep(delay) if delay else (403, {}, b"")) as refusing:
        monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", refusing.url)
        copier.catch_up()
    [run] = runs_of(mlflow, job)
    assert (run.info.status, len(runs_of(mlflow, other))) == ("FINISHED", 1)
    assert words in run.data.tags["rlyard.policy_error"]
    assert caplog.text.count("has no policy") == 1

    monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", s3.variables()["AWS_ENDPOINT_URL"])
    wait_for(lambda: copier.catch_up() or transact(store, mirrors.count_behind) == 0)
    [run] = runs_of(mlflow, job)
    assert "rlyard.policy_error" not in run.data.tags
    policy = mlflow.download_artifacts(run.info.run_id, "policy.safetensors", ".")
    assert Path(policy).read_bytes() == b"weights"


def test_a_missing_extra_is_named(store, monkeypatch):
    monkeypatch.setattr(mirror, "find_spec", lambda _: None)
    with pytest.raises(SetupError, match=r'pip install "\.\[mlflow\]"'):
        ApiServer(store, "127.0.0.1", 0)
