"""One copy of an environment, joined to its rows of a batch's buffers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

from rlyard_core.arrays import Array, State
from rlyard_core.envs.answers import env_failure, split_reset
from rlyard_core.envs.attributes import Attributes, changes, find_setter, unsettable
from rlyard_core.envs.batch import Episode
from rlyard_core.envs.buffers import StepBuffers
from rlyard_core.envs.info import InfoTally
from rlyard_core.envs.plain_data import decode, encode
from rlyard_core.envs.restarts import survivable
from rlyard_core.errors import USER_FAULTS, TrainingError, headline, unsupported
from rlyard_core.spaces import MaskSource, Spaces
from rlyard_core.spaces.tree import MASK_KEY, mask_space
from rlyard_core.window import Window
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.job import EnvSpec


class EnvSlot(ABC):
    """A subclass adapts one kind of environment. It sets the buffers' flags, and never clears them.

    `cut_at` is a time limit of the slot's own, beside the environment's.
    """

    def __init__(
        self,
        env: Any,
        spec: EnvSpec,
        spaces: Spaces,
        buffers: StepBuffers,
        index: int,
        who: str,
    ) -> None:
        self.env, self.index, self.who = env, index, who
        self.total, self.length = 0.0, 0  # Of the episode so far.
        self.cut_at = math.inf
        self.options: dict[str, Any] | None = None  # For each reset.
        self._attributes: Attributes = {}  # As they were set for this episode.
        self._spec, self._spaces = spec, spaces
        self._first = index * (spaces.agents or 1)
        self.rows = buffers.rows(self._first, spaces.agents or 1)
        self._writers = [spaces.observations.writer(row) for row in self.rows.successors]
        self._raw: dict[int, Any] = {}
        if spaces.is_raw:
            self._writers = [self._keeping(*each) for each in enumerate(self._writers)]
        self.tallies = [InfoTally(spec.named_info_metrics) for _ in self._writers]

    @staticmethod
    @abstractmethod
    def accepts(env: Any) -> bool:
        """Whether this is the adapter for that object."""

    @abstractmethod
    def step(self, actions: Sequence[Any]) -> bool:
        """Take this copy's share of the batch's actions, and say whether the episode is over.

        Add to `length` and `total`, fill in `rows`, and end the episode at `cut_at` steps.
        """

    @abstractmethod
    def _begin(self, observation: Any, info: Any) -> None:
        """Write what `reset` has returned into `rows.successors`."""

    @staticmethod
    def limit_time(env: Any, steps: int) -> Any:
        """Apply `env.max_episode_steps` below the user's wrappers, unless `step` applies it."""
        return env

    @staticmethod
    def preprocess(env: Any, spec: EnvSpec) -> Any:
        """Apply `frame_skip`, `frame_stack` and `from_pixels`, or refuse them."""
        if spec.frame_skip > 1 or spec.frame_stack > 1 or spec.from_pixels:
            raise unsupported(
                "frame_skip, frame_stack and from_pixels are for Gymnasium environments. For "
                "several agents, list SuperSuit's wrappers in env.wrappers."
            )
        return env

    @classmethod
    def spaces_of(cls, env: Any, spec: EnvSpec, options: dict[str, Any] | None) -> Spaces:
        """This resets the environment, since only `info` shows whether it gives masks there."""
        shown, accepted = (cls._space(env, name) for name in ("observation_space", "action_space"))
        Spaces(shown, accepted)  # A space that we refuse matters more than a reset that fails.
        try:
            _, info = cls._reset_with(env, 0, options)
        except USER_FAULTS as error:
            raise env_failure("environment 0", 0, error) from error

        masks = None
        if spec.action_masks:
            is_shown = mask_space(shown) is not None
            masks = MaskSource.OBSERVATION if is_shown else cls._mask_source(env, info)
        agents, floats = cls._agent_count(env), spec.float_images
        spaces = Spaces(shown, accepted, spec.frame_stack, masks, agents, float_images=floats)
        check_masks(spaces, spec)
        return spaces

    def reset(self, seed: int | None = None) -> None:
        self.total, self.length = 0.0, 0
        for tally in self.tallies:
            tally.gathered = {}
        final = self.rows.successors.copy()
        self.rows.present.fill(True)
        try:
            self._begin(*self._reset_with(self.env, seed, self.options))
            self._check_numbers()
        except USER_FAULTS as error:
            raise self._failure(error) from error
        self.rows.observations[:], self.rows.successors[:] = self.rows.successors, final
        self.rows.starts.fill(True)

    def set_attributes(self, wanted: Attributes) -> None:
        for name, value in changes(self._attributes, wanted).items():
            setter = find_setter(self.env, name)
            try:
                setter(deepcopy(value))
            except USER_FAULTS as error:
                raise unsettable(name, f"{value!r:.100} gave {headline(error)}") from error
            self._attributes[name] = value

    def forget_attributes(self) -> None:
        """So that `set_attributes` sets each again."""
        self._attributes = {}

    def rest(self) -> None:
        """Give a filler instead of a step."""
        self.rows.rewards[:], self.rows.ended[:], self.rows.terminated[:] = 0, True, True

    def check_finite(self) -> None:
        try:
            self._check_numbers()
        except ValueError as error:
            raise self._failure(error) from error

    def report(self) -> Episode:
        agents = Window()
        for tally in self.tallies:
            agents.add(tally.values())
        return {
            Metric.EPISODE_RETURN: self.total,
            Metric.EPISODE_LENGTH: self.length,
            **agents.close(),
        }

    def raw_observations(self) -> Iterator[tuple[int, Any]]:
        """By their rows in the batch."""
        present = self.rows.present
        return ((self._first + row, each) for row, each in self._raw.items() if present[row])

    def state(self) -> State:
        gathered = [tally.gathered for tally in self.tallies]
        attributes = {"attributes": encode(self._attributes)} if self._attributes else {}
        return {"total": self.total, "length": self.length, "info": gathered} | attributes

    def restore(self, saved: State) -> None:
        self.total, self.length = saved["total"], saved["length"]
        self.set_attributes(decode(saved.get("attributes")) or {})
        for tally, gathered in zip(self.tallies, saved["info"], strict=True):
            tally.gathered = gathered

    @staticmethod
    def _reset_env(env: Any, seed: int | None) -> tuple[Any, Mapping[Any, Any]]:
        """The first observation, and `info`."""
        return split_reset(env.reset(seed=seed))

    @classmethod
    def _reset_with(
        cls, env: Any, seed: int | None, options: dict[str, Any] | None
    ) -> tuple[Any, Mapping[Any, Any]]:
        if options is None:
            return cls._reset_env(env, seed)
        return split_reset(env.reset(seed=seed, options=deepcopy(options)))

    @staticmethod
    def _space(env: Any, name: str) -> Any:
        if (space := getattr(env, name, None)) is None:
            raise unsupported(f"The environment has no {name}. Set it in __init__.")
        return space

    @staticmethod
    def _agent_count(env: Any) -> int | None:
        return None

    @staticmethod
    def _mask_source(env: Any, info: Mapping[Any, Any]) -> MaskSource | None:
        """Where masks come from, if not from the observation."""
        return MaskSource.INFO if MASK_KEY in info else None

    def _keeping(self, row: int, write: Callable[[Any], None]) -> Callable[[Any], None]:
        def keep_and_write(observation: Any) -> None:
            self._raw[row] = observation
            write(observation)

        return keep_and_write

    def _failure(self, error: BaseException) -> TrainingError:
        return survivable(env_failure(self.who, self.length, error), self._spec)

    def _check_numbers(self) -> None:
        self._spaces.observations.check_finite(self.rows.successors)

    def _write_mask(self, row: Array, observation: Any, info: Any, is_last: bool) -> None:
        """No action answers an episode's last observation, so its mask may be empty or absent."""
        spaces, part = self._spaces, self._spaces.observations.mask_part
        if spaces.masks == MaskSource.OBSERVATION and part:
            given = spaces.shown_masks(part.read_one(observation))
        elif spaces.masks == MaskSource.METHOD:
            is_dead_end = is_last and self.rows.terminated[0]  # The method may fail there.
            given = None if is_dead_end else self.env.get_wrapper_attr("action_masks")()
        else:
            given = (info or {}).get(MASK_KEY)
        is_absent = given is None and is_last
        spaces.observations.masks(row)[:] = (
            is_absent or spaces.read_masks(given, 1, may_be_empty=is_last)[0]
        )


def check_masks(spaces: Spaces, spec: EnvSpec) -> None:
    if spaces.masks == MaskSource.OBSERVATION and not spaces.observations.mask_part:
        raise unsupported(
            f"observation.{MASK_KEY} must be one array, with each choice's flags in turn, and its "
            f"space is {mask_space(spaces.observations.space)}."
        )
    if spaces.masks == MaskSource.METHOD and spaces.agents:
        raise unsupported(
            f"action_masks() is for one agent. Give each agent its mask as {MASK_KEY} in its "
            "observation or its info, or set env.action_masks to false."
        )
    if spaces.masks and spec.frame_skip > 1 and not spec.is_atari:
        raise unsupported(
            "env.frame_skip would repeat an action after its mask has ruled it out. Repeat actions "
            "inside the environment, or set env.action_masks to false."
        )
