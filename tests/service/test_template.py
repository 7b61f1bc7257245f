"""Jobs forked from a template are as separate, and as well provided for, as jobs started cold."""

import os

from processes import findings_of, probe_job, wait_for, wait_until_training
from rlyard_workers.processes import launcher


def test_each_job_has_a_fresh_process_in_its_own_group_with_its_own_threads(client, service):
    jobs = [client.submit(probe_job(resources={"cpus": cpus})) for cpus in (2, 1)]
    found = [findings_of(job.wait()) for job in jobs]
    assert [(each["threads"], each["omp"], each["is_forked"]) for each in found] == [
        ([1, 2], "2", True),
        ([1], "1", True),
    ]
    assert found[0]["group"] == found[0]["pid"] != found[1]["pid"] == found[1]["group"]
    assert jobs[0].resolved["seed"] != jobs[1].resolved["seed"]
    wait_for(lambda: not service.busy_processes())


def test_a3cs_actors_descend_from_the_template_too(client, service):
    job = client.submit(probe_job(200), algorithm={"name": "a3c", "actors": 1}).wait()
    found = findings_of(job)
    assert found["is_forked"]
    assert found["pid"] != found["group"]
    wait_for(lambda: not service.busy_processes())


def test_a_killed_template_is_replaced_and_its_jobs_run_on(client, service):
    running = wait_until_training(client.submit(probe_job(10**9)))
    [template] = service.processes_named("rlyard-template")
    template.kill()
    wait_for(lambda: not service.processes_named("rlyard-template"))
    assert findings_of(client.submit(probe_job()).wait())["is_forked"]
    assert (running.pause().wait().state, running.attempt) == ("paused", 1)


def test_a_job_whose_keeper_is_killed_is_ended_and_resumed(client, service):
    job = wait_until_training(client.submit(probe_job(10**9)))
    [keeper], [first] = service.processes_named("rlyard-keeper"), service.job_processes()
    keeper.kill()
    wait_for(lambda: job.refresh().attempt == 2)
    assert first not in service.family()
    job.cancel()


def test_a_template_is_outdated_once_a_package_is_installed(monkeypatch, tmp_path):
    monkeypatch.setattr(launcher.site, "getsitepackages", lambda: [str(tmp_path)])
    os.utime(tmp_path, (0, 0))
    template = launcher._Template(withheld=())
    try:
        assert not template.is_outdated()
        (tmp_path / "editable.pth").touch()
        assert template.is_outdated()
    finally:
        template.close()
