"""The one seam between rlyard and environments.

Training, evaluation, the trial run and video all step an `EnvBatch`, which `open_envs` makes.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from rlyard_core.arrays import Array, State
from rlyard_core.envs.attributes import Attributes
from rlyard_core.envs.buffers import StepBuffers
from rlyard_core.envs.plain_data import decode, encode
from rlyard_core.spaces import Spaces

# An episode's return, length, values from `info` and flags, by the names of their metrics.
Episode = dict[str, float]


class Purpose(Enum):
    """What a batch is for. Only in training does a copy begin a new episode by itself."""

    TRAINING = auto()
    FINISHING = auto()  # Training, in which a copy whose episode has ended gives fillers.
    EVALUATION = auto()
    TRIAL = auto()

    @property
    def is_learned_from(self) -> bool:
        return self in (Purpose.TRAINING, Purpose.FINISHING)


class EnvFacts(NamedTuple):
    """What can be told of an environment without playing it."""

    time_limit: int | None = None  # The one that it was registered with.
    wrappers: frozenset[str] = frozenset()  # The names of their classes, and of their bases.
    has_own_state: bool = False  # The user's own `get_state()` saves the copies.
    is_stock: bool = False  # One of Gymnasium's, whose copies are known to be independent.
    is_one_per_process: bool = False
    has_fillers: bool = False  # It takes a step that is no transition after each ending.
    lacks_autoreset_mode: bool = False


class EnvBatch(ABC):
    """Copies of one environment, stepped together."""

    spaces: Spaces
    buffers: StepBuffers  # What `start` and `step` write into.
    purpose: Purpose
    attributes: Attributes  # Those that `set_attribute` has been given.

    @abstractmethod
    def start(self, seeds: Sequence[int | None], saved: State | None = None) -> bool:
        """Return to the saved episodes, or else begin one with each seed, from the first copy on.

        Returns whether this is where an unbroken run would be, as far as can be known.
        """

    @abstractmethod
    def step(self, actions: Array) -> dict[int, Episode]:
        """Take an action, in the network's units, for each row of the copies that are playing.

        Returns the episodes that have ended, by the number of their copy. One that a fault has
        ended holds only the flag `LOST`, and its last step is no transition.
        """

    @abstractmethod
    def unfinished(self) -> dict[int, Episode]:
        """The episodes that are being played, as they stand."""

    @abstractmethod
    def raw_observations(self) -> dict[int, Any]:
        """With `Spaces.is_raw`: what the environment itself gave each row that is to act."""

    @abstractmethod
    def close(self) -> None:
        """Closing twice is harmless."""

    @abstractmethod
    def reopen(self) -> None:
        """After `close`, make new copies that write into the same buffers."""

    @abstractmethod
    def facts(self) -> EnvFacts: ...

    @abstractmethod
    def why_unsaved(self) -> str | None:
        """Why `state` cannot bring the copies back, if it is known that it cannot."""

    @abstractmethod
    def state(self) -> State:
        """What `start` needs to carry on in the middle of these episodes."""

    @abstractmethod
    def info_keys(self) -> set[str]:
        """The keys that `info` held at the latest step, if the job reads it."""

    @abstractmethod
    def set_attribute(self, name: str, value: Any) -> None:
        """Set it in each copy just before that copy's next reset, so that no episode changes.

        It lasts through restarts and `reopen`. `state` holds it, and each running episode's value.
        An environment that is a batch may allow less: see `VectorBatch.set_attribute`.
        """

    def turn_to(self, purpose: Purpose) -> None:
        """Except from TRAINING to FINISHING, `start` must come next."""
        self.purpose = purpose

    def own_states(self) -> list[Any] | None:
        """Each copy's `get_state()`, if it has one. Part of that may outlast a seeded reset."""
        return None

    def restore_own_states(self, saved: list[Any]) -> bool:
        return False

    def render(self) -> tuple[Array, float | None]:
        """A picture of the first copy, and how many make a second if it says so."""
        raise NotImplementedError

    def _attributes_state(self) -> State:
        return {"attributes": encode(self.attributes)} if self.attributes else {}

    def _restore_attributes(self, saved: State | None) -> None:
        """One that has been set since keeps its newer value."""
        for name, value in (decode((saved or {}).get("attributes")) or {}).items():
            if name not in self.attributes:
                self.set_attribute(name, value)
