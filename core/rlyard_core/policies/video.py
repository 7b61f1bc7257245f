"""Videos of evaluations, made in a process of their own, since a renderer may crash or hang."""

import logging
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from rlyard_core.errors import TrainingError
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.runtime.children import Child, Link, close_children
from rlyard_core.user_code import UserCode
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.records.workers import how_to_install

log = logging.getLogger(__name__)

_MOST_FRAMES = 3000
_RECORDING_SECONDS = 60.0
_PATIENCE_SECONDS = 180.0
_IN_ITS_PROCESS = {"isolate": False, "max_restarts": 0, "step_timeout_seconds": None}


class VideoRecorder:
    """Records an episode of a policy. If that fails, it logs why and records no more."""

    def __init__(self, code: UserCode) -> None:
        self._code = code
        self._child: Child | None = None
        self.is_broken = False

    def record(self, snapshot: Snapshot, on_wait: Callable[[], None]) -> bytes | None:
        """The first episode of the policy's evaluation, as an MP4 file."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        try:
            self._child = child = self._child or Child("The renderer", _serve, self._code)
            child.send(snapshot.content | {"env": snapshot.content["env"] | _IN_ITS_PROCESS})
            while not child.has_news(0.1):
                on_wait()
                if time.monotonic() > deadline:
                    raise TrainingError.of(FaultCode.STALLED, "The renderer hung.")
            return bytes(child.receive()["video"])
        except TrainingError as error:
            log.warning("Training goes on without videos. %s", error)
            self.is_broken = True
            self.close()
        except BaseException:
            self.close()  # Its answer would be taken for the next one's.
            raise
        return None

    def close(self) -> None:
        if self._child:
            close_children([self._child])
        self._child = None


class _EnoughError(Exception):
    pass


def _serve(link: Link, code: UserCode) -> None:
    while True:
        snapshot = Snapshot(link.receive(), code)
        with tempfile.TemporaryDirectory() as folder:
            _record(snapshot, path := Path(folder, "video.mp4"))
            link.send({"video": np.fromfile(path, np.uint8)})


def _record(snapshot: Snapshot, path: Path) -> None:
    with snapshot.evaluator(1, render_mode="rgb_array") as evaluator:
        writer, frames = None, 0
        deadline = time.monotonic() + _RECORDING_SECONDS

        def add_frame() -> None:
            nonlocal writer, frames
            picture, rate = evaluator.envs.render()
            writer = writer or _open(path, picture.shape, rate or 30)
            writer.send(picture)
            if (frames := frames + 1) >= _MOST_FRAMES or time.monotonic() > deadline:
                raise _EnoughError

        with suppress(_EnoughError):
            evaluator.evaluate(snapshot.act, add_frame)
        assert writer is not None
        writer.close()


def _open(path: Path, shape: tuple[int, ...], rate: float) -> Any:
    try:
        import imageio_ffmpeg
    except ImportError:
        message = f"It needs the video extra. {how_to_install('video')}"
        raise TrainingError.of(FaultCode.MISSING_EXTRA, message) from None
    options = ["-preset", "veryfast", "-threads", "1", "-movflags", "+faststart"]
    writer = imageio_ffmpeg.write_frames(
        path,
        (shape[1], shape[0]),
        fps=rate,
        macro_block_size=2,
        ffmpeg_log_level="error",
        output_params=options,
    )
    writer.send(None)
    return writer
