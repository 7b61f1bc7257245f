"""Making the environment that a spec names."""

import os
import re
import sys
from copy import deepcopy
from difflib import get_close_matches
from typing import Any

import gymnasium as gym

from rlyard_core.envs.answers import old_gym_hints
from rlyard_core.envs.atari import make_atari
from rlyard_core.envs.closing import close_envs
from rlyard_core.envs.sources import old_gym, source_of
from rlyard_core.envs.sources.fmu import FmuError
from rlyard_core.errors import USER_FAULTS, TrainingError, headline
from rlyard_core.user_code import NotFoundError, UserCode
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.records.workers import EXTRAS, how_to_install
from rlyard_schemas.spec.job import EnvSpec, WrapperSpec


def make_env(spec: EnvSpec, code: UserCode, **more: Any) -> Any:
    """One copy, of a kind in `sources`, with its wrappers. `more` joins its arguments."""
    kwargs = (
        deepcopy(spec.kwargs) | ({"render_mode": "rgb_array"} if spec.from_pixels else {}) | more
    )
    if (
        kwargs.get("render_mode") == "rgb_array"
        and sys.platform == "linux"
        and not os.environ.get("DISPLAY")
    ):
        os.environ.setdefault("MUJOCO_GL", "egl")
    try:
        with code.in_folder():
            return _wrap(_make_bare(spec, code, kwargs), spec, code)
    except TrainingError:
        raise
    except NotFoundError as error:
        raise TrainingError.of(FaultCode.UNKNOWN_ENV, f"Cannot make {spec.name}. {error}") from None
    except FmuError as error:
        raise TrainingError.of(FaultCode.ENV_ERROR, f"Cannot make {spec.name}. {error}") from None
    except USER_FAULTS as error:
        if isinstance(error, ImportError) and not code.may_import:
            raise
        if message := _missing_extra(spec.name, error):
            raise TrainingError.of(FaultCode.MISSING_EXTRA, message, traced=True) from error
        message = f"Making {spec.name} raised {headline(error)}"
        if hints := old_gym_hints(error):
            message = " ".join([f"{message.rstrip('.')}.", *hints])
        raise TrainingError.of(FaultCode.ENV_ERROR, message, traced=True) from error


def _make_bare(spec: EnvSpec, code: UserCode, kwargs: dict[str, Any]) -> Any:
    if spec.fmu:
        from rlyard_core.envs.sources.fmu.env import make_fmu

        return make_fmu(spec.fmu, spec, code, kwargs)
    if factory := code.env_factory or _entry_point(spec, code):
        env = old_gym.make_adapted(factory, kwargs)
        if not source_of(env).accepts(env):
            _close_outermost([env])
            raise TrainingError.of(FaultCode.ENV_ERROR, _not_an_env(spec, env))
        return env
    env_id = code.register(spec.name)
    if old_gym.is_shadowed(env_id, spec.is_atari):
        raise TrainingError.of(
            FaultCode.ENV_ERROR,
            f"{env_id} is registered with the old gym, and Gymnasium has another environment of "
            "that id. Register yours under an id of its own, or name its class as entry_point.",
        )
    if env_id not in gym.registry and env_id in old_gym.old_registry() and not spec.is_atari:
        return old_gym.make_registered(env_id, code, kwargs, spec.max_episode_steps)
    try:
        if spec.is_atari:
            return make_atari(env_id, kwargs, spec.frame_skip)
        # Its checker would refuse slips that we accept.
        limit = spec.max_episode_steps
        return gym.make(env_id, max_episode_steps=limit, disable_env_checker=True, **kwargs)
    except gym.error.Error as error:
        if env_id in gym.registry or isinstance(error, gym.error.DependencyNotInstalled):
            raise
        raise TrainingError.of(FaultCode.UNKNOWN_ENV, _unknown(spec.name)) from error


def _entry_point(spec: EnvSpec, code: UserCode) -> Any:
    """`env: shop:Shop` is read as an entry point too, unless `Shop` is a registered id."""
    module, _, name = spec.name.rpartition(":")
    is_class = (
        spec.id and module and name.isidentifier() and code.register(spec.name) not in _registry()
    )
    return code.load(spec.name) if spec.entry_point or is_class else None


def _registry() -> dict[str, Any]:
    return old_gym.old_registry() | gym.registry


def _wrap(env: Any, spec: EnvSpec, code: UserCode) -> Any:
    """If this fails, the copy is closed, since the caller never gets it."""
    layers = [env]
    try:
        if spec.max_episode_steps:
            env = source_of(env).limit_time(env, spec.max_episode_steps)
        for wrapper in spec.wrappers:
            env = _wrapper_class(wrapper, env, code)(env, **deepcopy(wrapper.kwargs))
            if not hasattr(env, "step"):
                message = f"{wrapper.name} gave a {type(env).__name__}, not an environment."
                raise TrainingError.of(FaultCode.ENV_ERROR, message)
            layers.append(env)
        return source_of(env).preprocess(env, spec)
    except BaseException:
        _close_outermost(layers)
        raise


def _close_outermost(layers: list[Any]) -> None:
    """Of those that have a `close()`, which is trusted to close what lies under it."""
    close_envs([each for each in layers if hasattr(each, "close")][-1:])


def _wrapper_class(wrapper: WrapperSpec, env: Any, code: UserCode) -> Any:
    if ":" in wrapper.name:
        if old_gym.is_old_wrapper(own := code.load(wrapper.name)):
            raise TrainingError.of(
                FaultCode.ENV_ERROR,
                f"{wrapper.name} is a wrapper of the old gym, and env.wrappers takes Gymnasium's. "
                "Apply it in a function that makes the environment, and name that as entry_point.",
            )
        return own
    module = gym.wrappers.vector if isinstance(env, gym.vector.VectorEnv) else gym.wrappers
    known = [name for name in module.__all__ if name[0].isupper()]
    if wrapper.name in known:
        return getattr(module, wrapper.name)
    nearest = get_close_matches(wrapper.name, known, n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"Name your own as module:{wrapper.name}."
    raise NotFoundError(f"{module.__name__} has no {wrapper.name}. {hint}")


def _not_an_env(spec: EnvSpec, made: object) -> str:
    if hasattr(made, "agent_iter"):
        return f"{spec.name} takes turns. Name PettingZoo's parallel_env instead of env."
    return (
        f"{spec.name} gave a {type(made).__name__}, which must be a subclass of gymnasium.Env or "
        "gym.Env, a Gymnasium VectorEnv, a Stable-Baselines3 VecEnv, an EnvPool or a PettingZoo "
        "ParallelEnv."
    )


def _unknown(env_id: str) -> str:
    module, _, name = env_id.rpartition(":")
    by_version = sorted(gym.registry.values(), key=lambda known: known.version or 0)
    ids = [*old_gym.old_registry(), *(known.id for known in by_version)]
    latest = {known.lower().rsplit("-v", 1)[0]: known for known in ids}
    if nearest := get_close_matches(name.lower().rsplit("-v", 1)[0], latest, n=1):
        return f"Unknown environment {env_id}. Did you mean {latest[nearest[0]]}?"
    if module:
        return f"Unknown environment {env_id}. Name an id that {module} gives to gym.register."
    return (
        f"Unknown environment {env_id}. Use a Gymnasium id such as CartPole-v1, send the code that "
        f"registers it with --code, or write my_module:{name} if my_module is installed."
    )


def _missing_extra(name: str, error: BaseException) -> str | None:
    if not isinstance(error, gym.error.DependencyNotInstalled | ModuleNotFoundError):
        return None
    missing = (getattr(error, "name", None) or "").partition(".")[0]
    for extra, (module, _) in EXTRAS.items():
        if (
            missing == module or missing == extra == "gym"  # That extra installs two modules.
            if isinstance(error, ModuleNotFoundError)
            else re.search(rf"\b({extra}|{module})\b", str(error), re.IGNORECASE)
        ):
            return f"{name} needs the {extra} extra where the worker runs. {how_to_install(extra)}"
    return (
        f"{name} needs a package that the worker lacks: {error}. List it in a requirements.txt "
        "beside your code, or install it where the worker runs."
    )
