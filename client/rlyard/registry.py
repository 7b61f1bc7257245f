"""A service's named policies, as the client publishes, promotes and calls them."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlyard.files import format_of, save
from rlyard.job import Job
from rlyard.policies import SENT_FOLDERS, Code, load_policy
from rlyard.source.staging import Folder
from rlyard.wire.polling import EXPORT_SECONDS, when_ready
from rlyard.wire.transport import Model, Transport, encode, idempotency, segment
from rlyard_schemas.evaluations.records import EvaluationSummary
from rlyard_schemas.records.bundles import Bundle
from rlyard_schemas.records.policies import (
    Alias,
    AliasHistory,
    AliasList,
    AliasMove,
    NamedPolicy,
    NamedPolicyPage,
    PolicyVersion,
    PolicyVersionPage,
    PolicyVersionSummary,
)
from rlyard_schemas.records.serving import NamedActions

if TYPE_CHECKING:
    from rlyard_core import Policy

_ALL = "/v1/policies"


class Policies:
    """`Client.policies`. A reference is `name` for its latest version, `name@3` or `name@alias`.

    `project` is needed only if several projects have the name, and the key sees them all.
    """

    def __init__(self, transport: Transport, upload_bundle: Callable[[Folder], Bundle]) -> None:
        self._transport, self._upload_bundle = transport, upload_bundle

    def publish(
        self,
        name: str,
        job: Job | str,
        *,
        checkpoint: str = "best",
        idempotency_key: str | None = None,
    ) -> PolicyVersion:
        """Make a job's checkpoint the next version. It returns once that is ready to serve."""
        body = encode({"job": job if isinstance(job, str) else job.id, "checkpoint": checkpoint})
        return self._create(name, body, idempotency(idempotency_key), {})

    def upload(
        self,
        name: str,
        path: str | PathLike[str],
        *,
        code: Folder | None = None,
        bundle: str | None = None,
        project: str | None = None,
        idempotency_key: str | None = None,
    ) -> PolicyVersion:
        """Make a policy file the next version.

        `code` is the folder that its network or environment comes from, to upload as its bundle.
        """
        content = Path(path).expanduser().read_bytes()
        bundle = bundle if code is None else self._upload_bundle(code).id
        headers = idempotency(idempotency_key) | {"Content-Type": b"application/octet-stream"}
        return self._create(name, content, headers, {"project": project, "bundle": bundle})

    def list(
        self, *, project: str | None = None, name: str | None = None, page_size: int = 100
    ) -> Iterator[NamedPolicy]:
        """Newest first. `name` is any part of one."""
        params = {"project": project, "name": name, "page_size": page_size}
        for page in self._transport.pages(NamedPolicyPage, _ALL, params):
            yield from page.policies

    def versions(
        self, name: str, *, project: str | None = None, page_size: int = 100
    ) -> Iterator[PolicyVersionSummary]:
        """Newest first."""
        params = {"project": project, "page_size": page_size}
        for page in self._transport.pages(PolicyVersionPage, _path(name, "versions"), params):
            yield from page.versions

    def get(self, reference: str, *, project: str | None = None) -> PolicyVersion:
        return self._call(PolicyVersion, "GET", _path(reference), project)

    def delete(self, reference: str, *, project: str | None = None) -> None:
        """Delete `name@3`, unless an alias points to it."""
        self._transport.fetch("DELETE", _path(reference), params={"project": project})

    def download(
        self,
        reference: str,
        path: str | PathLike[str] = ".",
        *,
        format: str | None = None,
        project: str | None = None,
    ) -> Path:
        """Save a version as `safetensors` or `onnx`, which by default follows the end of `path`.

        If `path` is a folder, the file in it is named as `name@3`.
        """
        format = format.strip().lower() if format else format_of(path)
        params = {"format": format, "project": project}
        response = self._transport.fetch("GET", _path(reference, "file"), params=params)
        version = Path(response.headers["rlyard-version"]).name
        return save(response.content, path, f"{version}.{format}")

    def load(
        self, reference: str, *, code: Code | None = None, project: str | None = None
    ) -> "Policy":
        """Download a version, and load it.

        `code` is as for `load_policy`. By default it is its bundle, if this process sent that.
        """
        found = self.get(reference, project=project)
        code = SENT_FOLDERS.get(found.bundle or "", False) if code is None else code
        with tempfile.TemporaryDirectory() as folder:
            path = self.download(f"{found.name}@{found.version}", folder, project=found.project)
            return load_policy(path, code=code)

    def act(
        self,
        reference: str,
        observations: Any,
        *,
        state: Any = None,
        state_version: int | None = None,
        episode_start: Any = None,
        action_masks: Any = None,
        deterministic: bool = True,
        project: str | None = None,
    ) -> NamedActions:
        """Have the service run a version on a list of observations, or on one alone.

        Pass the last answer's `version` as `state_version` with its `state`, so that a recurrent
        policy starts afresh if its alias has moved meanwhile.
        """
        memory = {"state": state, "state_version": state_version, "episode_start": episode_start}
        choice = {"action_masks": action_masks, "deterministic": deterministic}
        body = encode({"observations": observations} | memory | choice)
        route = _path(reference, "act")
        return when_ready(
            lambda: self._call(NamedActions, "POST", route, project, content=body, repeatable=True)
        )

    def promote(
        self,
        name: str,
        alias: str,
        version: PolicyVersionSummary | int,
        *,
        evaluation: EvaluationSummary | str | None = None,
        metric: str | None = None,
        goal: str | None = None,
        margin: float = 0.0,
        force: bool = False,
        expected: int | None = None,
        note: str | None = None,
        project: str | None = None,
    ) -> Alias:
        """Make an alias, or move it.

        An `evaluation`, or its id, must show the version no worse than the one it replaces,
        in `metric` and to within `margin`. `force` allows other spaces. With `expected`, the alias
        must still be at that version.
        """
        if isinstance(version, PolicyVersionSummary):
            if version.name != name.strip():
                raise ValueError(f"{version.name}@{version.version} is not a version of {name}.")
            project, version = project or version.project, version.version
        evaluation = evaluation.id if isinstance(evaluation, EvaluationSummary) else evaluation
        gate = {"evaluation": evaluation, "metric": metric, "goal": goal, "margin": margin}
        body = {"version": version, "force": force, "expected": expected, "note": note} | gate
        return self._move("PUT", _path(name, "aliases", alias), project, body)

    def rollback(
        self,
        name: str,
        alias: str,
        *,
        expected: int | None = None,
        note: str | None = None,
        project: str | None = None,
    ) -> Alias:
        """Undo an alias's last move. Each further call goes one further back."""
        route = _path(name, "aliases", alias, "rollback")
        return self._move("POST", route, project, {"expected": expected, "note": note})

    def aliases(self, name: str, *, project: str | None = None) -> Sequence[Alias]:
        return self._call(AliasList, "GET", _path(name, "aliases"), project).aliases

    def delete_alias(self, name: str, alias: str, *, project: str | None = None) -> None:
        self._transport.fetch("DELETE", _path(name, "aliases", alias), params={"project": project})

    def history(
        self,
        name: str,
        alias: str | None = None,
        *,
        project: str | None = None,
        page_size: int = 100,
    ) -> Iterator[AliasMove]:
        """The moves of one alias or of all, newest first."""
        params = {"alias": alias, "project": project, "page_size": page_size}
        for page in self._transport.pages(AliasHistory, _path(name, "history"), params):
            yield from page.moves

    def _create(
        self, name: str, body: bytes, headers: dict[str, bytes], params: dict[str, Any]
    ) -> PolicyVersion:
        route = _path(name, "versions")
        options = {"content": body, "headers": headers, "params": params, "timeout": EXPORT_SECONDS}
        return when_ready(lambda: self._transport.call(PolicyVersion, "POST", route, **options))

    def _move(self, method: str, route: str, project: str | None, body: dict[str, Any]) -> Alias:
        """Its idempotency key keeps a retry from moving the alias twice."""
        options = {"content": encode(body), "headers": idempotency(None)}
        return self._call(Alias, method, route, project, **options)

    def _call(
        self, model: type[Model], method: str, route: str, project: str | None, **options: Any
    ) -> Model:
        return self._transport.call(model, method, route, params={"project": project}, **options)


def _path(*parts: str) -> str:
    return "/".join([_ALL, *map(segment, parts)])
