"""Each feature solves a task that its control cannot, resumes exactly, and exports."""

from copy import deepcopy

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from torch import nn

import toy_envs
from feature_envs import Doors, Relay
from rlyard_core import Trainer, TrainingError, load_policy
from rlyard_core.algorithms.sac.replay import buffer
from rlyard_core.envs.buffers import StepBuffers
from rlyard_core.files import PART
from rlyard_core.maths.returns import credit_late_rewards
from rlyard_core.networks.flat import FlatParameters
from rlyard_core.networks.passes import Sequences
from rlyard_core.networks.precision import Precision
from rlyard_core.runtime.peers import Peers
from rlyard_core.spaces import Spaces
from rlyard_schemas.spec.presets import overlay
from training import Run, broken_and_unbroken, quick, same_arrays, saved_agent, slow

A2C = {"name": "a2c", "learning_rate": 0.01, "optimizer": "adam", "rollout_steps": 8}
PPO = {"name": "ppo", "learning_rate": 0.01, "rollout_steps": 8, "batch_size": 32, "epochs": 3}
SAC = {
    "name": "sac",
    "learning_rate": 0.01,
    "batch_size": 32,
    "learning_starts": 100,
    "alpha": 0.05,
    "train_every": 1,
    "sequence_steps": 4,
    "burn_in_steps": 4,
}
EVALUATION = {"episodes": 32, "max_episode_steps": 50}
GRU = {"recurrent": "gru", "memory_size": 4}


def task(algorithm, name, steps, kwargs=None, env=None, **settings):
    rows = 8 if algorithm["name"] != "sac" else 4
    env = {
        "entry_point": f"feature_envs:{name}",
        "kwargs": kwargs or {},
        "num_envs": rows,
        **(env or {}),
    }
    return quick(algorithm, env, total_steps=steps, evaluation=EVALUATION, **settings)


def score(*arguments, **settings):
    return Run(task(*arguments, **settings)).last("eval/return_mean")


def slower(algorithm):
    return algorithm | {"learning_rate": 0.002}


@pytest.mark.parametrize(
    ("algorithm", "layout"),
    [(A2C, "last"), slow(PPO, "dict"), slow(A2C, "first"), slow(SAC, "dict")],
)
def test_pixels_are_seen(algorithm, layout):
    assert (
        score(slower(algorithm), "Lamp", 300 if algorithm is SAC else 1500, {"layout": layout}) == 1
    )


@pytest.mark.slow
def test_from_pixels_shows_what_the_observation_hides():
    def seen(**env):
        algorithm = A2C | {"learning_rate": 3e-4, "rollout_steps": 2}
        return score(algorithm, "Lamp", 320, {"layout": "hidden"}, env)

    assert seen(from_pixels=True, frame_stack=1) == 1 > 0.5 > seen()


@pytest.mark.slow
def test_a_stack_of_frames_shows_what_the_last_one_does_not():
    def stacked(frames):
        return score(slower(SAC), "Lamp", 400, {"length": 2}, {"frame_stack": frames})

    assert stacked(2) == 1 > 0.5 > stacked(1)


def test_a_skip_repeats_the_action_sums_the_rewards_and_stops_at_an_ending():
    env = {"id": "Constant", "kwargs": {"terminate_at": 7}, "frame_skip": 3}
    run = Run(quick("a2c", env, total_steps=64))
    assert (run.last("train/episode_return"), run.last("train/episode_length")) == (7, 3)


@pytest.mark.parametrize(
    ("algorithm", "steps", "continuous", "network"),
    [
        (A2C, 2500, False, {"recurrent": "lstm"}),
        slow(A2C | {"rollout_steps": 6}, 2500, False, {"recurrent": "gru", "shared": True}),
        slow(PPO, 1500, False, {"recurrent": "lstm"}),
        slow(SAC, 500, False, {"recurrent": "lstm"}),
        slow(SAC, 1200, True, {"recurrent": "gru"}),
    ],
)
def test_a_memory_recalls_what_a_feed_forward_policy_cannot(algorithm, steps, continuous, network):
    def recalled(**network):
        return score(algorithm, "Recall", steps, {"continuous": continuous}, network=network)

    assert recalled(**network, memory_size=16) > 0.85 > 0.5 > recalled()


def test_a_memory_is_cleared_where_an_episode_starts():
    policy = Run(task(A2C, "Recall", 1, network={"recurrent": "lstm"})).policy
    shown = np.float32([[1, 0], [1, 0]])
    _, fresh = policy.predict(shown)
    _, state = policy.predict(shown, fresh, episode_start=[True, False])
    assert np.array_equal(state[0], fresh[0])
    assert not np.allclose(state[1], fresh[1])
    with pytest.raises(ValueError, match=r"state of shape \(2, 128\)"):
        policy.predict(shown, fresh[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "algorithm",
    [A2C | {"learning_rate": {"start": 0.05, "end": 0}}, SAC | {"alpha": 0, "tau": 0.2}],
)
def test_a_memory_bootstraps_through_a_time_limit(algorithm):
    """A memory can count the steps, so its loss is as low if the limit is taken for an ending."""

    def value(**ending):
        env, is_sac = {"id": "Constant", "num_envs": 2, **ending}, algorithm["name"] == "sac"
        settings = algorithm | {"gamma": 0.5}
        run = Run(quick(settings, env, network=GRU, total_steps=500 if is_sac else 1200))
        if is_sac:
            return run.last("value/q_mean"), run.last("loss/value")
        episode = Sequences(np.array([[True], [False], [False]]), np.zeros((1, 4), np.float32))
        critic = run.trainer._learner._kernels
        values, *_ = critic.recurrent_values(np.ones((3, 2), np.float32), episode)
        return values.mean(), run.last("loss/value")

    (cut, loss), (ended, _) = value(max_episode_steps=3), value(kwargs={"terminate_at": 3})
    assert (cut, ended) == pytest.approx((2, (1.75 + 1.5 + 1) / 3), abs=0.05)
    assert loss < 1e-3


@pytest.mark.slow
def test_discrete_sac_holds_entropy_at_its_target_and_still_prefers_the_best():
    algorithm = SAC | {"alpha": "auto", "target_entropy": 0.4}
    run = Run(task(algorithm, "Recall", 3000, {"length": 1}))
    assert run.trainer.backend == "fused"
    assert run.last("eval/return_mean") == 1
    assert run.last("policy/entropy") == pytest.approx(0.4, abs=0.05)


@pytest.mark.parametrize(
    ("algorithm", "kwargs", "network"),
    [
        slow(A2C, {"source": "method", "choices": 2}, {}),
        slow(A2C, {"source": "observation"}, {"recurrent": "gru", "memory_size": 4}),
        slow(PPO, {"source": "info", "choices": 2}, {}),
        (SAC, {"source": "info"}, {}),
        slow(SAC, {"source": "method"}, {"recurrent": "gru", "memory_size": 4}),
    ],
)
def test_no_illegal_action_is_ever_taken(algorithm, kwargs, network):
    algorithm, steps = (algorithm | {"gamma": 0}, 400 if algorithm is SAC else 3000)
    assert score(algorithm, "Doors", steps, kwargs, network=network) > 0.9
    with pytest.raises(TrainingError, match="a locked door"):
        score(algorithm, "Doors", steps, kwargs, {"action_masks": False})


def test_a_skip_that_would_repeat_a_masked_action_is_refused():
    with pytest.raises(TrainingError, match="frame_skip would repeat an action"):
        Trainer(task(A2C, "Doors", 1, env={"frame_skip": 2}))


def test_from_pixels_keeps_the_mask_of_the_observation():
    def drawn(render_mode):
        env = Doors("observation")
        env.render = lambda: np.zeros((8, 8, 3), np.uint8)
        return env

    env = {"from_pixels": True, "frame_stack": 2, "num_envs": 2}
    policy = Run(quick(A2C, env, total_steps=32), env_factory=drawn).policy
    assert list(policy.observation_space) == ["action_mask", "pixels"]


class Shaped(gym.Env):
    """Only the last option of each choice is legal."""

    def __init__(self, action_space, mask, mask_space=None):
        self.action_space, self.mask = action_space, mask
        self.observation_space = Dict(action_mask=mask_space) if mask_space else Discrete(1)

    def reset(self, *, seed=None, options=None):
        told = {"action_mask": self.mask}
        return (told, {}) if isinstance(self.observation_space, Dict) else (0, told)

    def step(self, action):
        assert np.all(action == getattr(self.action_space, "nvec", 27) - 1), "an illegal action"
        observation, info = self.reset()
        return observation, 1.0, True, False, info


def last_of(count, dtype=np.int8):
    return np.eye(count, dtype=dtype)[-1]


@pytest.mark.parametrize(
    "arguments",
    [
        (Discrete(27), last_of(27, np.uint8).reshape(3, 3, 3), Box(0, 1, (3, 3, 3), np.uint8)),
        (MultiDiscrete([[2, 3], [4, 2]]), ((last_of(2), last_of(3)), (last_of(4), last_of(2)))),
    ],
    ids=["like a picture", "nested"],
)
def test_a_mask_may_have_its_actions_shape(arguments):
    run = Run(quick(A2C, {}, total_steps=64), env_factory=lambda: Shaped(*arguments))
    assert run.last("eval/return_mean") == 1


def test_masks_that_cannot_be_read_are_refused_by_name():
    def nested():
        return Shaped(Discrete(27), {"move": last_of(27)}, Dict(move=Box(0, 1, (27,), np.int8)))

    def team():
        env = Relay()
        env.action_masks = dict
        return env

    for factory, words in [(nested, "must be one array"), (team, "is for one agent")]:
        with pytest.raises(TrainingError, match=words):
            Trainer(quick(A2C, {}), env_factory=factory)


def test_a_teams_rebuilt_environment_has_the_jobs_time_limit():
    env = Run(task(A2C, "Relay", 1, env={"max_episode_steps": 2})).policy.make_env()
    for _ in range(2):
        env.reset(seed=0)
        cut = [env.step(dict.fromkeys(env.agents, 0))[3]["runner_2"] for _ in range(2)]
        assert (cut, env.agents) == ([False, True], [])


def test_layer_norm_always_has_a_layer_to_normalise():
    spec = {"algorithm": "a2c", "env": "feature_envs:Lamp", "network": {"layer_norm": True}}
    with Trainer(spec) as trainer:
        assert trainer.resolved["network"]["hidden"] == [256]
    with pytest.raises(ValueError, match="layer_norm: needs a layer"):
        Trainer(spec | {"network": {"layer_norm": True, "hidden": []}})


@pytest.mark.slow
def test_sac_targets_count_only_legal_actions():
    """With one legal door of four, entropy is 0 and adds nothing, however high its price."""

    def factory():
        env = Doors()
        env.deal = lambda age: (
            setattr(env, "held", (np.eye(4, dtype=bool)[:1], age)) or np.float32([1]),
            {"action_mask": [1, 0, 0, 0]},
        )
        return env

    run = Run(
        quick(SAC | {"alpha": 5, "gamma": 0.5, "tau": 0.2}, {}, total_steps=300),
        env_factory=factory,
    )
    assert run.last("value/q_mean") == pytest.approx(0.25 / (1 - 0.5), abs=0.02)


@pytest.mark.slow
def test_held_noise_explores_where_fresh_noise_does_not():
    def found(**options):
        algorithm = A2C | {"rollout_steps": 32, "initial_log_std": 0, "gamma": 1, **options}
        return score(algorithm, "Far", 8000)

    assert (found(sde=True, sde_steps=32), found()) == (1, 0)


def test_held_warm_up_actions_find_what_fresh_ones_do_not():
    def found(hold):
        algorithm = SAC | {"learning_starts": 10**6, "warmup_hold_steps": hold}
        return max(Run(task(algorithm, "Far", 6400)).curves["train/episode_return"].values())

    assert found(hold=32) > 0 == found(hold=1)


@pytest.mark.slow
def test_sac_learns_with_held_noise():
    assert score(SAC | {"sde": True}, "Recall", 800, {"length": 1, "continuous": True}) > 0.85


@pytest.mark.parametrize(("sde", "draws"), [(True, 2), (False, 8)])
def test_sac_holds_its_noise(sde, draws):
    algorithm = SAC | {"sde": sde, "sde_steps": 4, "learning_starts": 0, "train_every": 99}
    Run(quick(algorithm, {"id": "Constant", "kwargs": {"continuous": True}}, total_steps=8))
    assert len(np.unique(toy_envs.SEEN[-18:-10])) == draws  # The last ten are the evaluation's.


@pytest.mark.slow
def test_layer_normalisation_copes_with_inputs_of_any_size():
    def signed(layer_norm):
        env = {
            "id": "Sign",
            "kwargs": {"centre": 0, "spread": 1e6, "continuous": True},
            "num_envs": 8,
        }
        network = {"layer_norm": layer_norm, "activation": "relu"}
        algorithm = A2C | {"learning_rate": {"start": 0.01, "end": 0}}
        spec = quick(algorithm, env, network=network, total_steps=20_000, evaluation=EVALUATION)
        return Run(spec).last("eval/return_mean")

    assert signed(layer_norm=True) > 0.8 > 0.5 > signed(layer_norm=False)


@pytest.mark.parametrize(
    ("algorithm", "kwargs", "network"),
    [
        (A2C, {}, {}),
        slow(A2C, {"late": True}, {"recurrent": "gru", "memory_size": 4}),
        slow(PPO, {"late": True}, {"recurrent": "gru", "memory_size": 4}),
        (SAC, {}, {}),
    ],
)
def test_agents_share_a_policy_and_may_come_and_go(algorithm, kwargs, network):
    assert score(
        algorithm, "Relay", 800 if algorithm is SAC else 1500, kwargs, network=network
    ) == pytest.approx(1)


@pytest.mark.parametrize("algorithm", [A2C, SAC], ids=["a2c", "sac"])
def test_an_agent_learns_from_a_reward_that_comes_after_it_has_left(algorithm):
    run = Run(task(algorithm, "Scouting", 2000 if algorithm is A2C else 400, {"filler": None}))
    assert run.last("eval/return_mean") == 1
    assert np.mean(run.policy.predict(np.zeros(200, int), deterministic=False)[0]) > 0.9


def test_a_late_reward_goes_back_discounted_and_only_within_its_episode():
    """A ring of four steps, whose newest is its first. Each column is an agent."""
    present = np.array([[0, 0, 0, 1], [1, 1, 0, 1], [1, 0, 0, 1], [0, 0, 0, 1]], bool)
    starts = np.array([[0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0]], bool)
    rewards = np.float32([[8] * 4, [0] * 4, [1] * 4, [0] * 4])
    credit_late_rewards(rewards, present, starts, range(5, 9), gamma=0.5)
    assert rewards[1:].tolist() == [[0, 0, 0, 0], [3, 1, 1, 1], [0, 0, 0, 0]]


def test_late_rewards_leave_stored_replay_alone_so_a_resume_is_exact(tmp_path, monkeypatch):
    monkeypatch.setattr(buffer, "_TRANSITIONS_PER_PART", 4 * 8)
    spec = task(BRIEF_SAC, "Scouting", 100)
    Run(spec, folder=tmp_path / "unbroken")
    Run(spec, folder=tmp_path / "broken", stop_at=28)  # The scouts of step 3 are paid at step 5.
    stored = {path.name for path in (tmp_path / "broken").glob("replay-*")}
    assert stored
    for name in stored:
        early, late = (PART.read(tmp_path / each / name) for each in ("broken", "unbroken"))
        assert same_arrays(early, late)


@pytest.mark.parametrize("network", [{}, {"recurrent": "gru", "memory_size": 4}])
def test_absent_agents_are_in_no_loss_and_no_statistic(tmp_path, network):
    """Whatever lies in their rows, the update is the same."""

    def weights(filler, seat=3):
        spec = task(
            A2C | {"normalize_advantage": True},
            "Relay",
            100,
            {"absent": 1},
            {"normalize_observations": True},
            network=network,
        )
        with Trainer(spec) as trainer:
            buffers = trainer._learner.runner.buffers
            buffers.observations[seat::4] = buffers.successors[seat::4] = filler
            trainer.train()
            trainer.save(tmp_path)
        return saved_agent(tmp_path)

    plain = weights(0)
    torch.testing.assert_close(plain, weights(7), rtol=0, atol=0)
    assert not same_arrays(plain, weights(7, seat=2))


@pytest.mark.parametrize("algorithm", [A2C, slow(PPO)], ids=["a2c", "ppo"])
def test_bf16_learns_and_really_rounds(algorithm):
    def train(precision):
        resources = {"precision": precision, "backend": "eager"}
        return Run(task(algorithm, "Recall", 1500, {"length": 1}, resources=resources))

    low, full = train("bf16"), train("fp32")
    assert low.last("eval/return_mean") == 1
    assert low.curves["loss/value"] != full.curves["loss/value"]


@pytest.mark.parametrize(("size", "scale"), [(1e-9, 2**16), (100, 2**9)])
def test_loss_scaling_saves_tiny_gradients_and_backs_off_from_an_overflow(size, scale):
    layer = nn.Linear(1, 1, bias=False)
    flat = FlatParameters(layer)

    def gradient(precision):
        with torch.autocast("cpu", torch.float16):
            output = layer(torch.ones(1, 1))
        precision.differentiate(output.float().sum() * size, layer)
        return flat.gradients.item()

    scaling = Precision("fp16")
    assert gradient(scaling) == pytest.approx(size, rel=2e-3, abs=0)
    assert scaling.arrays()["scale_and_streak"][0] == scale
    assert size > 1 or gradient(Precision()) == 0


@pytest.mark.parametrize("stack", [1, 3])
def test_replay_gives_back_every_stack_that_it_was_shown(stack):
    shape = (stack, 8, 8) if stack > 1 else (8, 8)
    spaces = Spaces(Box(0, 255, shape, np.uint8), Discrete(2), stack)
    codec, rng = spaces.observations, np.random.default_rng(0)
    replay, buffers, shown = buffer.Replay(spaces, 25, 2, Peers()), StepBuffers.of(spaces, 2), []
    before, after = codec.frames(buffers.observations), codec.frames(buffers.successors)
    buffers.starts[:] = True
    for _ in range(60):
        before[buffers.starts] = rng.integers(256, size=(2, 1, 64))[buffers.starts]
        replay.begin_step(buffers, np.zeros(2))
        after[:] = np.concatenate([before[:, 1:], rng.integers(256, size=(2, 1, 64))], axis=1)
        buffers.ended[:] = rng.random(2) < 0.3
        buffers.terminated[:] = buffers.ended & (rng.random(2) < 0.5)
        replay.end_step(buffers)
        shown += zip(
            buffers.observations.copy(),
            buffers.successors.copy(),
            buffers.terminated.copy(),
            strict=True,
        )
        before[:], buffers.starts[:] = after, buffers.ended

    restored = buffer.Replay(spaces, 25, 2, Peers())
    restored.restore(replay.state())
    slots = np.arange(2 * replay.first_whole, 120)
    observations, successors, terminated = (
        np.array(each)[slots] for each in zip(*shown, strict=True)
    )
    for each in (replay, restored):
        assert np.array_equal(each.observations("observations", slots), observations)
        assert np.array_equal(
            each.observations("successors", slots)[~terminated], successors[~terminated]
        )


def test_a_million_atari_steps_take_under_8_gb(monkeypatch):
    monkeypatch.setattr(buffer, "memory_bytes", lambda: 1)
    spaces = Spaces(Box(0, 255, (4, 84, 84), np.uint8), Discrete(4), stack=4)
    with pytest.raises(TrainingError, match=r"needs 7\.1 GB"):
        buffer.Replay(spaces, 10**6, 1, Peers())


BRIEF_SAC = SAC | {"batch_size": 8, "train_every": 4, "buffer_size": 200}
COMBINED = {
    "pixels-memory": task(
        A2C,
        "Lamp",
        480,
        {"layout": "dict", "length": 5},
        {"frame_stack": 2, "normalize_observations": True},
        network={"recurrent": "lstm", "memory_size": 4, "shared": False},
    ),
    "sac-pixels-noise": task(
        BRIEF_SAC | {"sde": True, "sde_steps": 3, "n_step": 2},
        "Lamp",
        480,
        {"length": 5, "continuous": True},
        {"frame_stack": 2, "max_episode_steps": 4},
        network={"layer_norm": True},
    ),
    "sac-masks-memory": task(
        BRIEF_SAC | {"alpha": "auto"}, "Doors", 480, network=GRU, resources={"precision": "bf16"}
    ),
    "shown-masks": task(
        A2C, "Doors", 480, {"source": "observation", "choices": 2}, {"frame_stack": 2}
    ),
    "agents": task(BRIEF_SAC, "Relay", 480, network=GRU),
}


@pytest.mark.parametrize("name", [n if "masks" in n else slow(n) for n in COMBINED])
def test_features_combine_and_resume_exactly(tmp_path, name):
    spec = COMBINED[name] | {"evaluation": {"every_steps": 200, "episodes": 2}, "total_steps": 300}
    assert broken_and_unbroken(tmp_path, spec, stops=[30, 230]) == (True, None)


# Each export takes seconds, so three cover both memories, both kinds of mask, pixels and noise.
EXPORTED = {
    "sac-pixels-noise": overlay(
        COMBINED["sac-pixels-noise"],
        {
            "env": {
                "kwargs": {"layout": "dict", "length": 5, "continuous": True},
                "normalize_observations": True,
            }
        },
    ),
    "sac-masks-memory": COMBINED["sac-masks-memory"],
    "shown-masks-memory": overlay(
        COMBINED["shown-masks"], {"algorithm": PPO, "network": GRU | {"recurrent": "lstm"}}
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPORTED)
def test_features_export(tmp_path, name):
    Run(EXPORTED[name] | {"total_steps": 1}).policy.save(tmp_path / "policy")
    policy = load_policy(tmp_path / "policy", code=True)
    policy.save_onnx(tmp_path / "policy.onnx", deterministic=False)
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    wanted = {each.name: each.shape for each in session.get_inputs()}
    assert ("state" in wanted) == ("memory" in name)

    env, rng, state = policy.make_env(), np.random.default_rng(0), None
    observation, info = env.reset(seed=0)
    has_varied = False
    for _ in range(3):
        parts = observation if isinstance(observation, dict) else {"": observation}
        inputs = {f"observation.{key}".rstrip("."): value[None] for key, value in parts.items()}
        if "state" in wanted:
            inputs["state"] = (
                np.zeros((1, wanted["state"][1]), np.float32) if state is None else state
            )
            inputs["episode_start"] = np.array([False])
        if "action_masks" in wanted:
            inputs["action_masks"] = info["action_mask"][None] > 0
        inputs = {key: value.repeat(50, axis=0) for key, value in inputs.items()}
        inputs["noise"] = 4 * rng.standard_normal((50, wanted["noise"][1]), np.float32)
        inputs["noise"][0] = 0  # So this row's action is the likeliest.
        actions, *after = session.run(None, inputs)
        expected, state = policy.predict(observation, state, action_masks=info.get("action_mask"))
        assert actions[0] == pytest.approx(expected, abs=1e-5)
        assert not after or np.allclose(after[0], state, atol=1e-5)
        drawn = np.unique(actions, axis=0)
        has_varied |= len(drawn) > 1
        for action in drawn:
            deepcopy(env).step(action)  # A locked door raises.
        observation, *_, info = env.step(actions[-1])
    assert has_varied
