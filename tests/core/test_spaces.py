"""One codec serves training, evaluation and export, for any space that Gymnasium can declare."""

import json
from copy import deepcopy

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces as s
from hypothesis import given, settings
from hypothesis import strategies as st

from rlyard_core import Trainer, TrainingError, load_policy
from rlyard_core.spaces import Spaces
from rlyard_core.spaces.actions import ActionCodec
from rlyard_core.spaces.observations import ObservationCodec
from rlyard_core.spaces.tree import assemble, leaves
from training import quick, through_a_file

SHAPES = st.sampled_from([(), (1,), (3,), (2, 2), (2, 1, 2)])
WHOLE = st.sampled_from([np.int8, np.int16, np.int32, np.int64])


@st.composite
def boxes(draw):
    shape = draw(SHAPES)
    dtype = draw(
        st.sampled_from([np.float16, np.float32, np.float64, np.int32, np.int64, np.uint8, bool])
    )
    if dtype is bool:
        return s.Box(0, 1, shape, bool)
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    low = rng.uniform(0 if dtype is np.uint8 else -100, 100, shape)
    high = low + rng.choice([0, 0.1, 7, 100], shape)
    if np.issubdtype(dtype, np.floating):
        low, high = (
            np.where(rng.random(shape) < 0.2, far, near)
            for far, near in ((-np.inf, low), (np.inf, high))
        )
    return s.Box(np.asarray(low).astype(dtype), np.asarray(high).astype(dtype), shape, dtype)


@st.composite
def multi_discretes(draw):
    shape, rng = (
        draw(st.sampled_from([(1,), (3,), (2, 2)])),
        np.random.default_rng(draw(st.integers(0, 99))),
    )
    return s.MultiDiscrete(rng.integers(1, 5, shape), draw(WHOLE), start=rng.integers(-5, 5, shape))


LEAVES = st.one_of(
    boxes(),
    st.builds(s.Discrete, st.integers(1, 5), start=st.integers(-5, 5), dtype=WHOLE),
    multi_discretes(),
    st.builds(s.MultiBinary, st.sampled_from([1, 3, (2, 2)])),
)
IMAGES = st.sampled_from([(8, 9), (3, 5, 5), (4, 6, 3), (2, 4, 4, 3)]).map(
    lambda shape: s.Box(0, 255, shape, np.uint8)
)


def nested(parts):
    keys = st.sampled_from(["z", "a", "two words", "é/x", 3])
    return st.recursive(
        parts,
        lambda inner: (
            st.lists(inner, max_size=3).map(s.Tuple)
            | st.dictionaries(keys, inner, max_size=3).map(lambda d: s.Dict(list(d.items())))
        ),
        max_leaves=5,
    ).filter(lambda space: leaves(space, ""))


OBSERVATIONS, ACTIONS = nested(LEAVES | IMAGES), nested(LEAVES)


def flat(space, value):
    return [np.asarray(leaf.pick(value)) for leaf in leaves(space, "")]


@settings(max_examples=150)
@given(ACTIONS, st.sampled_from([0.5, 3, 1e30, np.nan]))
def test_an_environment_gets_only_members_of_its_action_space(space, size):
    codec = ActionCodec(space)
    actions = codec.uniform(np.random.default_rng(0), 5)
    if codec.continuous:
        actions[:, : codec.continuous] *= size
    for action in codec.split(actions):
        assert space.contains(action)
    if not np.isnan(size):
        in_torch = codec.decode_leaves(torch.tensor(actions), torch)
        for ours, theirs in zip(codec.decode_leaves(actions), in_torch, strict=True):
            np.testing.assert_allclose(theirs.numpy(), ours, rtol=1e-3, strict=True)


@given(boxes(), st.sampled_from([0.5, 1e30, np.nan]))
def test_a_few_actions_are_decoded_exactly_as_many_are(space, size):
    codec, rng = ActionCodec(space), np.random.default_rng(0)
    actions = size * rng.standard_normal((100, codec.width), np.float32)
    np.testing.assert_array_equal(codec.split(actions[:2]), codec.decode(actions)[:2], strict=True)


def test_every_action_can_be_reached():
    space = s.Dict(
        a=s.MultiDiscrete([2, 3], start=[-1, 4]), b=s.Box(7, 9, (), np.int32), c=s.MultiBinary(1)
    )
    codec = ActionCodec(space)
    drawn = codec.split(codec.uniform(np.random.default_rng(0), 2000))
    assert len({str(action) for action in drawn}) == 2 * 3 * 3 * 2


@settings(max_examples=150)
@given(OBSERVATIONS)
def test_a_row_tells_observations_apart_and_is_the_same_by_every_road(space):
    codec = ObservationCodec(space)
    space.seed(0)
    samples, rows = [space.sample() for _ in range(4)], codec.empty(4)
    for row, sample in zip(rows, samples, strict=True):
        codec.writer(row)(sample)
    batch = [
        np.stack(each) for each in zip(*(flat(space, sample) for sample in samples), strict=True)
    ]

    assert np.array_equal(codec.rows(batch), rows)
    vector, frames = codec.encode([torch.tensor(each) for each in batch], torch)
    assert vector is None or np.array_equal(vector, codec.numbers(rows))
    assert frames is None or np.array_equal(frames, codec.frames(rows))
    assert len({row.tobytes() for row in rows}) == len(
        {b"".join(np.float32(v).tobytes() for v in flat(space, each)) for each in samples}
    )


@given(OBSERVATIONS, ACTIONS)
def test_spaces_come_back_from_a_file(observations, actions):
    again = Spaces.from_description(through_a_file(Spaces(observations, actions).describe()))
    assert (again.observations.space, again.actions.space) == (observations, actions)
    assert [p.leaf.name for p in again.observations.parts] == [
        leaf.name for leaf in leaves(observations, "observation")
    ]


class Strict(gym.Env):
    def __init__(self, observations, actions):
        self.observation_space, self.action_space = deepcopy(observations), actions

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.observation_space.sample(), 1.0, False, False, {}


def trained(observations, actions, algorithm="a2c", **network):
    algorithm = {"name": algorithm, "rollout_steps": 8}
    spec = quick(
        algorithm, {"num_envs": 2, "normalize_observations": True}, total_steps=24, network=network
    )
    with Trainer(spec, env_factory=lambda: Strict(observations, actions)) as trainer:
        trainer.train()
        return trainer.policy()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a2c", "ppo"])
@settings(max_examples=30)
@given(OBSERVATIONS, ACTIONS)
def test_any_spaces_train_and_predict_alone_or_in_a_batch(tmp_path, name, observations, actions):
    trained(observations, actions, name).save(tmp_path / "policy")
    policy = load_policy(tmp_path / "policy")
    observations.seed(0)
    samples = [observations.sample() for _ in range(3)]
    columns = zip(*(flat(observations, sample) for sample in samples), strict=True)
    batch = assemble(observations, map(np.stack, columns))
    together = flat(actions, policy.predict(batch)[0])
    for row, observation in enumerate(samples):
        alone = policy.predict(observation)[0]
        assert actions.contains(alone)
        assert actions.contains(policy.predict(observation, deterministic=False)[0])
        for one, several in zip(flat(actions, alone), together, strict=True):
            np.testing.assert_allclose(
                np.float64(one), np.float64(several[row]), rtol=2e-3, atol=1e-4
            )


EVERYTHING = s.Dict(
    numbers=s.Tuple([s.Box(-9, 9, (2,), dtype) for dtype in (np.float16, np.float64, np.int8)]),
    counts=s.Dict(wide=s.Box(0, 9, (), np.uint16), open=s.Box(0, np.inf, (2, 2))),
    flags=s.Tuple([s.MultiBinary((2, 2)), s.Box(0, 1, (2,), bool)]),
    choices=s.Tuple([s.Discrete(3, start=-1), s.MultiDiscrete([[2, 3]], np.int32, start=[[4, 0]])]),
    picture=s.Box(0, 255, (4, 6, 3), np.uint8),
    names=s.Dict([("é/x two", s.Tuple([])), (3, s.Dict([("é/x two", s.Box(-1, 1, ()))]))]),
)


@pytest.mark.slow
def test_onnx_gives_the_policys_actions_for_every_kind_of_space(tmp_path):
    observations = actions = EVERYTHING
    policy = trained(observations, actions)
    policy.save_onnx(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["rlyard"])["version"] == 1

    observations.seed(0)
    observation = observations.sample()
    inputs = {
        leaf.name: np.asarray(leaf.pick(observation), leaf.space.dtype)[None]
        for leaf in leaves(observations, "observation")
    }
    expected = policy.predict(observation)[0]
    for leaf in leaves(actions, "action"):
        [[found]] = session.run([leaf.name], inputs)
        assert leaf.space.contains(np.asarray(found))
        np.testing.assert_allclose(
            np.float64(found), np.float64(leaf.pick(expected)), rtol=2e-3, atol=1e-4
        )


class MissionSpace(gym.Space):
    __module__ = "minigrid.core.mission"


def test_the_wrapper_that_a_refusal_names_leaves_the_odd_part_out():
    def start(**env):
        shown = s.Dict(note=s.Text(9), level=s.Discrete(2))
        return Trainer(quick("a2c", env), env_factory=lambda: Strict(shown, s.Discrete(2)))

    with pytest.raises(TrainingError, match=r"FilterObservation.*filter_keys.*other than note"):
        start()
    with start(
        wrappers=[{"name": "FilterObservation", "kwargs": {"filter_keys": ["level"]}}]
    ) as ok:
        assert list(ok.policy().observation_space) == ["level"]


@pytest.mark.parametrize(
    ("space", "words"),
    [
        (s.Dict(a=s.Tuple([s.Sequence(s.Discrete(2))])), r"observation\.a\.0 is Sequence.*Pad it"),
        (s.Dict(mission=MissionSpace()), r"Add minigrid\.wrappers:ImgObsWrapper to env\.wrappers"),
        (s.Graph(s.Discrete(2), None), "is Graph"),
        (s.OneOf([s.Discrete(2)]), "is OneOf"),
        (s.Discrete(10**9), "1,000,000,000 possible values"),
        (s.Dict(), "is empty"),
    ],
)
def test_what_cannot_be_supported_is_refused_by_name(space, words):
    with pytest.raises(TrainingError, match=words):
        ObservationCodec(space)


@pytest.mark.parametrize(
    ("shape", "stack", "channels", "sides"),
    [
        ((84, 84, 3), 1, 3, (84, 84)),
        ((3, 60, 80), 1, 3, (60, 80)),
        ((60, 80, 1), 1, 1, (60, 80)),
        ((7, 7, 20), 1, 20, (7, 7)),
        ((4, 84, 84), 4, 4, (84, 84)),
        ((4, 9, 9, 3), 4, 12, (9, 9)),
    ],
)
def test_an_images_channels_are_found_at_either_end(shape, stack, channels, sides):
    [image] = ObservationCodec(s.Box(0, 255, shape, np.uint8), stack).images
    assert (image.channels, image.sides) == (channels, sides)
