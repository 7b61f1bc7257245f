"""A job's evaluations: on which copies, for how long, and with a video."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from rlyard_core.algorithms.learner import Learner, Setup
from rlyard_core.envs.batch import Episode
from rlyard_core.evaluation import Evaluator
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.policies.video import VideoRecorder
from rlyard_core.runtime.numerics import training_numerics
from rlyard_core.training.evaluation_copies import AbandonedError, copies_for
from rlyard_core.training.observer import Observer
from rlyard_schemas.spec.evaluated import evaluated_attributes

# Scoring random actions aims to take this share of `stop.seconds`, and gives up at twice that.
_RANDOM_SHARE = 0.1


class StoppedError(AbandonedError):
    """The observer stopped the run in the middle of an evaluation."""


class _OutOfTimeError(AbandonedError):
    """An evaluation has used up its overtime."""


@dataclass
class Played:
    """If time runs out there are no episodes, since those that ended first are no fair score."""

    episodes: list[Episode] = field(default_factory=list)
    info_keys: set[str] = field(default_factory=set)
    at_stage: list[Episode] = field(default_factory=list)  # The same, at a curriculum's stage.


class Scorer:
    """Plays a job's evaluations, and random actions in the same episodes."""

    def __init__(self, setup: Setup, learner: Learner, follows_seed: bool) -> None:
        self._setup, self._spec = setup, setup.spec
        self.copies = copies_for(setup, learner, follows_seed)
        self._videos = VideoRecorder(setup.code)

    def play_at_random(self, observer: Observer) -> tuple[list[list[Episode]], set[str]]:
        """Rounds of the episodes, and the keys of `info`."""
        seconds = _RANDOM_SHARE * (self._spec.stop.seconds or math.inf)
        on_step = _watching(observer, time.monotonic() + 2 * seconds)
        rounds: list[list[Episode]] = []
        keys: set[str] = set()
        with self.copies.in_use(by_chance=True), suppress(_OutOfTimeError):
            rounds = self._evaluator().play_at_random(on_step, seconds)
            keys = self.copies.envs.info_keys()
        return rounds, keys

    def evaluate(
        self,
        policy: Snapshot,
        step: int,
        observer: Observer,
        deadline: float,
        stage: dict[str, Any] | None,
    ) -> Played:
        """With a `stage`, the episodes are played once more, with those attributes."""
        on_step, played = _watching(observer, deadline), Played()
        with suppress(_OutOfTimeError), self.copies.in_use():
            played.episodes = self._play(policy, on_step)
            played.info_keys = self.copies.envs.info_keys()
            with suppress(_OutOfTimeError):
                if stage:
                    played.at_stage = self._play(policy, on_step, stage)
                if self._spec.evaluation.video and (video := self._film(policy, on_step)):
                    observer.on_video(step, video)
        return played

    def close(self) -> None:
        self._videos.close()
        self.copies.close()

    def _evaluator(self, stage: dict[str, Any] | None = None) -> Evaluator:
        setup, spec, envs = self._setup, self._spec, self.copies.envs
        for name, value in (stage or evaluated_attributes(spec.env, spec.evaluation)).items():
            envs.set_attribute(name, value)
        return Evaluator(envs, spec.evaluation, setup.seed, setup.evaluation_seed_bits)

    def _play(
        self, policy: Snapshot, on_step: Callable[[], None], stage: dict[str, Any] | None = None
    ) -> list[Episode]:
        with training_numerics(threads=1):  # As in `Policy.evaluate`, so that it rounds alike.
            return self._evaluator(stage).evaluate(policy.act, on_step)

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
