"""A few random steps, to see what an environment is like and whether a job can rely on it."""

import math
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from rlyard_core.arrays import Array, State
from rlyard_core.checks import repeats
from rlyard_core.checks.repeats import Step
from rlyard_core.checks.stopwatch import Stopwatch, Timing
from rlyard_core.envs import open_envs
from rlyard_core.envs.batch import EnvBatch, EnvFacts, Purpose
from rlyard_core.envs.plan import FEW_COPIES, BatchPlan
from rlyard_core.envs.restarts import Restarts
from rlyard_core.errors import TrainingError, reworded
from rlyard_core.runtime import seeding
from rlyard_core.spaces import Spaces
from rlyard_core.spaces.observations import numbers_of
from rlyard_core.user_code import UserCode
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.copies import would_isolate
from rlyard_schemas.spec.job import EnvSpec

_MOST_REPEATED_STEPS, _FEW_STEPS, _REPEATED_SECONDS = 200, 8, 0.1
_SURVEY_SECONDS, _SURVEY_STEPS, _SURVEY_EPISODES = 0.3, 1000, 4
_TIMED_STEPS = 50
_SLOW_START_SECONDS = 1.0


@dataclass
class Trial:
    spaces: Spaces
    facts: EnvFacts
    origin: Array  # The quantities in the first observation.
    seconds: list[float] = field(default_factory=list)  # Of each step.
    numbers: list[Array] = field(default_factory=list)  # Of each observation.
    rewards: list[Array] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)  # Of the whole episodes.
    episode_steps: int | None = None  # The time limit, or the length that all episodes had.
    reported: Counter[str] = field(default_factory=Counter)  # In how many whole episodes.
    names: set[str] = field(default_factory=set)  # All that any episode reported, whole or not.
    lost_at: int | None = None  # The first step that a fault cost.
    start_seconds: float = 0.0  # To make a copy and begin its first episode.
    waits_to_step: bool = False
    needs_own_process: bool = False  # Its starts wait, or it says that it cannot share one.
    shares_state: bool = False
    repeats: bool = True  # In a new copy.
    follows_seed: bool = True  # In a used one too.
    why_inexact: str | None = None  # None if a job on it resumes exactly.

    @property
    def wrappers(self) -> tuple[type, ...]:
        return self.facts.wrappers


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
    """
    with ExitStack() as stack, seeding.own_globals(0):

        def make() -> tuple[EnvBatch, Array, Timing]:
            stopwatch = Stopwatch()
            envs = open_envs(BatchPlan(spec, code, Purpose.TRIAL, range(1)), None, restarts)
            stack.enter_context(closing(envs))
            return envs, repeats.begin(envs), stopwatch.read()

        first, opening, start = make()
        shown = first.buffers.observations[first.buffers.present][0]
        origin = numbers_of(shown, first.spaces.observations.measured)
        trial = Trial(first.spaces, first.facts(), origin, start_seconds=start.seconds)
        middle = min(steps, _MOST_REPEATED_STEPS) // 2
        saved, record = _play(first, trial, spec, steps, seconds, middle, surveys)

        can_leave = code.can_travel()
        is_slow = start.is_waiting and start.seconds > _SLOW_START_SECONDS and can_leave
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
        _compare(trial, spec, first, second, opening, record)

        trial.why_inexact = first.why_unsaved()
        if saved and not trial.why_inexact:
            later = trial.steps[middle : 2 * middle] if trial.lost_at is None else []
            trial.why_inexact = _why_unrestored(second or first, saved, later)
        return trial


def _play(
    envs: EnvBatch,
    trial: Trial,
    spec: EnvSpec,
    steps: int,
    seconds: float,
    middle: int,
    surveys: bool,
) -> tuple[State | None, list[Step]]:
    """Returns the state at the middle step, and the first steps, as many as are quick to repeat."""
    rng, saved, stopwatch = np.random.default_rng(0), None, Stopwatch()
    deadline = time.monotonic() + seconds
    while len(trial.steps) < steps and (time.monotonic() < deadline or not trial.steps):
        if len(trial.steps) == middle and trial.facts.has_own_state:
            saved = deepcopy(envs.state()) | {"global_generators": seeding.global_states()}
        _explore(envs, rng, trial)
        if trial.lost_at is not None:
            break  # Restarts are for training to spend.
    trial.waits_to_step = stopwatch.read().is_waiting
    trial.names.update(trial.reported, *envs.unfinished().values())
    played = _survey(envs, rng, trial, spec) if surveys else trial
    quick = int(np.searchsorted(np.cumsum(trial.seconds), _REPEATED_SECONDS))
    return saved, played.steps[: played.lost_at][
        : min(max(quick, _FEW_STEPS), _MOST_REPEATED_STEPS)
    ]


def _survey(envs: EnvBatch, rng: np.random.Generator, trial: Trial, spec: EnvSpec) -> Trial:
    """Episodes of differing lengths say nothing: random actions may have cut them short."""
    limit = spec.max_episode_steps or trial.facts.time_limit
    deadline = time.monotonic() + _SURVEY_SECONDS
    seen = Trial(trial.spaces, trial.facts, trial.origin, trial.seconds, lost_at=trial.lost_at)
    seen.steps, seen.lengths = list(trial.steps), list(trial.lengths)
    with suppress(TrainingError):  # Training will meet it too, and say at which step.
        while time.monotonic() < deadline and len(seen.seconds) < _SURVEY_STEPS:
            is_known = limit or len(seen.lengths) >= _SURVEY_EPISODES
            if seen.lost_at is not None or (is_known and len(seen.seconds) >= _TIMED_STEPS):
                break
            _explore(envs, rng, seen)
    if limit:
        trial.episode_steps = math.ceil(limit / spec.frame_skip)
    elif len(seen.lengths) > 1 and len(set(seen.lengths)) == 1:
        trial.episode_steps = seen.lengths[0]
    return seen


def _explore(envs: EnvBatch, rng: np.random.Generator, trial: Trial) -> None:
    spaces, buffers = envs.spaces, envs.buffers
    actions, acting = spaces.random_actions(buffers.observations, rng), buffers.present.copy()
    began = time.perf_counter()
    ended = envs.step(actions)
    if repeats.is_lost(ended):
        trial.lost_at = len(trial.steps)
        return
    trial.seconds.append(time.perf_counter() - began)
    for episode in ended.values():
        trial.lengths.append(int(episode[Metric.EPISODE_LENGTH]))
        trial.reported.update(episode.keys())
    trial.numbers.append(spaces.observations.numbers(buffers.successors)[acting | buffers.present])
    trial.rewards.append(buffers.rewards[: spaces.agents or 1].copy())
    outcome = repeats.move_on(envs, ended)
    is_kept = len(trial.steps) < _MOST_REPEATED_STEPS
    trial.steps.append(Step(actions, outcome) if is_kept else trial.steps[0])


def _compare(
    trial: Trial,
    spec: EnvSpec,
    first: EnvBatch,
    second: EnvBatch | None,
    opening: Array,
    record: list[Step],
) -> None:
    """Play the record again: in the new copy, beside the first, and then once more alone."""
    if not record:
        return
    opening_steps = record[: _FEW_STEPS // 2]
    are_apart = trial.facts.is_stock or spec.isolate is True or spec.is_guarded
    if second and are_apart:
        trial.repeats = repeats.retraces(second, opening_steps)
    elif second:
        trial.repeats, trial.shares_state = repeats.find_interference(second, first, record)
    trial.follows_seed = trial.repeats and (
        trial.facts.is_stock or repeats.follows_seed(second or first, opening, opening_steps)
    )


def _why_unrestored(envs: EnvBatch, saved: State, steps: list[Step]) -> str | None:
    with suppress(TrainingError):  # From resetting a copy that `set_state()` has left broken.
        envs.start([0], saved)
    if reason := envs.why_unsaved():
        return reason
    seeding.restore_globals(saved["global_generators"])
    if repeats.retraces(envs, steps):
        return None
    return "after set_state() the same actions lead elsewhere, so get_state() leaves something out"
