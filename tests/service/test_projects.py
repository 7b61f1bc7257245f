"""Projects' settings and usage, and the deletion of their old work."""

import json

import pytest
import sqlalchemy as sa

from commands import output_of, run_here
from processes import wait_for
from publishing import policy_file, publish
from rlyard_api.background.retention import delete_old_work
from rlyard_schemas.checkpoints import POLICY_FILE, STATE_FILE
from rlyard_schemas.records.jobs import JobState
from rlyard_store import jobs
from rlyard_store.results import checkpoints
from rlyard_store.results.checkpoints import Saved
from rlyard_store.scheduling.transitions import change_state, update
from rlyard_store.tables.jobs import jobs as job_rows
from rlyard_store.tables.studies import studies as study_rows
from rows import bearer, claim, transact
from studying import JOB, finish, play

DEFAULTS = {"weight": 1, "max_running_jobs": None, "max_priority": None, "keep_days": None}
FILES = (POLICY_FILE, STATE_FILE)
UNUSED = {"cpu_hours": 0, "gpu_hours": 0, "running_jobs": 0, "queued_jobs": 0}


def settings_of(response):
    assert response.status_code == 200, response.text
    return {name: response.json()[name] for name in DEFAULTS}


def test_put_replaces_settings_and_patch_keeps_the_others(http):
    route = "/v1/projects/Über/team.1"
    assert http.get(route).json() == {"name": "Über/team.1", **DEFAULTS, "usage": UNUSED}
    http.put(route, content="weight: 3\nmax_running_jobs: '2'\nkeep_days: 0.5")
    patched = http.patch(route, json={"max_priority": -1, "keep_days": None})
    assert settings_of(patched) == DEFAULTS | {
        "weight": 3,
        "max_running_jobs": 2,
        "max_priority": -1,
    }
    assert settings_of(http.put(route, json={"weight": 2})) == DEFAULTS | {"weight": 2}
    assert settings_of(http.get(route)) == DEFAULTS | {"weight": 2}


@pytest.mark.parametrize("variables", ["embedded"], indirect=True)
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("weight: 0", "weight: must be greater than or equal to 0.001"),
        ("\n", "The body is empty"),
        ("weight: .nan", "weight"),
        ("keep_days: 0", "keep_days: must be"),
        ("max_running_jobs: 1.5", "max_running_jobs"),
        ("max_running: 2", "max_running_jobs"),
    ],
)
def test_bad_settings_change_nothing(http, body, words):
    http.put("/v1/projects/a", json={"weight": 3})
    refused = http.put("/v1/projects/a", content=body)
    assert refused.status_code == 422
    assert words in refused.json()["detail"]
    assert http.get("/v1/projects/a").json()["weight"] == 3


def test_a_projects_own_admin_reads_its_limits_and_cannot_lift_them(store, http):
    everywhere, own = bearer(store, "admin"), bearer(store, "admin", project="a")
    for name in "ab":
        http.put(f"/v1/projects/{name}", json={"max_running_jobs": 1}, headers=everywhere)
    for method in ("PUT", "PATCH"):
        assert http.request(method, "/v1/projects/a", json={}, headers=own).status_code == 403
    assert http.get("/v1/projects/b", headers=own).status_code == 403
    [seen] = http.get("/v1/projects", headers=own).json()["projects"]
    assert (seen["name"], seen["max_running_jobs"]) == ("a", 1)


def test_the_command_sets_and_lists_projects_with_their_usage(store, api, idle_client):
    for _ in range(3):
        idle_client.submit(JOB, project="busy")
    claim(store)
    output_of("projects", "set", "a/b", "--weight", 2.5, "--keep-days", 7, url=api.url)
    output_of("projects", "set", "a/b", "--keep-days", "None", "--max-priority=-3", url=api.url)
    rows = [line.split() for line in output_of("projects", "list", url=api.url).splitlines()[1:]]
    assert [row[:7] for row in rows] == [
        ["a/b", "2.5", "none", "-3", "none", "0", "0"],
        ["busy", "1", "none", "none", "none", "1", "2"],
    ]
    assert idle_client.projects.get("busy").usage.cpu_hours > 0
    earlier = json.loads(output_of("projects", "list", "--until=2020-01-31", "--json", url=api.url))
    assert earlier["projects"][1]["usage"]["cpu_hours"] == 0
    backwards = run_here(
        "projects", "list", "--since=2020-02-01", "--until=2020-01-01", url=api.url
    )
    assert (backwards.returncode, "until: must not be before" in backwards.stderr) == (2, True)


def age(store, days):
    with store.database.write() as connection:
        for table in (job_rows, study_rows):
            earlier = table.c.finished_at - days * 24 * 3600
            connection.execute(table.update().values(finished_at=earlier))


def remaining(store):
    delete_old_work(store)
    with store.database.read() as connection:
        ids = sa.union(sa.select(job_rows.c.id), sa.select(study_rows.c.id))
        return set(connection.scalars(ids))


def finished(store, client, **settings):
    job = client.submit(JOB, **settings)
    finish(store, claim(store).id, 1.0)
    return job


def with_checkpoint(store, job):
    (path := store.settings.home / "file").parent.mkdir(exist_ok=True)
    path.write_bytes(policy_file())
    prefix = checkpoints.job_prefix(job.id)
    files = {name: store.objects.upload(path, f"{prefix}/{name}") for name in FILES}
    row = transact(store, jobs.get, job.id)
    resolved = row.spec | {"network": {}, "evaluation": {}}
    transact(store, update, row, resolved=resolved)
    transact(store, checkpoints.add, row, Saved(f"ckpt_{job.id}", 40, 1, 1.0, files), 1)
    return job


def evaluated(store, client, policy, end=JobState.SUCCEEDED, **settings):
    evaluation = client.evaluate(env="CartPole-v1", policies={"one": policy}, **settings)
    transact(store, change_state, claim(store), end, "Played.")
    return evaluation


def test_only_finished_work_that_is_older_than_keep_days_is_deleted(store, idle_client):
    client = idle_client
    client.projects.set("default", keep_days=7)
    old = with_checkpoint(store, finished(store, client, name="first try"))
    old_evaluation = evaluated(store, client, "random")
    elsewhere = finished(store, client, project="other")
    paused = client.submit(JOB).pause()
    resumed = client.submit(JOB).cancel().resume()
    claim(store)
    age(store, days=2)
    recent = finished(store, client)
    heir = client.submit(JOB, start_from=old.id)
    age(store, days=6)

    assert remaining(store) == {each.id for each in (elsewhere, paused, resumed, recent, heir)}
    assert store.objects.keys(checkpoints.job_prefix(old.id)) == []
    assert len(store.objects.keys(checkpoints.job_prefix(heir.id))) == len(FILES)
    deletions = {entry.target: entry.action for entry in client.audit.list(actor_type="service")}
    assert deletions == {old.id: "job.delete", old_evaluation.id: "evaluation.delete"}
    [entry] = client.audit.list(actor_type="service", action="job.delete")
    assert entry.details == {"reason": "keep_days", "name": "first try"}


def test_a_study_keeps_its_jobs_and_their_origin_until_it_is_old_itself(store, idle_client):
    idle_client.projects.set("default", keep_days=7)
    origin = with_checkpoint(store, finished(store, idle_client))
    spec = JOB | {"start_from": origin.id}
    study = idle_client.submit_study(job=spec, seeds=2, max_concurrent_jobs=1)
    first = wait_for(lambda: claim(store))
    finish(store, first.id, 1.0)
    age(store, days=8)
    assert remaining(store) >= {origin.id, study.id, first.id}

    play(store, study.id, lambda spec: 1.0)
    assert study.refresh().summary.succeeded == 2
    assert remaining(store) == {study.id, *(run.job_id for run in study.runs)}
    age(store, days=8)
    assert remaining(store) == set()


def test_a_named_policy_and_its_evidence_outlast_keep_days(store, http, idle_client):
    idle_client.projects.set("default", keep_days=1)
    publish(store, http).raise_for_status()
    evidence = evaluated(store, idle_client, {"policy": "toy"})
    evaluated(store, idle_client, {"policy": "toy"}, JobState.CANCELLED)
    idle_client.projects.set("other", keep_days=1)
    evaluated(store, idle_client, {"policy": "toy"}, project="other")
    age(store, days=2)
    assert remaining(store) == {evidence.id}
    assert [each["id"] for each in http.get("/v1/policies/toy@1").json()["evaluations"]] == [
        evidence.id
    ]
    assert http.post("/v1/policies/toy/act", json={"observations": [[1, 2]]}).status_code == 200
