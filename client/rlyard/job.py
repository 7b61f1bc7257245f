"""A job as the client hands it out."""

import tempfile
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlyard.errors import JobFailedError, NotFoundError
from rlyard.files import format_of, save
from rlyard.handle import Handle
from rlyard.logs import read_logs
from rlyard.policies import SENT_FOLDERS, Code, load_policy
from rlyard.updates import Update, follow
from rlyard.wire.polling import EXPORT_SECONDS, poll, when_ready
from rlyard.wire.transport import encode, lines_of
from rlyard_schemas.errors import Problem, RefusalCode, RefusalError
from rlyard_schemas.metrics import Metrics, Sample
from rlyard_schemas.records import jobs
from rlyard_schemas.records.jobs import (
    Checkpoint,
    CheckpointList,
    Event,
    EventList,
    JobState,
    LogLine,
)
from rlyard_schemas.records.serving import Actions, Video, VideoList

if TYPE_CHECKING:
    from rlyard_core import Policy


class Job(jobs.Job, Handle):
    """A job as it was when last fetched. Methods that fetch it again update it and return it."""

    _collection = "/v1/jobs"

    def __repr__(self) -> str:
        return (
            f"Job(id={self.id!r}, name={self.name!r}, state={self.state.value!r}, step={self.step})"
        )

    def watch(self, timeout: float | None = None) -> Iterator["Job"]:
        """Yield the job a few times a second, until it is paused or finished.

        This rides out a restart of the service. Raises TimeoutError after `timeout` seconds.
        """
        return poll(self, self.refresh, timeout)

    def wait(self, timeout: float | None = None, *, check: bool = True) -> "Job":
        """Wait until it is paused or finished. With `check`, a failure raises JobFailedError."""
        for _ in self.watch(timeout):
            pass
        if check and self.state == JobState.FAILED:
            raise JobFailedError(self)
        return self

    def edit(self, **changes: Any) -> "Job":
        """Change its `name` or its `labels`. None removes the name, or one label."""
        return self._become("PATCH", "", content=encode(changes), repeatable=True)

    def cancel(self) -> "Job":
        return self._become("POST", "/cancel", repeatable=True)

    def pause(self) -> "Job":
        """Ask it to save and stop. `wait` returns once it has."""
        return self._become("POST", "/pause", repeatable=True)

    def resume(self, total_steps: int | None = None) -> "Job":
        """Carry on from the latest checkpoint. A job that has succeeded needs more steps."""
        return self._become("POST", "/resume", content=encode({"total_steps": total_steps}))

    def delete(self) -> None:
        with self._transport.open("DELETE", self._path):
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
        path = f"{self._path}/metrics.csv"
        with self._transport.open("GET", path, _selection(names)) as response:
            yield from (line.decode() for line in lines_of(response))

    def samples(self, names: str | Sequence[str] = ()) -> Iterator[Sample]:
        """Every raw point, step by step."""
        path = f"{self._path}/metrics.jsonl"
        with self._transport.open("GET", path, _selection(names)) as response:
            yield from map(Sample.model_validate_json, lines_of(response))

    def stream(self, cursor: str | None = None) -> Iterator[Update]:
        """Every event, log line and metric until the job stops, from the start or from a cursor."""
        return follow(self._transport, self._path, cursor)

    def logs(self, *, follow: bool = False) -> Iterator[LogLine]:
        """Every line so far. With `follow`, also those to come, until the job stops."""
        return read_logs(self._transport, self._path, self.watch() if follow else [self])

    def events(self) -> list[Event]:
        return self._call(EventList, "GET", "/events").events

    def checkpoints(self) -> list[Checkpoint]:
        return self._call(CheckpointList, "GET", "/checkpoints").checkpoints

    def download_policy(
        self,
        path: str | PathLike[str] = ".",
        *,
        checkpoint: str = "best",
        format: str | None = None,
    ) -> Path:
        """Save the policy of the `best` or `latest` checkpoint, or of one with a given id.

        `format` is `safetensors` or `onnx`. By default it is `onnx` if `path` ends in `.onnx`. If
        `path` is a folder, the file in it is named after the job.
        """
        format = format.strip().lower() if format else format_of(path)
        params = {"checkpoint": checkpoint, "format": format}
        content = when_ready(lambda: self._read("/policy", params))
        return save(content, path, f"{self.id}.{format}")

    def policy(self, *, checkpoint: str = "best", code: Code | None = None) -> "Policy":
        """Download a checkpoint's policy, and load it.

        `code` is as for `load_policy`. By default it is the job's bundle, if this process sent it.
        """
        if code is None:
            code = SENT_FOLDERS.get((self.resolved or self.spec).get("bundle") or "", False)
        with tempfile.TemporaryDirectory() as folder:
            return load_policy(self.download_policy(folder, checkpoint=checkpoint), code=code)

    def act(
        self,
        observations: Any,
        *,
        state: Any = None,
        episode_start: Any = None,
        action_masks: Any = None,
        deterministic: bool = True,
        checkpoint: str = "best",
    ) -> Actions:
        """Have the service run the policy on a list of observations, or on one alone."""
        memory = {"state": state, "episode_start": episode_start}
        choice = {"deterministic": deterministic, "checkpoint": checkpoint}
        body = encode(
            {"observations": observations, "action_masks": action_masks} | memory | choice
        )
        options: dict[str, Any] = {"content": body, "timeout": EXPORT_SECONDS, "repeatable": True}
        return when_ready(lambda: self._call(Actions, "POST", "/act", **options))

    def videos(self) -> list[Video]:
        """Oldest first."""
        return self._call(VideoList, "GET", "/videos").videos

    def download_video(
        self, path: str | PathLike[str] = ".", *, video: Video | None = None
    ) -> Path:
        """Save one of `videos()` as an MP4, or else the latest.

        If `path` is a folder, the file in it is named after the job and the step.
        """
        if not (video := video or next(reversed(self.videos()), None)):
            detail = f"Job {self.id} has no video. Its evaluation.video must be true to record any."
            raise NotFoundError(Problem.of(RefusalError(RefusalCode.NOT_FOUND, detail)))
        return save(self._read(f"/videos/{video.id}"), path, f"{self.id}-{video.step}.mp4")

    def _read(self, route: str, params: dict[str, Any] | None = None) -> bytes:
        path = self._path + route
        return self._transport.fetch("GET", path, params=params, timeout=EXPORT_SECONDS).content


def _selection(names: str | Sequence[str]) -> dict[str, Any]:
    return {"names": (names if isinstance(names, str) else ",".join(names)) or None}
