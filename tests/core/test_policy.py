import json
import pickle
import sys

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import rlyard
from rlyard_core import FormatError
from rlyard_core.spaces.observations import ObservationCodec
from training import Run, quick


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Acts well only with its observation statistics and its action scaling."""
    folder = tmp_path_factory.mktemp("policy")
    env = {
        "id": "Sign",
        "kwargs": {"continuous": True, "spread": 1},
        "normalize_observations": True,
    }
    algorithm = {"name": "a2c", "rollout_steps": 4, "learning_rate": {"start": 0.01, "end": 0}}
    Run(quick(algorithm, env, total_steps=16_000), folder=folder)
    return folder / "policy.safetensors"


def test_the_file_holds_the_normaliser_and_the_action_scaling(saved):
    actions, state = rlyard.load_policy(saved).predict([[999], [1001]])
    assert actions[:, 0] == pytest.approx([12, 18], abs=0.5)
    assert state is None


def test_one_observation_gives_one_action_that_the_rebuilt_env_accepts(saved):
    policy = rlyard.load_policy(str(saved))
    env = policy.make_env()
    action, _ = policy.predict(env.reset(seed=0)[0], state=None, episode_start=[True])
    assert (policy.observation_space, policy.action_space) == (
        env.observation_space,
        env.action_space,
    )
    assert env.step(action)[1] > 0.8


def test_discrete_actions_keep_their_offset(tmp_path):
    Run(quick("a2c", "Sign", total_steps=1)).policy.save(tmp_path / "p")
    policy = rlyard.load_policy(tmp_path / "p")
    assert set(policy.predict(np.zeros((99, 1)), deterministic=False)[0]) == {5, 6}
    assert policy.action_space.contains(policy.predict([0])[0])


def test_sampling_is_repeatable_once_seeded(saved):
    policy = rlyard.load_policy(saved)

    def draw():
        return policy.predict([1000], deterministic=False)[0][0]

    policy.seed(1)
    first, second = draw(), draw()
    policy.seed(1)
    assert draw() == first != second


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"observation": [1, 2]}, r"shape \(1,\) or a batch of them, not \(2,\)"),
        ({"observation": [np.nan]}, "NaN"),
        ({"observation": [1], "action_masks": [True]}, "without action masks"),
    ],
)
def test_bad_input_is_refused(saved, arguments, words):
    with pytest.raises(ValueError, match=words):
        rlyard.load_policy(saved).predict(**arguments)


def test_a_file_never_imports_the_module_that_it_names(saved, monkeypatch):
    monkeypatch.delitem(sys.modules, "toy_envs")
    policy = rlyard.load_policy(saved)
    with pytest.raises(ImportError, match=r"needs toy_envs:Sign-v0.*code="):
        policy.make_env()
    assert "toy_envs" not in sys.modules


def test_a_newer_format_is_refused_by_version(saved, tmp_path):
    with safe_open(saved, "numpy") as file:
        manifest = json.loads(file.metadata()["rlyard"])
    assert (manifest["format"], manifest["version"]) == ("rlyard.policy", 3)
    save_file(load_file(saved), tmp_path / "p", {"rlyard": json.dumps(manifest | {"version": 4})})
    with pytest.raises(FormatError, match=r"version 4.*Upgrade rlyard"):
        rlyard.load_policy(tmp_path / "p")


def test_other_files_are_refused(saved, tmp_path):
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-10])
    save_file({"w": np.zeros(1)}, tmp_path / "foreign")
    for path in (tmp_path / "cut", tmp_path / "foreign", saved.with_name("state.safetensors")):
        with pytest.raises(FormatError, match=r"not an rlyard\.policy file"):
            rlyard.load_policy(path)
    with pytest.raises(FileNotFoundError):
        rlyard.load_policy(tmp_path / "absent")


def test_a_file_of_another_kind_is_named_whatever_its_name(saved, tmp_path):
    rlyard.load_policy(saved).save_onnx(tmp_path / "exported")
    torch.save({}, tmp_path / "zipped")
    (tmp_path / "pickled").write_bytes(pickle.dumps({}))
    (tmp_path / "cut").write_bytes((0x0280).to_bytes(8, "little") + b"{")  # Begins as a pickle.
    for path, words in {
        tmp_path / "exported": "is an ONNX model.*onnxruntime, or download .* safetensors",
        tmp_path / "zipped": "is a zip archive, as Stable-Baselines3",
        tmp_path / "pickled": "is a Python pickle",
        tmp_path / "cut": "is damaged",
        saved.with_name("state.safetensors"): "Use its checkpoint's policy.safetensors",
    }.items():
        with pytest.raises(FormatError, match=words):
            rlyard.load_policy(path)


@pytest.mark.parametrize(("env", "deterministic"), [("Pendulum-v1", True), ("Drifting", False)])
def test_a_saved_policy_reproduces_its_evaluation(tmp_path, env, deterministic):
    evaluation = {"episodes": 3, "max_episode_steps": 50, "deterministic": deterministic}
    run = Run(quick("a2c", env, total_steps=200, evaluation=evaluation), folder=tmp_path)
    policy = rlyard.load_policy(tmp_path / "policy.safetensors", code=True)
    assert np.mean(policy.evaluate()) == run.last("eval/return_mean")
    assert np.mean(policy.evaluate(seed=1)) != run.last("eval/return_mean")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Evaluation environment is not wrapped")
@pytest.mark.parametrize(
    ("env", "network"),
    [
        ("Pendulum-v1", {}),
        ("FrozenLake-v1", {}),
        ({"entry_point": "feature_envs:Lamp", "kwargs": {"layout": "dict"}}, {"recurrent": "gru"}),
        (
            {
                "entry_point": "feature_envs:Doors",
                "kwargs": {"source": "observation", "choices": 2},
            },
            {},
        ),
    ],
)
def test_stable_baselines3_evaluates_it_unchanged(env, network):
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import DummyVecEnv

    policy = Run(quick("a2c", env, total_steps=1, network=network)).policy
    envs = DummyVecEnv([policy.make_env] * 2)
    envs.seed(0)
    returns, _ = evaluate_policy(policy, envs, n_eval_episodes=2, return_episode_rewards=True)

    def by_hand(seed):
        env, total, is_over, state = policy.make_env(), 0, False, None
        observation, _ = env.reset(seed=seed)
        while not is_over:
            action, state = policy.predict(observation, state)
            observation, reward, *flags, _ = env.step(action)
            total, is_over = total + reward, any(flags)
        return total

    assert sorted(returns) == pytest.approx(sorted(map(by_hand, (0, 1))), rel=1e-3)


def test_a_file_never_calls_an_entry_point_that_happens_to_be_imported(tmp_path):
    env = {"entry_point": "toy_envs:Constant"}
    Run(quick("a2c", env, total_steps=1), folder=tmp_path)
    with pytest.raises(ImportError, match="code="):
        rlyard.load_policy(tmp_path / "policy.safetensors").make_env()


def test_one_observation_may_slip_as_it_did_in_training():
    codec = ObservationCodec(Dict(a=Discrete(3), b=Box(0, 1, (2,))))
    assert codec.read({"a": np.array([1]), "b": [0, 1]})[1]
    assert not codec.read({"a": np.array([1]), "b": [[0, 1]]})[1]
