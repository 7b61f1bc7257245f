"""The objective and the evaluation at step 0, through a worker and into the database."""

import json
from contextlib import closing

from markets import market
from rlyard_api.service.access import OWNER
from rlyard_api.service.results import Results
from rlyard_api.service.submission import Submission
from rlyard_schemas.records.queries import MetricQuery
from rlyard_store.results import checkpoints
from rlyard_store.scheduling.leases import Lease
from rlyard_workers.messages import Checkpointed
from rlyard_workers.recorder import Recorder
from rlyard_workers.uploader import Uploader
from rows import claim, submit
from supervising import log_of, read, supervising, wait_for_row
from training import quick

A2C = {"name": "a2c", "rollout_steps": 5, "learning_rate": 0.001}
EVALUATION = {
    "every_steps": 50,
    "episodes": 8,
    "deterministic": False,
    "objective": {"key": "wear", "reduce": "sum", "goal": "min"},
}


def run(store, env, **settings):
    spec = quick(A2C, env | {"num_envs": 2}, evaluation=EVALUATION, checkpoints={"keep": 1})
    job = Submission(store, OWNER).submit(json.dumps(spec | settings))
    with supervising(store):
        return wait_for_row(store, job)


def test_the_best_by_the_objective_is_kept_even_if_it_is_the_origin_and_a_kill_follows(
    store, tmp_path
):
    origin = run(store, market(price=2), total_steps=10)
    env = market(price=2, fragile=str(tmp_path / "killed"))
    job = run(store, env, total_steps=600, start_from=origin.id)
    results = Results(store, OWNER)
    best, latest = results.checkpoints(job.id).checkpoints
    wear = results.metrics(job.id, MetricQuery()).series["eval/objective"]

    assert (job.state, job.attempt, job.resumed_from_step) == ("succeeded", 2, 0)
    assert (best.step, best.attempt, best.best, latest.step) == (0, 1, True, 600)
    assert best.objective == origin.summary["last_objective"] == job.summary["best_objective"]
    assert best.eval_return == 2 * best.objective < latest.eval_return
    assert wear.steps == list(range(0, 601, 50))
    assert f", wear {latest.objective:g}\n" in log_of(store, job)


def test_of_the_checkpoints_that_wait_for_the_storage_the_best_by_the_objective_is_kept(
    store, tmp_path
):
    submit(store, evaluation=EVALUATION)
    job = claim(store)
    recorder = Recorder(store, Lease(job.id, job.attempt))
    with closing(Uploader(store, recorder, tmp_path / "spool", 1, {})) as uploader:
        for step, (earned, wear) in enumerate([(9, 5), (2, 1), (1, 1), (9, None), (3, 2)]):
            (tmp_path / "file").touch()
            message = Checkpointed(step=step, eval_return=earned, objective=wear, files=["file"])
            uploader.add_checkpoint(message, tmp_path)
        uploader.drain()
    assert [each.step for each in read(store, checkpoints.newest_first, job)] == [4, 1]
