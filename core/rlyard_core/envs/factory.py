"""Making the environment that a spec names."""

from contextlib import closing
from copy import deepcopy
from difflib import get_close_matches
from typing import Any

import gymnasium as gym

from rlyard_core.envs.spaces import Spaces
from rlyard_core.errors import TrainingError, headline
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.spec.job import EnvSpec
from rlyard_schemas.workers import EXTRAS, how_to_install

Env = gym.Env[Any, Any]


def make_env(spec: EnvSpec) -> Env:
    try:
        return gym.make(
            spec.name, max_episode_steps=spec.max_episode_steps, **deepcopy(spec.kwargs)
        )
    except gym.error.DependencyNotInstalled as error:
        raise TrainingError.of(FaultCode.MISSING_EXTRA, _missing_extra(spec.name, error)) from error
    except Exception as error:
        if _is_unknown(spec.name, error):
            raise TrainingError.of(FaultCode.UNKNOWN_ENV, _unknown(spec.name, error)) from error
        message = f"Making {spec.name} raised {headline(error)}"
        raise TrainingError.of(FaultCode.ENV_ERROR, message, traced=True) from error


def inspect_env(spec: EnvSpec) -> Spaces:
    with closing(make_env(spec)) as env:
        return Spaces(env.observation_space, env.action_space)


def _is_unknown(env_id: str, error: Exception) -> bool:
    module, _, name = env_id.rpartition(":")
    if isinstance(error, ModuleNotFoundError):
        missing = getattr(error.__cause__, "name", None)  # Gymnasium raises anew, with no name.
        return bool(missing) and f"{module}.".startswith(f"{missing}.")
    return isinstance(error, gym.error.Error) and name not in gym.registry


def _unknown(env_id: str, error: Exception) -> str:
    module, _, name = env_id.rpartition(":")
    if isinstance(error, ModuleNotFoundError):
        return (
            f"Unknown environment {env_id}: install the module {module.removesuffix('.py')} where "
            "the worker runs, or add its folder to the worker's PYTHONPATH. Name it without .py."
        )
    if name.startswith("ALE/") or "NoFrameskip" in name:
        return f"{env_id} is an Atari game, and rlyard trains on vectors, not on images."
    by_version = sorted(gym.registry.values(), key=lambda known: known.version or 0)
    latest = {known.id.lower().rsplit("-v", 1)[0]: known.id for known in by_version}
    if nearest := get_close_matches(name.lower().rsplit("-v", 1)[0], latest, n=1):
        return f"Unknown environment {env_id}. Did you mean {latest[nearest[0]]}?"
    if module:
        return f"Unknown environment {env_id}. Name an id that {module} gives to gym.register."
    return (
        f"Unknown environment {env_id}. Use a Gymnasium id such as CartPole-v1, or "
        f"my_module:{name} if importing my_module registers it."
    )


def _missing_extra(env_id: str, error: Exception) -> str:
    for extra in EXTRAS:
        if extra in str(error).lower():
            return (
                f"{env_id} needs the {extra} extra where the worker runs. {how_to_install(extra)}"
            )
    return f"{env_id} needs a package that the worker lacks: {error}"
