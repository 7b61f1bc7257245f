"""Learning is the same in any units, and a policy acts on them as training did."""

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from rlyard_core import Trainer, load_policy
from rlyard_core.algorithms.sac.replay.packing import Packing
from rlyard_core.files import POLICY
from rlyard_core.maths.statistics import RunningMoments
from rlyard_core.spaces.observations import ObservationCodec
from training import Run, broken_and_unbroken, saved_agent, slow

TIMESTAMP = {"centre": 1.7e9, "spread": 30.0, "dtype": "float64"}
STEPS = {"a2c": 3000, "ppo": 4096, "sac": 1200}


class Meter(gym.Env):
    """One step. It shows a reading and a constant, and pays for saying if the reading is high.

    The last observation is all zeros, as many simulators give.
    """

    action_space = Discrete(2)

    def __init__(self, centre=0.0, spread=1.0, pay=1.0, dtype="float32", declared=None):
        self.centre, self.spread, self.pay, self.dtype = centre, spread, pay, dtype
        self.observation_space = Box(-np.inf, np.inf, (2,), np.dtype(declared or dtype))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level = self.np_random.uniform(-1, 1)
        return self.show(self.level), {}

    def show(self, level, constant=7e5):
        return np.array([self.centre + self.spread * level, constant], self.dtype)

    def step(self, action):
        reward = self.pay * float(action == (self.level > 0))
        return np.zeros(2, self.dtype), reward, True, False, {}


def job(name, units, **settings):
    return {
        "algorithm": name,
        "env": {"entry_point": "meter:Meter", "kwargs": units},
        "total_steps": STEPS.get(name),
        "seed": 0,
        "resources": {"device": "cpu"},
        **settings,
    }


LEVELS = [-0.9, -0.6, -0.3, 0.3, 0.6, 0.9]
RIGHT = [0, 0, 0, 1, 1, 1]


def readings(units, **more):
    return np.stack([Meter(**units).show(level, **more) for level in LEVELS])


@pytest.mark.parametrize("name", ["a2c", "ppo", slow("sac")])
@pytest.mark.parametrize(
    "units",
    [
        {"spread": 1e-7, "pay": 1e6},
        {"centre": 1e6, "pay": 1e-6},
        TIMESTAMP,
        TIMESTAMP | {"declared": "float32"},
    ],
    ids=["tiny", "offset", "timestamp", "timestamp in a float32 space"],
)
def test_the_defaults_learn_in_awkward_units(name, units):
    run = Run(job(name, units), env_factory=Meter)
    assert run.policy.predict(readings(units))[0].tolist() == RIGHT


@pytest.mark.parametrize("name", ["a2c", "ppo", "sac"])
def test_units_that_round_alike_give_the_very_same_weights(tmp_path, name):
    for folder, units in {"plain": {}, "scaled": {"spread": 2.0**-30, "pay": 2.0**25}}.items():
        Run(job(name, units, total_steps=200), env_factory=Meter, folder=tmp_path / folder)
    plain, scaled = (saved_agent(tmp_path / each)["optimizers"] for each in ("plain", "scaled"))
    np.testing.assert_equal(plain, scaled)


@pytest.mark.slow
@pytest.mark.parametrize("declared", ["float64", "float32"])
def test_every_form_of_a_policy_reads_float64_and_ignores_what_was_constant(tmp_path, declared):
    Run(job("ppo", TIMESTAMP | {"declared": declared}), env_factory=Meter, folder=tmp_path)
    policy = load_policy(tmp_path / "policy.safetensors")
    policy.save_onnx(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    for shown in (readings(TIMESTAMP), readings(TIMESTAMP, constant=-3e9)):
        assert policy.predict(shown)[0].tolist() == RIGHT
        assert policy.predict(shown.tolist())[0].tolist() == RIGHT
        assert session.run(None, {"observation": shown})[0].tolist() == RIGHT


@pytest.mark.parametrize("backend", ["eager", "fused"])
@pytest.mark.parametrize("algorithm", [{"name": "a2c"}, {"name": "sac", "learning_starts": 60}])
def test_the_statistics_are_those_of_the_observations_acted_on(tmp_path, algorithm, backend):
    answered = []

    class Recording(Meter):
        def step(self, action):
            answered.append(self.show(self.level)[0])
            return super().step(action)

    spec = job(algorithm["name"], TIMESTAMP, algorithm=algorithm, resources={"backend": backend})
    spec |= {"total_steps": 10**6}
    with Trainer(spec, env_factory=Recording) as trainer:
        answered.clear()
        while trainer.step < 128:
            trainer._learner.advance(0, lambda: None)
        trainer.policy().save(tmp_path / "policy")
    statistics = POLICY.read(tmp_path / "policy")["observation_statistics"]
    assert len(answered) == 128
    assert statistics["mean"] == pytest.approx([np.mean(answered), 7e5], abs=1e-4)
    assert statistics["scale"] == pytest.approx([1 / np.std(answered), 0])


def test_a_feature_that_first_moves_late_arrives_at_a_usual_size():
    moments, rng = RunningMoments(2), np.random.default_rng(0)
    for _ in range(100):
        moments.update(np.stack([rng.normal(size=1000), np.full(1000, 5.0)], axis=1))
    moments.update(rng.normal([0, 5], [1, 1e-3], (1000, 2)))
    assert np.sqrt(moments.variance) == pytest.approx([1, 1e-3], rel=0.1)


def test_a_resume_and_a_warm_start_keep_the_origin(tmp_path):
    def origin(folder):
        return POLICY.read(folder / "policy.safetensors")["spaces"]["origin"].tolist()

    spec = job("a2c", TIMESTAMP, total_steps=64)
    Run(spec, env_factory=Meter, folder=tmp_path)
    later = job("a2c", TIMESTAMP | {"centre": 1.8e9}, total_steps=128)
    for way in ("resume", "start_from"):
        Run(later, env_factory=Meter, folder=tmp_path / way, **{way: tmp_path})
        assert origin(tmp_path / way) == origin(tmp_path) == pytest.approx([1.7e9, 7e5])


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_fixed_temperature_keeps_rewards_as_they_are(tmp_path, is_warm):
    spec = job("sac", {"pay": 100}, total_steps=400, network={"hidden": [16]})
    Run(spec | {"total_steps": 8}, env_factory=Meter, folder=tmp_path)
    spec["algorithm"] = {"name": "sac", "alpha": 0.1, "learning_rate": 0.03}
    assert (
        Run(spec, env_factory=Meter, start_from=is_warm and tmp_path).last("value/q_target_mean")
        > 40
    )


def test_choices_are_packed_to_one_number_each_and_come_back_whole():
    space = Dict(a=MultiDiscrete([5, 1, 3]), b=MultiBinary(2), c=Discrete(9), d=Box(0, 1, (2,)))
    space.seed(0)
    codec = ObservationCodec(space, mask_size=2)
    rows = codec.rows(codec.read([space.sample() for _ in range(20)])[0])
    codec.masks(rows)[:] = [1, 0]
    packing = Packing(codec)
    assert packing.pack(rows).shape == (20, 3 + 2 + 1 + 2 + 2)
    assert (packing.unpack(packing.pack(rows)) == rows).all()


def test_sac_holds_a_million_steps_of_ten_thousand_cells():
    class Cells(Meter):
        def __init__(self):
            self.observation_space = Discrete(10_000)

        def show(self, level):
            return 9_999 * (level > 0)

        def step(self, action):
            return 5, float(action == (self.level > 0)), True, False, {}

    spec = job("sac", {}, total_steps=200, network={"hidden": []})
    spec["algorithm"] = {"name": "sac", "batch_size": 16, "learning_rate": 0.05}
    run = Run(spec, env_factory=Cells)
    assert run.trainer.resolved["algorithm"]["buffer_size"] == 10**6
    assert run.policy.predict([0, 9_999])[0].tolist() == [0, 1]


def test_packed_replay_resumes_exactly_and_both_back_ends_read_it_alike(tmp_path):
    spec = {
        "algorithm": {"name": "sac", "batch_size": 8, "optimizer": {"name": "adam", "eps": 1e-2}},
        "env": "Blackjack-v1",
        "network": {"hidden": [8], "critic_hidden": [12, 6]},
        "total_steps": 120,
        "seed": 0,
    }
    assert broken_and_unbroken(tmp_path, spec, [70]) == (True, None)
    Run(spec | {"resources": {"backend": "eager"}}, folder=tmp_path / "eager")
    fused, eager = (saved_agent(tmp_path / each)["targets"] for each in ("unbroken", "eager"))
    for name in fused:
        assert fused[name] == pytest.approx(eager[name], abs=1e-4)
