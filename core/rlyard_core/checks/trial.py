"""A few random steps, to see what an environment is like and whether a job can rely on it."""

import math
import pickle
import time
from collections import Counter
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from rlyard_core.arrays import Array, State
from rlyard_core.checks import repeats
from rlyard_core.checks.repeats import LostError, Record, Step
from rlyard_core.checks.stopwatch import Stopwatch, Timing
from rlyard_core.envs import open_envs
from rlyard_core.envs.batch import EnvBatch, EnvFacts, Purpose
from rlyard_core.envs.closing import close_envs
from rlyard_core.envs.plan import FEW_COPIES, BatchPlan
from rlyard_core.envs.restarts import Restarts
from rlyard_core.errors import TrainingError, reworded
from rlyard_core.runtime import seeding
from rlyard_core.spaces import Spaces
from rlyard_core.spaces.observations import numbers_of
from rlyard_core.user_code import UserCode
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.copies import SLOW_START_SECONDS, would_isolate
from rlyard_schemas.spec.job import EnvSpec

_MOST_RESTORED_STEPS = 100
_FEW_STEPS, _REPEATED_SECONDS = 4, 0.1  # Of a record: the least, and as many more as are quick.
_SURVEY_SECONDS, _SURVEY_STEPS, _SURVEY_EPISODES = 0.3, 1000, 4
_TIMED_STEPS = 50


@dataclass
class Trial:
    spaces: Spaces
    facts: EnvFacts
    origin: Array  # The quantities in the first observation.
    start_seconds: float  # To make a copy and begin its first episode.
    seconds: list[float] = field(default_factory=list)  # Of each step, the survey's too.
    numbers: list[Array] = field(default_factory=list)  # Of each observation.
    rewards: list[Array] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)  # Of the whole episodes.
    episode_steps: int | None = None  # The time limit, or the length that all episodes had.
    reported: Counter[str] = field(default_factory=Counter)  # In how many whole episodes.
    names: set[str] = field(default_factory=set)  # All that any episode reported, whole or not.
    waits_to_step: bool = False
    needs_own_process: bool = False  # Its starts wait, or it says that it cannot share one.
    shares_state: bool = False  # Within a process.
    shares_beyond_process: bool = False
    repeats: bool = True  # A new copy does as the first did.
    follows_seed: bool = True  # The first does so again.
    why_inexact: str | None = None  # None if a job on it resumes exactly.


def try_env(
    spec: EnvSpec,
    code: UserCode,
    restarts: Restarts,
    steps: int,
    seconds: float,
    surveys: bool = False,
) -> Trial:
    """Raises a TrainingError for whatever would end a job.

    With `surveys`, it goes on a little longer, to time the steps and see how long episodes are.
    It also does so to have more to compare, unless the spec has settled on no isolation.
    """
    opened: list[EnvBatch] = []

    def make() -> tuple[EnvBatch, Array, Timing]:
        stopwatch = Stopwatch()
        opened.append(open_envs(BatchPlan(spec, code, Purpose.TRIAL, range(1)), None, restarts))
        return opened[-1], repeats.begin(opened[-1]), stopwatch.read()

    with ExitStack() as stack, seeding.own_globals(0):
        stack.callback(close_envs, opened)
        first, opening, start = make()
        shown = first.buffers.observations[first.buffers.present][0]
        origin = numbers_of(shown, first.spaces.observations.measured)
        trial = Trial(first.spaces, first.facts(), origin, start.seconds)
        player = _Player(first, trial, opening)
        player.play(steps, seconds)
        if not trial.rewards:
            assert restarts.first
            raise reworded(TrainingError(restarts.first), after=" No step succeeded.")
        is_doubted = not trial.facts.is_stock and spec.isolate is not False
        if surveys or is_doubted:
            player.survey(spec, wants_an_ending=is_doubted)
        record = player.record(is_long=surveys or is_doubted)

        can_leave = code.can_leave_process(spec)
        is_slow = start.is_waiting and start.seconds > SLOW_START_SECONDS and can_leave
        trial.waits_to_step &= can_leave
        trial.needs_own_process = trial.facts.is_one_per_process or (
            is_slow and would_isolate(spec)
        )
        has_room = (spec.max_copies or math.inf) >= 2 * (trial.spaces.batch or 1)
        second = None
        if has_room and not (trial.needs_own_process or (is_slow and spec.isolate is True)):
            try:
                second, _, start = make()
            except TrainingError as error:
                raise reworded(error, after=f" The first copy worked.{FEW_COPIES}") from error
            trial.start_seconds = start.seconds  # The first also had to import its modules.

        trial.why_inexact = first.why_unsaved()
        with suppress(LostError):  # Restarts are for training to spend.
            _compare(trial, spec, first, second, record)
            if player.saved and not trial.why_inexact:
                trial.why_inexact = _why_unrestored(second or first, *player.saved)
        return trial


class _Player:
    """Takes random actions in the first copy, and notes what comes of them."""

    def __init__(self, envs: EnvBatch, trial: Trial, opening: Array) -> None:
        self._envs, self._trial, self._record = envs, trial, Record(opening)
        self._rng, self._globals = np.random.default_rng(0), _global_states()
        self._lengths: list[int] = []
        self._has_lost = False  # The record ends there.
        self.saved: tuple[State, list[Step]] | None = None  # A state, and what followed it.

    def play(self, steps: int, seconds: float) -> None:
        envs, trial, stopwatch = self._envs, self._trial, Stopwatch()
        deadline, middle = time.monotonic() + seconds, min(steps // 2, _MOST_RESTORED_STEPS)
        state = None
        for index in range(steps):
            if trial.rewards and (self._has_lost or time.monotonic() > deadline):
                break
            if index == middle and trial.facts.has_own_state:
                state = deepcopy(envs.state()) | {"global_generators": seeding.global_states()}
            self._step(is_noted=True)
        self.saved = (state, self._record.steps[middle : 2 * middle]) if state else None
        trial.waits_to_step = stopwatch.read().is_waiting
        trial.names.update(trial.reported, *envs.unfinished().values())
        trial.lengths = list(self._lengths)

    def survey(self, spec: EnvSpec, wants_an_ending: bool) -> None:
        """Episodes of differing lengths say nothing: random actions may have cut them short."""
        trial, lengths = self._trial, self._lengths
        limit = spec.max_episode_steps or trial.facts.time_limit
        wanted = int(wants_an_ending) if limit else _SURVEY_EPISODES
        deadline = time.monotonic() + _SURVEY_SECONDS
        with suppress(TrainingError):  # Training will meet it too, and say at which step.
            while time.monotonic() < deadline and len(trial.seconds) < _SURVEY_STEPS:
                if self._has_lost or (
                    len(lengths) >= wanted and len(trial.seconds) >= _TIMED_STEPS
                ):
                    break
                self._step(is_noted=False)
        if limit:
            trial.episode_steps = math.ceil(limit / spec.frame_skip)
        elif len(lengths) > 1 and len(set(lengths)) == 1:
            trial.episode_steps = lengths[0]

    def record(self, is_long: bool) -> Record:
        quick = int(np.searchsorted(np.cumsum(self._trial.seconds), _REPEATED_SECONDS))
        is_brief = self._has_lost or self._trial.facts.is_stock or not is_long
        steps = self._record.steps[: _FEW_STEPS if is_brief else max(quick, 2 * _FEW_STEPS)]
        return Record(self._record.opening, steps, _global_states() != self._globals)

    def _step(self, is_noted: bool) -> None:
        envs, trial, buffers = self._envs, self._trial, self._envs.buffers
        actions = envs.spaces.random_actions(buffers.observations, self._rng)
        acting, began = buffers.present.copy(), time.perf_counter()
        ended = envs.step(actions)
        seconds = time.perf_counter() - began
        numbers = envs.spaces.observations.numbers(buffers.successors)[acting | buffers.present]
        rewards = buffers.rewards[: envs.spaces.agents or 1].copy()
        try:
            outcome = repeats.move_on(envs, ended)
        except LostError:
            self._has_lost = True
            envs.start([None])
            return
        trial.seconds.append(seconds)
        self._lengths += [int(episode[Metric.EPISODE_LENGTH]) for episode in ended.values()]
        if not self._has_lost and len(self._record.steps) < _SURVEY_STEPS:
            self._record.steps.append(Step(actions, outcome))
        if is_noted:
            trial.reported.update(name for episode in ended.values() for name in episode)
            trial.numbers.append(numbers)
            trial.rewards.append(rewards)


def _global_states() -> bytes:
    return pickle.dumps(seeding.global_states())


def _compare(
    trial: Trial, spec: EnvSpec, first: EnvBatch, second: EnvBatch | None, record: Record
) -> None:
    """Play the record again: in the new copy, beside the first, and then in the first alone."""
    if not record.steps:
        return
    if trial.facts.is_stock:
        trial.repeats = not second or repeats.retraces(second, record.steps)
        return
    if second:
        trial.repeats, is_shared = repeats.find_interference(second, first, record)
        are_apart = spec.isolate is True or spec.is_guarded
        trial.shares_state = is_shared and not are_apart
        trial.shares_beyond_process = is_shared and are_apart
    trial.follows_seed = repeats.follows_seed(first, record)


def _why_unrestored(envs: EnvBatch, saved: State, steps: list[Step]) -> str | None:
    with suppress(TrainingError):  # From resetting a copy that `set_state()` has left broken.
        envs.start([0], saved)
    if reason := envs.why_unsaved():
        return reason
    seeding.restore_globals(saved["global_generators"])
    if repeats.retraces(envs, steps):
        return None
    return "after set_state() the same actions lead elsewhere, so get_state() leaves something out"
