"""Moving a study on, one small move at a time.

A move is chosen from a snapshot, with no lock held, since sampling and copying files take time. It
is committed only if the study has not changed since. So any number of processes may do this at
once, and any may die at any point: each move is made exactly once.
"""

from collections.abc import Callable, Sequence
from functools import partial

import sqlalchemy as sa

from rlyard_api.service import priorities
from rlyard_api.service.access import Caller
from rlyard_api.service.studies import estimates
from rlyard_api.service.studies.admission import admit_job
from rlyard_api.service.studies.endings import end_runs, end_study, end_trial, verdict_of, why_lost
from rlyard_api.service.studies.pruning import find_poor_trial
from rlyard_api.service.studies.snapshot import Snapshot, scores_of, state_of
from rlyard_api.service.submission import Submission
from rlyard_schemas.errors import FaultCode, RefusalError
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.spec.paths import split_path
from rlyard_schemas.studies.records import RunState, StudyState, TrialState
from rlyard_schemas.studies.spec import Params
from rlyard_store import jobs, studies
from rlyard_store.database import Row
from rlyard_store.ids import new_id
from rlyard_store.scheduling import queue
from rlyard_store.store import Store

Move = Callable[[sa.Connection], Sequence[Row] | None]  # It gives the jobs that it has queued.

_MOVES_IN_A_TURN = 30  # So that one large study cannot keep the others waiting.
_JOBS_IN_A_MOVE = 20
_NAME_LENGTH = 160

# Unless the environment itself is searched, these would meet every trial alike.
_HOPELESS = (
    FaultCode.UNKNOWN_ENV,
    FaultCode.MISSING_EXTRA,
    FaultCode.BAD_BUNDLE,
    FaultCode.INSTALL_FAILED,
)
_ENV_PATHS = (("env",), ("env", "id"), ("env", "entry_point"), ("env", "fmu", "path"))


def advance(store: Store, study_id: str) -> None:
    """Make the moves that are due, or see them made by another process."""
    for _ in range(_MOVES_IN_A_TURN):
        with store.database.read() as connection:
            if not studies.is_running(connection, study_id):
                return
            snapshot = Snapshot(connection, studies.get(connection, study_id))
            move = _take_stock(snapshot) or _prune(connection, snapshot)
            queued = queue.length(connection, snapshot.study.project)
        room = min(_free_places(snapshot), store.settings.max_queued_jobs - queued)
        if not (move := move or _go_on(store, snapshot, room)):
            return
        with store.database.write() as connection:
            if not studies.revise(connection, snapshot.study):
                continue
            made = move(connection) or ()
        for job in made:
            store.broker.wake(job.needs_gpu)


def _free_places(snapshot: Snapshot) -> int:
    return snapshot.spec.concurrency - len(snapshot.runs_in(RunState.QUEUED, RunState.RUNNING))


def _take_stock(snapshot: Snapshot) -> Move | None:
    if finished := [run for run in snapshot.open_runs if state_of(run).finished]:
        return partial(end_runs, runs=finished)
    for trial in snapshot.trials_in(TrialState.RUNNING):
        if verdict := verdict_of(snapshot.runs_by_trial[trial.number], bool(snapshot.spec.search)):
            return partial(end_trial, snapshot=snapshot, trial=trial, **verdict)
    if fault := _hopeless_fault(snapshot):
        error = f"No trial can run. {fault}"
        return partial(end_study, snapshot=snapshot, state=StudyState.FAILED, error=error)
    return None


def _hopeless_fault(snapshot: Snapshot) -> str | None:
    paths = [split_path(dotted) for dotted in snapshot.spec.search]
    if not paths or any(path in _ENV_PATHS for path in paths) or scores_of(snapshot.runs):
        return None
    hopeless = [run for run in snapshot.runs if run.error and run.error["code"] in _HOPELESS]
    return why_lost(hopeless) if hopeless else None


def _prune(connection: sa.Connection, snapshot: Snapshot) -> Move | None:
    if not (poor := find_poor_trial(connection, snapshot)):
        return None
    trial, reason = poor
    return partial(
        end_trial, snapshot=snapshot, trial=trial, state=TrialState.PRUNED, reason=reason
    )


def _go_on(store: Store, snapshot: Snapshot, room: int) -> Move | None:
    if pending := snapshot.runs_in(RunState.PENDING):
        return _launch(store, snapshot, pending[: min(room, _JOBS_IN_A_MOVE)]) if room > 0 else None
    if len(snapshot.trials) < snapshot.spec.trial_count:
        # Not before it can start: the later a trial is chosen, the more there is to choose by.
        return _begin_trial(snapshot) if room > 0 else None
    if snapshot.open_runs:
        return None
    if snapshot.spec.search and snapshot.ranked and not snapshot.confirming:
        winner, seeds = snapshot.ranked[0].number, snapshot.spec.confirmation_seed_list
        return partial(
            studies.add_runs, study=snapshot.study, trial=winner, seeds=seeds, confirms=True
        )
    estimates.load()
    error = _why_no_result(snapshot)
    state = StudyState.FAILED if error else StudyState.SUCCEEDED
    return partial(end_study, snapshot=snapshot, state=state, error=error)


def _why_no_result(snapshot: Snapshot) -> str | None:
    if scores_of(snapshot.reported):
        return None
    if snapshot.confirming:
        return f"None of the winner's fresh seeds succeeded. {why_lost(snapshot.confirming)}"
    lost = [run for run in snapshot.runs if run.outcome != RunState.SUCCEEDED]
    return f"No {'trial' if snapshot.spec.search else 'seed'} succeeded. {why_lost(lost)}"


def _begin_trial(snapshot: Snapshot) -> Move:
    spec, number = snapshot.spec, len(snapshot.trials)
    params: Params = {}
    if spec.search:
        from rlyard_api.service.studies.sampling import propose  # Optuna is slow to import.

        params = propose(spec, snapshot.trials)

    def move(connection: sa.Connection) -> None:
        studies.add_trial(connection, snapshot.study, number, params)
        studies.add_runs(connection, snapshot.study, number, spec.seed_list, confirms=False)

    return move


def _launch(store: Store, snapshot: Snapshot, runs: Sequence[Row]) -> Move:
    caller = snapshot.study.caller
    submission = Submission(
        store, Caller(frozenset(map(Scope, caller["scopes"])), caller["project"])
    )
    moves = [_prepare_job(submission, snapshot, run) for run in runs]
    return lambda connection: [job for move in moves for job in move(connection) or ()]


def _prepare_job(submission: Submission, snapshot: Snapshot, run: Row) -> Move:
    study, job_id = snapshot.study, new_id("job")
    settings = snapshot.spec.job_with(snapshot.trials[run.trial].params)
    try:
        spec = admit_job(submission, settings | {"seed": run.seed, "name": _name(snapshot, run)})
        origin = submission.copy_origin(spec.start_from, job_id) if spec.start_from else None
    except RefusalError as error:
        fault = {"code": error.code, "message": f"Its job was refused: {error.detail}"}
        return partial(studies.update_run, run=run, outcome=RunState.FAILED.value, error=fault)

    def move(connection: sa.Connection) -> list[Row]:
        job = jobs.create(
            connection, spec, job_id, origin=origin, study_id=study.id, created_by=study.created_by
        )
        studies.update_run(connection, run, job_id=job_id)
        return [priorities.cap(connection, job)]

    return move


def _name(snapshot: Snapshot, run: Row) -> str:
    spec = snapshot.spec
    parts = [
        (spec.name or snapshot.study.id)[:_NAME_LENGTH],
        spec.search and ("winner" if run.confirms else f"trial {run.trial}"),
        f"seed {run.seed}",
    ]
    return ", ".join(part for part in parts if part)
