"""A job's evaluations: on which copies, for how long, and with a video."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from rlyard_core.algorithms.learner import Learner, Setup
from rlyard_core.envs.batch import Episode
from rlyard_core.evaluation import Evaluator
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.policies.video import VideoRecorder
from rlyard_core.runtime.numerics import training_numerics
from rlyard_core.training.evaluation_copies import AbandonedError, BorrowedCopies, OwnCopies
from rlyard_core.training.observer import Observer
from rlyard_schemas.spec.copies import are_borrowed

# Scoring random actions aims to take this share of `stop.seconds`, and gives up at twice that.
_RANDOM_SHARE = 0.1


class StoppedError(AbandonedError):
    """The observer stopped the run in the middle of an evaluation."""


class _OutOfTimeError(AbandonedError):
    """An evaluation has used up its overtime."""


class Scorer:
    """Plays a job's evaluations, and random actions in the same episodes."""

    def __init__(self, setup: Setup, learner: Learner, follows_seed: bool) -> None:
        self._spec = spec = setup.spec
        self.copies = (
            BorrowedCopies(setup, learner) if are_borrowed(spec) else OwnCopies(setup, follows_seed)
        )
        bits = setup.evaluation_seed_bits
        self._evaluator = Evaluator(self.copies.envs, spec.evaluation, setup.seed, bits)
        self._videos = VideoRecorder(setup.code)

    def random_returns(self, observer: Observer) -> list[float]:
        seconds = _RANDOM_SHARE * (self._spec.stop.seconds or math.inf)
        on_step = _watching(observer, time.monotonic() + 2 * seconds)
        returns: list[float] = []
        with self.copies.in_use(by_chance=True), suppress(_OutOfTimeError):
            returns = self._evaluator.random_returns(on_step, seconds)
        return returns

    def evaluate(
        self, policy: Snapshot, step: int, observer: Observer, deadline: float
    ) -> tuple[list[Episode], set[str]]:
        """The episodes, and the keys of `info`. If time runs out there are no episodes, since
        those that ended first are no fair score."""
        on_step = _watching(observer, deadline)
        episodes: list[Episode] = []
        keys: set[str] = set()
        with suppress(_OutOfTimeError), self.copies.in_use():
            with training_numerics(threads=1):  # As in `Policy.evaluate`, so that it rounds alike.
                episodes = self._evaluator.evaluate(policy.act, on_step)
            keys = self.copies.envs.info_keys()
            with suppress(_OutOfTimeError):
                if self._spec.evaluation.video and (video := self._film(policy, on_step)):
                    observer.on_video(step, video)
        return episodes, keys

    def close(self) -> None:
        self._videos.close()
        self.copies.close()

    def _film(self, policy: Snapshot, on_wait: Callable[[], None]) -> bytes | None:
        if self._videos.is_broken:
            return None
        with self.copies.making_room():
            return self._videos.record(policy, on_wait)


def _watching(observer: Observer, deadline: float) -> Callable[[], None]:
    """What to do at each step of an evaluation."""

    def on_step() -> None:
        observer.on_progress()
        if observer.should_stop():
            raise StoppedError
        if time.monotonic() > deadline:
            raise _OutOfTimeError

    return on_step
