"""Finding out what an environment shows and accepts."""

from collections.abc import Mapping
from typing import Any

from gymnasium.spaces import Dict

from rlyard_core.envs.answers import env_failure, split_reset
from rlyard_core.envs.factory import is_parallel
from rlyard_core.errors import USER_FAULTS, unsupported
from rlyard_core.spaces import MaskSource, Spaces
from rlyard_core.spaces.observations import MASK_KEY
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
    infos = list(info.values()) if agents else [info]
    masks = None
    if isinstance(shown, Dict) and MASK_KEY in shown.spaces:
        masks = MaskSource.OBSERVATION
    elif not agents and env.has_wrapper_attr("action_masks"):
        masks = MaskSource.METHOD
    elif any(isinstance(each, Mapping) and MASK_KEY in each for each in infos):
        masks = MaskSource.INFO
    return Spaces(shown, accepted, spec.frame_stack, masks if spec.action_masks else None, agents)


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
