"""A job as the client hands it out."""

import secrets
import time
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import PrivateAttr

from rlyard.errors import ApiError, JobFailedError, UnreachableError
from rlyard.transport import Model, Transport, encode
from rlyard_schemas import jobs
from rlyard_schemas.jobs import (
    Checkpoint,
    CheckpointList,
    Event,
    EventList,
    JobState,
    LogLine,
    LogPage,
)
from rlyard_schemas.metrics import Metrics

_POLL_SECONDS = 0.25
_OUTAGE_SECONDS = 60.0


def job_path(job_id: str) -> str:
    return f"/v1/jobs/{quote(job_id.strip() or ' ', safe='').replace('.', '%2E')}"


class Job(jobs.Job):
    """A job as it was when last fetched. Methods that fetch it again update it and return it."""

    _transport: Transport = PrivateAttr()

    def __repr__(self) -> str:
        return (
            f"Job(id={self.id!r}, name={self.name!r}, state={self.state.value!r}, step={self.step})"
        )

    def __str__(self) -> str:
        return repr(self)

    def refresh(self) -> "Job":
        return self._become("GET", "")

    def watch(self, timeout: float | None = None) -> Iterator["Job"]:
        """Yield the job a few times a second, until it is paused or finished.

        This rides out a restart of the service. Raises TimeoutError after `timeout` seconds.
        """
        started = answered = time.monotonic()
        while True:
            try:
                self.refresh()
            except (UnreachableError, ApiError) as error:
                is_outage = isinstance(error, UnreachableError) or error.status in (
                    429,
                    502,
                    503,
                    504,
                )
                if not is_outage or time.monotonic() - answered > _OUTAGE_SECONDS:
                    raise
            else:
                answered = time.monotonic()
                yield self
                if not self.state.active:
                    return
            if timeout is not None and time.monotonic() - started > timeout:
                raise TimeoutError(f"Job {self.id} is still {self.state} after {timeout:g} s.")
            time.sleep(_POLL_SECONDS)

    def wait(self, timeout: float | None = None, *, check: bool = True) -> "Job":
        """Wait until it is paused or finished. With `check`, a failure raises JobFailedError."""
        for _ in self.watch(timeout):
            pass
        if check and self.state == JobState.FAILED:
            raise JobFailedError(self)
        return self

    def cancel(self) -> "Job":
        return self._become("POST", "/cancel")

    def pause(self) -> "Job":
        """Ask it to save and stop. `wait` returns once it has."""
        return self._become("POST", "/pause")

    def resume(self, total_steps: int | None = None) -> "Job":
        """Carry on from the latest checkpoint. A job that has succeeded needs more steps."""
        return self._become("POST", "/resume", content=encode({"total_steps": total_steps}))

    def delete(self) -> None:
        with self._transport.open("DELETE", job_path(self.id)):
            pass

    def metrics(
        self,
        names: str | Sequence[str] = (),
        *,
        after_step: int | None = None,
        until_step: int | None = None,
        max_points: int | None = None,
    ) -> Metrics:
        limits = {"after_step": after_step, "until_step": until_step, "max_points": max_points}
        return self._call(Metrics, "GET", "/metrics", params=_selection(names) | limits)

    def metrics_csv(self, names: str | Sequence[str] = ()) -> Iterator[str]:
        """The lines of a CSV file with every raw point."""
        path = f"{job_path(self.id)}/metrics.csv"
        with self._transport.open("GET", path, _selection(names)) as response:
            yield from response.iter_lines()

    def logs(self, *, follow: bool = False) -> Iterator[LogLine]:
        """Every line so far. With `follow`, also those to come, until the job stops."""
        after = 0
        for _ in self.watch() if follow else [self]:
            more = True
            while more:
                page = self._call(LogPage, "GET", "/logs", params={"after": after})
                yield from page.lines
                after = page.lines[-1].id if page.lines else after
                more = page.next_after is not None

    def events(self) -> list[Event]:
        return self._call(EventList, "GET", "/events").events

    def checkpoints(self) -> list[Checkpoint]:
        return self._call(CheckpointList, "GET", "/checkpoints").checkpoints

    def download_policy(self, path: str | PathLike[str] = ".", *, checkpoint: str = "best") -> Path:
        """Save the policy of the `best` or `latest` checkpoint, or of one with a given id.

        If `path` is a folder, the file in it is named after the job.
        """
        target = Path(path).expanduser()
        if target.is_dir() or str(path).endswith("/"):
            target /= f"{self.id}.safetensors"
        route = f"{job_path(self.id)}/policy"
        with self._transport.open("GET", route, {"checkpoint": checkpoint}) as response:
            content = response.read()
        _write_whole(target, content)
        return target

    def _call(self, model: type[Model], method: str, route: str, **options: Any) -> Model:
        return self._transport.call(model, method, job_path(self.id) + route, **options)

    def _become(self, method: str, route: str, **options: Any) -> "Job":
        for name, value in self._call(jobs.Job, method, route, **options):
            setattr(self, name, value)
        return self


def attach(record: jobs.Job, transport: Transport) -> Job:
    job = Job(**dict(record))
    job._transport = transport
    return job


def _write_whole(target: Path, content: bytes) -> None:
    """Never leave half a file, and never replace a link, a pipe or a device."""
    if target.is_symlink() or (target.exists() and not target.is_file()):
        target.write_bytes(content)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        partial.unlink(missing_ok=True)


def _selection(names: str | Sequence[str]) -> dict[str, Any]:
    return {"names": (names if isinstance(names, str) else ",".join(names)) or None}
