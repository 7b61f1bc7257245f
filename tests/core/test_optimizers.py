from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

from rlyard_core import TrainingError
from rlyard_core.accelerators.choice import EAGER
from rlyard_core.accelerators.fused.backend import FUSED
from rlyard_core.algorithms.optimizer import Optimizer, clip_gradients, on_the_host
from rlyard_schemas.spec.algorithms import AdamSpec, RmspropSpec

ADAM = AdamSpec(name="adam")

pytestmark = pytest.mark.parametrize("backend", [EAGER, FUSED], ids=lambda backend: backend.name)


def holding(*values):
    return nn.ParameterDict({"w": nn.Parameter(torch.tensor(values))})


@pytest.mark.parametrize(
    ("spec", "reference"),
    [
        (ADAM, lambda p: torch.optim.Adam(p, 0.01)),
        (
            AdamSpec(name="adam", eps=0.1, betas=(0.5, 0.9)),
            lambda p: torch.optim.Adam(p, 0.01, (0.5, 0.9), 0.1),
        ),
        (RmspropSpec(name="rmsprop"), lambda p: torch.optim.RMSprop(p, 0.01, 0.99, 1e-5)),
        (
            RmspropSpec(name="rmsprop", eps=0.1, alpha=0.8),
            lambda p: torch.optim.RMSprop(p, 0.01, 0.8, 0.1),
        ),
    ],
)
def test_equals_torch_with_clipping(backend, spec, reference):
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 2))
    theirs = deepcopy(ours)
    optimizers, expected = (
        [backend.make(Optimizer, spec, layer) for layer in ours],
        reference(theirs.parameters()),
    )
    for step in range(250):
        for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            other.grad = torch.randn_like(other) * (0.1 if step % 2 else 3)
            mine.grad.copy_(other.grad)
        norms = clip_gradients(optimizers, 1.0)
        assert np.hypot(*map(float, norms)) == pytest.approx(
            nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        )
        for optimizer in optimizers:
            optimizer.apply(optimizer.next_step(0.01))
        expected.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_rmsprop_tf_starts_at_one_with_epsilon_inside_the_root(backend):
    module = holding(0.0)
    optimizer = backend.make(Optimizer, RmspropSpec(name="rmsprop_tf", alpha=0.5, eps=4), module)
    module["w"].grad.fill_(3)
    optimizer.apply(optimizer.next_step(rate=2))
    assert module["w"].item() == pytest.approx(-2 * 3 / (0.5 * 1 + 0.5 * 9 + 4) ** 0.5)


@pytest.mark.parametrize(
    "spec",
    [AdamSpec(name="adam", betas=(0, 0)), RmspropSpec(name="rmsprop", alpha=0, eps=1e-8)],
    ids=["adam", "rmsprop"],
)
def test_with_no_decay_a_small_gradient_after_a_large_one_takes_the_same_step(backend, spec):
    optimizer = backend.make(Optimizer, spec, module := holding(0.0))
    for gradient in (1, 1e-4):
        module["w"].grad.fill_(gradient)
        optimizer.apply(optimizer.next_step(0.1))
    assert module["w"].item() == pytest.approx(-0.2, rel=1e-3)


def test_averages_never_become_subnormal(backend):
    module = holding(0.0)
    optimizer = backend.make(Optimizer, ADAM, module)
    module["w"].grad.fill_(1)
    for _ in range(1200):
        optimizer.apply(optimizer.next_step(0.1))
        module["w"].grad.zero_()
        mean = optimizer.arrays()["mean"]["w"][0]
        assert mean == 0 or mean >= np.finfo(np.float32).tiny


def test_a_gradient_that_is_not_finite_is_caught(backend):
    module = holding(1.0, 2.0)
    optimizer = backend.make(Optimizer, ADAM, module)
    module["w"].grad[1] = float("nan")
    with pytest.raises(TrainingError, match="diverged"):
        on_the_host({"norm": clip_gradients([optimizer], None)[0]})


def test_state_goes_by_name_and_not_by_order(backend):
    named = backend.make(Optimizer, ADAM, nn.Sequential(nn.Linear(3, 2))).arrays()["square"]
    assert {name: each.shape for name, each in named.items()} == {
        "0.weight": (2, 3),
        "0.bias": (2,),
    }
