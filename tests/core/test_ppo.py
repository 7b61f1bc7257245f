"""PPO's loss and loop, against known answers."""

from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st

from rlyard_core import Observer, Trainer, TrainingError
from rlyard_core.accelerators.choice import EAGER
from rlyard_core.accelerators.fused.backend import FUSED
from rlyard_core.algorithms.on_policy.a2c import A2CKernels
from rlyard_core.algorithms.on_policy.kernels import PolicyBatch
from rlyard_core.algorithms.on_policy.ppo import PPOKernels, minibatches
from rlyard_core.maths.losses import clipped_surrogate_loss
from rlyard_core.networks.actors import ActorCritic, Blueprint
from rlyard_core.networks.encoders import Cnn
from rlyard_core.networks.flat import FlatParameters
from rlyard_core.networks.mlp import linears
from rlyard_core.networks.passes import Sequences
from rlyard_core.networks.precision import Precision
from rlyard_core.spaces import Spaces
from rlyard_schemas.spec.job import NetworkSpec
from rlyard_schemas.spec.presets import overlay
from training import QUICK, Run, broken_and_unbroken, quick, same_arrays, saved_agent, slow

BACKENDS = pytest.mark.parametrize("backend", [EAGER, FUSED], ids=lambda backend: backend.name)
KINDS = pytest.mark.parametrize("actions", [Discrete(3), Box(-1, 1, (2,))], ids=["choice", "box"])
NORMALISED = {"normalize_observations": True, "normalize_rewards": True}
PENDULUM = {"id": "Pendulum-v1", "num_envs": 4, "max_episode_steps": 5, **NORMALISED}
GRU = {"recurrent": "gru", "memory_size": 4}


def ppo(env, total_steps=96, algorithm=(), **settings):
    algorithm = {"name": "ppo", "rollout_steps": 8, "batch_size": 16, "epochs": 2} | dict(algorithm)
    return quick({"target_kl": None} | algorithm, env, total_steps=total_steps, **settings)


def featured(name, **kwargs):
    return {"entry_point": f"feature_envs:{name}", "kwargs": kwargs, "num_envs": 4, **NORMALISED}


class Sample:
    """Random networks, and a batch whose old log-probabilities are theirs plus `drift` x noise."""

    def __init__(self, backend, actions, drift):
        rng, spaces = np.random.default_rng(0), Spaces(Box(-9, 9, (3,)), actions)
        self.networks = ActorCritic(Blueprint(spaces, NetworkSpec()), True, torch.Generator())
        self.flats = [FlatParameters(module) for module in self.networks.groups().values()]
        for flat in self.flats:
            flat.values.copy_(torch.tensor(0.2 * rng.standard_normal(len(flat.values))))
        self.kernels = backend.make(PPOKernels, self.networks, Precision())
        advantages, returns, noise = rng.standard_normal((3, 32), np.float32)
        shown, taken = spaces.observations.random(rng, 32), spaces.actions.uniform(rng, 32)
        self.batch = PolicyBatch(shown, taken, advantages, returns)
        self.old = self.kernels.log_probs(self.batch) + drift * noise

    def gradients(self):
        return torch.cat([flat.gradients for flat in self.flats])


def test_the_loss_and_its_gradient_for_each_side_of_the_clip():
    ratios = torch.tensor([0.5, 0.5, 1.1, 1.1, 2, 2], dtype=torch.float64)
    log_probs, advantages = ratios.log().requires_grad_(), torch.tensor([1.0, -1] * 3)
    loss, kl, clipped = clipped_surrogate_loss(log_probs, torch.zeros(6), advantages, 0.2)
    loss.backward()
    assert loss.item() == pytest.approx(-(0.5 - 0.8 + 1.1 - 1.1 + 1.2 - 2) / 6)
    assert (-6 * log_probs.grad).tolist() == pytest.approx([0.5, 0, 1.1, -1.1, 0, -2])
    assert (kl.item(), clipped.item()) == pytest.approx(((0.6 - np.log(1.1)) / 3, 4 / 6))


@BACKENDS
@KINDS
@pytest.mark.parametrize("log_ratio", [0.3, 500])
def test_a_clipped_sample_gives_no_gradient(backend, actions, log_ratio):
    sample = Sample(backend, actions, drift=0)
    gained = np.float32(log_ratio) * np.sign(sample.batch.advantages)

    def actors_gradient(old):
        report = sample.kernels.gradients(sample.batch, old, 0.2, 0, 0.5)
        assert report["policy/clip_fraction"] == 1
        assert np.isfinite([float(value) for value in report.values()]).all()
        return sample.flats[0].gradients

    assert not actors_gradient(sample.old - gained).any()
    assert actors_gradient(
        sample.old + np.sign(gained) * np.float32(0.3)
    ).any()  # Lost, not gained.


@BACKENDS
@KINDS
def test_before_the_policy_moves_the_gradient_is_a2cs(backend, actions):
    sample = Sample(backend, actions, drift=0)
    sample.kernels.gradients(sample.batch, sample.old, 0.2, 0.1, 0.5)
    found = sample.gradients()
    A2CKernels(sample.networks, Precision()).gradients(sample.batch, 0.1, 0.5)
    torch.testing.assert_close(found, sample.gradients())


@pytest.mark.parametrize(
    ("env", "network"),
    [(PENDULUM, {}), (featured("Doors", choices=2), GRU), (featured("Relay", late=True), {})],
)
def test_one_epoch_of_one_batch_is_a2c(tmp_path, env, network):
    shared = {
        "rollout_steps": 8,
        "optimizer": "rmsprop_tf",
        "learning_rate": 0.1,
        "gae_lambda": 0.9,
        "entropy_coef": 0.01,
        "gamma": 0.9,
        "normalize_advantage": bool(network),
    }
    network = {"activation": "tanh", **network}
    rows = 32 * (3 if "Relay" in env.get("entry_point", "") else 1)
    spec = ppo(env, 1, shared | {"epochs": 1, "batch_size": rows}, network=network)
    Run(spec, folder=tmp_path / "ppo")
    Run(spec | {"algorithm": {"name": "a2c", **shared}}, folder=tmp_path / "a2c")
    Run(overlay(spec, {"algorithm": {"epochs": 2}}), folder=tmp_path / "two")
    once, a2c, twice = (saved_agent(tmp_path / name) for name in ("ppo", "a2c", "two"))
    torch.testing.assert_close(once, a2c)
    with pytest.raises(AssertionError):
        torch.testing.assert_close(
            twice["optimizers"]["actor"]["weights"], a2c["optimizers"]["actor"]["weights"]
        )


@pytest.mark.slow
@BACKENDS
@KINDS
def test_the_loss_and_the_gradient_are_stable_baselines3s(backend, actions):
    from stable_baselines3 import PPO
    from stable_baselines3.common.logger import Logger

    sample, env = Sample(backend, actions, drift=0.3), gym.Env()
    env.observation_space, env.action_space = Box(-9, 9, (3,)), actions
    options = {"ent_coef": 0.1, "vf_coef": 0.4, "learning_rate": 0, "max_grad_norm": 1e9}
    peer = PPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1, device="cpu", **options)
    actor, critic, policy = sample.networks.actor, sample.networks.critic, peer.policy
    theirs = [policy.mlp_extractor.policy_net, policy.action_net]
    theirs += [policy.mlp_extractor.value_net, policy.value_net]
    layers = zip(
        linears(actor) + linears(critic), linears(torch.nn.ModuleList(theirs)), strict=True
    )
    pairs = [pair for a, b in layers for pair in zip(a.parameters(), b.parameters(), strict=True)]
    pairs += [(actor.head.log_std, policy.log_std)] if isinstance(actions, Box) else []
    for ours, peers in pairs:
        peers.data.copy_(ours)

    shown, taken, advantages, returns, _ = sample.batch
    given = {"observations": shown, "actions": taken, "advantages": advantages, "returns": returns}
    tensors = {name: torch.tensor(x) for name, x in (given | {"old_log_prob": sample.old}).items()}
    peer.rollout_buffer.get = lambda size: [SimpleNamespace(**tensors)]
    peer.set_logger(Logger(None, []))
    peer.train()

    with Trainer(ppo("CartPole-v1")) as trainer:
        standardized = trainer._learner._standardized(sample.batch)
    report = sample.kernels.gradients(standardized, sample.old, 0.2, 0.1, 0.4)
    ours, logged = {k: float(v) for k, v in report.items()}, peer.logger.name_to_value
    assert 0.2 < ours["policy/clip_fraction"] < 0.8
    assert ours == pytest.approx(
        {
            "loss/policy": logged["train/policy_gradient_loss"],
            "loss/value": logged["train/value_loss"],
            "policy/entropy": -logged["train/entropy_loss"],
            "policy/kl": logged["train/approx_kl"],
            "policy/clip_fraction": logged["train/clip_fraction"],
        },
        abs=1e-5,
    )
    torch.testing.assert_close([a.grad for a, _ in pairs], [b.grad for _, b in pairs])


FEATURED = {
    "moving normaliser": ppo(PENDULUM, algorithm={"normalize_returns": True}),
    "memory": ppo(PENDULUM, network={"recurrent": "lstm", "memory_size": 4}),
    "masks": ppo(featured("Doors", source="observation", choices=2)),
    "gsde": ppo(PENDULUM, algorithm={"sde": True, "sde_steps": 3}),
    "pixels": ppo(featured("Lamp", layout="dict", length=3)),
    "agents": ppo(featured("Relay", late=True, absent=1), algorithm={"batch_size": 10}),
    "agents, memory": ppo(featured("Relay", late=True, absent=1), network=GRU),
    "no critic": ppo(PENDULUM, algorithm={"use_critic": False}, network=GRU),
}


@pytest.mark.parametrize("name", FEATURED)
def test_the_ratio_is_1_on_the_first_minibatch_of_each_rollout(name):
    """Against the policy that acted: each step's log-probability is taken as it is played."""
    changes = {"algorithm": {"learning_rate": 0.01}, "resources": {"backend": "eager"}}
    with Trainer(overlay(FEATURED[name], changes)) as trainer:
        learner, acted, found, reports = trainer._learner, [], [], []
        kernels, act = PPOKernels(learner._kernels.networks, Precision()), learner.runner.act
        log_probs, record = learner._kernels.log_probs, learner._record_metrics

        def acting(observations, noise):
            buffers, memory = learner.runner.buffers, learner.runner.memory
            past = (Sequences(buffers.starts[None], memory),) * 2 if memory.size else None
            actions = act(observations, noise)
            step = PolicyBatch(observations, actions, None, None, past)
            acted.extend(kernels.log_probs(step)[buffers.present])
            return actions

        def remembering(batch):
            found.extend(old := log_probs(batch))
            reports.append([])
            return old

        learner.runner.act, learner._kernels.log_probs = acting, remembering
        learner._record_metrics = lambda *given: (reports[-1].append(given[0]), record(*given))
        trainer.train()

    assert found == pytest.approx(acted, abs=1e-4)
    assert len(reports) > 1
    for first, *_, last in reports:
        assert first["policy/clip_fraction"] == 0
        assert first["policy/kl"] < 1e-9 < last["policy/kl"]


@pytest.mark.parametrize("name", ["moving normaliser", "masks", "agents"])
def test_the_ratio_is_1_in_the_kernels_too(name):
    one_update = {"epochs": 1, "batch_size": 128 if name == "agents" else 32, "learning_rate": 0.01}
    run = Run(overlay(FEATURED[name], {"algorithm": one_update}))
    assert run.trainer.backend == "fused"
    assert max(run.curves["policy/kl"].values()) < 1e-9


@pytest.mark.parametrize("name", [n if "agents" in n else slow(n) for n in FEATURED])
def test_it_resumes_exactly(tmp_path, name):
    spec = overlay(FEATURED[name], {"algorithm": {"clip_range": {"start": 0.3, "end": 0.01}}})
    assert broken_and_unbroken(tmp_path, spec | {"total_steps": 200}, [30, 100]) == (True, None)


def updates(folder, spec):
    run = Run(spec, folder=folder)
    steps = {each["steps"][0] for each in saved_agent(folder)["optimizers"].values()}
    assert len(steps) == 1
    return steps.pop(), run


@pytest.mark.parametrize("learners", [1, slow(2)])
def test_target_kl_stops_the_epochs_before_the_step(tmp_path, learners):
    def count(target_kl):
        algorithm = {"epochs": 20, "learning_rate": 0.01, "target_kl": target_kl}
        return updates(tmp_path, ppo(PENDULUM, 32, algorithm, resources={"learners": learners}))[0]

    assert count(1e-9) == 1 < count(0.01) < count(None) == 20 * 2


def test_nothing_follows_the_first_minibatch_past_one_and_a_half_times_target_kl():
    def kls(target_kl):
        algorithm = {"epochs": 10, "learning_rate": 0.01, "target_kl": target_kl}
        with Trainer(ppo(PENDULUM, 32, algorithm, resources={"backend": "eager"})) as trainer:
            found = []
            trainer._learner._record_metrics = lambda metrics, _: found.append(metrics["policy/kl"])
            trainer.train()
        return found

    free = kls(None)
    highest = max(free[:6])
    stopped = free[: free.index(highest) + 1]
    assert kls(highest / 1.501) == stopped
    assert len(kls(highest / 1.499)) > len(stopped)


def test_each_update_has_other_samples_with_standardised_advantages_and_its_own_memories():
    with Trainer(ppo(PENDULUM | {"max_episode_steps": 99}, 64, network=GRU)) as trainer:
        learner, given, before = trainer._learner, [], []
        learn, gradients = learner._learn, learner._kernels.gradients
        learner._learn = lambda batch, *rest: (before.append(batch.sequences), learn(batch, *rest))
        learner._gradients_by_size[16] = lambda *each: given.append(each[0]) or gradients(*each)
        trainer.train()
    assert len({each.actions.tobytes() for each in given}) > 4
    for each in given:
        assert (each.advantages.mean(), each.advantages.std(ddof=1)) == pytest.approx(
            (0, 1), abs=1e-5
        )
    for whole, part in zip(before[-1], given[-1].sequences, strict=True):
        assert part.state.any()
        assert np.isin(part.state, whole.state).all()


def test_the_clip_range_follows_its_schedule():
    algorithm = {"clip_range": [[32, 100], [33, 0]], "learning_rate": 0.01, "batch_size": 32}
    spec = ppo(PENDULUM, algorithm=algorithm | {"epochs": 10}, metrics={"every_steps": 32})
    first, second, third = Run(spec).curves["policy/clip_fraction"].values()
    assert first == second == 0
    assert third >= 0.9


@settings(max_examples=50)
@given(st.integers(1, 5), st.integers(1, 6), st.integers(1, 7), st.booleans(), st.integers(0, 99))
def test_an_epoch_has_each_sample_once_and_whole_sequences(steps, width, size, has_memory, seed):
    rng = np.random.default_rng(seed)
    ids = np.arange(steps * width)
    kept = ids[(rng.random(len(ids)) < 0.6) | (ids == 0)]
    sequences = Sequences(ids.reshape(steps, width), np.arange(width), kept)
    batch = PolicyBatch(kept, kept, kept, kept)
    if has_memory:
        batch, size = batch._replace(observations=ids, sequences=(sequences,) * 2), size * steps

    found = list(minibatches(batch, size, rng))

    assert sorted(np.concatenate([each.actions for each, _ in found])) == list(kept)
    lengths = [len(each.observations) for each, _ in found]
    assert max(lengths) - min(lengths) <= (steps if has_memory else 1)
    for (observations, actions, advantages, returns, pair), samples in found:
        assert 0 < len(actions) <= len(observations) <= size
        assert np.array_equal([actions, advantages, returns], [kept[samples]] * 3)
        for each in pair or ():
            assert np.array_equal(each.starts, np.arange(steps)[:, None] * width + each.state)
            assert np.array_equal(observations, each.starts.ravel())
        assert np.array_equal(observations[pair[0].kept] if pair else observations, actions)


def test_it_reports_a2cs_metrics_and_its_own():
    names = [set(Run(quick(name, PENDULUM, total_steps=1)).curves) for name in ("a2c", "ppo")]
    assert names[1] == names[0] | {"policy/kl", "policy/clip_fraction", "schedule/clip_range"}


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ("Recall", r"algorithm\.batch_size: must not exceed the rollout of 32 steps"),
        ("Relay", r"rollout of 96 steps \(rollout_steps 8 x env.num_envs 4 x 3 agents\)"),
    ],
)
def test_a_batch_larger_than_an_environments_rollout_is_refused_at_the_start(env, words):
    with pytest.raises(TrainingError, match=words):
        Trainer(ppo(featured(env), algorithm={"batch_size": 97}))


@pytest.mark.parametrize(("first", "second"), [("a2c", "ppo"), ("ppo", "a2c"), ("ppo", "ppo")])
def test_it_starts_from_a2c_and_a2c_from_it(tmp_path, first, second):
    Run(quick(first, PENDULUM, total_steps=1), folder=tmp_path / "old")
    with Trainer({"algorithm": second, "env": "Pendulum-v1"}, start_from=tmp_path / "old") as new:
        new.save(tmp_path / "new")
    old, new = saved_agent(tmp_path / "old"), saved_agent(tmp_path / "new")
    for name, moments in old["normalizers"].items():
        assert all(same_arrays(moments[key], new["normalizers"][name][key]) for key in moments)
    for name in ("actor", "critic"):
        assert same_arrays(old["optimizers"][name]["weights"], new["optimizers"][name]["weights"])


def test_a_batch_that_does_not_suit_an_inherited_memory_is_named(tmp_path):
    Run(quick("a2c", PENDULUM, network=GRU, total_steps=1), folder=tmp_path)
    spec = {"algorithm": {"name": "ppo", "batch_size": 50}, "env": "Pendulum-v1"}
    with pytest.raises(
        TrainingError, match=r"start_from.*algorithm\.batch_size: must be a multiple"
    ):
        Trainer(spec, start_from=tmp_path)


def test_a_cnn_takes_a_long_rollout_in_pieces_and_learns_the_same(tmp_path, monkeypatch):
    spec = overlay(FEATURED["pixels"], {"algorithm": {"optimizer": "rmsprop_tf"}})
    Run(spec, folder=tmp_path / "whole")
    sizes, forward = [], Cnn.forward
    monkeypatch.setattr(PPOKernels, "rows_at_once", 7)
    monkeypatch.setattr(Cnn, "forward", lambda m, x: sizes.append(len(x.frames)) or forward(m, x))
    Run(spec, folder=tmp_path / "pieces")
    assert max(sizes) == 7
    torch.testing.assert_close(saved_agent(tmp_path / "pieces"), saved_agent(tmp_path / "whole"))


@pytest.mark.parametrize(
    ("backend", "seconds", "calls"), [("eager", 0, 8 + 4), ("fused", 0, 8 + 2), ("fused", 60, 0)]
)
def test_only_a_long_rollout_reports_progress_while_it_lasts(monkeypatch, backend, seconds, calls):
    """After each random step and each of its own, and then after each minibatch,
    or each epoch that is one call."""

    class Counting(Observer):
        def on_progress(self):
            steps.append(trainer.step)

    monkeypatch.setattr("rlyard_core.training.trainer._QUIET_SECONDS", seconds)
    with Trainer(ppo(PENDULUM, 1, resources={"backend": backend})) as trainer:
        steps = []
        trainer.train(Counting())
    assert steps.count(0) == QUICK["evaluation"]["max_episode_steps"] + calls


@pytest.mark.slow
def test_two_learners_equal_one_on_whole_batches_and_resume_exactly_on_smaller(tmp_path):
    algorithm = {"batch_size": 32, "optimizer": "rmsprop_tf", "learning_rate": 0.1}
    spec, two = ppo(PENDULUM, 96, algorithm, network=GRU), {"resources": {"learners": 2}}
    Run(spec, folder=tmp_path / "1")
    Run(spec | two, folder=tmp_path / "2")
    torch.testing.assert_close(saved_agent(tmp_path / "2"), saved_agent(tmp_path / "1"))
    assert broken_and_unbroken(tmp_path, FEATURED["memory"] | two, [30]) == (True, None)
