"""Jobs that run a bundle, with its data files and its requirements."""

import importlib.metadata
import importlib.util
import time

import pytest

import rlyard
from folders import make_folder, paying_env, wheel_of
from processes import toy_job, wait_for

OFFLINE = "--no-index\n--find-links wheels\n"
# A package whose build reports its variables, counts itself, and waits until it is let go.
SLOW_BACKEND = """
import os, pathlib, shutil, time

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    gate = pathlib.Path({gate!r})
    (gate / f"build-{{os.getpid()}}").write_text(" ".join(os.environ))
    while not (gate / "open").exists():
        time.sleep(0.02)
    [wheel] = pathlib.Path("wheels").iterdir()
    return os.path.basename(shutil.copy(wheel, wheel_directory))
"""
SLOW_PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def own_job(**settings):
    return toy_job(total_steps=40, **settings) | {"env": {"entry_point": "own:Paying"}}


def log_of(job):
    return "\n".join(line.text for line in job.logs())


def test_a_job_reads_its_data_and_resumes_and_passes_its_bundle_on(client, tmp_path):
    stray = dict.fromkeys(["random.py", "profile.py", "tests/test_it.py"], "raise SystemExit(9)")
    files = paying_env('float(Path("data/pay.txt").read_text())') | {"data/pay.txt": "7"}
    job = client.submit(own_job(), code=make_folder(tmp_path, files | stray)).wait()
    assert job.summary.last_eval_return == 7
    assert (job.resume(200).wait().attempt, job.summary.last_eval_return) == (2, 7)

    heir = client.submit(own_job(start_from=job.id), idempotency_key="heir")
    study = client.submit_study(job=own_job(start_from=job.id), seeds=1, idempotency_key="heirs")
    assert study.wait().summary.mean == 7
    job.delete()
    assert (heir.wait().summary.last_eval_return, heir.spec["bundle"]) == (7, job.spec["bundle"])
    assert client.submit(own_job(start_from=job.id), idempotency_key="heir").id == heir.id
    again = client.submit_study(job=own_job(start_from=job.id), seeds=1, idempotency_key="heirs")
    assert again.id == study.id


def test_each_job_imports_its_own_version_of_a_module(client, tmp_path):
    jobs = [
        client.submit(own_job(), code=make_folder(tmp_path, paying_env(pay))) for pay in (1, 2, 3)
    ]
    assert [job.wait().summary.last_eval_return for job in jobs] == [1, 2, 3]


def test_a_module_named_like_a_loaded_one_is_refused_and_not_mistaken_for_it(client, tmp_path):
    folder = make_folder(tmp_path, {"queue.py": paying_env(1)["own.py"]})
    spec = own_job() | {"env": {"entry_point": "queue:Paying"}}
    with pytest.raises(rlyard.JobFailedError, match="Rename it"):
        client.submit(spec, code=folder).wait()


@pytest.mark.parametrize(
    ("requirement", "words"),
    [
        ("absent-package", "No matching distribution found for absent-package"),
        ("numpy==0.1", "conflicts with the worker's own numpy"),
        ("-r more/old.txt", "Line 2 of more/old.txt is not UTF-8. Save that file as UTF-8."),
    ],
)
def test_a_failed_install_fails_the_job_and_says_why(client, tmp_path, requirement, words):
    files = wheel_of("numpy", "0.1", "") | {"requirements.txt": OFFLINE + requirement}
    files["more/old.txt"] = "numpy\r\n# déjà vu\r\n".encode("cp1252")
    job = client.submit(own_job(), code=make_folder(tmp_path, files)).wait(check=False)
    assert (job.error.code, job.attempt) == ("install_failed", 1)
    assert words in job.error.message
    assert ("ERROR: " in job.error.message) == ("UTF-8" not in words)
    assert "ERROR: " in log_of(job)


def test_the_light_client_may_not_replace_the_workers_own_packages(client, tmp_path):
    files = wheel_of("rlyard_client", "0.1", "") | {"requirements.txt": OFFLINE + "rlyard-client"}
    with pytest.raises(rlyard.JobFailedError, match="Remove rlyard-client"):
        client.submit(own_job(), code=make_folder(tmp_path, files)).wait()


def test_an_install_is_made_once_apart_from_the_worker_and_is_no_stall(client, service, tmp_path):
    (gate := tmp_path / "gate").mkdir()
    package = wheel_of("slow", "1.0", "PAY = 4") | {
        "backend.py": SLOW_BACKEND.format(gate=str(gate)),
        "pyproject.toml": SLOW_PROJECT,
    }
    files = {f"slow/{name}": content for name, content in package.items()}
    files |= wheel_of("pay_scale", "1.0", "PAY = 5") | wheel_of("tqdm", "0.1", "PAY = 6")
    listed = f"{OFFLINE}numpy\ntorch\nRich\npay-scale\ntqdm==0.1\n./slow"
    files["requirements.txt"] = listed.encode("utf-16")  # As PowerShell saves it.

    def submit(bonus):
        pay = f'{bonus} + sum(__import__(name).PAY for name in ("slow", "pay_scale", "tqdm"))'
        code = make_folder(tmp_path / "code", files | paying_env(pay))
        return client.submit(own_job(stall_seconds=2, max_retries=0), code=code)

    cancelled = submit(0)
    [build] = wait_for(lambda: [each for each in gate.iterdir() if each.read_text()])
    assert "PATH" in build.read_text().split()
    assert not [name for name in build.read_text().split() if name.startswith(("AWS_", "RLYARD_"))]

    first = submit(100)
    wait_for(lambda: "Waiting for another job" in log_of(first))
    past_the_stall = time.monotonic() + 2
    cancelled.cancel()
    second = submit(200)
    wait_for(lambda: len(list(gate.iterdir())) == 2 and time.monotonic() > past_the_stall)
    assert int(build.name.removeprefix("build-")) not in [each.pid for each in service.family()]
    (gate / "open").touch()

    assert [job.wait().summary.last_eval_return for job in (first, second)] == [115, 215]
    logs = log_of(first) + log_of(second)
    assert (logs.count("Successfully installed"), logs.count("is already installed")) == (1, 1)
    assert "Successfully installed pay-scale-1.0 slow-1.0 tqdm-0.1\n" in logs
    versions = {"slow": "1.0", "pay-scale": "1.0", "tqdm": "0.1"}
    versions["rich"] = importlib.metadata.version("rich")
    assert first.versions == second.versions == first.versions | versions
    assert importlib.util.find_spec("pay_scale") is None
    assert "tqdm" not in {d.name for d in importlib.metadata.distributions() if d.version == "0.1"}
