"""What users stored with a release opens whole."""

import hashlib
import shutil

import httpx
import numpy as np
import psycopg
import pytest

import rlyard
from backing_up import Site, stored_keys
from processes import run_cli, serve
from released import each_home, read
from rlyard_api.server import ApiServer
from rows import check_in


def differences(then, now, place=""):
    """A later version may add fields, and nothing else."""
    if isinstance(then, dict) and isinstance(now, dict):
        pairs = {key: (value, now.get(key, "(absent)")) for key, value in then.items()}
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        pairs = dict(enumerate(zip(then, now, strict=True)))
    else:
        is_same = now == (pytest.approx(then) if isinstance(then, float) else then)
        return [] if is_same else [f"{place}: {then} became {now}"]
    return [each for key, pair in pairs.items() for each in differences(*pair, f"{place}/{key}")]


def test_only_an_added_field_is_no_difference():
    assert differences({"a": [1, None]}, {"a": [1, None], "b": 2}) == []
    assert differences({"a": [{"b": None}]}, {"a": [{}]}) == ["/a/0/b: None became (absent)"]
    assert differences([1, 2], [1]) == [": [1, 2] became [1]"]


@each_home
def test_a_policy_acts_and_scores_as_it_did(release, tmp_path):
    if (release / "code.zip").exists():
        shutil.unpack_archive(release / "code.zip", tmp_path)
    for name, recorded in read(release, "policies.json").items():
        path = release / "policies" / f"{name}.safetensors"
        policy, state = rlyard.load_policy(path, code=tmp_path), None
        for step in recorded["steps"]:
            action, state = policy.predict(**step["asked"], state=state)
            assert np.allclose(action, step["action"], atol=1e-5), name
            assert state is step["state"] or np.allclose(state, step["state"], atol=1e-5), name
        if "returns" in recorded:
            returns = policy.evaluate() + policy.evaluate(3, seed=7)
            expected = recorded["returns"] + recorded["returns_of_seed_7"]
            assert returns == pytest.approx(expected, rel=1e-3), name


def unpack(release, home, request):
    """Returns the variables that lead to its database."""
    shutil.unpack_archive(release / "home.zip", home)
    if not (dump := home / "postgresql.sql").exists():
        return {}
    url = request.getfixturevalue("postgres").new_database()
    with psycopg.connect(url) as connection:
        connection.execute(dump.read_bytes())
    return {"RLYARD_DATABASE_URL": url}


@pytest.fixture
def service(release, home, request):
    if variables := unpack(release, home, request):
        assert run_cli(home, "migrate", **variables).returncode == 0
    variables["RLYARD_LEASE_SECONDS"] = "600"  # Or a slow worker would count as silent.
    # With no GPU, the job that waits for one stays queued.
    with serve(home, CUDA_VISIBLE_DEVICES="", **variables) as command:
        yield command


def assert_the_same_answers(url, recorded):
    headers = {"Authorization": f"Bearer {recorded['key']}"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as http:
        # Deliveries first, since a service forgets old ones a minute after it starts.
        routes = sorted(recorded["answers"], key=lambda route: "/deliveries" not in route)
        answers = {route: http.get(route) for route in routes}
    assert {route: each.text for route, each in answers.items() if each.is_error} == {}
    assert differences(recorded["answers"], {r: each.json() for r, each in answers.items()}) == []


@each_home
def test_a_backup_is_restored_whole_on_the_other_kind_of_database(release, home, request, tmp_path):
    """A release that had no backups is backed up as it is, as if just before migrating."""
    variables = unpack(release, home, request)
    if not (backup := release / "backup.tar").exists():
        Site(home, **variables).must("backup", backup := tmp_path / "backup.tar")
    other = "" if variables else request.getfixturevalue("postgres").new_database()
    target = Site(tmp_path / "target", RLYARD_DATABASE_URL=other)
    target.must("restore", backup)
    target.must("verify")
    with target.store() as store, ApiServer(store, "127.0.0.1", 0) as api:
        assert len(stored_keys(store)) == sum(
            each.is_file() for each in home.glob("objects/*/*/**/*")
        )
        check_in(store)  # Why a job waits depends on the workers.
        assert_the_same_answers(api.url, read(release, "home.json"))


@each_home
def test_a_home_shows_all_that_it_held_and_its_jobs_carry_on(release, service, tmp_path):
    recorded, policies = read(release, "home.json"), read(release, "policies.json")
    with rlyard.Client(service.url, api_key=recorded["key"]) as client:
        service.wait_for_output("Serving")
        assert_the_same_answers(service.url, recorded)

        jobs = {name: client.job(policy["job"]) for name, policy in policies.items()}
        for name, job in jobs.items():
            assert_its_files_are_served(job, policies[name], tmp_path)
        assert_it_can_be_shipped(client, jobs["sac"], policies["sac"])

        jobs |= {job.name: job for job in client.jobs(state="paused")}
        steps = {name: job.step for name, job in jobs.items()}
        for job in jobs.values():
            job.resume(job.step + 16)
        for name, job in jobs.items():
            assert job.wait().metrics().resumed_from_step == steps[name] < job.step
            log = "\n".join(line.text for line in job.logs())
            assert not any(word in log for word in ("damaged", "is lost", "not be saved")), log


def assert_its_files_are_served(job, recorded, folder):
    content = job.download_policy(folder).read_bytes()
    assert hashlib.sha256(content).hexdigest() == recorded["sha256"]
    for video in job.videos():
        assert job.download_video(folder, video=video).read_bytes()[4:8] == b"ftyp"
    # None if no ONNX file was stored, and otherwise whether it is a deterministic one.
    if (served := recorded.get("served", job.name == "a2c" or None)) is not None:
        [step, *_] = recorded["steps"]
        masks = step["asked"].get("action_masks")
        answer = job.act(step["asked"]["observation"], action_masks=masks, deterministic=served)
        assert np.size(answer.actions) == np.size(step["action"])
        assert not served or np.allclose(answer.actions, step["action"], atol=1e-4)


def assert_it_can_be_shipped(client, job, recorded):
    version = client.policies.publish("kept", job)
    assert (version.sha256, version.job_id) == (recorded["sha256"], job.id)
    played = client.evaluate(policies={"named": "kept@1", "job": job.id}, episodes=2).wait()
    assert played.result("named").mean == played.result("job").mean < 0
    client.policies.promote("kept", "production", version, evaluation=played)
    [step, *_] = recorded["steps"]
    answer = client.policies.act("kept@production", step["asked"]["observation"])
    assert answer.version == 1
    assert np.allclose(answer.actions, step["action"], atol=1e-4)
