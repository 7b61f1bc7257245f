"""The one seam between rlyard and environments.

Training, evaluation, the trial run and video all step an `EnvBatch`, which `open_envs` makes.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from rlyard_core.arrays import Array, State
from rlyard_core.envs.buffers import StepBuffers
from rlyard_core.spaces import Spaces

# An episode's return, length, values from `info` and flags, by the names of their metrics.
Episode = dict[str, float]


class Purpose(Enum):
    """What a batch is for. Only in training does a copy begin a new episode by itself."""

    TRAINING = auto()
    EVALUATION = auto()
    TRIAL = auto()


class EnvBatch(ABC):
    """Copies of one environment, stepped together. Saving and rendering are optional."""

    spaces: Spaces
    buffers: StepBuffers  # What `start` and `step` write into.
    has_own_state = False  # Whether the user's own `get_state()` saves the copies.

    @abstractmethod
    def start(self, seeds: Sequence[int | None], saved: State | None = None) -> bool:
        """Return to the saved episodes, or else begin one with each seed, from the first copy on.

        Returns whether this is where an unbroken run would be, as far as can be known.
        """

    @abstractmethod
    def step(self, actions: Array) -> dict[int, Episode]:
        """Take an action, in the network's units, for each row of the copies that are playing.

        Returns the episodes that have ended, by the number of their copy.
        """

    @abstractmethod
    def unfinished(self) -> dict[int, Episode]:
        """The episodes that are being played, as they stand."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    def why_unsaved(self) -> str | None:
        """Why `state` cannot bring the copies back, if it is known that it cannot."""
        return None

    def state(self) -> State:
        """What `start` needs to carry on in the middle of these episodes."""
        return {}

    def own_states(self) -> list[Any] | None:
        """Each copy's `get_state()`, if it has one. Part of that may outlast a seeded reset."""
        return None

    def restore_own_states(self, saved: list[Any]) -> bool:
        return False

    def info_keys(self) -> set[str]:
        """The keys that `info` held at the latest step, if the job reads it."""
        return set()

    def time_limit(self) -> int | None:
        """The one that the environment was registered with."""
        return None

    def wrappers(self) -> list[type]:
        """The classes of the Gymnasium wrappers around each copy."""
        return []

    def render(self) -> tuple[Array, float | None]:
        """A picture of the first copy, and how many make a second if it says so."""
        raise NotImplementedError
