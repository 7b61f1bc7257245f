"""A few random steps, played again to see whether the environment repeats and can be restored."""

import math
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from rlyard_core.arrays import Array, State
from rlyard_core.envs import open_envs
from rlyard_core.envs.batch import EnvBatch, Purpose
from rlyard_core.errors import TrainingError, reworded
from rlyard_core.runtime import seeding
from rlyard_core.spaces import Spaces
from rlyard_core.spaces.observations import numbers_of
from rlyard_core.user_code import UserCode
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.job import EnvSpec

_MOST_REPEATED_STEPS = 200
_SURVEY_SECONDS, _SURVEY_STEPS, _SURVEY_EPISODES = 0.3, 1000, 4
_TIMED_STEPS = 50

_Step = tuple[Array, int]  # An action, and a digest of what followed.


@dataclass
class Trial:
    spaces: Spaces
    wrappers: list[type]
    origin: Array  # The quantities in the first observation.
    seconds: list[float] = field(default_factory=list)  # Of each step.
    numbers: list[Array] = field(default_factory=list)  # Of each observation.
    rewards: list[Array] = field(default_factory=list)
    steps: list[_Step] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)  # Of the whole episodes.
    episode_steps: int | None = None  # The time limit, or the length that all episodes had.
    reported: Counter[str] = field(default_factory=Counter)  # In how many whole episodes.
    names: set[str] = field(default_factory=set)  # All that any episode reported, whole or not.
    repeats: bool = True
    why_inexact: str | None = None  # None if a job on it resumes exactly.


def try_env(
    spec: EnvSpec, code: UserCode, steps: int, seconds: float, surveys: bool = False
) -> Trial:
    """Raises a TrainingError for whatever would end a job.

    With `surveys`, it goes on a little longer, to time the steps and see how long episodes are.
    """
    with ExitStack() as stack, seeding.own_globals(0):

        def begin(spaces: Spaces | None) -> EnvBatch:
            envs = open_envs(spec, code, Purpose.TRIAL, range(1), spaces)
            stack.enter_context(closing(envs))
            seeding.seed_restorable(0)
            envs.start([0])
            return envs

        first, rng, saved = begin(None), np.random.default_rng(0), None
        shown = first.buffers.observations[first.buffers.present][0]
        origin = numbers_of(shown, first.spaces.observations.measured)
        trial = Trial(first.spaces, first.wrappers(), origin)
        deadline, middle = time.monotonic() + seconds, min(steps, _MOST_REPEATED_STEPS) // 2
        while len(trial.steps) < steps and (time.monotonic() < deadline or not trial.steps):
            if len(trial.steps) == middle and first.has_own_state:
                saved = deepcopy(first.state()) | {"global_generators": seeding.global_states()}
            _explore(first, rng, trial)
        trial.names.update(trial.reported, *first.unfinished().values())
        if surveys:
            _survey(first, rng, trial, spec)

        try:
            second = begin(trial.spaces)
        except TrainingError as error:
            hint = " The first copy worked, and a job needs several at once, if only to evaluate."
            raise reworded(error, after=hint) from error
        trial.repeats = _retraces(second, trial.steps[:middle])
        trial.why_inexact = first.why_unsaved
        if saved and not trial.why_inexact:
            trial.why_inexact = _why_unrestored(second, saved, trial.steps[middle : 2 * middle])
        return trial


def _survey(envs: EnvBatch, rng: np.random.Generator, trial: Trial, spec: EnvSpec) -> None:
    """Episodes of differing lengths say nothing: random actions may have cut them short."""
    limit, deadline = (
        spec.max_episode_steps or envs.time_limit(),
        time.monotonic() + _SURVEY_SECONDS,
    )
    seen = Trial(trial.spaces, [], trial.origin, trial.seconds, lengths=list(trial.lengths))
    with suppress(TrainingError):  # Training will meet it too, and say at which step.
        while time.monotonic() < deadline and len(seen.seconds) < _SURVEY_STEPS:
            if len(seen.seconds) >= _TIMED_STEPS and (
                limit or len(seen.lengths) >= _SURVEY_EPISODES
            ):
                break
            _explore(envs, rng, seen)
    if limit:
        trial.episode_steps = math.ceil(limit / spec.frame_skip)
    elif len(seen.lengths) > 1 and len(set(seen.lengths)) == 1:
        trial.episode_steps = seen.lengths[0]


def _explore(envs: EnvBatch, rng: np.random.Generator, trial: Trial) -> None:
    spaces, buffers = envs.spaces, envs.buffers
    actions = spaces.random_actions(buffers.observations, rng)
    began = time.perf_counter()
    ended = envs.step(actions)
    trial.seconds.append(time.perf_counter() - began)
    for episode in ended.values():
        trial.lengths.append(int(episode[Metric.EPISODE_LENGTH]))
        trial.reported.update(episode.keys())
    numbers = spaces.observations.numbers(buffers.successors)
    trial.numbers.append(numbers[buffers.present | buffers.ended])
    trial.rewards.append(buffers.rewards.copy())
    trial.steps.append((actions, _move_on(envs, bool(ended))))


def _move_on(envs: EnvBatch, is_over: bool) -> int:
    """Begin the next episode if need be, and return a digest of the step."""
    if is_over:
        envs.start([None])
    arrays = envs.buffers.observations, envs.buffers.rewards, envs.buffers.ended
    return hash(b"".join(each.tobytes() for each in arrays))


def _retraces(envs: EnvBatch, steps: list[_Step]) -> bool:
    return all(_move_on(envs, bool(envs.step(actions))) == digest for actions, digest in steps)


def _why_unrestored(envs: EnvBatch, saved: State, steps: list[_Step]) -> str | None:
    with suppress(TrainingError):  # From resetting a copy that `set_state()` has left broken.
        envs.start([0], saved)
    if envs.why_unsaved:
        return envs.why_unsaved
    seeding.restore_globals(saved["global_generators"])
    if _retraces(envs, steps):
        return None
    return "after set_state() the same actions lead elsewhere, so get_state() leaves something out"
