"""The entry point to a service."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from rlyard.errors import InvalidRequestError
from rlyard.job import Job, attach, job_path
from rlyard.transport import Transport, encode
from rlyard_schemas import jobs as records
from rlyard_schemas.catalog import Algorithm, AlgorithmList
from rlyard_schemas.errors import Problem, RefusalError
from rlyard_schemas.keys import Key, KeyList, NewKey
from rlyard_schemas.spec.documents import read_file
from rlyard_schemas.workers import Worker, WorkerList

Spec = Mapping[str, Any] | str | PathLike[str]


class Client:
    """Talks to the service at `url`, or else at `RLYARD_URL`, or else to a local `rlyard serve`.

    The key is `api_key`, or else `RLYARD_API_KEY`.
    """

    def __init__(
        self, url: str | None = None, *, api_key: str | None = None, timeout: float = 30.0
    ) -> None:
        self._transport = Transport(url, api_key, timeout)
        self.url = self._transport.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(
        self, spec: Spec | None = None, /, *, idempotency_key: str | None = None, **settings: Any
    ) -> Job:
        """Queue a job, from a mapping or the path of a job file, from keywords, or from both.

        A keyword replaces the top-level setting of its name.
        """
        headers = {"Idempotency-Key": idempotency_key.encode()} if idempotency_key else {}
        record = self._transport.call(
            records.Job, "POST", "/v1/jobs", content=_body(spec, settings), headers=headers
        )
        return attach(record, self._transport)

    def validate(self, spec: Spec | None = None, /, **settings: Any) -> dict[str, Any]:
        """Check what `submit` would send, and return it as a job would keep it."""
        options: dict[str, Any] = {
            "params": {"validate_only": True},
            "content": _body(spec, settings),
        }
        return self._transport.call(records.Validation, "POST", "/v1/jobs", **options).spec

    def job(self, job_id: str) -> Job:
        return attach(self._transport.call(records.Job, "GET", job_path(job_id)), self._transport)

    def jobs(
        self,
        *,
        state: str | Sequence[str] = (),
        project: str | None = None,
        labels: Mapping[str, str | None] | None = None,
        page_size: int = 100,
    ) -> Iterator[Job]:
        """Every matching job, newest first. A label whose value is None matches any value."""
        params: dict[str, Any] = {
            "state": [str(state)] if isinstance(state, str) else [str(each) for each in state],
            "project": project,
            "label": [k if v is None else f"{k}={v}" for k, v in (labels or {}).items()],
            "page_size": page_size,
        }
        while True:
            page = self._transport.call(records.JobPage, "GET", "/v1/jobs", params=params)
            yield from (attach(record, self._transport) for record in page.jobs)
            if not page.next_page_token:
                return
            params["page_token"] = page.next_page_token

    def algorithms(self) -> list[Algorithm]:
        return self._transport.call(AlgorithmList, "GET", "/v1/algorithms").algorithms

    def workers(self) -> list[Worker]:
        return self._transport.call(WorkerList, "GET", "/v1/workers").workers

    def create_key(
        self, name: str, *, scopes: Sequence[str] | None = None, project: str | None = None
    ) -> NewKey:
        """The result's `key` is the secret, which cannot be fetched again."""
        body = encode({"name": name, "scopes": scopes, "project": project})
        return self._transport.call(NewKey, "POST", "/v1/keys", content=body)

    def keys(self) -> list[Key]:
        return self._transport.call(KeyList, "GET", "/v1/keys").keys

    def revoke_key(self, key_id: str) -> Key:
        return self._transport.call(Key, "DELETE", f"/v1/keys/{quote(key_id, safe='')}")

    def close(self) -> None:
        self._transport.close()


def _body(spec: Spec | None, settings: dict[str, Any]) -> bytes:
    if isinstance(spec, str | PathLike):
        try:
            spec = read_file(Path(spec))
        except RefusalError as error:
            raise InvalidRequestError(Problem.of(error)) from None
    return encode({**(spec or {}), **settings})
