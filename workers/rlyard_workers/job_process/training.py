"""One attempt at training, reported to the supervisor as it goes."""

import errno
import os
import shutil
import signal
import time
from contextlib import ExitStack

from safetensors import SafetensorError

from rlyard_core import Observer, Trainer, TrainingError, machine
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.metrics import Metric, Sample
from rlyard_schemas.spec.job import EnvSpec, JobSpec
from rlyard_schemas.spec.objective import objective_in
from rlyard_schemas.spec.validation import check_spec
from rlyard_workers.job_process.interruption import interruptible
from rlyard_workers.job_process.preparation import may_need_processes, prepare
from rlyard_workers.messages import (
    Assignment,
    Channel,
    Checkpointed,
    Collected,
    Ended,
    Filmed,
    Measured,
    Progress,
    Started,
)

_PROGRESS_SECONDS = 0.25
_SPACE_SECONDS = 1.0
# In words, since safetensors' errors have no errno.
_NO_SPACE = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT)]


class _Reporter(Observer):
    def __init__(self, channel: Channel, assignment: Assignment, trainer: Trainer) -> None:
        self._channel, self._assignment, self._trainer = channel, assignment, trainer
        self._next_progress = 0.0
        self._awaiting_collection = False
        self._stored = assignment.stored
        self._stopping = False
        self._objective = objective_in(assignment.spec)
        signal.signal(signal.SIGTERM, self._on_sigterm)

    def on_progress(self) -> None:
        if time.monotonic() >= self._next_progress:
            self.report_progress()

    def on_metrics(self, step: int, values: dict[str, float]) -> None:
        self._channel.send(Measured(sample=Sample(step=step, time=time.time(), values=values)))
        if Metric.EVAL_RETURN_MEAN in values:
            mean, deviation = values[Metric.EVAL_RETURN_MEAN], values[Metric.EVAL_RETURN_STD]
            line = f"Step {step:,}: evaluation return {mean:.1f} +/- {deviation:.1f}"
            if self._objective and Metric.EVAL_OBJECTIVE in values:
                line += f", {self._objective.key} {values[Metric.EVAL_OBJECTIVE]:,.6g}"
            print(line)

    def on_checkpoint(self, eval_return: float | None) -> None:
        if self._awaiting_collection:  # Until the supervisor has moved the last one aside.
            reply = self._channel.receive()
            assert isinstance(reply, Collected)
        if not (files := self._save()):
            print("The disk is too full for a checkpoint. Delete a job, or free space on it.")
            while not (files := self._save()):
                self.report_progress()  # This is no stall.
                time.sleep(_SPACE_SECONDS)
        self.report_progress()
        step = self._trainer.step
        objective = None if eval_return is None else self._trainer.summary.last_objective
        self._channel.send(
            Checkpointed(step=step, eval_return=eval_return, objective=objective, files=files)
        )
        self._stored, self._awaiting_collection = files, True

    def on_video(self, step: int, content: bytes) -> None:
        file = self._assignment.save_to.with_name(f"video-{step}.mp4")
        try:
            file.write_bytes(content)
        except OSError as error:
            print(f"Could not store the video of step {step:,}: {error}")
        else:
            self._channel.send(Filmed(step=step, file=file))

    def should_stop(self) -> bool:
        return self._stopping

    def _save(self) -> list[str] | None:
        """The files' names, or None if the job should wait for space."""
        folder = self._assignment.save_to
        try:
            return self._trainer.save(folder, stored=set(self._stored))
        except (OSError, SafetensorError) as error:
            if self._assignment.waits_for_space and any(each in str(error) for each in _NO_SPACE):
                shutil.rmtree(folder, ignore_errors=True)
                return None
            message = f"The worker could not write a checkpoint to its temporary folder: {error}."
            raise TrainingError.of(FaultCode.WORKER_ERROR, message) from error

    def report_progress(self) -> None:
        self._channel.send(Progress(step=self._trainer.step, summary=self._trainer.summary))
        self._next_progress = time.monotonic() + _PROGRESS_SECONDS

    def _on_sigterm(self, *_: object) -> None:
        self._stopping = True


def _may_have_children(spec: JobSpec) -> bool:
    counts = (spec.resources.cpus, spec.resources.learners, spec.evaluation.processes)
    asks_for_some = spec.algorithm.name == "a3c" or spec.evaluation.video or max(counts) > 1
    return asks_for_some or may_need_processes(spec.env, spec.bundle)


def train(channel: Channel, assignment: Assignment, closers: ExitStack) -> Ended:
    """The trainer is left open, on `closers`."""
    may_have_children = _may_have_children(check_spec(assignment.spec))
    prepare(channel, needs_kernels=True, may_have_children=may_have_children)
    with interruptible():
        return _train(channel, assignment, closers)
    return Ended()


def _train(channel: Channel, assignment: Assignment, closers: ExitStack) -> Ended:
    trainer = Trainer(
        assignment.spec,
        assignment.resume_from,
        start_from=assignment.start_from,
        code=assignment.code,
    )
    closers.enter_context(trainer)
    resolved = trainer.resolved
    reporter = _Reporter(channel, assignment, trainer)
    channel.send(
        Started(
            resolved=resolved,
            device=trainer.device,
            backend=trainer.backend,
            versions=machine.versions(),
            inexact_reason=trainer.inexact_reason if assignment.resume_from else None,
            replay_bytes=trainer.replay_bytes,
        )
    )
    env = EnvSpec.model_validate(resolved["env"]).name
    if trainer.summary.choice and not trainer.step:
        print(trainer.summary.choice)
    print(
        f"Training {resolved['algorithm']['name']} on {env} from step "
        f"{trainer.step:,} to {resolved['total_steps']:,}, with seed {resolved['seed']} and "
        f"the {trainer.backend} back end."
    )
    try:
        return Ended(finished=trainer.train(reporter, must_score=assignment.must_score))
    finally:
        reporter.report_progress()
