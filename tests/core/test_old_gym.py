"""Environments that were written for the old `gym`."""

import sys
from dataclasses import replace
from importlib import import_module

import gymnasium as gym
import numpy as np
import pytest

from folders import make_folder
from rlyard_core import TrainingError
from rlyard_core.checks.report import check_env
from rlyard_core.envs.factory import _wrapper_class, make_env
from rlyard_core.envs.sources.old_gym import is_shadowed
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.job import EnvSpec, WrapperSpec
from rlyard_schemas.spec.validation import check_spec
from training import Run, broken_and_unbroken, quick

VERSIONS = ["Walk21", "Walk23", "Walk26"]


def old(name, **settings):
    return {"id" if "-v" in name else "entry_point": f"old_gym_envs:{name}", **settings}


def make(name, **settings):
    return make_env(EnvSpec(**old(name, **settings)), UserCode())


def ending(env):
    """The length of an episode, and its last flags."""
    env.reset(seed=0)
    for length in range(1, 100):
        _, _, terminated, truncated, _ = env.step(1)
        if terminated or truncated:
            return length, terminated, truncated
    return None


@pytest.mark.parametrize("name", VERSIONS)
def test_a_time_limit_truncates_and_a_fall_terminates(name):
    assert ending(make(name, kwargs={"limit": 3})) == (3, False, True)
    assert ending(make(name, kwargs={"fall_at": 3})) == (3, True, False)
    assert ending(make(name, max_episode_steps=4)) == (4, False, True)


@pytest.mark.parametrize("name", [*VERSIONS, "Unseedable", "TakesAnything", "doubled"])
def test_seeds_reach_it(name):
    first, again, other = (make(name).reset(seed=seed)[0] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("name", ["Walk23", "Walk26"])
def test_the_info_of_a_reset_is_kept(name):
    assert make(name).reset()[1] == {"fresh": 1}


def test_an_observation_that_ends_in_a_dict_is_not_taken_for_info():
    env = make("Paired")
    observation, info = env.reset(seed=0)
    assert observation in env.observation_space
    assert info == {}


@pytest.mark.parametrize("name", ["OldWalk21-v0", "OldWalk26-v0", "by_gym_make"])
def test_a_registered_id_keeps_its_time_limit(name):
    env = make(name)
    assert ending(env) == (7, False, True)
    assert env.spec.max_episode_steps == 7


def test_the_spec_overrules_what_was_registered():
    assert ending(make("OldWalk21-v0", max_episode_steps=9)) == (9, False, True)
    assert ending(make("OldFalling-v0"))[0] == 2
    assert ending(make("OldFalling-v0", kwargs={"fall_at": 5}))[0] == 5


def test_a_bare_id_is_found_in_the_folder_and_a_mistyped_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    text = "import gym\ngym.register('OldMine-v0', entry_point='old_gym_envs:Saved21')"
    code = UserCode(make_folder(tmp_path, {"my_old_ids.py": text}))
    assert ending(make_env(EnvSpec(id="OldMine-v0", max_episode_steps=3), code)) == (3, False, True)
    with pytest.raises(TrainingError, match="Did you mean OldMine-v0"):
        make_env(EnvSpec(id="OldMien-v0"), code)


def test_a_retired_id_is_not_taken_from_the_old_gym_because_that_is_imported():
    make("Walk21")
    with pytest.raises(TrainingError, match="Did you mean LunarLander-v3"):
        make_env(EnvSpec(id="LunarLander-v2"), UserCode())


@pytest.mark.parametrize("name", ["Walk21", "Walk26", "OldWalk21-v0", "doubled"])
def test_it_draws_when_asked_and_only_then(name):
    env = make_env(EnvSpec(**old(name)), UserCode(), render_mode="rgb_array")
    env.reset(seed=0)
    env.step(0)
    assert env.render().shape == (16, 16, 3)
    assert env.unwrapped.drawn == 1
    assert env.metadata["render_fps"] == 7
    env.close()
    assert env.unwrapped.is_closed


def test_a_gymnasium_env_that_takes_no_render_mode_still_says_so():
    code = UserCode(env_factory=lambda: gym.make("CartPole-v1"))
    with pytest.raises(TrainingError, match="unexpected keyword argument 'render_mode'"):
        make_env(EnvSpec(entry_point="a:b"), code, render_mode="rgb_array")


@pytest.mark.parametrize("name", ["OldWalk21-v0", "OldWalk26-v0"])
def test_a_resume_is_exact(name, tmp_path):
    spec = quick("a2c", old(name), total_steps=400)
    assert broken_and_unbroken(tmp_path, spec, stops=(90, 250)) == (True, None)


def test_a_wrapper_does_not_pass_off_the_inner_state_as_its_own():
    assert hasattr(make("Saved21"), "get_state")
    assert not hasattr(make("doubled"), "get_state")


def test_masks_and_wrappers_work_in_training_and_with_the_policy():
    wrappers = [{"name": "ClipReward", "kwargs": {"min_reward": 0, "max_reward": 0.5}}]
    env = old("Masked", kwargs={"limit": 6}, wrappers=wrappers, frame_stack=2)
    run = Run(quick("a2c", env, total_steps=300))
    assert run.last("train/episode_return") == 3
    assert run.policy.evaluate(episodes=2) == [3, 3]
    assert run.policy.make_env().reset(seed=0)[0].shape == (2, 1)


def test_the_check_finds_nothing_wrong():
    report = check_env(check_spec({"env": old("OldWalk21-v0")}), UserCode())
    assert (report.error, report.warnings, report.resumes_exactly) == (None, [], True)


def test_the_checker_of_gym_make_does_no_harm_under_a_wrapper():
    env = make("wrapped_cart_pole")
    env.reset(seed=0)
    assert env.step(0)[1] == 2


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("with_observation_wrapper", "Put gym==0.23.1"),
        ("with_reward_wrapper", "Put gym==0.23.1"),
        ("wrapped_gym_make", "Put gym==0.23.1"),
        ("DrawsIntegers", "Put gym==0.23.1"),
        ("DrawsAtOnce", "Put gym==0.23.1"),
        ("HoldsCartPole", "disable_env_checker=True"),
    ],
)
def test_code_that_the_installed_gym_breaks_gets_a_way_out(name, hint):
    assert hint in check_env(check_spec({"env": old(name)}), UserCode()).error.message


def test_a_bug_of_its_own_is_not_blamed_on_the_installed_gym():
    report = check_env(check_spec({"env": old("HasABug")}), UserCode())
    assert report.error.message.endswith("too many values to unpack (expected 2).")


@pytest.mark.parametrize(
    ("env_id", "changes"),
    [
        ("Pendulum-v1", {"entry_point": "old_gym_envs:Walk21"}),
        ("CartPole-v1", {"max_episode_steps": 50}),
        ("ALE/Pong-v5", {"entry_point": "old_gym_envs:Walk21"}),
    ],
)
def test_an_id_that_gymnasium_has_too_is_refused(monkeypatch, env_id, changes):
    registry = import_module("gym").envs.registry
    monkeypatch.setitem(registry, env_id, replace(registry["CartPole-v1"], **changes))
    with pytest.raises(TrainingError, match=f"{env_id} is registered with the old gym"):
        make_env(EnvSpec(id=env_id), UserCode())


def test_no_id_of_the_old_gyms_own_clashes_nor_one_that_is_registered_with_both(monkeypatch):
    assert not any(is_shadowed(each, False) for each in import_module("gym").envs.registry)
    ported = replace(gym.spec("CartPole-v1"), entry_point="toy_envs:Constant")
    monkeypatch.setitem(gym.registry, "OldWalk21-v0", ported)
    assert type(make("OldWalk21-v0").unwrapped).__name__ == "Constant"


@pytest.mark.parametrize(
    ("name", "blamed"), [("Walk21", "environment Walk21"), ("doubled", "wrapper Doubled")]
)
def test_an_inexact_resume_is_blamed_on_the_users_class(name, blamed):
    report = check_env(check_spec({"env": old(name, max_episode_steps=5)}), UserCode())
    assert report.why_inexact.startswith(f"the {blamed} has no get_state()")


def test_one_that_cannot_be_adapted_is_closed():
    env = import_module("old_gym_envs").Walk21()
    env.action_space = "no space"
    with pytest.raises(TrainingError, match="Cannot convert space"):
        make_env(EnvSpec(entry_point="a:b"), UserCode(env_factory=lambda: env))
    assert env.is_closed


def test_an_old_wrapper_in_the_list_is_refused_with_a_way_out():
    with pytest.raises(TrainingError, match="Doubled is a wrapper of the old gym"):
        make("Walk21", wrappers=["old_gym_envs:Doubled"])


def test_a_vector_envs_wrappers_are_looked_up_among_the_vector_ones():
    batch, code = gym.make_vec("CartPole-v1", 2), UserCode()
    found = _wrapper_class(WrapperSpec(name="ClipReward"), batch, code)
    assert found is gym.wrappers.vector.ClipReward
    with pytest.raises(LookupError, match=r"gymnasium\.wrappers\.vector has no TimeLimit"):
        _wrapper_class(WrapperSpec(name="TimeLimit"), batch, code)


def test_a_batch_of_the_old_gym_is_not_taken_for_one_env():
    with pytest.raises(TrainingError, match="gave a SyncVectorEnv, which must be"):
        make("batch")


@pytest.mark.parametrize("module", ["gym", "shimmy"])
def test_a_missing_package_names_the_extra(module):
    def factory():
        raise ModuleNotFoundError(name=module)

    with pytest.raises(TrainingError, match=r'pip install "\.\[gym\]"'):
        make_env(EnvSpec(entry_point="a:b"), UserCode(env_factory=factory))


def test_a_package_that_gymnasium_lacks_is_not_blamed_on_that_extra():
    def factory():
        raise gym.error.DependencyNotInstalled('run `pip install "gymnasium[jax]"`')

    with pytest.raises(TrainingError, match="needs a package that the worker lacks"):
        make_env(EnvSpec(entry_point="a:b"), UserCode(env_factory=factory))


def test_the_old_gyms_own_cart_pole_plays_as_gymnasiums_does():
    ours = make_env(EnvSpec(entry_point="gym.envs.classic_control:CartPoleEnv"), UserCode())
    theirs = gym.make("CartPole-v1")
    assert ours.observation_space.shape == theirs.observation_space.shape
    assert np.allclose(ours.reset(seed=3)[0], theirs.reset(seed=3)[0])
    assert np.allclose(ours.step(1)[0], theirs.step(1)[0])
