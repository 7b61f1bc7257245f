"""What users stored with a release opens whole."""

import hashlib
import shutil

import httpx
import numpy as np
import pytest

import rlyard
from processes import serve
from released import each_release, read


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


@each_release
def test_a_policy_acts_as_it_did(release):
    for name, recorded in read(release, "policies.json").items():
        policy, state = rlyard.load_policy(release / "policies" / f"{name}.safetensors"), None
        for step in recorded["steps"]:
            action, state = policy.predict(**step["asked"], state=state)
            assert np.allclose(action, step["action"], atol=1e-5), name
            assert state is step["state"] or np.allclose(state, step["state"], atol=1e-5), name


@each_release
def test_a_home_shows_all_that_it_held_and_its_jobs_carry_on(release, home, tmp_path):
    shutil.unpack_archive(release / "home.zip", home)
    recorded, policies = read(release, "home.json"), read(release, "policies.json")
    headers = {"Authorization": f"Bearer {recorded['key']}"}
    with (
        serve(home) as service,
        httpx.Client(base_url=service.url, headers=headers, trust_env=False) as http,
        rlyard.Client(service.url, api_key=recorded["key"]) as client,
    ):
        answers = {route: http.get(route).json() for route in recorded["answers"]}
        assert differences(recorded["answers"], answers) == []

        jobs = {name: client.job(policy["job"]) for name, policy in policies.items()}
        for name, job in jobs.items():
            content = job.download_policy(tmp_path).read_bytes()
            assert hashlib.sha256(content).hexdigest() == policies[name]["sha256"]
        [asked, *_] = policies["a2c"]["steps"]
        assert jobs["a2c"].act([asked["asked"]["observation"]]).actions == [asked["action"]]

        steps = {name: job.step for name, job in jobs.items()}
        for job in jobs.values():
            job.resume(job.step + 16)
        for name, job in jobs.items():
            assert job.wait().metrics().resumed_from_step == steps[name] < job.step
            log = "\n".join(line.text for line in job.logs())
            assert not any(word in log for word in ("damaged", "is lost", "not be saved")), log
