"""Arrays of floats that are shaped like images get a CNN, and lose nothing on the way."""

import json

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from torch import nn

from feature_envs import Sided
from rlyard_api.service.acting import trees
from rlyard_api.service.acting.model import Model
from rlyard_core import TrainingError, load_policy
from rlyard_core.algorithms.sac.replay.buffer import Replay
from rlyard_core.checks.fit import examine
from rlyard_core.checks.report import check_env
from rlyard_core.envs.buffers import StepBuffers
from rlyard_core.envs.restarts import Restarts
from rlyard_core.files import POLICY
from rlyard_core.policies.normalization import Normalizers, Standardizer
from rlyard_core.runtime.peers import Peers
from rlyard_core.spaces import Spaces
from rlyard_core.spaces.observations import ObservationCodec
from rlyard_core.spaces.tree import stacked
from rlyard_core.user_code import UserCode
from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.spec.job import EnvSpec
from rlyard_schemas.spec.validation import check_spec
from training import Run, broken_and_unbroken, quick, slow

A2C = {"name": "a2c", "learning_rate": 0.002, "optimizer": "adam", "rollout_steps": 8}
PPO = {"name": "ppo", "learning_rate": 0.002, "rollout_steps": 8, "batch_size": 32, "epochs": 3}
SAC = {
    "name": "sac",
    "learning_rate": 0.002,
    "batch_size": 16,
    "learning_starts": 64,
    "alpha": 0.05,
}
INF = float("inf")
UNBOUNDED = ("-inf", "inf")  # A spec holds no infinite number.


class Bar(Sided):
    """At the first step, a bar lies somewhere in the picture, across it or down it."""

    def __init__(
        self, shape=(8, 8, 1), bounds=(0, 1), levels=None, dtype="float32", mixed=False, **kwargs
    ):
        super().__init__(**kwargs)
        self.space = Box(*map(float, bounds), tuple(shape), np.dtype(dtype))
        self.levels = levels or bounds
        self.observation_space, self.mixed = self.space, mixed
        if mixed:
            others = {"age": Box(0, 9, (1,)), "bytes": Box(0, 255, (3, 3, 1), np.uint8)}
            self.observation_space = Dict(field=self.space, phase=Discrete(3), **others)

    def show(self, side, age):
        picture = np.full(self.space.shape, self.levels[0], self.space.dtype)
        plane = picture[0] if picture.ndim == 3 and len(picture) < 4 else picture
        place = self.np_random.integers(len(plane))
        if age == 0:
            plane.swapaxes(0, side)[place] = self.levels[1]
        others = {"age": np.float32([age]), "bytes": np.full((3, 3, 1), age, np.uint8)}
        return {"field": picture, "phase": age, **others} if self.mixed else picture


class Recording(nn.Module):
    def __init__(self, space):
        super().__init__()
        self.linear = nn.Linear(int(np.prod(space.shape)), 4)

    def forward(self, observation):
        Recording.latest = observation
        return self.linear(observation.flatten(1))


def job(algorithm=A2C, steps=64, env=None, settings=None, **kwargs):
    env = {
        "entry_point": f"{__name__}:Bar",
        "kwargs": kwargs,
        "num_envs": 4 if algorithm is SAC else 8,
        "normalize_observations": True,
        **(env or {}),
    }
    evaluation = {"episodes": 64}
    return quick(algorithm, env, total_steps=steps, evaluation=evaluation, **settings or {})


def score(*arguments, **kwargs):
    return Run(job(*arguments, **kwargs)).last("eval/return_mean")


def has_cnn(policy):
    return any(isinstance(each, nn.Conv2d) for each in policy._snapshot.actor.modules())


def codec_of(space, stack=1):
    return ObservationCodec(stacked(space, stack) if stack > 1 else space, stack, float_images=True)


def warnings_on(space, sample=None, **env):
    class Shown(gym.Env):
        observation_space, action_space = space, Discrete(2)

        def reset(self, *, seed=None, options=None):
            return np.zeros(space.shape, space.dtype) if sample is None else sample, {}

        def step(self, action):
            return self.reset()[0], 1.0, True, False, {}

    spec = check_spec({"algorithm": "a2c", "env": {"id": "Shown-v0", **env}})
    report = check_env(spec, UserCode(None, Shown))
    assert report.error is None
    return " ".join(report.warnings)


@pytest.mark.parametrize("stack", [1, 16])
@pytest.mark.parametrize(
    ("space", "sides"),
    [
        (Box(0, 1, (84, 84, 3)), (84, 84)),
        (Box(-1, 1, (3, 66, 200), np.float16), (66, 200)),
        (Box(0, 255, (6, 8, 3)), (6, 8)),
        (Box(0, 255, (8, 8)), (8, 8)),
        (Box(-INF, INF, (16, 16), np.float64), (16, 16)),
        (Box(0, 50, (24, 32)), (24, 32)),
        (Box(0, 1, (4, 48, 64, 3)), (48, 64)),
        (Box(0, np.broadcast_to(np.float32([1, 1e5]), (11, 11, 2))), (11, 11)),
        (Box(0, 1, (30, 8, 1)), (30, 8)),  # These two follow the advice.
        (Box(0, 1, (3, 60, 16, 1)), (60, 16)),
        (Box(-1, 1, (5, 5)), None),
        (Box(-1, 1, (4, 5, 5)), None),
        (Box(0, INF, (30, 8)), None),
        (Box(0, INF, (3, 30, 8)), None),
        (Box(0, 1, (30, 20)), None),
        (Box(-9, 9, (16,)), None),
        (Box(-9, 9, (16, 17)), None),
        (Box(0, np.broadcast_to(np.arange(1, 33, dtype=np.float32), (32, 32))), None),
        (Box(0, 9, (32, 32, 3), np.int32), None),
    ],
)
def test_only_what_people_would_call_an_image_is_one(space, sides, stack):
    assert [image.sides for image in codec_of(space, stack).images] == ([sides] if sides else [])


@pytest.mark.slow
def test_a_doubtful_shape_is_told_how_to_get_a_cnn_and_a_plain_one_is_not():
    assert "the shape (height, width, 1) for a CNN" in warnings_on(Box(0, 1, (10, 10)))
    assert "(channels, height, width, 1)" in warnings_on(Box(0, 1, (3, 60, 16)))
    assert "uint8 or float32" in warnings_on(Box(0, 9, (32, 32, 3), np.int32))
    assert warnings_on(Box(0, 1, (30, 8)), frame_stack=16) == ""
    assert warnings_on(Box(0, 1, (10, 10)), float_images=False) == ""


@pytest.mark.slow
def test_an_image_that_is_too_faint_for_its_bounds_is_told_to_be_standardised():
    field = np.linspace(290, 300, 256, dtype=np.float32).reshape(16, 16)
    raw = {"sample": field, "normalize_observations": False}
    assert "from 290 to 300, which is too faint" in warnings_on(Box(0, 1e6, (16, 16)), **raw)
    assert "reaches 300" in warnings_on(Box(0, INF, (16, 16)), **raw)
    assert warnings_on(Box(280, 310, (16, 16)), **raw) == ""
    assert warnings_on(Box(0, 1e6, (16, 16)), field) == ""


def test_a_float_image_gets_the_presets_for_images_unless_the_job_says_no():
    def resolved(**env):
        spec = job(env=env) | {"network": {}}
        return (run := Run(spec)).trainer.resolved["network"]["shared"], has_cnn(run.policy)

    assert resolved() == (True, True)
    assert resolved(float_images=False) == (False, False)


def test_a_float_picture_is_learned_as_well_as_its_bytes():
    as_bytes = score(PPO, 1500, bounds=(0, 255), dtype="uint8")
    assert score(PPO, 1500) >= as_bytes - 0.1 > 0.8


@pytest.mark.parametrize(
    ("algorithm", "steps", "env", "kwargs"),
    [
        (PPO, 1500, {}, {"bounds": (0, 1e6), "levels": (290, 300)}),
        slow(PPO, 1500, {}, {"bounds": (0, 1), "levels": (-7, -5), "dtype": "float16"}),
        slow(PPO, 1500, {}, {"bounds": UNBOUNDED, "levels": (1e9, 1e9 + 1), "dtype": "float64"}),
        slow(PPO, 1500, {"normalize_observations": False}, {"bounds": (290, 300)}),
        slow(A2C, 4000, {}, {"bounds": (-1, 1), "shape": (3, 8, 8), "mixed": True}),
        slow(PPO, 3000, {"frame_stack": 2}, {"bounds": (0, 255), "shape": (8, 8), "length": 2}),
        slow(SAC, 1200, {}, {}),
    ],
)
def test_the_picture_is_seen_whatever_its_units(algorithm, steps, env, kwargs):
    assert score(algorithm, steps, env, **kwargs) > 0.7


def test_the_task_needs_the_picture():
    assert score(PPO, 500, levels=(0, 0)) < 0.4


def test_neither_a_fixed_background_nor_a_clip_hides_a_small_spot():
    codec = codec_of(Box(-INF, INF, (32, 32, 2)))
    pictures = np.zeros((1024, 32, 32, 2), np.float32)
    pictures.reshape(1024, 1024, 2)[range(1024), range(1024), 0] = np.resize([1, 2], 1024)
    pictures[:, 16:, :, 0] -= 9999
    pictures[..., 1] = np.random.default_rng(0).normal(0, 1e5, (1024, 32, 32))
    normalizers = Normalizers(EnvSpec(id="Any-v0", normalize_observations=True), codec)
    normalizers.observations.update(rows := codec.rows([pictures]))
    live = normalizers.standardizer()
    for standardizer in (live, Standardizer.from_description(live.describe(codec), codec)):
        seen = standardizer(rows).reshape(1024, 1024, 2)
        np.testing.assert_allclose(seen[..., 0].diagonal(), np.resize([20.2, 40.5], 1024), 0.01)
        assert seen[..., 1].std() == pytest.approx(1, 0.01)


@pytest.mark.parametrize("mixed", [False, True])
def test_a_nan_names_its_observation(mixed):
    name = "observation.field" if mixed else "observation"
    with pytest.raises(TrainingError, match=f"{name} holds NaN"):
        Run(job(levels=(0, "nan"), mixed=mixed))


@pytest.mark.parametrize("stack", [1, 3])
@pytest.mark.parametrize("mixed", [False, True])
def test_replay_gives_back_exactly_what_it_was_shown(stack, mixed):
    space = Bar(mixed=mixed).observation_space
    space = Dict(more=Box(0, 1, (16, 16)), rest=space) if mixed else space
    space.seed(0)
    single = codec_of(space)
    spaces = Spaces(codec_of(space, stack).space, Discrete(2), stack, float_images=True)
    replay, buffers, shown = Replay(spaces, 12, 1, Peers()), StepBuffers.of(spaces, 1), []

    def latest(frames):
        stacks = zip(*(single.read(frame)[0] for frame in frames[-stack:]), strict=True)
        return spaces.observations.rows(
            [np.stack(each, 1) if stack > 1 else each[0] for each in stacks]
        )

    for step in range(30):
        buffers.starts[:], buffers.ended[:] = step % 5 == 0, step % 5 == 4
        if buffers.starts[0]:
            frames = [space.sample()] * stack
        buffers.observations[:] = latest(frames)
        replay.begin_step(buffers, np.zeros(1))
        frames.append(space.sample())
        buffers.successors[:] = latest(frames)
        replay.end_step(buffers)
        shown.append((buffers.observations[0].copy(), buffers.successors[0].copy()))

    restored = Replay(spaces, 12, 1, Peers())
    restored.restore(replay.state())
    slots = np.arange(replay.first_whole, 30)
    for place, name in enumerate(("observations", "successors")):
        assert np.array_equal(restored.observations(name, slots), np.array(shown)[slots, place])


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "mixed"), [(PPO, True), (SAC, False)])
def test_a_resume_is_exact(tmp_path, algorithm, mixed):
    spec = job(algorithm, 192, {"frame_stack": 2}, length=2, mixed=mixed)
    assert broken_and_unbroken(tmp_path, spec, stops=(20, 100)) == (True, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "kwargs"),
    [
        ({}, {"shape": (16, 16), "bounds": (0, 1e6), "levels": (290, 300), "dtype": "float64"}),
        ({"frame_stack": 2}, {"shape": (3, 8, 8), "dtype": "float16", "mixed": True}),
        ({"normalize_observations": False}, {"bounds": (-1, 1)}),
    ],
)
def test_a_saved_policy_and_the_api_act_as_the_trained_one(tmp_path, env, kwargs):
    trained = Run(job(A2C, 128, env, continuous=True, **kwargs)).policy
    trained.save(tmp_path / "policy")
    policy = load_policy(tmp_path / "policy")
    policy.save_onnx(tmp_path / "policy.onnx")
    model, shown = Model((tmp_path / "policy.onnx").read_bytes()), trained.make_env()
    actions = set()
    for seed in range(4):
        observation = shown.reset(seed=seed)[0]
        sent = json.loads(json.dumps(observation, default=np.ndarray.tolist))
        served = model._run(trees.to_tensors(model._about["observation"], [((), sent)]), 1)[0][0]
        actions.add(action := trained.predict(observation)[0].item())
        assert policy.predict(sent)[0].item() == action == pytest.approx(served[0], abs=1e-5)
    assert len(actions) > 1


def test_an_own_network_gets_the_image_in_its_shape_and_units():
    network = {"network": {"entry_point": f"{__name__}:Recording"}}
    env = {"normalize_observations": False, "float_images": True}
    policy = Run(job(env=env, settings=network, bounds=(0, 255), shape=(8, 8, 3))).policy
    policy.predict(picture := policy.observation_space.sample())
    assert torch.equal(Recording.latest, torch.tensor(picture)[None])


@pytest.mark.parametrize("had_cnn", [False, True])
def test_start_from_reads_the_image_as_its_checkpoint_did(tmp_path, had_cnn):
    Run(job(env={"float_images": had_cnn}), folder=tmp_path)
    if not had_cnn:  # As it was written before there was such a setting.
        older = POLICY.read(tmp_path / POLICY_FILE)
        del older["env"]["float_images"], older["spaces"]["float_images"]
        POLICY.write(tmp_path / POLICY_FILE, older)
    assert has_cnn(load_policy(tmp_path / POLICY_FILE)) == had_cnn
    assert has_cnn(Run(job(), start_from=tmp_path).policy) == had_cnn
    with pytest.raises(TrainingError, match=f"env.float_images: {had_cnn}; leave that setting out"):
        Run(job(env={"float_images": not had_cnn}), start_from=tmp_path)


def test_a_resume_cannot_change_how_the_image_is_read(tmp_path):
    Run(job(), folder=tmp_path)
    with pytest.raises(ValueError, match="float_images: is true in the checkpoint"):
        Run(job(env={"float_images": False}), resume=tmp_path)


def test_an_own_network_keeps_the_inputs_and_presets_of_a_flat_vector():
    def seen(**env):
        run = Run(job(env=env, settings={"network": {"entry_point": f"{__name__}:Recording"}}))
        run.policy.predict(np.eye(8)[..., None])
        return run.trainer.resolved, Recording.latest.tolist()

    assert seen() == seen(float_images=False)


@pytest.mark.parametrize(
    ("spec", "way_out"),
    [
        (job(settings={"resources": {"backend": "fused"}}), "set resources.backend to auto"),
        (
            job({"name": "ppo", "batch_size": 2048}) | {"env": {"entry_point": f"{__name__}:Bar"}},
            "lower algorithm.batch_size",
        ),
    ],
)
def test_settings_that_rule_out_a_cnn_keep_the_image_flat_and_say_so(caplog, spec, way_out):
    assert not has_cnn(Run(spec).policy)
    assert f"If it is an image, {way_out}" in caplog.text


def test_a_critic_of_its_own_is_not_shared():
    resolved = Run(job(settings={"network": {"critic_hidden": [8]}})).trainer.resolved
    assert not check_spec(resolved).network.shared


def test_the_preset_keeps_replay_under_2_gb_and_each_frame_once():
    env = {"entry_point": f"{__name__}:Bar", "kwargs": {"shape": (84, 84, 3)}, "frame_stack": 4}
    spec, trial, *_ = examine(
        check_spec({"algorithm": "sac", "env": env}), UserCode(), Restarts(0), 2, 1
    )
    replay = Replay(trial.spaces, 4, 1, Peers())
    size = sum(replay.column(name)[0].nbytes for name in ("frames", "observations", "successors"))
    assert size == 4 * 84 * 84 * 3
    assert spec.algorithm.buffer_size == 2 * 10**9 // size
