"""Recognising what was written for `gym`, the library that Gymnasium replaced.

This never imports `gym`: until something else has, nothing can be one of its environments.
"""

import sys
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import gymnasium

from rlyard_core.envs.closing import close_envs
from rlyard_core.user_code import UserCode


def is_old_env(env: object) -> bool:
    """Batches are not, although those of `gym` and of EnvPool are subclasses of `gym.Env`."""
    if not isinstance(env, _old_class("Env")) or isinstance(env, gymnasium.Env):
        return False
    is_pool = any(each.__module__.startswith("envpool") for each in type(env).__mro__)
    is_batch = isinstance(env, gymnasium.vector.VectorEnv) or getattr(env, "is_vector_env", False)
    return not (is_pool or is_batch)


def is_old_wrapper(wrapper: object) -> bool:
    is_old = isinstance(wrapper, type) and issubclass(wrapper, _old_class("Wrapper"))
    return is_old and _old_class("Wrapper") is not gymnasium.Wrapper


def old_registry() -> dict[str, Any]:
    """What others have registered with `gym`. Its own tasks live on in Gymnasium."""
    moved = {known.name for known in gymnasium.registry.values()}
    return {
        env_id: known
        for env_id, known in _registrations().items()
        if not (str(known.entry_point).startswith("gym.") and env_id.rsplit("-v", 1)[0] in moved)
    }


def is_shadowed(env_id: str, is_atari: bool) -> bool:
    """Whether the user has given `gym` an id under which Gymnasium would make a task of its own."""
    old, new = _registrations().get(env_id), gymnasium.registry.get(env_id)
    if old is None or _package(old) == "ale_py":
        return False
    if new is None or _package(new) != "gymnasium":  # Whoever registers with both means the same.
        return is_atari and _package(old) != "gym"
    is_alike = (old.max_episode_steps, _kwargs(old)) == (new.max_episode_steps, new.kwargs)
    return _package(old) != "gym" or not (is_alike or callable(new.entry_point))  # Or retired.


def make_registered(env_id: str, code: UserCode, kwargs: dict[str, Any], limit: int | None) -> Any:
    """`gym.make` is avoided, since its wrappers work only with the interface of its own version."""
    known = old_registry()[env_id]
    factory = known.entry_point if callable(known.entry_point) else code.load(known.entry_point)
    return make_adapted(
        factory, deepcopy(_kwargs(known)) | kwargs, limit or known.max_episode_steps
    )


def make_adapted(
    factory: Callable[..., Any], kwargs: dict[str, Any], limit: int | None = None
) -> Any:
    """Call any factory. If it gives an old environment, return that as a Gymnasium one."""
    try:
        env = factory(**kwargs)
    except TypeError:
        if "render_mode" not in kwargs:
            raise
        # An old environment is told the mode at each `render(mode)` instead.
        env = factory(**{name: each for name, each in kwargs.items() if name != "render_mode"})
        if not is_old_env(env):
            if hasattr(env, "close"):
                close_envs([env])
            raise
    if not is_old_env(env):
        return env
    try:
        from rlyard_core.envs.sources.old_gym_env import adapt

        return adapt(env, kwargs.get("render_mode"), limit)
    except BaseException:
        close_envs([env])
        raise


def _registrations() -> Any:
    registry = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
    return getattr(registry, "env_specs", registry)  # Not always a dict.


def _kwargs(known: Any) -> Any:
    return getattr(known, "kwargs", None) or getattr(known, "_kwargs", {})  # Before 0.22.


def _package(known: Any) -> str:
    """That of a registration's entry point, which is a name or a callable."""
    name = getattr(known.entry_point, "__module__", None) or str(known.entry_point)
    return name.replace(":", ".").partition(".")[0]


def _old_class(name: str) -> Any:
    return getattr(sys.modules.get("gym"), name, ())
