"""One adapter for each kind of environment."""

from typing import Any

from rlyard_core.envs.sources.gymnasium import GymnasiumSlot
from rlyard_core.envs.sources.pettingzoo import PettingZooSlot
from rlyard_core.envs.sources.slot import EnvSlot
from rlyard_core.envs.sources.vector import GymnasiumVector, StableBaselinesVector, VectorSource

Source = type[EnvSlot] | type[VectorSource]

# Batches come first, since an EnvPool is a gymnasium.Env as well.
SOURCES: list[Source] = [GymnasiumVector, StableBaselinesVector, PettingZooSlot, GymnasiumSlot]


def source_of(env: Any) -> Source:
    """A user's wrapper need not be a subclass of anything, and then counts as Gymnasium's."""
    return next((source for source in SOURCES if source.accepts(env)), GymnasiumSlot)
