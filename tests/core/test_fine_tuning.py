"""Starting a run from another's checkpoint, or from its policy file alone."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from rlyard_core import Trainer, TrainingError
from rlyard_core.files import POLICY
from rlyard_core.maths.statistics import InheritedMoments
from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.metrics import Metric
from training import Run, quick, same_arrays, saved_agent, slow

NORMALIZED = {"normalize_observations": True, "normalize_rewards": True}
PENDULUM = {"id": "Pendulum-v1"} | NORMALIZED
SAC = {"name": "sac", "learning_starts": 32, "batch_size": 16}


def policy_alone(folder, spec):
    Run(spec).policy.save(folder / POLICY_FILE)
    return folder


@pytest.mark.parametrize(
    ("algorithm", "network", "chosen"),
    [("a2c", {}, "ppo"), ("a2c", {"shared": True, "recurrent": "gru"}, "ppo"), (SAC, {}, "sac")],
    ids=["separate", "shared", "sac"],
)
def test_a_policy_file_is_enough_to_start_from(tmp_path, algorithm, network, chosen):
    policy_alone(tmp_path, quick(algorithm, PENDULUM, network=network, total_steps=96))
    with Trainer({"env": "Pendulum-v1", "total_steps": 1}, start_from=tmp_path) as new:
        new.policy().save(tmp_path / "heir")
        assert new.resolved["algorithm"]["name"] == chosen
        assert new.train()
    origin, heir = (POLICY.read(tmp_path / name) for name in (POLICY_FILE, "heir"))
    for part in ("actor", "observation_statistics"):
        assert same_arrays(origin[part], heir[part])


@pytest.mark.parametrize("env", ["MountainCarContinuous-v0", "CartPole-v1"])
def test_a_policy_file_for_other_spaces_is_refused(tmp_path, env):
    policy_alone(tmp_path, quick("a2c", PENDULUM, total_steps=1))
    with pytest.raises(TrainingError, match="other observations or actions"):
        Trainer({"env": env}, start_from=tmp_path)


def test_a_policy_for_another_kind_of_action_is_refused_though_its_shapes_fit(tmp_path):
    policy_alone(tmp_path, sign(SAC, 1, continuous=True))
    with pytest.raises(TrainingError, match=r"other observations or actions: .* Box\(10"):
        Trainer(sign(SAC, 1), start_from=tmp_path)


def sign(algorithm, steps, **units):
    env = {"id": "Sign", "kwargs": units} | NORMALIZED
    return quick(algorithm, env, total_steps=steps, evaluation={"episodes": 20})


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """A checkpoint that tells 999.99 from 1000.01, with statistics of many samples."""
    folder = tmp_path_factory.mktemp("reader")
    assert Run(sign("ppo", 8192), folder=folder).last("eval/return_mean") == 1
    return folder


@pytest.mark.parametrize(
    ("centre", "spread"), [(1001, 0.01), (1000.005, 2e-4)], ids=["far", "narrow"]
)
def test_a_policy_is_soon_as_good_in_other_units(reader, centre, spread):
    spec = sign({"name": "ppo", "rollout_steps": 8}, 128, centre=centre, spread=spread)
    shown = np.float32([[centre - spread], [centre + spread]])
    with Trainer(spec, start_from=reader) as trainer:
        assert trainer.policy().predict(shown)[0].tolist() == [6, 6]
        trainer.train()
        assert trainer.policy().predict(shown)[0].tolist() == [5, 6]


@pytest.mark.parametrize(("centre", "is_sure"), [(1000, True), (1001, False)])
def test_choices_are_less_sure_only_on_a_changed_task(reader, centre, is_sure):
    spec = sign({"name": "ppo", "rollout_steps": 8}, 128, centre=centre)
    policy, shown = Run(spec, start_from=reader).policy, np.float32([[centre + 0.01]] * 200)
    policy.seed(0)
    assert policy.predict(shown[0])[0] == 6
    assert (np.mean(policy.predict(shown, deterministic=False)[0] == 6) > 0.8) == is_sure


class Oven(gym.Env):
    """It starts cold and is soon hot, so an episode's first steps are unlike the rest."""

    observation_space, action_space = Box(-np.inf, np.inf, (2,)), Discrete(2)

    def __init__(self, price=1.0):
        self.price = price

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.minute = 0
        return self.show(), {}

    def show(self):
        return np.float32([min(self.minute, 10), self.price * self.np_random.uniform(1, 2)])

    def step(self, action):
        self.minute += 1
        return self.show(), self.price, False, self.minute == 100, {}


def oven(algorithm, steps, price=1.0, **settings):
    env = {"entry_point": "test_fine_tuning:Oven", "kwargs": {"price": price}, "num_envs": 4}
    return quick(algorithm, env | NORMALIZED, total_steps=steps, **settings)


@pytest.mark.parametrize(
    ("before", "algorithm", "resources"),
    [
        ("a2c", "a2c", {}),
        (SAC, SAC, {}),
        # Actors stop anywhere in an episode, which matters less to a short sum.
        slow({"name": "a2c", "gamma": 0.9}, {"name": "a3c", "actors": 2, "gamma": 0.9}, {}),
        slow("a2c", "a2c", {"learners": 2}),
    ],
    ids=["a2c", "sac", "a3c", "two learners"],
)
def test_statistics_are_judged_by_whole_episodes(tmp_path, before, algorithm, resources):
    here = Path(__file__).parent
    Run(oven(before, 800), code=here, folder=tmp_path / "old")
    spec = oven(algorithm, 1200, price=100, resources=resources)
    Run(spec, code=here, start_from=tmp_path / "old", folder=tmp_path / "new")
    old, new = (saved_agent(tmp_path / name)["normalizers"] for name in ("old", "new"))
    assert new["observations"]["mean"] == pytest.approx([9.45, 150], rel=0.05)
    assert new["reward_sums"]["mean"] == pytest.approx(100 * old["reward_sums"]["mean"], rel=0.15)


def test_statistics_that_a_better_policy_could_explain_are_kept():
    moments, draws = InheritedMoments(4), np.tile([[-1.0], [1.0]], (50, 4))
    moments.variance[:], moments.count[:] = 1, 1e6
    moments.update(draws * [0.2, 0, 1, 0.01] + [1.5, 0, 4, 0])
    assert moments.review(keeps_count=True)
    assert moments.mean == pytest.approx([0, 0, 4, 0])
    assert moments.variance == pytest.approx([1, 1, 1, 1e-4])
    assert (moments.count == 1e6).all()


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(("centre", "log_std"), [(1000, -3), (1001, 0)], ids=["same", "changed"])
def test_exploration_comes_back_only_on_a_changed_task(tmp_path, shared, centre, log_std):
    network = {"network": {"hidden": [16], "shared": shared}}
    timid = {"name": "a2c", "initial_log_std": -3}
    policy_alone(tmp_path, sign(timid, 128, continuous=True) | network)
    run = Run(sign("a2c", 128, continuous=True, centre=centre), start_from=tmp_path)
    run.policy.save(tmp_path / "heir")
    assert POLICY.read(tmp_path / "heir")["actor"]["head.log_std"] == pytest.approx(
        log_std, abs=0.1
    )


@pytest.mark.parametrize(("algorithm", "lead"), [("a2c", 64), (SAC, 32)], ids=["a2c", "sac"])
def test_an_inherited_actor_waits_for_a_new_critic(tmp_path, algorithm, lead):
    spec = quick(algorithm, PENDULUM, total_steps=640)
    policy_alone(tmp_path, spec | {"total_steps": 64})
    with Trainer(spec, start_from=tmp_path) as trainer:
        trainer.save(tmp_path / "new")
    seen = [saved_agent(tmp_path / "new")["optimizers"]]
    for stop_at in (lead, 2 * lead):
        Run(spec, start_from=tmp_path, stop_at=stop_at, folder=tmp_path / "new")
        seen.append(saved_agent(tmp_path / "new")["optimizers"])

    def has_moved(name):
        return [not same_arrays(each[name]["weights"], seen[0][name]["weights"]) for each in seen]

    assert has_moved("critic") == [False, True, True]
    assert has_moved("actor") == [False, False, True]


def test_sac_warms_up_with_the_inherited_actor(tmp_path):
    learned = SAC | {"learning_rate": 0.02}
    assert Run(sign(learned, 400), folder=tmp_path).last("eval/return_mean") == 1
    spec = sign(SAC | {"learning_starts": 199}, 200)
    assert Run(spec).last(Metric.EPISODE_RETURN) < 0.7
    assert Run(spec, start_from=tmp_path).last(Metric.EPISODE_RETURN) > 0.8


@pytest.mark.parametrize("algorithm", ["a2c", SAC | {"learning_starts": 100}], ids=["a2c", "sac"])
def test_fine_tuning_resumes_exactly(tmp_path, algorithm):
    """It stops while the actor waits, before the statistics are reviewed, and after."""
    env = PENDULUM | {"num_envs": 2, "max_episode_steps": 50}
    policy_alone(tmp_path, quick(algorithm, env | {"kwargs": {"g": 0.01}}, total_steps=200))
    spec = quick(algorithm, env | {"kwargs": {"g": 30}}, total_steps=400)
    Run(spec, start_from=tmp_path, folder=tmp_path / "unbroken")
    Run(spec, start_from=tmp_path, folder=(broken := tmp_path / "broken"), stop_at=20)
    for stop_at in (120, 300, None):
        run = Run(spec, resume=broken, folder=broken, stop_at=stop_at)
        assert run.trainer.inexact_reason is None
    assert same_arrays(saved_agent(broken), saved_agent(tmp_path / "unbroken"))
