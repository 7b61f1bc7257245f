"""Whether a trained policy can play in a scenario's spaces."""

from collections.abc import Callable
from typing import Any

from gymnasium.spaces import Box

from rlyard_core.errors import TrainingError
from rlyard_core.spaces import Spaces
from rlyard_core.spaces.tree import Space, leaves
from rlyard_schemas.errors import FaultCode


def fitted(policy: Spaces, scenario: Spaces) -> Spaces:
    """The policy sees and acts in its own units, as it would if served, in the scenario's batch."""
    if reason := _misfit(policy, scenario):
        raise TrainingError.of(
            FaultCode.UNFIT_POLICY,
            f"The policy does not fit this scenario: {reason}. The policy {_told(policy)}. "
            f"The scenario {_told(scenario)}.",
        )
    masks = policy.masks and scenario.masks
    theirs = {"masks": masks, "agents": scenario.agents, "batch": scenario.batch}
    return Spaces.from_description(policy.describe() | theirs)


def _misfit(policy: Spaces, scenario: Spaces) -> str | None:
    if not _all_leaves(_are_alike, policy.observations.space, scenario.observations.space):
        return "the observations differ"
    if not _all_leaves(_are_alike, policy.actions.space, scenario.actions.space):
        return "the actions differ"
    if not _all_leaves(_lies_within, policy.actions.space, scenario.actions.space):
        return "it may act out of bounds; to clip its actions, add ClipAction to env.wrappers"
    if policy.masks and not scenario.masks:
        return "it needs action masks"
    if scenario.masks and not policy.masks:
        return "it cannot obey action masks; to ignore them, set env.action_masks to false"
    return None


def _all_leaves(holds: Callable[[Any, Any], bool], ours: Space, theirs: Space) -> bool:
    first, second = ({leaf.path: leaf.space for leaf in leaves(s, "")} for s in (ours, theirs))
    return first.keys() == second.keys() and all(holds(first[p], second[p]) for p in first)


def _are_alike(ours: Any, theirs: Any) -> bool:
    """Of two Boxes, the bounds may differ, and so may the precision of floats."""
    if not (isinstance(ours, Box) and isinstance(theirs, Box)):
        return bool(ours == theirs)
    return ours.shape == theirs.shape and ours.low.dtype.kind == theirs.low.dtype.kind


def _lies_within(ours: Any, theirs: Any) -> bool:
    if not isinstance(ours, Box):
        return True
    low, high = (bound.astype(ours.dtype) for bound in (theirs.low, theirs.high))
    return bool((low <= ours.low).all() and (ours.high <= high).all())


def _told(spaces: Spaces) -> str:
    shown, accepted = (f"{each.space!s:.1000}" for each in (spaces.observations, spaces.actions))
    return f"has observations in {shown} and actions in {accepted}"
