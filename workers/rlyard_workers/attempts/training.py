"""An attempt at training: fetching the checkpoint to start from, and storing what comes."""

import shutil
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlyard_schemas.errors import FaultCode
from rlyard_schemas.memory import GB
from rlyard_schemas.spec.job import EnvSpec, JobSpec
from rlyard_store.database import Row
from rlyard_store.objects import StorageError
from rlyard_store.results.checkpoints import unpack_files
from rlyard_workers.archive import Archive
from rlyard_workers.attempts.attempt import Attempt, NotStartedError
from rlyard_workers.messages import (
    Assignment,
    Checkpointed,
    Collected,
    Ended,
    Filmed,
    Measured,
    Message,
    Progress,
    Started,
)
from rlyard_workers.processes.tree import ProcessTree
from rlyard_workers.recorder import Recorder
from rlyard_workers.uploader import Uploader

# Over the replay buffer, for the process itself and the checkpoints that it saves.
_HEADROOM = 1.25


def _settings_of(job: Row) -> dict[str, Any]:
    settings = dict(job.resolved or job.spec)
    if job.total_steps:
        settings["total_steps"] = job.total_steps
    if job.origin:
        pinned = {key: job.origin[key] for key in ("checkpoint", "policy") if job.origin.get(key)}
        settings["start_from"] = settings["start_from"] | pinned
    return settings


@dataclass(frozen=True)
class _Reports:
    """Hands each of a trainer's reports to what stores it."""

    assignment: Assignment
    recorder: Recorder
    uploader: Uploader
    on_started: Callable[[Started], None]

    def take(self, message: Message, tree: ProcessTree) -> None:
        match message:
            case Started():
                self.recorder.started(message)
                if inbox := self.assignment.resume_from or self.assignment.start_from:
                    shutil.rmtree(inbox, ignore_errors=True)
                self.on_started(message)
            case Progress():
                self.recorder.progressed(message)
            case Measured():
                self.recorder.measured(message)
            case Checkpointed():
                self.uploader.add_checkpoint(message, self.assignment.save_to)
                tree.send(Collected())
            case Filmed():
                self.uploader.add_video(message)

    def poll(self) -> None:
        self.uploader.poll()


class TrainingAttempt(Attempt[JobSpec]):
    @staticmethod
    def spec_of(job: Row) -> JobSpec:
        return JobSpec.model_validate(_settings_of(job))

    @property
    def _env(self) -> EnvSpec:
        return self._spec.env

    def _work(self, scratch: Path) -> Ended:
        archive, inbox = Archive(self._store, self._recorder), scratch / "in"
        resumes = archive.fetch_latest(inbox)
        origin = None if resumes else self._job.origin
        if origin and (damage := archive.download(unpack_files(origin["files"]), inbox)):
            message = f"The checkpoint in start_from is damaged: {damage.popitem()[1]}."
            return Ended.by(FaultCode.UNFIT_CHECKPOINT, message)
        code = self._prepare_code(self._spec.bundle, scratch)
        assignment = Assignment(
            spec=_settings_of(self._job),
            code=code.folder,
            resume_from=inbox if resumes else None,
            start_from=inbox if origin else None,
            save_to=scratch / "out",
            stored=list(archive.replay_files),
            must_score=self._job.study_id is not None,
            waits_for_space=bool((disk := self._store.database.disk) and disk.holds(scratch)),
        )
        spool, keep = scratch / "spool", self._spec.checkpoints.keep
        uploader = Uploader(self._store, self._recorder, spool, keep, archive.replay_files)
        reports = _Reports(assignment, self._recorder, uploader, self._on_started)
        with closing(uploader):
            ended = self._run_process(assignment, reports, scratch, code, resumes=resumes)
            # No later checkpoint will make up for one that still waits.
            if ended.fault:
                with suppress(StorageError):
                    uploader.drain()
            else:
                self._recorder.flush()
                self._recorder.persist(uploader.drain)
        return ended

    def _on_started(self, message: Started) -> None:
        """Only here are the device and the size of replay known, and replay has yet to fill."""
        uses_gpus = message.device != "cpu"
        memory = self._spec.resources.memory_gb or round(_HEADROOM * message.replay_bytes / GB, 3)
        held = {"memory_gb": memory, "held_gpus": self._job.gpu_share if uses_gpus else 0}
        if any(getattr(self._job, name) != value for name, value in held.items()):
            self._recorder.changes |= held
            self._recorder.flush()
        if not self._revise(uses_gpus, memory):
            reason = f"It will need about {memory:g} GB of memory, and waits until that is free."
            raise NotStartedError(Ended(why_stopped=reason))
