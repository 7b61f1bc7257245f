"""Translating between an environment's spaces and the flat arrays that networks use."""

from enum import StrEnum
from typing import Any

import numpy as np

from rlyard_core.arrays import Array, State
from rlyard_core.spaces.actions import ActionCodec, RawActions
from rlyard_core.spaces.observations import ObservationCodec
from rlyard_core.spaces.tree import Space, build, describe
from rlyard_schemas.spec.support import SpaceFeature


class MaskSource(StrEnum):
    METHOD = "action_masks()"
    INFO = "info"
    OBSERVATION = "observation"


class Spaces:
    """What an environment shows to each of its agents, and accepts from each.

    With `is_raw`, a batch takes the environment's own actions, and keeps its own observations.
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        stack: int = 1,
        masks: MaskSource | None = None,
        agents: int | None = None,
        origin: Array | None = None,
        batch: int | None = None,
        float_images: bool = False,
        is_raw: bool = False,
    ) -> None:
        self.actions = RawActions(action_space) if is_raw else ActionCodec(action_space)
        self.masks = masks if self.actions.choices else None
        mask_size = sum(self.actions.choices) if self.masks else 0
        self.observations = ObservationCodec(
            observation_space, stack, mask_size, origin, float_images
        )
        self.agents = agents  # None for a Gymnasium environment.
        self.batch = batch  # The copies in one object, if the environment steps many at once.
        self.float_images, self.is_raw = float_images, is_raw

    @property
    def features(self) -> list[SpaceFeature]:
        """What an accelerator must support to serve this environment."""
        present = {
            SpaceFeature.IMAGES: self.observations.images,
            SpaceFeature.MASKS: self.masks,
            SpaceFeature.FACTORED_ACTIONS: self.actions.choices and not self.actions.is_index,
            SpaceFeature.AGENTS: self.agents,
        }
        return [feature for feature, is_present in present.items() if is_present]

    def read_masks(self, given: Any, rows: int, *, may_be_empty: bool = False) -> Array:
        """Flags of shape (rows, options). Each choice's flags may also come as its own array."""
        size = self.observations.mask_size
        if given is None:
            raise ValueError("the action mask is missing")
        if isinstance(given, tuple | list) and rows == 1:
            given = _joined(given)
        flags = np.asarray(given)
        if flags.size != rows * size or flags.dtype.kind not in "biuf":
            raise ValueError(
                f"the action mask has shape {flags.shape}, and must hold {size} flags for each "
                f"observation: one for each option in {self.actions.space}"
            )
        allowed: Array = flags.reshape(rows, size) > 0
        if not (may_be_empty or all(g.any(1).all() for g in self.actions.by_choice(allowed))):
            raise ValueError("the action mask allows no action")
        return allowed

    def random_actions(self, observations: Array, rng: np.random.Generator) -> Array:
        masks = self.observations.masks(observations) if self.masks else None
        return self.actions.uniform(rng, len(observations), masks)

    def shown_masks(self, values: Any) -> Any:
        """The newest frame of a batch of the observation's own masks."""
        return values[:, -1] if self.observations.stack > 1 else values

    def measured_from(self, origin: Array | None) -> "Spaces":
        shown, actions = self.observations, self.actions.space
        kind = self.batch, self.float_images, self.is_raw
        return Spaces(shown.space, actions, shown.stack, self.masks, self.agents, origin, *kind)

    def describe(self) -> State:
        return {
            "observation": describe(self.observations.space),
            "action": describe(self.actions.space),
            "stack": self.observations.stack,
            "masks": self.masks,
            "agents": self.agents,
            "origin": self.observations.origin,
            "batch": self.batch,
            "float_images": self.float_images,
        } | ({"is_raw": True} if self.is_raw else {})

    @classmethod
    def from_description(cls, described: State) -> "Spaces":
        spaces = build(described["observation"]), build(described["action"])
        masks = described["masks"] and MaskSource(described["masks"])
        optional = ("origin", "batch", "float_images", "is_raw")
        later = {key: described[key] for key in optional if key in described}
        return cls(*spaces, described["stack"], masks, described["agents"], **later)


def _joined(flags: Any) -> Array:
    """Gymnasium nests a MultiDiscrete's masks as deeply as its shape."""
    is_nested = isinstance(flags, tuple | list) and len(flags)
    return np.concatenate([*map(_joined, flags)]) if is_nested else np.ravel(flags)
