"""The compiled kernels, with extreme values and with arrays that do not fit."""

import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from rlyard_core import Trainer, TrainingError
from rlyard_core.accelerators.choice import EAGER
from rlyard_core.accelerators.fused.acting import FinishedActor
from rlyard_core.accelerators.fused.backend import FUSED
from rlyard_core.accelerators.fused.compiler import bind
from rlyard_core.accelerators.fused.kernels.optimizers import gradient_norm
from rlyard_core.accelerators.fused.optimizer import NO_STEP
from rlyard_core.algorithms.on_policy.kernels import PolicyBatch
from rlyard_core.algorithms.on_policy.ppo import PPOKernels
from rlyard_core.algorithms.sac.kernels import SacKernels
from rlyard_core.algorithms.sac.replay.sampling import ReplayBatch
from rlyard_core.networks.actors import ActorCritic, Blueprint, SoftActorCritic
from rlyard_core.networks.flat import FlatParameters
from rlyard_core.networks.heads import GaussianHead
from rlyard_core.networks.precision import Precision
from rlyard_core.policies.snapshot import Snapshot
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.job import NetworkSpec
from training import Run, quick

BOX = Box(-1, 1, (2,))


def plan(actions, **network):
    return Blueprint(Spaces(Box(-9, 9, (3,)), actions), NetworkSpec(**{"hidden": [17]} | network))


def activated(activation, values):
    """Through a network whose two layers each multiply by 1."""
    line = Box(-1, 1, (1,))
    spec = NetworkSpec(hidden=[1], activation=activation)
    actor = Blueprint(Spaces(line, line), spec).actor(GaussianHead)
    for name, parameter in actor.named_parameters():
        parameter.data.fill_(name.endswith("weight"))
    column = np.float32(values)[:, None]
    return FinishedActor(actor).act(column, np.zeros_like(column), None)[:, 0]


def test_tanh_is_exact_to_float32_and_never_beyond_one():
    sizes = np.float32([*np.geomspace(1e-30, 3e38, 2000), *np.linspace(0, 10, 20_000), np.inf])
    values = np.concatenate([sizes, -sizes])
    found = activated("tanh", values)
    np.testing.assert_allclose(found, np.tanh(values.astype(float)), rtol=4e-7)
    assert np.abs(found).max() == np.abs(found[np.abs(values) > 9]).min() == 1


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_an_activation_lets_a_nan_through(activation):
    assert np.isnan(activated(activation, [np.nan] * 70)).all()


@pytest.mark.parametrize("actions", [BOX, Discrete(3), MultiDiscrete([2, 3])], ids=str)
@pytest.mark.parametrize("size", [1e-20, 1e4])
@pytest.mark.parametrize("network", [{}, {"activation": "relu", "layer_norm": True}], ids=str)
def test_extreme_inputs_give_the_gradients_of_autograd(actions, size, network):
    """Units saturate, logits lie far apart, and ratios reach past both ends of float32."""
    rng, blueprint = np.random.default_rng(0), plan(actions, **network)
    networks = ActorCritic(blueprint, True, torch.Generator().manual_seed(0))
    networks.actor.head.linear.weight.data *= 1000
    flats = [FlatParameters(each) for each in networks.groups().values()]
    seen = size * rng.standard_normal((9, 3), np.float32)
    targets = size * rng.standard_normal((2, 9), np.float32)
    batch = PolicyBatch(seen, blueprint.spaces.actions.uniform(rng, 9), *targets)
    old = PPOKernels(networks, Precision()).log_probs(batch) + np.float32([-200, 200, 0] * 3)
    outcomes = []
    for backend in (EAGER, FUSED):
        report = backend.make(PPOKernels, networks, Precision()).gradients(batch, old, 0.2, size, 1)
        outcomes.append([*map(np.float32, map(report.get, sorted(report)))])
        outcomes[-1] += [each.gradients.numpy().copy() for each in flats]
    for expected, found in zip(*outcomes, strict=True):
        assert np.isfinite(found).all()
        np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max() + 1e-30)


ALGORITHMS = {
    "a2c": {"name": "a2c"},
    "ppo": {"name": "ppo", "rollout_steps": 8, "batch_size": 8, "target_kl": 0.01},
    "sac": {"name": "sac", "batch_size": 8, "learning_starts": 4},
}


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
@pytest.mark.parametrize("group", ["actor", "critic"])
def test_a_nan_in_one_weight_fails_the_job_at_its_first_update(name, env, group):
    network = {"activation": "relu", "layer_norm": env == "CartPole-v1"}
    spec = quick(ALGORITHMS[name], {"id": env, "num_envs": 1}, network=network, total_steps=999)
    with Trainer(spec) as trainer:
        weights = trainer._learner.arrays()["optimizers"][group]["weights"]
        next(iter(weights.values()))[0, 0] = np.nan
        with pytest.raises(TrainingError, match="a loss or its gradient is"):
            trainer.train()
        assert trainer.step <= 8


def ppo_gradients(actions, /, **changes):
    networks = ActorCritic(plan(actions), True, torch.Generator())
    for each in networks.groups().values():
        FlatParameters(each)
    zeros = np.zeros(4, np.float32)
    batch = PolicyBatch(np.zeros((4, 3)), np.zeros((4, *actions.shape)), zeros, zeros)
    kernels = FUSED.make(PPOKernels, networks, Precision())
    return kernels.gradients(batch._replace(**changes), zeros, 0.2, 0.0, 0.5)


@pytest.mark.parametrize(
    "changes",
    [
        {"observations": np.zeros((4, 2))},
        {"observations": np.zeros((4, 4))},
        {"observations": np.zeros((5, 3))},
        {"observations": np.zeros(4)},
        {"actions": np.zeros((4, 3))},
        {"actions": np.zeros((3, 2))},
        {"advantages": np.zeros(3)},
        {"returns": np.zeros(3)},
    ],
)
def test_arrays_that_do_not_fit_are_refused(changes):
    assert ppo_gradients(BOX)
    with pytest.raises(ValueError, match=r"do not fit|needs 2 axes"):
        ppo_gradients(BOX, **changes)


@pytest.mark.parametrize("action", [-1, 3, 2**40, np.nan])
def test_an_option_that_does_not_exist_is_refused(action):
    taken = np.array([0, 2, action, 1])
    with pytest.raises(ValueError, match="an option that its space does not have"):
        ppo_gradients(Discrete(3), actions=taken)

    networks = SoftActorCritic(plan(Discrete(3)), torch.Generator())
    for each in (networks.actor, networks.critics, networks.targets):
        FlatParameters(each)
    seen, zeros = np.zeros((4, 3)), np.zeros(4)
    kernels = FUSED.make(SacKernels, networks, Precision())
    with pytest.raises(ValueError, match="an option that its space does not have"):
        kernels.critic_gradients(ReplayBatch(seen, taken, zeros, seen, zeros), 0.1, seen)


@pytest.mark.parametrize("gradients", [np.zeros(4), np.zeros(8, np.float32)[::2]])
def test_an_array_of_another_type_is_never_bound(gradients):
    with pytest.raises(TypeError, match="gradient_norm takes"):
        bind(gradient_norm, NO_STEP._replace(gradients=gradients))


def test_a_policy_whose_distribution_does_not_fit_its_actions_is_refused():
    with Trainer(quick("a2c", "Pendulum-v1")) as trainer:
        content = trainer._snapshot().content | {"distribution": "categorical"}
    del content["actor"]["head.log_std"]
    with pytest.raises(ValueError, match="a categorical distribution cannot act in Box"):
        Snapshot(content, UserCode())


def test_a_kernel_lets_other_threads_run():
    """Python is told never to switch threads by itself, so only the kernel can."""
    norm = bind(gradient_norm, NO_STEP._replace(gradients=np.ones(2**20, np.float32)))
    may_run, has_run, interval = threading.Event(), [], sys.getswitchinterval()
    other = threading.Thread(target=lambda: has_run.append(may_run.wait()))
    sys.setswitchinterval(1000)
    try:
        other.start()
        may_run.set()
        assert any(norm() and has_run for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_policy_serves_threads_and_its_copies_act_alike():
    policy = Run(quick("ppo", "Pendulum-v1", total_steps=1, network={"hidden": [64]})).policy
    batches = np.random.default_rng(0).standard_normal((200, 300, 3))
    expected = [policy.predict(each)[0] for each in batches]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal([each for each, _ in pool.map(policy.predict, batches)], expected)
    for copy in (deepcopy(policy), pickle.loads(pickle.dumps(policy))):
        assert np.array_equal(copy.predict(batches[0])[0], expected[0])
