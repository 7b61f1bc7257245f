"""Moving an attempt's checkpoints and videos between its scratch folder and the object store."""

import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from rlyard_schemas.checkpoints import is_replay
from rlyard_store import jobs
from rlyard_store.database import Row
from rlyard_store.ids import new_id
from rlyard_store.objects import DamagedFileError, StorageError, StoredFile
from rlyard_store.results import checkpoints, metrics, videos
from rlyard_store.results.checkpoints import Saved
from rlyard_store.scheduling.transitions import record_event
from rlyard_store.store import Store
from rlyard_workers.messages import Checkpointed, Filmed
from rlyard_workers.recorder import Recorder


class Archive:
    def __init__(self, store: Store, recorder: Recorder) -> None:
        self._store, self._recorder = store, recorder
        self._lease = recorder.lease
        # The replay files of the latest checkpoint, which the next need not upload again.
        self.shared: dict[str, StoredFile] = {}
        self._waiting: list[tuple[Checkpointed, Path]] = []

    def fetch_latest(self, folder: Path) -> bool:
        """Download the newest checkpoint that can be used, if there is one."""
        saved = self._recorder.persist(self._list)
        for index, checkpoint in enumerate(saved):
            older = saved[index + 1 :]
            damage = self.download(checkpoint.files, folder)
            # Going back does not mend a replay file that the older checkpoint shares.
            if all(
                is_replay(name) and not (older and name not in older[0].files) for name in damage
            ):
                for error in damage.values():
                    self._recorder.output.note(f"Part of the replay buffer is damaged: {error}.")
                self._share({n: file for n, file in checkpoint.files.items() if n not in damage})
                return True
            self._fall_back(checkpoint, older, next(iter(damage.values())))
            shutil.rmtree(folder)
        return False

    def download(self, files: dict[str, StoredFile], folder: Path) -> dict[str, DamagedFileError]:
        """Returns what is wrong with each file that is left out."""
        folder.mkdir()
        damage = {}
        for name, stored in files.items():
            try:
                self._recorder.persist(partial(self._store.objects.download, stored, folder / name))
            except DamagedFileError as error:
                damage[name] = error
                (folder / name).unlink()
        return damage

    def take(self, message: Checkpointed, folder: Path) -> None:
        """Move a new checkpoint aside, to be stored. Of the earlier ones, only a best stays."""
        self._waiting.append((message, folder.rename(folder.with_name(f"step-{message.step}"))))
        scored = [each for each in self._waiting if each[0].eval_return is not None]
        best = max(scored, key=lambda each: (each[0].eval_return, each[0].step), default=None)
        for each in self._waiting[:-1]:
            if each is not best:
                self._waiting.remove(each)
                shutil.rmtree(each[1])

    def store_waiting(self, keep: int) -> None:
        while self._waiting:
            self._store_one(*self._waiting[0], keep)
            shutil.rmtree(self._waiting.pop(0)[1])

    def store_video(self, message: Filmed) -> None:
        """One try, since training does not wait for a video."""
        video_id = new_id("video")
        key = f"{checkpoints.job_prefix(self._lease.job_id)}/videos/{video_id}.mp4"
        try:
            file = self._store.objects.upload(message.file, key)
        except StorageError as error:
            note = f"Could not store the video of step {message.step:,}: {error}"
            self._recorder.output.note(note)
            return
        finally:
            message.file.unlink(missing_ok=True)
        keep = self._store.settings.max_videos
        add = partial(videos.add, video_id=video_id, step=message.step, file=file, keep=keep)
        self._delete(self._recorder.write(add))

    def _store_one(self, message: Checkpointed, folder: Path, keep: int) -> None:
        """Upload, then commit the row, then prune: a checkpoint is whole or absent."""
        checkpoint_id = new_id("ckpt")
        prefix = f"{checkpoints.job_prefix(self._lease.job_id)}/{checkpoint_id}"
        uploaded: dict[str, StoredFile] = {}
        try:
            for name in message.files:
                if name not in self.shared:
                    uploaded[name] = self._store.objects.upload(folder / name, f"{prefix}/{name}")
        except StorageError:
            self._delete([file.key for file in uploaded.values()])
            raise
        files = {name: uploaded.get(name) or self.shared[name] for name in message.files}
        new = Saved(checkpoint_id, message.step, self._lease.attempt, message.eval_return, files)
        surplus = self._recorder.write(partial(checkpoints.add, new=new, keep=keep))
        self._share(files)
        self._delete(surplus)

    def _list(self) -> list[Saved]:
        with self._store.database.read() as connection:
            return checkpoints.newest_first(connection, jobs.get(connection, self._lease.job_id))

    def _share(self, files: dict[str, StoredFile]) -> None:
        self.shared = {name: file for name, file in files.items() if is_replay(name)}

    def _fall_back(self, damaged: Saved, older: list[Saved], error: DamagedFileError) -> None:
        step = older[0].step if older else 0
        reason = f"Checkpoint {damaged.id} is damaged: {error}. Going back to step {step:,}."

        def go_back(connection: sa.Connection, job: Row) -> list[str]:
            metrics.rewind(connection, job, step)
            videos.rewind(connection, job, step)
            record_event(connection, job, reason, resumed_from_step=step)
            return checkpoints.forget(connection, [damaged], kept=older)

        self._recorder.output.note(reason)
        self._recorder.changes |= {"step": step, "resumed_from_step": step}
        self._delete(self._recorder.write(go_back))

    def _delete(self, keys: list[str] | None) -> None:
        with suppress(StorageError):  # No row names them, so the sweeper will.
            self._store.objects.delete(keys or [])
