"""`fused` computes what autograd does, and `eager` is what the papers say."""

import math
from unittest.mock import Mock, patch

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Tuple
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch import distributions, nn

from rlyard_core.accelerators.choice import EAGER
from rlyard_core.accelerators.feature_reuse.kernels import FeatureReusingA2C
from rlyard_core.accelerators.feature_reuse.pooling import PooledLinears
from rlyard_core.accelerators.fused import blas
from rlyard_core.accelerators.fused.acting import FinishedActor
from rlyard_core.accelerators.fused.backend import FUSED
from rlyard_core.algorithms.on_policy.a2c import A2CKernels
from rlyard_core.algorithms.on_policy.kernels import PolicyBatch
from rlyard_core.algorithms.on_policy.ppo import PPOKernels
from rlyard_core.algorithms.sac.kernels import SacKernels
from rlyard_core.algorithms.sac.replay.sampling import ReplayBatch
from rlyard_core.networks.actors import ActorCritic, Blueprint, SoftActorCritic
from rlyard_core.networks.flat import FlatParameters
from rlyard_core.networks.heads import head_for
from rlyard_core.networks.mlp import ACTIVATIONS, linears
from rlyard_core.networks.passes import ForwardPasses
from rlyard_core.networks.precision import Precision
from rlyard_core.spaces import MaskSource, Spaces
from rlyard_schemas.spec.job import NetworkSpec
from training import Run, quick, saved_agent, slow

SEEDS = st.integers(0, 2**32 - 1)
# Either side of each size at which a product or a loop takes another path.
WIDTHS = st.sampled_from([1, 2, 3, 5, 9, 15, 16, 17, 33, 67, 131])
NETWORKS = st.fixed_dictionaries(
    {
        "hidden": st.lists(WIDTHS, max_size=3),
        "activation": st.sampled_from(["relu", "tanh"]),
        "layer_norm": st.booleans(),
    }
).filter(lambda each: not each["layer_norm"] or min(each["hidden"], default=0) > 2)
ACTIONS = {
    "box": lambda size: Box(-1, 1, (size,)),
    "choice": Discrete,
    "choices": lambda size: MultiDiscrete([3, size, 2]),
    "mixed": lambda size: Tuple([Discrete(size), Box(-1, 1, (2,))]),
}
ROWS = st.lists(st.integers(1, 19), min_size=1, max_size=2)  # Buffers are reused as sizes change.
BACKENDS = pytest.mark.parametrize("backend", [EAGER, FUSED], ids=lambda backend: backend.name)


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def spaces(observations, actions, discrete=False):
    return Spaces(
        Box(-9, 9, (observations,)), Discrete(actions) if discrete else Box(-1, 1, (actions,))
    )


def spaces_of(observations, kind, actions, has_masks):
    masks = MaskSource.INFO if has_masks else None
    return Spaces(Box(-9, 9, (observations,)), ACTIONS[kind](actions), masks=masks)


def observed(rng, shown, rows):
    """Random observations, and actions that their masks allow."""
    seen, codec = normal(rng, rows, shown.observations.number_count), shown.observations
    taken = shown.actions.uniform(rng, rows)
    if shown.masks:
        picks = taken.reshape(rows, -1)[:, shown.actions.continuous :].astype(int)
        codec.masks(seen)[:] = rng.random((rows, codec.mask_size)) < 0.5
        for flags, picked in zip(shown.actions.by_choice(codec.masks(seen)), picks.T, strict=True):
            flags[np.arange(rows), picked] = 1
    return seen, taken


def scrambled(modules, rng, scale=0.5):
    flats = [FlatParameters(module) for module in modules]
    for flat in flats:
        flat.values.copy_(torch.tensor(scale * normal(rng, len(flat.values))))
    for layer in (each for module in modules for each in linears(module)):
        layer.weight.data /= max(layer.in_features / 9, 1) ** 0.5
    return flats


def plain(result):
    if isinstance(result, dict):
        return plain([value for _, value in sorted(result.items())])
    if isinstance(result, tuple | list):
        return [plain(each) for each in result]
    return result.item() if isinstance(result, torch.Tensor) else result


def relu_off_its_corner(inputs):
    """There, rounding decides whether the slope is 0 or 1, so neither back end is wrong."""
    assume(inputs.abs().min() > 1e-6)
    return torch.relu(inputs)


@patch.dict(ACTIVATIONS, relu=relu_off_its_corner)
def assert_agree(flats, kernels, call):
    """Both must return the same, write the same gradients, and leave the same ones alone."""
    outcomes = []
    for each in kernels:
        for flat in flats:
            flat.gradients.fill_(7)
        returned = np.array(plain(call(each)), np.float64)
        outcomes.append((returned, torch.cat([flat.gradients for flat in flats]).numpy()))
    for expected, found in zip(*outcomes, strict=True):
        size = max(1, np.abs(np.nan_to_num(expected[expected != 7])).max(initial=0))
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=2e-5 * size)


@pytest.mark.parametrize("kind", ACTIONS)
@pytest.mark.parametrize("critic", ["own", "shared", slow(None)])
@settings(max_examples=15)
@given(SEEDS, NETWORKS, ROWS, WIDTHS, WIDTHS, st.booleans(), st.floats(0, 1))
def test_actor_critic_gradients(
    kind, critic, seed, network, sizes, inputs, actions, has_masks, entropy_coef
):
    rng, shown = np.random.default_rng(seed), spaces_of(inputs, kind, min(actions, 17), has_masks)
    spec = NetworkSpec(**network, shared=critic == "shared")
    networks = ActorCritic(Blueprint(shown, spec), bool(critic), torch.Generator())
    flats = scrambled(networks.groups().values(), rng)
    kernels = [backend.make(A2CKernels, networks, Precision()) for backend in (EAGER, FUSED)]
    clipping = [backend.make(PPOKernels, networks, Precision()) for backend in (EAGER, FUSED)]

    def check(rows):
        seen, _ = observed(rng, shown, rows)
        taken = kernels[0].act(seen, networks.actor.head.noise(rng, rows))
        batch = PolicyBatch(seen, taken, normal(rng, rows), returns=None)
        assert_agree(flats, clipping, lambda k: k.log_probs(batch))
        assert_agree(flats, kernels, lambda k: k.gradients(batch, entropy_coef, 0.3))
        if critic:
            whole = batch._replace(returns=normal(rng, rows))
            assert_agree(flats, kernels, lambda k: k.gradients(whole, entropy_coef, 0.3))
            assert_agree(flats, kernels, lambda k: k.value_gradients(seen, whole.returns, 0.3))
            batch = whole
        old = clipping[0].log_probs(batch) + rng.choice(np.float32([-1, -0.1, 0, 0.1, 1]), rows)
        assert_agree(flats, clipping, lambda k: k.gradients(batch, old, 0.2, entropy_coef, 0.3))

    for rows in sizes:
        check(rows)


@pytest.mark.parametrize("kind", ["box", "choice"])
@pytest.mark.parametrize("log_std_shift", [0, slow(3), slow(-25)])
@settings(max_examples=42)
@given(SEEDS, NETWORKS, ROWS, WIDTHS, WIDTHS, st.booleans(), st.floats(0, 2))
def test_sac_gradients(kind, log_std_shift, seed, network, sizes, inputs, actions, masks, alpha):
    rng, shown = np.random.default_rng(seed), spaces_of(inputs, kind, min(actions, 17), masks)
    networks = SoftActorCritic(Blueprint(shown, NetworkSpec(**network)), torch.Generator())
    flats = scrambled([networks.actor, networks.critics, networks.targets], rng)
    networks.actor.head.linear.bias.data[-1] += log_std_shift  # Into the clamp, at either end.
    kernels = [backend.make(SacKernels, networks, Precision()) for backend in (EAGER, FUSED)]

    def check(rows):
        (seen, taken), (following, _) = (observed(rng, shown, rows) for _ in range(2))
        noise = networks.actor.head.noise(rng, rows)
        discounts = rng.choice(np.float32([0, 0.9, 0.81]), rows)
        batch = ReplayBatch(seen, taken, normal(rng, rows), following, discounts)
        assert_agree(flats, kernels, lambda k: k.act(seen, noise))
        assert_agree(flats, kernels, lambda k: k.critic_gradients(batch, alpha, noise))
        assert_agree(flats, kernels, lambda k: k.actor_gradients(batch, alpha, noise))

    for rows in sizes:
        check(rows)


# A large epsilon keeps an optimiser from blowing rounding in a zero gradient up to a full step.
SHARED_OPTIONS = {
    "optimizer": st.sampled_from(["adam", "rmsprop", "rmsprop_tf"]).map(
        lambda name: {"name": name, "eps": 1e-2}
    ),
    "learning_rate": st.sampled_from([1e-2, {"start": 1e-2, "end": 0}]),
    "critic_learning_rate": st.sampled_from([None, 3e-2]),
    "max_grad_norm": st.sampled_from([None, 0.1]),
}
ENV_OPTIONS = st.fixed_dictionaries(
    {
        "num_envs": st.integers(1, 3),
        "normalize_observations": st.booleans(),
        "normalize_rewards": st.booleans(),
        "clip_rewards": st.booleans(),
        "max_episode_steps": st.sampled_from([5, 100]),
    }
)


def assert_same_training(folder, spec):
    runs = {}
    for backend in ("eager", "fused"):
        run = Run(spec | {"resources": {"backend": backend}}, folder=folder / backend)
        assert run.trainer.backend == backend
        runs[backend] = saved_agent(folder / backend), run.repeatable_curves
    torch.testing.assert_close(runs["fused"], runs["eager"], rtol=2e-3, atol=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "critic", [{"use_critic": False}, {"gae_lambda": 0.8}, {"critic_batch_size": 4}, {}]
)
@settings(max_examples=15)
@given(
    st.fixed_dictionaries(
        {
            **SHARED_OPTIONS,
            "rollout_steps": st.integers(1, 6),
            "entropy_coef": st.sampled_from([0, {"start": 0.1, "end": 0}]),
            "normalize_advantage": st.booleans(),
            "normalize_returns": st.booleans(),
        }
    ),
    ENV_OPTIONS,
    st.sampled_from(["CartPole-v1", "Pendulum-v1"]),
    st.booleans(),
)
def test_a2c_updates_with_every_option(tmp_path, critic, options, env, env_id, shared):
    network = {"shared": shared and critic.get("use_critic", True)}
    algorithm = {"name": "a2c", **options, **critic}
    assert_same_training(
        tmp_path, quick(algorithm, {"id": env_id, **env}, network=network, total_steps=30)
    )


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.fixed_dictionaries(
        {
            **SHARED_OPTIONS,
            "alpha": st.sampled_from(["auto", 0.2]),
            "n_step": st.integers(1, 3),
            "train_every": st.integers(1, 2),
            "gradient_steps": st.integers(1, 2),
        }
    ),
    ENV_OPTIONS,
)
def test_sac_updates_with_every_option(tmp_path, options, env):
    algorithm = {"name": "sac", "batch_size": 8, "learning_starts": 10, **options}
    assert_same_training(tmp_path, quick(algorithm, {"id": "Pendulum-v1", **env}, total_steps=18))


STEADY = {"optimizer": {"name": "adam", "eps": 1e-2}, "learning_rate": 0.03}
PPO = {"name": "ppo", "rollout_steps": 7, "batch_size": 8, "entropy_coef": 0.1, **STEADY}
LEARNERS = {
    "a2c": {"name": "a2c", "rollout_steps": 4, "critic_batch_size": 5, **STEADY},
    "ppo": PPO,
    "sac": {"name": "sac", "batch_size": 9, "learning_starts": 30, "n_step": 2, **STEADY},
}
PROBLEMS = {
    "masks": {"entry_point": "feature_envs:Doors"},
    "choices": {"entry_point": "feature_envs:Doors", "kwargs": {"choices": 2}},
    "agents": {"entry_point": "feature_envs:Relay", "kwargs": {"late": True, "absent": 1}},
    "states": {"id": "FrozenLake-v1"},
    "dictionary": {"entry_point": "feature_envs:Doors", "kwargs": {"source": "observation"}},
}


@pytest.mark.parametrize(("env_id", "shared"), [("CartPole-v1", True), ("Pendulum-v1", False)])
@pytest.mark.parametrize("options", [{}, {"target_kl": 0.002}, {"normalize_advantage": False}])
def test_ppo_updates(tmp_path, env_id, shared, options):
    env, network = {"id": env_id, "num_envs": 3, "max_episode_steps": 5}, {"shared": shared}
    assert_same_training(tmp_path, quick(PPO | options, env, network=network, total_steps=60))


def test_an_epoch_that_is_too_long_for_one_call_is_the_same_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr("rlyard_core.accelerators.fused.on_policy._WORK_PER_CALL", 4000)
    env = {"id": "Pendulum-v1", "num_envs": 5}
    assert_same_training(tmp_path, quick(PPO, env, total_steps=70))


def test_more_rows_than_a_network_takes_at_once_train_alike(tmp_path):
    env = {"entry_point": "feature_envs:Doors", "num_envs": 260, "max_episode_steps": 1}
    algorithm = PPO | {"rollout_steps": 2, "batch_size": 300, "epochs": 1}
    assert_same_training(tmp_path, quick(algorithm, env, total_steps=520))


@pytest.mark.parametrize(
    ("name", "problem"),
    [(n, p) for n in LEARNERS for p in PROBLEMS if (n, p) != ("sac", "choices")],
)
def test_what_real_problems_bring_trains_alike(tmp_path, name, problem):
    env = PROBLEMS[problem] | {"num_envs": 2, "normalize_observations": True}
    spec = quick(LEARNERS[name], env, network={"layer_norm": True}, total_steps=48)
    assert_same_training(tmp_path, spec)


@pytest.mark.slow
def test_a3c_updates_with_one_actor(tmp_path):
    algorithm = {"name": "a3c", "actors": 1, "optimizer": "rmsprop_tf", "entropy_coef": 0.1}
    assert_same_training(tmp_path, quick(algorithm, "CartPole-v1", total_steps=200))


@pytest.mark.parametrize("options", [{}, {"critic_batch_size": 5}])
def test_reusing_a_cnns_acting_pass_changes_nothing(tmp_path, options):
    env = {"entry_point": "feature_envs:Lamp", "kwargs": {"length": 9}, "max_episode_steps": 3}
    # Its steps follow the gradient's size. Adam's would magnify rounding in gradients near zero.
    algorithm = {"name": "a2c", "optimizer": "rmsprop_tf", "learning_rate": 0.1, **options}
    spec = quick(algorithm, env | {"num_envs": 2}, total_steps=40)
    for backend in ("eager", "auto"):
        resources = {"backend": backend, "device": "cpu"}
        run = Run(spec | {"resources": resources}, folder=tmp_path / backend)
        is_reused = isinstance(run.trainer._learner._kernels, FeatureReusingA2C)
        assert is_reused == (backend == "auto")
    torch.testing.assert_close(saved_agent(tmp_path / "auto"), saved_agent(tmp_path / "eager"))


def test_features_from_acting_stand_in_for_no_other_rows_and_no_later_weights():
    rng, shown = np.random.default_rng(0), Spaces(Box(0, 255, (6, 8, 3), np.uint8), Discrete(2))
    networks = ActorCritic(Blueprint(shown, NetworkSpec(shared=True)), True, torch.Generator())
    flats = scrambled(networks.groups().values(), rng, 0.05)
    kernels = A2CKernels(networks, Precision()), FeatureReusingA2C(networks, Precision())
    acted = PolicyBatch(shown.observations.random(rng, 6), np.arange(6) % 2, *normal(rng, 2, 6))

    def gradients_of(rows):
        batch = PolicyBatch(*(each[rows] for each in acted[:4]))
        assert_agree(flats, kernels, lambda k: k.gradients(batch, 0.1, 0.5))

    for rows in ([0, 1, 2, 3, 4, 5], [5, 4, 3, 2, 1, 0], [0, 1, 2, 4], [0]):
        for step in np.split(acted.observations, 2):
            kernels[1].act(step, networks.actor.head.noise(rng, 3))
        gradients_of(rows)
        flats[1].values.mul_(1.1)
        gradients_of(rows)  # A second epoch.


def test_pooled_batches_give_a_wide_layer_the_gradients_of_autograd():
    generator = torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 400), nn.ReLU(), nn.Linear(400, 300))
    batches = [torch.randn(rows, 3, generator=generator) for rows in (2, 5, 1)]
    plain = [network(batch) for batch in batches]
    with PooledLinears():
        pooled = [network(batch) for batch in batches]
    assert type(pooled[0].grad_fn) is not type(plain[0].grad_fn)

    def gradients(outputs):
        return torch.autograd.grad(torch.cat(outputs).square().sum(), list(network.parameters()))

    torch.testing.assert_close(gradients(pooled), gradients(plain), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("algorithm", ["a2c", "sac"])
@pytest.mark.parametrize("mkl", [False, True])
def test_layers_large_enough_for_other_routines_train_alike(tmp_path, monkeypatch, algorithm, mkl):
    monkeypatch.setattr("rlyard_core.machine.mkl_is_quickest", lambda: mkl)
    monkeypatch.setattr(blas, "mkl_sgemm_address", by_mkl := Mock(wraps=blas.mkl_sgemm_address))
    options = {
        "a2c": {"rollout_steps": 16, "optimizer": {"name": "rmsprop", "eps": 1e-2}},
        "sac": {"batch_size": 128, "learning_starts": 250, "optimizer": {"name": "adam", "eps": 1}},
    }
    env, network = (
        {"id": "Pendulum-v1", "num_envs": 8},
        {"hidden": [256, 256], "activation": "relu"},
    )
    spec = quick({"name": algorithm, **options[algorithm]}, env, network=network, total_steps=280)
    assert_same_training(tmp_path, spec)
    assert by_mkl.called == mkl


@settings(max_examples=60)
@given(SEEDS, NETWORKS, st.sampled_from([*ACTIONS]), st.booleans(), st.sampled_from([0, 3, -25]))
def test_a_finished_policy_acts_alike(seed, network, kind, is_special, log_std_shift):
    """A special one is squashed, or else has masks."""
    rng, shown = np.random.default_rng(seed), spaces_of(3, kind, 2, is_special)
    head = head_for(shown.actions, squashed=is_special, sde=False)
    actor = Blueprint(shown, NetworkSpec(**network)).actor(head)
    scrambled([actor], rng)
    actor.head.linear.bias.data[-1] += log_std_shift
    for rows in (1, 7):
        inputs = observed(rng, shown, rows)[0], actor.head.noise(rng, rows)
        expected = ForwardPasses(actor, Precision()).act(*inputs)
        found = FinishedActor(actor).act(*inputs, None)
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4, strict=True)


def test_fused_is_the_default_and_a_job_without_it_says_why(caplog):
    assert Run(quick("a2c", "Constant", total_steps=1)).trainer.backend == "fused"
    assert "back end" not in caplog.text
    spec = quick("a2c", "Constant", total_steps=1, network={"recurrent": "gru"})
    assert Run(spec).trainer.backend == "eager"
    assert "does not cover network.recurrent, so this job uses eager" in caplog.text


@pytest.mark.parametrize("discrete", [True, False])
def test_heads_agree_with_torch_distributions(discrete):
    rng = np.random.default_rng(0)
    networks = ActorCritic(
        Blueprint(spaces(3, 4, discrete), NetworkSpec(hidden=())), False, torch.Generator()
    )
    head = networks.actor.head
    scrambled([head], rng)
    features = torch.tensor(normal(rng, 1, 3)).expand(20_000, 3)
    outputs = head.linear(features)
    reference = (
        distributions.Categorical(logits=outputs)
        if discrete
        else distributions.Independent(distributions.Normal(outputs, head.log_std.exp()), 1)
    )
    actions = head.act(features, torch.tensor(head.noise(rng, 20_000)))
    log_probs, entropy = head.evaluate(features, actions)
    torch.testing.assert_close(log_probs, reference.log_prob(actions))
    torch.testing.assert_close(entropy, reference.entropy())
    assert -log_probs.mean().item() == pytest.approx(entropy[0].item(), abs=0.03)


def test_squashed_log_probability_agrees_with_torch_and_survives_saturation():
    rng = np.random.default_rng(0)
    head = SoftActorCritic(
        Blueprint(spaces(3, 2), NetworkSpec(hidden=())), torch.Generator()
    ).actor.head
    features, noise = torch.tensor(normal(rng, 50, 3)) / 2, torch.tensor(normal(rng, 50, 2)) / 2
    mean, log_std = head.linear(features).chunk(2, dim=-1)
    reference = distributions.TransformedDistribution(
        distributions.Normal(mean, log_std.exp()), distributions.TanhTransform()
    )
    actions, log_probs = head.sample(features, noise)
    torch.testing.assert_close(log_probs, reference.log_prob(actions).sum(-1), atol=1e-4, rtol=0)
    assert head.sample(features * 1000, noise)[1].isfinite().all()


@BACKENDS
def test_sac_target_has_gamma_entropy_and_the_lower_target_critic(backend):
    networks = SoftActorCritic(Blueprint(spaces(1, 1), NetworkSpec(hidden=())), torch.Generator())
    scrambled([networks.actor, networks.critics, networks.targets], np.random.default_rng(0), 0)
    for critic, value in zip([*networks.critics, *networks.targets], (1, 3, 20, 10), strict=True):
        critic.head.bias.data.fill_(value)
    zeros = np.zeros((1, 1), np.float32)
    batch = ReplayBatch(zeros, zeros, np.float32([2]), zeros, np.float32([0.9]))

    report = backend.make(SacKernels, networks, Precision()).critic_gradients(
        batch, alpha=0.5, noise=zeros
    )

    target = 2 + 0.9 * (10 + 0.5 * math.log(math.sqrt(2 * math.pi)))
    assert report.target_mean == pytest.approx(target)
    assert report.loss == pytest.approx(((1 - target) ** 2 + (3 - target) ** 2) / 2)


@BACKENDS
def test_losses_are_means_so_repeating_a_batch_changes_nothing(backend):
    rng = np.random.default_rng(0)
    a2c = ActorCritic(Blueprint(spaces(3, 2), NetworkSpec()), True, torch.Generator())
    sac = SoftActorCritic(Blueprint(spaces(3, 2), NetworkSpec()), torch.Generator())
    flats = scrambled([*a2c.groups().values(), sac.actor, sac.critics, sac.targets], rng, 0.1)
    once = normal(rng, 4, 3), normal(rng, 4, 2), normal(rng, 4)
    thrice = [np.concatenate([each] * 3) for each in once]

    def losses(batch):
        seen, actions, numbers = batch
        replayed = ReplayBatch(seen, actions, numbers, seen, numbers)
        return [
            *backend.make(A2CKernels, a2c, Precision())
            .gradients(PolicyBatch(seen, actions, numbers, numbers), 0.1, 0.5)
            .values(),
            *backend.make(SacKernels, sac, Precision()).critic_gradients(replayed, 0.2, actions),
            *backend.make(SacKernels, sac, Precision()).actor_gradients(replayed, 0.2, actions),
        ]

    assert_agree(flats, [once, thrice], losses)
