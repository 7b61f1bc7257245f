"""The entry point to a service."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

from rlyard.audit import AuditLog
from rlyard.errors import InvalidRequestError
from rlyard.evaluation import Evaluation
from rlyard.handle import Attached, attach
from rlyard.job import Job
from rlyard.keys import Keys
from rlyard.policies import SENT_FOLDERS
from rlyard.projects import Projects
from rlyard.registry import Policies
from rlyard.source.staging import Folder, Stage, refusal
from rlyard.study import Study
from rlyard.upload import bundles
from rlyard.webhooks import Webhooks
from rlyard.wire.credentials import ApiKey
from rlyard.wire.retries import RETRIES
from rlyard.wire.transport import Model, Transport, encode, idempotency, segment
from rlyard_schemas.errors import Problem, RefusalError
from rlyard_schemas.evaluations.records import (
    EvaluationPage,
    EvaluationSummary,
    EvaluationValidation,
)
from rlyard_schemas.evaluations.spec import ENV_SOURCES
from rlyard_schemas.records import jobs as records
from rlyard_schemas.records.bundles import Bundle
from rlyard_schemas.records.catalog import Algorithm, AlgorithmList
from rlyard_schemas.records.policies import PolicyVersionSummary
from rlyard_schemas.records.workers import Worker, WorkerList
from rlyard_schemas.spec.ambiguities import ambiguities
from rlyard_schemas.spec.documents import read_file
from rlyard_schemas.studies import records as study_records

Spec = Mapping[str, Any] | str | PathLike[str]


class Client:
    """Talks to the service at `url`, or else at `RLYARD_URL`, or else to a local `rlyard serve`.

    The key or token is `api_key`, or else `RLYARD_API_KEY`, or else in the file that
    `RLYARD_API_KEY_FILE` names. Each request reads that file again, or calls `api_key` if it is a
    function, so a short-lived token can be replaced during a long wait.

    `project`, or else `RLYARD_PROJECT`, is the one to act in, and `*` is all of them.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: ApiKey = None,
        timeout: float = 30.0,
        retries: int = RETRIES,
        *,
        project: str | None = None,
    ) -> None:
        self._transport = Transport(url, api_key, timeout, retries, project)
        self.url = self._transport.url
        self.keys = Keys(self._transport)
        self.audit = AuditLog(self._transport)
        self.projects = Projects(self._transport)
        self.webhooks = Webhooks(self._transport)
        self.policies = Policies(self._transport, self.upload_bundle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(
        self,
        spec: Spec | None = None,
        /,
        *,
        code: Folder | None = None,
        idempotency_key: str | None = None,
        **settings: Any,
    ) -> Job:
        """Queue a job, from a mapping or the path of a job file, from keywords, or from both.

        A keyword replaces the top-level setting of its name. `code` is a folder to upload as the
        job's bundle. A class or function may stand for an entry point, as in `env=MyEnv`, and
        its source then travels in the bundle.
        """
        body = self._with_code(_gather(spec, settings), code)
        return self._create(Job, body, idempotency_key)

    def validate(
        self, spec: Spec | None = None, /, *, code: Folder | None = None, **settings: Any
    ) -> dict[str, Any]:
        """Check what `submit` would send, and return it as a job would keep it."""
        body = self._with_code(_gather(spec, settings), code)
        return self._check(records.Validation, "/v1/jobs", body).spec

    def upload_bundle(self, folder: Folder) -> Bundle:
        """Upload a folder of code and data. Jobs name the result's `id` as their `bundle`."""
        bundle = bundles.upload(self._transport, folder)
        SENT_FOLDERS[bundle.id] = Path(folder).expanduser().absolute()
        return bundle

    def job(self, job_id: str) -> Job:
        return self._get(Job, job_id)

    def jobs(
        self,
        *,
        state: str | Sequence[str] = (),
        project: str | None = None,
        labels: Mapping[str, str | None] | None = None,
        name: str | None = None,
        study: str | None = None,
        page_size: int = 100,
    ) -> Iterator[Job]:
        """Every matching job, newest first.

        A label whose value is None matches any value. `name` is any part of a job's id, name, task
        (`SAC on Pendulum-v1`), project or labels, and `study` is a study's id.
        """
        params = {
            "state": _names(state),
            "project": project,
            "label": [k if v is None else f"{k}={v}" for k, v in (labels or {}).items()],
            "name": name,
            "study": study,
            "page_size": page_size,
        }
        for page in self._transport.pages(records.JobPage, "/v1/jobs", params):
            yield from (attach(Job(**dict(record)), self._transport) for record in page.jobs)

    def submit_study(
        self,
        spec: Spec | None = None,
        /,
        *,
        code: Folder | None = None,
        idempotency_key: str | None = None,
        **settings: Any,
    ) -> Study:
        """Start a study, from a mapping or the path of a study file, from keywords, or from both.

        `job` may be the path of a job file, as in `submit_study(job="cartpole.yaml", seeds=5)`.
        """
        return self._create(Study, self._study_body(spec, settings, code), idempotency_key)

    def validate_study(
        self, spec: Spec | None = None, /, *, code: Folder | None = None, **settings: Any
    ) -> dict[str, Any]:
        """Check what `submit_study` would send, and return it as a study would keep it."""
        body = self._study_body(spec, settings, code)
        return self._check(study_records.StudyValidation, "/v1/studies", body).spec

    def study(self, study_id: str) -> Study:
        return self._get(Study, study_id)

    def studies(
        self, *, state: str | Sequence[str] = (), project: str | None = None, page_size: int = 50
    ) -> Iterator[Study]:
        """Every matching study, newest first."""
        params = {"state": _names(state), "project": project, "page_size": page_size}
        for page in self._transport.pages(study_records.StudyPage, "/v1/studies", params):
            yield from (attach(Study(**dict(record)), self._transport) for record in page.studies)

    def evaluate(
        self,
        spec: Spec | None = None,
        /,
        *,
        code: Folder | None = None,
        idempotency_key: str | None = None,
        **settings: Any,
    ) -> Evaluation:
        """Queue an evaluation, from a mapping or the path of its file, from keywords, or from both.

        Each of `policies` may also be a `Job`, a version of a named policy, or your controller's
        own function or class.
        """
        return self._create(
            Evaluation, self._evaluation_body(spec, settings, code), idempotency_key
        )

    def validate_evaluation(
        self, spec: Spec | None = None, /, *, code: Folder | None = None, **settings: Any
    ) -> dict[str, Any]:
        """Check what `evaluate` would send, and return it with what its first policy supplies."""
        body = self._evaluation_body(spec, settings, code)
        return self._check(EvaluationValidation, "/v1/evaluations", body).spec

    def evaluation(self, evaluation_id: str) -> Evaluation:
        return self._get(Evaluation, evaluation_id)

    def evaluations(
        self,
        *,
        state: str | Sequence[str] = (),
        project: str | None = None,
        name: str | None = None,
        page_size: int = 50,
    ) -> Iterator[EvaluationSummary]:
        """Every matching evaluation, newest first. `evaluation` gives the figures of one."""
        params = {"state": _names(state), "project": project, "name": name, "page_size": page_size}
        for page in self._transport.pages(EvaluationPage, "/v1/evaluations", params):
            yield from page.evaluations

    def algorithms(self) -> list[Algorithm]:
        return self._transport.call(AlgorithmList, "GET", "/v1/algorithms").algorithms

    def workers(self) -> list[Worker]:
        return self._transport.call(WorkerList, "GET", "/v1/workers").workers

    def close(self) -> None:
        self._transport.close()

    def _with_code(self, job: Mapping[str, Any], code: Folder | None) -> Mapping[str, Any]:
        stage = Stage()
        job = dict(stage.name_code_in(job))
        if code is None and job.get("bundle"):
            if stage.has_source:
                detail = "cannot take in a class or function. Pass its folder as code= instead."
                raise refusal(("bundle",), detail)
            return job
        folder = stage.folder(code)
        return job if folder is None else {**job, "bundle": self.upload_bundle(folder).id}

    def _study_body(
        self, spec: Spec | None, settings: dict[str, Any], code: Folder | None
    ) -> dict[str, Any]:
        if isinstance(job := settings.get("job"), str | PathLike):
            settings["job"] = _gather(job, {})
        body = _gather(spec, settings)
        if isinstance(body.get("job"), Mapping):
            body["job"] = self._with_code(body["job"], code)
        return body

    def _evaluation_body(
        self, spec: Spec | None, settings: dict[str, Any], code: Folder | None
    ) -> Mapping[str, Any]:
        body = _gather(spec, settings)
        if isinstance(policies := body.get("policies"), Mapping):
            body["policies"] = {name: _as_player(each) for name, each in policies.items()}
        sent = self._with_code(body, code)
        if code is None and sent.get("bundle") != body.get("bundle") and not _names_an_env(sent):
            self._require_no_inherited_bundle(sent)
        return sent

    def _require_no_inherited_bundle(self, evaluation: Mapping[str, Any]) -> None:
        """The bundle that a controller travels in would replace the one with the environment."""
        without = {**evaluation, "bundle": None}
        inherited = self._check(EvaluationValidation, "/v1/evaluations", without).spec.get("bundle")
        if inherited not in (None, evaluation["bundle"]):
            detail = (
                "must be given too, since your controller travels in a new bundle, which would "
                "replace the first policy's. Pass the environment's class as env= or its folder as "
                "code=, or name a controller in that bundle as 'module:name'."
            )
            raise refusal(("env",), detail)

    def _create(self, kind: type[Attached], body: Any, key: str | None) -> Attached:
        options = {"content": _encode_spec(body), "headers": idempotency(key)}
        created = self._transport.call(kind, "POST", kind._collection, **options)
        return attach(created, self._transport)

    def _get(self, kind: type[Attached], name: str) -> Attached:
        found = self._transport.call(kind, "GET", f"{kind._collection}/{segment(name)}")
        return attach(found, self._transport)

    def _check(self, model: type[Model], path: str, body: Any) -> Model:
        options = {"content": _encode_spec(body), "params": {"validate_only": True}}
        return self._transport.call(model, "POST", path, repeatable=True, **options)


def _encode_spec(body: dict[str, Any]) -> bytes:
    """Warns first of what may not mean what it seems to."""
    for doubt in ambiguities(body):
        warnings.warn(str(doubt), stacklevel=4)
    return encode(body)


def _as_player(policy: Any) -> Any:
    """One of an evaluation's policies, with each record in it replaced by what names that."""
    if isinstance(policy, Mapping):
        return {key: _as_player(each) if key != "kwargs" else each for key, each in policy.items()}
    if isinstance(policy, PolicyVersionSummary):
        return f"{policy.name}@{policy.version}"
    return policy.id if isinstance(policy, records.Job | records.Checkpoint) else policy


def _names_an_env(evaluation: Mapping[str, Any]) -> bool:
    env = evaluation.get("env")
    return any(map(env.get, ENV_SOURCES)) if isinstance(env, Mapping) else bool(env)


def _names(states: str | Sequence[str]) -> list[str]:
    return [str(states)] if isinstance(states, str) else [str(each) for each in states]


def _gather(spec: Spec | None, settings: dict[str, Any]) -> dict[str, Any]:
    if isinstance(spec, str | PathLike):
        try:
            spec = read_file(Path(spec))
        except RefusalError as error:
            raise InvalidRequestError(Problem.of(error)) from None
    return {**(spec or {}), **settings}
