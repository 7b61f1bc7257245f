"""Studies with real workers and real training. benchmarks/search.py is the full-sized one."""

import json

import rlyard
from commands import output_of
from processes import Command, endless_job, run_cli, serve, toy_job, wait_for
from rlyard_schemas.spec.documents import read_file
from rows import submit


def test_a_search_survives_the_kill_of_the_whole_service_and_finds_the_better_rate(home):
    job = {
        "algorithm": {"name": "a2c", "learning_rate": 1e-9},
        "env": "CartPole-v1",
        "total_steps": 12_000,
        "evaluation": {"every_steps": 3000, "episodes": 3, "deterministic": False},
    }
    search = {"algorithm.learning_rate": [1e-9, 2e-3]}
    with serve(home, slots=1, RLYARD_LEASE_SECONDS="4") as first, first.client() as client:
        study = client.submit_study(job=job, search=search, seeds=2, confirmation_seeds=2)
        wait_for(lambda: study.refresh().progress.jobs_finished)
        wait_for(lambda: list(client.jobs(state="running")))
        first.process.kill()

    with serve(home, slots=1) as second, second.client() as client:
        study = client.study(study.id).wait(120)
        names = [job.name for job in client.jobs()]
        poor = study.trials()[1]
    assert len(names) == len(set(names)) == 6
    assert study.best.job["algorithm"]["learning_rate"] == 2e-3
    assert study.summary.succeeded == 2
    assert study.summary.interval[0] > 2 * poor.score


def test_the_command_runs_a_search_by_itself_and_leaves_other_jobs_alone(home, store, client):
    stranger = submit(store, priority=9)
    (home.parent / "job.json").write_text(json.dumps(toy_job(name="[red]toy")))
    options = ["--seeds", "7,", "--confirmation-seeds", "2", "--set", "total_steps=100"]
    search = ["--search", "env.kwargs.trouble=null,raise", "--sampler", "grid"]
    ran = run_cli(home, "study", "job.json", *options, *search, "-o", "best.yaml")
    assert ran.returncode == 0, ran.stderr
    for words in ("[red]toy", "the pump is dry", "FRESH SEED", "2 succeeded", "95%"):
        assert words in ran.stdout

    [study] = client.studies()
    assert (study.spec["seeds"], [run.seed for run in study.runs]) == ([7], [8, 9])
    assert read_file(home.parent / "best.yaml") == study.best.job
    assert study.best.job["total_steps"] == 100
    assert client.job(stranger.id).state == "queued"

    def ask(*arguments):
        return json.loads(output_of("studies", *arguments, "--json", url=client.url))

    assert [trial["state"] for trial in ask("show", study.id)["trials"]] == ["succeeded", "failed"]
    assert ask("compare", study.id, study.id)["probability_of_improvement"] == 0.5
    assert ask("delete", study.id, "--delete-jobs") == {"deleted": study.id}
    assert [job.id for job in client.jobs()] == [stranger.id]


def test_ctrl_c_cancels_the_study(home, client):
    (home.parent / "study.json").write_text(json.dumps({"job": endless_job(), "seeds": 2}))
    with Command(home, "study", "study.json", RLYARD_URL=client.url) as command:
        command.wait_for_output("Submitted")
        command.press_ctrl_c()
        assert command.process.wait() == 130
    assert [study.state for study in client.studies()] == [rlyard.StudyState.CANCELLED]
    assert [job.state for job in client.jobs()] == ["cancelled"] * 2
