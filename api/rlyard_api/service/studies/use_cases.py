"""Starting, finding, ending and comparing studies."""

from contextlib import suppress

import sqlalchemy as sa

from rlyard_api.service import audit
from rlyard_api.service.access import Caller
from rlyard_api.service.jobs import Jobs, require_room
from rlyard_api.service.paging import Pager
from rlyard_api.service.studies import curves, estimates, views
from rlyard_api.service.studies.admission import admit_study, validate_study
from rlyard_api.service.studies.advancing import advance
from rlyard_api.service.studies.endings import end_study
from rlyard_api.service.studies.snapshot import Snapshot, scores_of
from rlyard_api.service.submission import Submission, as_stored
from rlyard_schemas.errors import RefusalCode, RefusalError, invalid_parameter
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.spec.ambiguities import ambiguities
from rlyard_schemas.spec.equality import canonical
from rlyard_schemas.studies.queries import CurveQuery, StudyQuery
from rlyard_schemas.studies.records import (
    Comparison,
    Curve,
    Study,
    StudyPage,
    StudyState,
    StudyValidation,
    TrialList,
)
from rlyard_schemas.studies.spec import StudySpec
from rlyard_store import studies
from rlyard_store.database import DatabaseUnavailableError, Row
from rlyard_store.objects import StorageError
from rlyard_store.store import Store

_PAGER = Pager(b"s")


class Studies:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._database, self._caller = store, store.database, caller
        self._submission = Submission(store, caller)

    def validate(self, source: bytes | str) -> StudyValidation:
        spec = validate_study(self._submission, self._admit(source))
        kept = spec.spelled_out()
        return StudyValidation(spec=kept, jobs_total=spec.job_count, warnings=ambiguities(kept))

    def submit(self, source: bytes | str, idempotency_key: str | None = None) -> Study:
        """Start a study. A key that the project has seen before gives the study that it made."""
        spec = self._admit(source)
        study = self._replay(spec, idempotency_key) or self._create(spec, idempotency_key)
        with suppress(DatabaseUnavailableError, StorageError):  # The reconciler will do it.
            advance(self._store, study.id)
        estimates.load()
        with self._database.read() as connection:
            return self._present(connection, studies.get(connection, study.id))

    def get(self, study_id: str) -> Study:
        estimates.load()
        with self._database.read() as connection:
            return self._present(connection, self._study(connection, study_id, Scope.READ))

    def page(self, query: StudyQuery) -> StudyPage:
        self._caller.require(Scope.READ)
        if query.project is not None and not self._caller.sees(query.project):
            return StudyPage(studies=[], next_page_token=None, total=0 if query.count else None)
        project = self._caller.project or query.project
        estimates.load()
        with self._database.read() as connection:
            found = studies.newest_first(
                connection,
                limit=query.page_size + 1,
                before=_PAGER.start(query.page_token),
                states=query.state,
                project=project,
            )
            shown, token = _PAGER.cut(found, query.page_size)
            presented = [self._present(connection, study) for study in shown]
            total = studies.count(connection, query.state, project) if query.count else None
        return StudyPage(studies=presented, next_page_token=token, total=total)

    def trials(self, study_id: str) -> TrialList:
        with self._database.read() as connection:
            return TrialList(trials=views.present_trials(self._snapshot(connection, study_id)))

    def curve(self, study_id: str, query: CurveQuery) -> Curve:
        with self._database.read() as connection:
            snapshot = self._snapshot(connection, study_id)
            runs = snapshot.reported
            if query.trial is not None and not (runs := snapshot.runs_by_trial[query.trial]):
                detail = f"Study {study_id} has no trial {query.trial}."
                raise RefusalError(RefusalCode.NOT_FOUND, detail)
            metric = query.metric if "metric" in query.model_fields_set else snapshot.spec.metric
            lines = curves.lines_of(connection, runs, metric)
        return curves.aggregate(metric, lines, query.max_points)

    def compare(self, study_id: str, baseline_id: str) -> Comparison:
        with self._database.read() as connection:
            ours, theirs = (self._snapshot(connection, each) for each in (study_id, baseline_id))
        if ours.spec.objective != theirs.spec.objective:
            detail = f"is scored by {_scored_by(theirs)}, and this study by {_scored_by(ours)}"
            raise invalid_parameter("baseline", detail)
        for each in (ours, theirs):
            if not scores_of(each.reported):
                detail = (
                    f"Study {each.study.id} is {each.study.state}, and has no score to compare."
                )
                raise RefusalError(RefusalCode.WRONG_STATE, detail)
        probability, interval = estimates.improvement(
            *([each.spec.sign * x for x in scores_of(each.reported)] for each in (ours, theirs))
        )
        return Comparison(
            study_id=study_id,
            baseline_id=baseline_id,
            probability_of_improvement=probability,
            interval=interval,
            summary=views.summarise(ours.reported),
            baseline_summary=views.summarise(theirs.reported),
        )

    def cancel(self, study_id: str) -> Study:
        """Cancel it and its unfinished jobs in one transaction. The scores so far stay."""
        estimates.load()
        with self._database.write(urgent=True) as connection:
            study = self._study(connection, study_id, Scope.WRITE)
            if study.state == StudyState.RUNNING:
                studies.revise(connection, study)
                end_study(connection, Snapshot(connection, study), StudyState.CANCELLED)
                self._record(connection, Action.STUDY_CANCEL, study)
            elif study.state != StudyState.CANCELLED:
                detail = f"Study {study.id} has already {study.state}."
                raise RefusalError(RefusalCode.WRONG_STATE, detail)
            return self._present(connection, studies.get(connection, study.id))

    def delete(self, study_id: str, delete_jobs: bool = False) -> None:
        """The study goes last, so that a request which is cut short can be sent again."""
        with self._database.write(urgent=True) as connection:
            study = self._study(connection, study_id, Scope.WRITE)
            if study.state == StudyState.RUNNING:
                detail = f"Study {study.id} is running; cancel it first."
                raise RefusalError(RefusalCode.WRONG_STATE, detail)
            runs = studies.runs_of(connection, study) if delete_jobs else ()
            doomed = studies.jobs_of(connection, runs).values()
        # One that has been resumed and is running comes first, and is refused before any is lost.
        for job in sorted(doomed, key=lambda job: job.state != JobState.RUNNING):
            Jobs(self._store, self._caller).delete(job.id)
        with self._database.write(urgent=True) as connection:
            if studies.delete(connection, study):  # Or another request has just done so.
                self._record(connection, Action.STUDY_DELETE, study)

    def _record(self, connection: sa.Connection, action: Action, study: Row, **more: int) -> None:
        named = {"name": name} if (name := study.spec.get("name")) else {}
        audit.record(connection, self._caller, action, study.id, study.project, named | more)

    def _study(self, connection: sa.Connection, study_id: str, scope: Scope) -> Row:
        """Locked, if it is to be written. Another project's study looks as if it did not exist."""
        self._caller.require(scope)
        project = self._caller.project
        return studies.get(connection, study_id, project=project, lock=scope == Scope.WRITE)

    def _snapshot(self, connection: sa.Connection, study_id: str) -> Snapshot:
        return Snapshot(connection, self._study(connection, study_id, Scope.READ))

    def _present(self, connection: sa.Connection, row: Row) -> Study:
        return views.present(connection, row, self._store.settings)

    def _admit(self, source: bytes | str) -> StudySpec:
        self._caller.require(Scope.WRITE)
        return admit_study(self._submission, source, self._store.settings)

    def _create(self, spec: StudySpec, idempotency_key: str | None) -> Row:
        complete = validate_study(self._submission, spec)
        caller = {"scopes": sorted(self._caller.scopes), "project": self._caller.project}
        try:
            with self._database.write() as connection:
                require_room(connection, spec.job.project, self._store.settings)
                study = studies.create(
                    connection, complete, caller, idempotency_key, self._caller.name
                )
                self._record(connection, Action.STUDY_SUBMIT, study, jobs=complete.job_count)
                views.announce(connection, study)
                return study
        except sa.exc.IntegrityError:
            if earlier := self._replay(spec, idempotency_key):  # It came twice at once.
                return earlier
            raise

    def _replay(self, spec: StudySpec, idempotency_key: str | None) -> Row | None:
        if not idempotency_key:
            return None
        with self._database.read() as connection:
            earlier = studies.submitted_with(connection, spec.job.project, idempotency_key)
        if not earlier:
            return None
        given = spec.spelled_out() | {"job": as_stored(spec.job, earlier.spec["job"])}
        if canonical(earlier.spec) != canonical(given):
            raise RefusalError(
                RefusalCode.IDEMPOTENCY_KEY_REUSED,
                f"This idempotency key made study {earlier.id} from another spec. Use a new key.",
            )
        return earlier


def _scored_by(snapshot: Snapshot) -> str:
    if objective := snapshot.spec.objective:
        return f"{objective.key} (reduce: {objective.reduce}, goal: {objective.goal})"
    return "the return"
