"""Finding out what an environment shows and accepts."""

from collections.abc import Mapping
from typing import Any

from rlyard_core.envs.answers import env_failure, split_reset
from rlyard_core.envs.factory import is_parallel
from rlyard_core.errors import USER_FAULTS, unsupported
from rlyard_core.spaces import MaskSource, Spaces
from rlyard_core.spaces.tree import MASK_KEY, mask_space
from rlyard_schemas.spec.job import EnvSpec


def spaces_of(env: Any, spec: EnvSpec) -> Spaces:
    """This resets the environment, since only `info` shows whether it gives masks there."""
    shown, accepted = (_declared(env, name) for name in ("observation_space", "action_space"))
    Spaces(shown, accepted)  # A space that we refuse matters more than a reset that fails.
    try:
        _, info = split_reset(env.reset(seed=0))
    except USER_FAULTS as error:
        raise env_failure("environment 0", 0, error) from error

    agents = len(env.possible_agents) if is_parallel(env) else None
    masks = _mask_source(env, shown, info) if spec.action_masks else None
    spaces = Spaces(shown, accepted, spec.frame_stack, masks, agents)
    if spaces.masks == MaskSource.OBSERVATION and not spaces.observations.mask_part:
        raise unsupported(
            f"observation.{MASK_KEY} must be one array, with each choice's flags in turn, and its "
            f"space is {mask_space(shown)}."
        )
    if spaces.masks == MaskSource.METHOD and agents:
        raise unsupported(
            f"action_masks() is for one agent. Give each agent its mask as {MASK_KEY} in its "
            "observation or its info, or set env.action_masks to false."
        )
    if spaces.masks and spec.frame_skip > 1 and not spec.is_atari:
        raise unsupported(
            "env.frame_skip would repeat an action after its mask has ruled it out. Repeat actions "
            "inside the environment, or set env.action_masks to false."
        )
    return spaces


def _mask_source(env: Any, shown: Any, info: Mapping[Any, Any]) -> MaskSource | None:
    if mask_space(shown) is not None:
        return MaskSource.OBSERVATION
    if not is_parallel(env):
        told = MaskSource.INFO if MASK_KEY in info else None
        return MaskSource.METHOD if env.has_wrapper_attr("action_masks") else told
    if any(isinstance(each, Mapping) and MASK_KEY in each for each in info.values()):
        return MaskSource.INFO
    return MaskSource.METHOD if callable(getattr(env, "action_masks", None)) else None


def _declared(env: Any, name: str) -> Any:
    if (space := getattr(env, name, None)) is None:
        raise unsupported(f"The environment has no {name}. Set it in __init__.")
    if not is_parallel(env):
        return space
    first, *others = env.possible_agents
    for agent in others:
        if space(agent) != space(first):
            raise unsupported(
                f"The agents share one policy, so they need one {name}, and {first} has "
                f"{space(first)} where {agent} has {space(agent)}. Pad them alike with SuperSuit's "
                "pad_observations_v0 and pad_action_space_v0, in env.wrappers."
            )
    return space(first)
