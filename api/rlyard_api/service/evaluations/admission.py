"""Turning a request into a queued evaluation, with its policies pinned and copied."""

import hashlib
from typing import Any, NamedTuple

import sqlalchemy as sa

from rlyard_api.service import audit, priorities
from rlyard_api.service.access import Caller
from rlyard_api.service.bundles import hold_bundle
from rlyard_api.service.jobs import require_room
from rlyard_api.service.refusals import blaming
from rlyard_api.service.registry.finding import find_nearest_version
from rlyard_api.service.results import choose_checkpoint
from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.evaluations import validation
from rlyard_schemas.evaluations.records import Player
from rlyard_schemas.evaluations.spec import EvaluationRequest, PlayerSpec
from rlyard_schemas.records.audit import Action
from rlyard_schemas.records.keys import Scope
from rlyard_schemas.spec.equality import canonical
from rlyard_store.database import Row
from rlyard_store.evaluations import rows
from rlyard_store.evaluations.plan import Plan
from rlyard_store.ids import new_id
from rlyard_store.objects import DamagedFileError, StoredFile
from rlyard_store.results import checkpoints
from rlyard_store.store import Store

_COPYING_TRIES = 3  # A running job may prune the checkpoint that was chosen.


class _Entrant(NamedTuple):
    player: Player
    file: StoredFile | None = None
    settings: dict[str, Any] | None = None  # Those that it was trained with.

    @property
    def has_own_network(self) -> bool:
        return bool(self.settings and self.settings["network"].get("entry_point"))

    @property
    def bundle(self) -> str | None:
        return self.settings.get("bundle") if self.settings else None


class Admitted(NamedTuple):
    request: EvaluationRequest  # Complete.
    plan: Plan  # Its files are still those of the jobs and versions.


class Admission:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._caller = store, caller

    def validate(self, source: bytes | str) -> EvaluationRequest:
        """The request, completed as an evaluation would keep it."""
        return self._admit(*self._read(source)).request

    def submit(self, source: bytes | str, idempotency_key: str | None) -> Row:
        """A key that has been seen before gives its evaluation, even if a policy has since gone."""
        key = idempotency_key and f"evaluation\n{idempotency_key}"  # A job may have the same.
        given, project = self._read(source)
        if earlier := self._replay(key, _digest(given), project):
            return earlier
        evaluation_id, tries = new_id("eval"), 0
        while True:
            try:
                return self._queue(self._admit(given, project), evaluation_id, key)
            except DamagedFileError as error:
                if (tries := tries + 1) == _COPYING_TRIES:
                    detail = f"One of the policies is damaged: {error}."
                    raise RefusalError(RefusalCode.DAMAGED, detail) from error

    def _read(self, source: bytes | str) -> tuple[EvaluationRequest, str | None]:
        """The request, and its project unless the first trained policy is to supply that."""
        self._caller.require(Scope.WRITE)
        given = validation.read_evaluation(source, self._store.settings)
        project = given.project if "project" in given.model_fields_set else self._caller.project
        if project:
            self._caller.require_project(project)
        return given, project

    def _admit(self, given: EvaluationRequest, project: str | None) -> Admitted:
        with self._store.database.read() as connection:
            entrants = [self._find(connection, *each, project) for each in given.policies.items()]
        trained = {each.player.name: each.settings for each in entrants if each.settings}
        first = next(iter(trained.values()), {}) | ({"project": project} if project else {})
        request = validation.complete(given, first, self._store.settings)
        self._require_code_if_needed(request, entrants)
        with self._store.database.read() as connection:
            priorities.require(connection, request)
        plan = Plan(
            players=[each.player for each in entrants],
            baseline=request.baseline,
            scenarios=list(request.scenarios),
            goals=validation.known_goals(request, first),
            files={each.file.sha256: each.file._asdict() for each in entrants if each.file},
            network_bundles={
                each.player.name: each.bundle
                for each in entrants
                if each.has_own_network and each.bundle not in (None, request.bundle)
            },
            warnings=list(validation.wrapper_warnings(given, request, trained)),
            submitted=_digest(given),
        )
        for bundle in filter(None, {request.bundle, *plan.network_bundles.values()}):
            hold_bundle(self._store, self._caller, bundle)
        return Admitted(request, plan)

    def _queue(self, admitted: Admitted, evaluation_id: str, key: str | None) -> Row:
        """It gets files of its own, since a job may prune its own or be deleted."""
        (request, plan), store = admitted, self._store
        prefix = f"{checkpoints.job_prefix(evaluation_id)}/{new_id('policies')}"
        files = {
            name: store.objects.copy(file, f"{prefix}/{name}")
            for name, file in checkpoints.unpack_files(plan.files).items()
        }
        plan = plan.model_copy(update={"files": checkpoints.pack_files(files)})
        try:
            with store.database.write() as connection:
                require_room(connection, request.project, store.settings)
                row = rows.create(connection, request, plan, evaluation_id, key, self._caller.name)
                row = priorities.cap(connection, row)
                audit.record_work(connection, self._caller, Action.EVALUATION_SUBMIT, row)
        except sa.exc.IntegrityError:
            if earlier := self._replay(key, plan.submitted, request.project):
                return earlier
            raise
        store.broker.wake()
        return row

    def _replay(self, key: str | None, digest: str, project: str | None) -> Row | None:
        """With no project yet, another's use of the key for other settings is no conflict."""
        if not key:
            return None
        with self._store.database.read() as connection:
            earlier = rows.submitted_with(connection, key, project)
        same = next((each for each in earlier if Plan.of(each).submitted == digest), None)
        if earlier and project and not same:
            raise RefusalError(
                RefusalCode.IDEMPOTENCY_KEY_REUSED,
                f"This idempotency key made {earlier[0].id} from other settings. Use a new key.",
            )
        return same

    def _find(
        self, connection: sa.Connection, name: str, spec: PlayerSpec, project: str | None
    ) -> _Entrant:
        with blaming("policies", name):
            if spec.job:
                job = self._caller.job(connection, spec.job, Scope.READ)
                saved = choose_checkpoint(connection, job, spec.checkpoint)
                file = saved.files[POLICY_FILE]
                origin = {"project": job.project, "job_id": job.id, "checkpoint_id": saved.id}
                player = Player(name=name, kind="job", sha256=file.sha256, **origin)
                return _Entrant(player, file, job.resolved | {"project": job.project})
            if spec.policy:
                found = find_nearest_version(connection, self._caller, spec.policy, project)
                origin = {"project": found.project, "version": found.reference}
                player = Player(name=name, kind="policy", sha256=found.file.sha256, **origin)
                own = {"project": found.project, "bundle": found.bundle}
                return _Entrant(player, found.file, found.settings | own)
        kind = "random" if spec.random else "entry_point"
        return _Entrant(Player(name=name, kind=kind, entry_point=spec.entry_point))

    def _require_code_if_needed(self, request: EvaluationRequest, entrants: list[_Entrant]) -> None:
        if reason := validation.why_code_is_needed(request, self._store.settings.allowed_envs):
            self._caller.require(Scope.CODE, because=reason)
        for each in entrants:
            if each.has_own_network:
                reason = f"{each.player.name} has a network of its own"
                self._caller.require(Scope.CODE, because=reason)


def _digest(given: EvaluationRequest) -> str:
    """The order of the policies counts, since it chooses the environment and the baseline."""
    settings = canonical([given.as_submitted(), list(given.policies)])
    return hashlib.sha256(settings.encode()).hexdigest()
