"""Storing a running job's checkpoints and videos, without making the job wait for the storage."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from rlyard_schemas.checkpoints import is_replay
from rlyard_schemas.spec.job import ObjectiveSpec
from rlyard_schemas.spec.objective import objective_in, rank_of
from rlyard_store import jobs
from rlyard_store.database import Row
from rlyard_store.ids import new_id
from rlyard_store.objects import StorageError, StoredFile
from rlyard_store.results import checkpoints, videos
from rlyard_store.results.checkpoints import Saved
from rlyard_store.scheduling.leases import LeaseLostError
from rlyard_store.store import Store
from rlyard_workers.archive import discard
from rlyard_workers.messages import Checkpointed, Filmed
from rlyard_workers.recorder import Recorder

_AddRow = Callable[[sa.Connection, Row], list[str]]  # It gives the keys that are then surplus.
_TICK_SECONDS = 0.25
_SECONDS_IN_A_HURRY = 120.0


@dataclass(eq=False)
class _Item:
    step: int
    files: dict[str, Path]
    eval_return: float | None = None
    objective: float | None = None
    is_video: bool = False


class Uploader:
    """A queue of checkpoints and videos on the worker's disk, which are stored in order.

    Only a background thread talks to the storage, and only the caller's writes to the database.
    An item is uploaded, then its row is committed, then the surplus is deleted. So it is whole or
    absent.
    """

    def __init__(
        self, store: Store, recorder: Recorder, spool: Path, keep: int, held: dict[str, StoredFile]
    ) -> None:
        """`held` has the replay files that the storage holds already."""
        self._store, self._recorder, self._spool, self._keep = store, recorder, spool, keep
        self._held, self._objective = held, recorder.persist(self._read_objective)
        self._prefix = checkpoints.job_prefix(recorder.lease.job_id)
        self._thread = ThreadPoolExecutor(1, "uploads")
        self._serials = count()
        self._waiting: list[_Item] = []
        self._upload: Future[_AddRow] | None = None  # Of the first item.
        self._should_try = False  # After a failure, not before the next item comes.
        self._unstored_step: int | None = None
        spool.mkdir()

    def add_checkpoint(self, message: Checkpointed, folder: Path) -> None:
        """Take its files out of the folder. A replay file comes once, for all that name it."""
        serial = next(self._serials)
        files = {n: self._spool / (n if is_replay(n) else f"{serial}-{n}") for n in message.files}
        for name, path in files.items():
            if (folder / name).exists():
                (folder / name).rename(path)
        self._add(_Item(message.step, files, message.eval_return, message.objective))

    def add_video(self, message: Filmed) -> None:
        self._add(_Item(message.step, {"video": message.file}, is_video=True))

    def poll(self) -> None:
        """Record the uploads that have ended, and start the next. It never waits for one."""
        with suppress(StorageError):
            while (self._upload or (self._waiting and self._should_try)) and self._start().done():
                self._record()

    def drain(self) -> None:
        """Wait until all is stored. Raises StorageError if a checkpoint cannot be."""
        while self._waiting:
            self._await(self._start())
            self._record()
        self._await(self._thread.submit(lambda: None))  # It follows the deletions.

    def close(self) -> None:
        """What an upload that is under way leaves in the storage, the sweeper deletes."""
        self._thread.shutdown(wait=False)

    def _read_objective(self) -> ObjectiveSpec | None:
        with self._store.database.read() as connection:
            return objective_in(jobs.get(connection, self._recorder.lease.job_id).spec)

    def _rank(self, item: _Item) -> tuple[float, ...]:
        return rank_of(self._objective, item.eval_return, item.objective)

    def _add(self, item: _Item) -> None:
        self._waiting.append(item)
        self._should_try = True
        self._thin_out()

    def _thin_out(self) -> None:
        """Drop what the storage would not keep. In an outage or a hurry, only two are worth it."""
        is_pressed = self._unstored_step is not None or self._recorder.in_a_hurry
        idle = self._waiting[1:] if self._upload else self._waiting
        saves = [each for each in idle if not each.is_video]
        scored = filter(self._rank, saves)
        best = max(scored, key=lambda each: (self._rank(each), each.step), default=None)
        outdated = [each for each in saves[: -1 if is_pressed else -self._keep] if each is not best]
        films = [each for each in idle if each.is_video]
        self._remove(outdated + films[: -self._store.settings.max_videos])

    def _remove(self, items: Sequence[_Item]) -> None:
        self._waiting = [each for each in self._waiting if each not in items]
        needed = {path for each in self._waiting for path in each.files.values()}
        for path in {path for each in items for path in each.files.values()} - needed:
            path.unlink(missing_ok=True)

    def _start(self) -> Future[_AddRow]:
        if self._upload is None:
            self._thin_out()
            item, self._should_try = self._waiting[0], False
            upload = self._upload_video if item.is_video else self._upload_checkpoint
            self._upload = self._thread.submit(upload, item)
        return self._upload

    def _await(self, future: Future[Any]) -> None:
        began = time.monotonic()
        while not wait([future], _TICK_SECONDS).done:
            if self._recorder.abandoned:
                raise LeaseLostError
            if self._recorder.in_a_hurry and time.monotonic() - began > _SECONDS_IN_A_HURRY:
                raise StorageError("it was too slow for a worker that is stopping")

    def _record(self) -> None:
        item, upload, self._upload = self._waiting[0], self._start(), None
        try:
            add_row = upload.result()
        except StorageError as error:
            self._report(error)
            if not item.is_video:
                raise
        else:
            self._thread.submit(discard, self._store.objects, self._recorder.write(add_row) or [])
            self._unstored_step = None
            self._remove([item])
        self._should_try = True

    def _report(self, error: StorageError) -> None:
        """Videos get no second try, since training can do without them."""
        note = self._recorder.output.note
        films = [each for each in self._waiting if each.is_video]
        for film in films:
            note(f"Could not store the video of step {film.step:,}: {error}")
        has_checkpoint_failed = not self._waiting[0].is_video
        self._remove(films)
        if has_checkpoint_failed and (step := self._waiting[-1].step) != self._unstored_step:
            self._unstored_step = step
            note(f"Could not store the checkpoint of step {step:,}: {error}")
        self._recorder.flush()

    def _upload_video(self, item: _Item) -> _AddRow:
        video_id, keep = new_id("video"), self._store.settings.max_videos
        key = f"{self._prefix}/videos/{video_id}.mp4"
        file = self._store.objects.upload(item.files["video"], key)
        return partial(videos.add, video_id=video_id, step=item.step, file=file, keep=keep)

    def _upload_checkpoint(self, item: _Item) -> _AddRow:
        checkpoint_id = new_id("ckpt")
        files = {name: self._held[name] for name in item.files if name in self._held}
        try:
            for name in [name for name in item.files if name not in files]:
                key = f"{self._prefix}/{checkpoint_id}/{name}"
                files[name] = self._store.objects.upload(item.files[name], key)
        except StorageError:
            uploaded = [file.key for name, file in files.items() if name not in self._held]
            with suppress(StorageError):  # No row has named them, so no backup needs them.
                self._store.objects.erase(uploaded)
            raise
        self._held = {name: file for name, file in files.items() if is_replay(name)}
        attempt = self._recorder.lease.attempt
        new = Saved(
            checkpoint_id, item.step, attempt, item.eval_return, files, objective=item.objective
        )
        return partial(checkpoints.add, new=new, keep=self._keep)
