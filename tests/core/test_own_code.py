"""Users' own environments and networks, as people really write them."""

import sys
import textwrap
import threading

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from torch import nn

from feature_envs import Lamp, Relay
from rlyard_core import ExportError, Trainer, TrainingError, load_policy
from rlyard_core.checks.report import check_env
from rlyard_core.spaces.tree import stacked
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.validation import check_spec
from toy_envs import Constant, Saveable
from training import Run, broken_and_unbroken, quick, same_arrays, saved_agent, slow

SHOP = """
import gymnasium as gym
from toy_envs import Constant

class Shop(Constant):
    def __init__(self, reward={reward}):
        super().__init__(reward=reward, terminate_at=2)

def make(**kwargs):
    return Shop(**kwargs)

class Doubled(gym.RewardWrapper):
    def __init__(self, env, by=2):
        super().__init__(env)
        self.by = by

    def reward(self, reward):
        return reward * self.by
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    known = set(gym.registry)

    def write(files, name="project"):
        for path, text in files.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(textwrap.dedent(text))
        return tmp_path / name

    yield write
    for added in set(gym.registry) - known:
        del gym.registry[added]


def earned(env, code):
    return Run(quick("a2c", {}, total_steps=1) | {"env": env}, code=code).last("eval/return_mean")


@pytest.mark.parametrize(
    ("env", "total"),
    [
        ({"entry_point": "sim.shop:Shop"}, 2),
        ({"entry_point": "./sim/shop.py:make", "kwargs": {"reward": 5}}, 10),
        ({"entry_point": "sim.shop.Shop", "max_episode_steps": 1}, 1),
        ("sim.shop:Shop", 2),
        ("Shop-v0", 2),
        ("sim.ids:Shop-v0", 2),
        ({"id": "Shop-v0", "wrappers": "sim.shop:Doubled"}, 4),
        (
            {
                "id": "Shop-v0",
                "wrappers": [
                    {"name": "sim.shop:Doubled", "kwargs": {"by": 9}},
                    {"name": "ClipReward", "kwargs": {"max_reward": 4}},
                ],
            },
            8,
        ),
    ],
)
@pytest.mark.parametrize("root", ["", slow("src/")])
def test_an_environment_is_found_however_it_is_named(project, root, env, total):
    files = {
        f"{root}sim/shop.py": SHOP.format(reward=1),
        f"{root}sim/ids.py": "import gymnasium\ngymnasium.register('Shop-v0', 'sim.shop:Shop')",
        "train.py": "raise SystemExit('a script that names Shop-v0 must not be run')",
    }
    assert earned(env, project(files)) == total


def test_two_projects_may_use_one_module_name(project):
    folders = [project({"env.py": SHOP.format(reward=n)}, str(n)) for n in (1, 2)]
    assert [earned("env:Shop", folder) for folder in folders] == [2, 4]


@pytest.mark.parametrize(
    ("env", "code", "words"),
    [
        ({"entry_point": "project.shop:Shop"}, "unknown_env", "Did you mean shop?"),
        ({"entry_point": "shop:Shopp"}, "unknown_env", "Did you mean Shop?"),
        ({"entry_point": "queue:Shop"}, "unknown_env", "Rename it."),
        ({"entry_point": "needy:Shop"}, "missing_extra", "requirements.txt"),
        ({"entry_point": "broken:Shop"}, "env_error", "SyntaxError"),
        ({"entry_point": "plain:Shop"}, "env_error", "subclass of gymnasium.Env"),
        (
            {"entry_point": "shop:Shop", "wrappers": ["ClipRewards"]},
            "unknown_env",
            "mean ClipReward?",
        ),
        ({"entry_point": "mpe2.simple_v3:env"}, "env_error", "parallel_env"),
        (
            {"entry_point": "mpe2.simple_adversary_v3:parallel_env"},
            "unsupported_space",
            "share one",
        ),
    ],
)
def test_code_that_cannot_be_used_is_explained(project, env, code, words):
    shop = SHOP.format(reward=1)
    files = {
        "shop.py": shop,
        "queue.py": shop,
        "needy.py": "import absent_package",
        "broken.py": "def",
        "plain.py": "class Shop: pass",
    }
    with pytest.raises(TrainingError) as caught:
        earned(env, project(files))
    assert words in caught.value.fault.message
    assert caught.value.fault.code == code


class Slipping(gym.Env):
    """From its `at`-th step, `slip` rewrites what it returns."""

    observation_space = Dict(level=Box(0, 9, (2,)), mode=Discrete(3), heat=Box(0, 9, (1,)))
    action_space = Box(-1, 1, (1,))

    def __init__(self, slip, at=0):
        self.slip, self.at, self.lifetime = slip, at, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.observe(), {}

    def step(self, action):
        self.age, self.lifetime = self.age + 1, self.lifetime + 1
        answer = self.observe(), float(action[0] > 0), self.age == 5, False, {}
        return self.slip(action, *answer) if self.lifetime >= self.at else answer

    def observe(self):
        return {"level": np.float32([self.age, 1]), "mode": self.age % 3, "heat": np.float32([2])}


def slipping(slip, at=0, stack=1, **options):
    return Run(
        quick("a2c", {"num_envs": 2, "frame_stack": stack}, total_steps=96),
        env_factory=lambda: Slipping(slip, at),
        **options,
    )


@pytest.mark.parametrize("stack", [1, 3])
def test_harmless_slips_give_the_same_weights_as_a_clean_environment(tmp_path, stack):
    def sloppy(action, seen, reward, terminated, truncated, info):
        action[:] = 99
        seen = {
            "heat": 2,
            "extra": "x",
            "mode": np.float64([seen["mode"]]),
            "level": seen["level"].tolist(),
        }
        reward = (
            np.float32(reward),
            np.array([reward]),
            int(reward),
            torch.tensor(reward),
            [reward],
            bool(reward),
        )[int(seen["level"][0])]
        return [seen, reward, np.array([terminated]), 0, None]

    slipping(sloppy, stack=stack, folder=tmp_path / "sloppy")
    slipping(lambda _, *answer: answer, stack=stack, folder=tmp_path / "clean")
    assert same_arrays(saved_agent(tmp_path / "sloppy"), saved_agent(tmp_path / "clean"))


def showing(**changes):
    return lambda _, seen, *rest: (seen | changes, *rest)


def paying(reward):
    return lambda _, seen, __, *rest: (seen, reward, *rest)


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (showing(level=[0, np.inf]), "observation.level holds NaN or infinity"),
        (showing(level=1.0), "observation.level has shape (), and its space has (2,)"),
        (showing(level=[[1, 2]]), "observation.level has shape (1, 2)"),
        (showing(level=None), "observation.level is not an array of numbers: None"),
        (showing(mode=3), "observation.mode holds 3, which is not in Discrete(3)"),
        (showing(mode=np.nan), "observation.mode holds nan"),
        (lambda _, seen, *rest: ({"mode": 0}, *rest), "is missing"),
        (paying(np.float32("inf")), "the reward is NaN or infinite"),
        (paying(-1e39), "too large for float32"),
        (lambda *_: sys.exit(0), "SystemExit: 0"),
        (paying(None), "the reward must be one number, not None"),
        (paying(np.ones(2)), "the reward must be one number"),
        (lambda _, *answer: answer[:4], "must return five values, where the old Gym returned four"),
    ],
)
def test_a_fault_names_the_field_the_environment_and_the_step(slip, words):
    with pytest.raises(TrainingError) as caught:
        slipping(slip, at=18)
    message = caught.value.fault.message
    assert words in message
    assert message.startswith("step() of environment 0 failed at step 3 of its episode")
    assert message.endswith("The job was at step 32.")


def test_a_lone_box_of_the_wrong_shape_is_not_broadcast():
    env = Constant()
    env.step = lambda action: (np.ones(1), 0.0, False, False, {})
    with pytest.raises(TrainingError, match=r"observation has shape \(1,\)"):
        Trainer(quick("a2c", {}), env_factory=lambda: env)


def test_diverged_weights_are_caught_before_they_are_saved(tmp_path):
    spec = quick("a2c", "Constant", total_steps=64)
    Run(spec, folder=tmp_path)
    before = saved_agent(tmp_path)
    spec["algorithm"]["learning_rate"] = 1e39
    with (
        pytest.raises(TrainingError, match="the weights are no longer finite"),
        np.errstate(all="ignore"),
    ):
        Run(spec | {"total_steps": 128}, folder=tmp_path, resume=tmp_path)
    assert same_arrays(saved_agent(tmp_path), before)


def test_values_from_info_are_charted():
    def reporting(action, seen, reward, terminated, truncated, _):
        age = seen["level"][0]
        info = {"parts": dict.fromkeys("abcde", age), "label": "text"} | (
            {"won": np.True_} if terminated else {}
        )
        return seen, reward, terminated, truncated, info

    ways = zip("abcdee", ("sum", "mean", "min", "max", "sum", "max"), strict=True)
    metrics = ["won", "label", *({"key": f"parts.{key}", "reduce": way} for key, way in ways)]
    run = Run(
        quick("a2c", {"info_metrics": metrics}, total_steps=64),
        env_factory=lambda: Slipping(reporting),
    )
    expected = {"won": 1, "parts.a": 15, "parts.b": 3, "parts.c": 1, "parts.d": 5}
    expected |= {"parts.e/sum": 15, "parts.e/max": 5}
    for prefix in ("info/", "eval/info/"):
        assert {
            n.removeprefix(prefix): run.last(n) for n in run.curves if n.startswith(prefix)
        } == expected


def test_a_key_is_reduced_each_way_only_once():
    with pytest.raises(ValueError, match="each key once for each way"):
        check_spec(quick("a2c", {"id": "Any", "info_metrics": ["a", {"key": "a"}]}))


NETWORK = """
import torch
from torch import nn

class Centred(nn.Module):
    def __init__(self, space, width):
        super().__init__()
        self.register_buffer("projection", torch.randn(space.shape[0], width))
        self.layers = nn.Sequential(nn.LazyLinear(width), nn.BatchNorm1d(width), nn.Dropout())
        self.unused, self.frozen = nn.Linear(1, 1), nn.Linear(1, 1).requires_grad_(False)

    def forward(self, observation):
        observation -= 1000
        return self.layers(self.frozen(observation * 100) @ self.projection)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "algorithm",
    [
        {"name": "a2c"},
        {"name": "a3c", "actors": 1},
        {"name": "ppo", "rollout_steps": 32},
        {"name": "sac", "batch_size": 32},
    ],
    ids=lambda a: a["name"],
)
def test_your_own_network_sees_what_the_default_cannot(project, tmp_path, algorithm):
    """The signal is 0.01 on top of 1000."""
    folder, network = (
        project({"nets.py": NETWORK}),
        {"entry_point": "nets:Centred", "kwargs": {"width": 8}},
    )
    spec = quick(
        algorithm | {"learning_rate": 0.01},
        {"id": "Sign", "num_envs": 4},
        total_steps=1200,
        evaluation={"episodes": 30},
    )
    run = Run(spec | {"network": network | {"hidden": []}}, code=folder)
    assert (run.trainer.backend, run.last("eval/return_mean")) == ("eager", 1)
    if algorithm["name"] != "a2c":
        return
    assert Run(spec).last("eval/return_mean") < 0.8

    run.policy.save(tmp_path / "policy")
    with pytest.raises(ImportError, match="needs nets:Centred"):
        load_policy(tmp_path / "policy")
    load_policy(tmp_path / "policy", code=folder).save_onnx(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert session.run(["action"], {"observation": np.float32([[999.99], [1000.01]])})[
        0
    ].tolist() == [5, 6]


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, observation):
        return self.function(observation)


def test_a_network_gets_a_tensor_for_each_leaf():
    seen = []
    encoder = Lambda(lambda observation: seen.append(observation) or observation["level"])
    slipping(lambda _, *answer: answer, encoder=lambda space: encoder)
    assert {key: tuple(value.shape) for key, value in seen[0].items()} == {
        "level": (2, 2),
        "mode": (2, 3),
        "heat": (2, 1),
    }


@pytest.mark.parametrize(
    ("encoder", "words"),
    [
        (lambda: None, r"observation_space, \*\*kwargs\) failed with TypeError"),
        (lambda space: Lambda(torch.squeeze), r"features\), not \(2,\)"),
        (lambda space: Lambda(torch.randn(2).mul), "register_buffer"),
        (lambda space: 3, r"not a torch\.nn\.Module"),
        (lambda space: Lambda(lambda x: x[:, 0]), r"shape \(batch, features\), not \(2,\)"),
    ],
)
def test_a_bad_network_is_explained(encoder, words):
    with pytest.raises(TrainingError, match=words) as caught:
        Trainer(quick("a2c", "Constant"), encoder=encoder)
    assert caught.value.fault.code == "bad_network"


@pytest.mark.slow
def test_an_export_that_differs_from_torch_is_refused(tmp_path):
    encoder = Lambda(lambda x: x * (-99 if torch.compiler.is_exporting() else 99))
    policy = Run(quick("a2c", "Pendulum-v1", total_steps=1), encoder=lambda space: encoder).policy
    with pytest.raises(ExportError, match="another action than torch"):
        policy.save_onnx(tmp_path / "policy.onnx")
    assert not (tmp_path / "policy.onnx").exists()


def test_known_wrappers_resume_exactly_and_others_say_that_they_do_not(tmp_path):
    env = {
        "id": "Saveable",
        "max_episode_steps": 23,
        "wrappers": ["TimeAwareObservation"],
        "frame_stack": 3,
        "frame_skip": 2,
    }
    assert broken_and_unbroken(tmp_path, quick("a2c", env, total_steps=400), [100]) == (True, None)
    alike, reason = broken_and_unbroken(
        tmp_path,
        quick("a2c", {"id": "Pendulum-v1", "wrappers": ["NormalizeReward"]}, total_steps=400),
        [100],
    )
    assert (alike, bool(reason)) == (False, True)


class Forgetful(Saveable):
    def set_state(self, state):
        pass


class Unseeded(Constant):
    def observe(self):
        return np.random.default_rng().random(2)


def report(factory=None, **env):
    code = UserCode(env_factory=factory)
    return check_env(check_spec(code.named_in(quick("a2c", env))), code)


def test_a_check_of_a_sound_environment():
    found = report(id="Pendulum-v1")
    assert (found.algorithms, found.resumes_exactly) == (["a2c", "a3c", "ppo", "sac"], True)
    assert (found.warnings, found.error) == ([], None)
    assert found.action_space == "Box(-2.0, 2.0, (1,), float32)"


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (lambda: report(Unseeded), "super().reset(seed=seed)"),
        (lambda: report(id="Sign"), "reaches 1000.01, so set env.normalize_observations"),
        (lambda: report(lambda: Slipping(showing(heat=[10]))), "observation.heat held 10, outside"),
        (lambda: report(id="Constant"), "No episode ended"),
        (lambda: report(id="Constant", kwargs={"reward": 0}), "earned no reward"),
        (lambda: report(id="Constant", info_metrics="wins"), "names wins"),
        (
            lambda: report(id="Constant", wrappers="NormalizeObservation"),
            "set env.normalize_observations",
        ),
        (lambda: report(id="Constant"), "Constant has no get_state()"),
        (lambda: report(Forgetful), "get_state() leaves something out"),
        (lambda: report(id="Spaced", kwargs={"kind": "unbounded_actions"}), "sac needs bounded"),
        (lambda: report(id="Troubled", kwargs={"trouble": "raise", "at": 300}), "the pump is dry"),
    ],
)
def test_a_check_says_what_is_wrong(found, words, monkeypatch):
    monkeypatch.setattr("rlyard_core.checks.report._STEPS", 1000)
    monkeypatch.setattr("rlyard_core.checks.report._SECONDS", 60)
    assert words in found().model_dump_json()


def test_a_job_starts_with_the_same_checks(tmp_path, caplog):
    Run(quick("a2c", {}, total_steps=1), env_factory=Unseeded)
    assert "super().reset(seed=seed)" in caplog.text
    spec = quick("a2c", {}, total_steps=200)
    Run(spec, env_factory=Forgetful, folder=tmp_path, stop_at=64)
    assert (
        "leaves something out"
        in Run(spec, env_factory=Forgetful, resume=tmp_path).trainer.inexact_reason
    )


def test_a_stack_copies_a_reused_buffer():
    env = Run(quick("a2c", {"id": "Counter", "frame_stack": 3}, total_steps=1)).policy.make_env()
    env.reset()
    assert [env.step(0)[0][:, 0].tolist() for _ in range(3)] == [[0, 0, 1], [0, 1, 2], [1, 2, 3]]


def test_a_stack_of_choices_is_still_choices():
    space = Dict(a=Discrete(2, start=1), b=MultiDiscrete([3, 4]), c=MultiBinary(3))
    expected = Dict(
        a=MultiDiscrete([2, 2], start=[1, 1]), b=MultiDiscrete([[3, 4]] * 2), c=MultiBinary((2, 3))
    )
    assert stacked(space, 2) == expected


@pytest.mark.parametrize("spoil", [lambda p: p * np.nan, lambda p: p / 255, lambda p: p * 9.0])
def test_pixels_that_are_not_bytes_are_refused(spoil):
    env = Lamp()
    env.show = lambda *_: spoil(env.render())
    with pytest.raises(TrainingError, match="whole numbers from 0 to 255"):
        Trainer(quick("a2c", {}), env_factory=lambda: env)


def test_info_counts_skipped_frames_and_sums_nothing_to_zero():
    def reporting(action, *answer):
        return *answer[:4], {"r": torch.ones(1, requires_grad=True)}

    env = {"frame_skip": 3, "info_metrics": [{"key": key, "reduce": "sum"} for key in ("r", "no")]}
    run = Run(quick("a2c", env, total_steps=64), env_factory=lambda: Slipping(reporting))
    assert (run.last("info/r"), run.last("info/no")) == (5, 0)


def test_info_is_averaged_over_agents_and_a_fault_names_its_agent():
    class Reporting(Relay):
        bonus = 0

        def step(self, actions):
            seen, rewards, *flags, _ = super().step(actions)
            rewards = {agent: reward + self.bonus for agent, reward in rewards.items()}
            return seen, rewards, *flags, {agent: {"won": agent == "runner_0"} for agent in actions}

    spec = quick("a2c", {"info_metrics": "won"}, total_steps=1)
    assert Run(spec, env_factory=Reporting).last("info/won") == pytest.approx(1 / 3)
    Reporting.bonus = np.nan
    with pytest.raises(TrainingError, match="for runner_0, the reward is NaN"):
        Run(spec, env_factory=Reporting)


@pytest.mark.slow
def test_a_check_finds_a_simulator_that_runs_once_and_a_flag_that_comes_only_on_success():
    port = threading.Lock()

    def exclusive():
        assert port.acquire(blocking=False), "port in use"
        return Constant()

    def lucky(action, *answer):
        return *answer[:4], {"won": True} if action[0] > 0.8 else {}

    assert "needs several at once" in report(exclusive).error.message
    assert "Only some episodes" in str(report(lambda: Slipping(lucky), info_metrics="won").warnings)


def test_a_policy_finds_data_files_from_any_folder(project, tmp_path):
    folder = project(
        {"shop.py": SHOP.format(reward='int(open("data/pay").read())'), "data/pay": "7"}
    )
    Run(quick("a2c", {"entry_point": "shop:Shop"}, total_steps=1), code=folder, folder=tmp_path)
    assert load_policy(tmp_path / "policy.safetensors", code=folder).evaluate() == [14]


def test_a_camera_that_cannot_start_does_not_fail_training(caplog):
    lock = threading.Lock()
    spec = quick("a2c", {}, total_steps=1, evaluation={"video": True})
    assert Run(spec, env_factory=lambda: lock and Constant()).finished
    assert "The renderer could not be started" in caplog.text
