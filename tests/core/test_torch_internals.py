"""What rlyard relies on in the private parts of its libraries."""

import re
from pathlib import Path

import gymnasium as gym
import pytest
import torch
from torch.nn.functional import linear
from torch.optim.adam import adam

import rlyard_core
from rlyard_core.accelerators.torch_internals import (
    add_relu,
    fused_adam,
    onednn_linear,
    threshold_backward,
)


def test_the_fused_adam_kernel_is_the_public_step_less_its_counting():
    settings = {"lr": 0.1, "beta1": 0.5, "beta2": 0.9, "eps": 0.01, "weight_decay": 0.0}

    def stepped(step, count):
        vectors = [[each] for each in torch.rand(4, 9, generator=torch.manual_seed(0))]
        step(
            *vectors, [], [steps := torch.tensor(count)], amsgrad=False, maximize=False, **settings
        )
        return vectors, steps

    torch.testing.assert_close(stepped(fused_adam, 3.0), stepped(adam, 2.0))


@pytest.mark.parametrize("bias", [None, torch.arange(5.0)])
def test_onednns_product_is_the_public_one_for_transposed_factors_too(bias):
    inputs, weight = torch.rand(2, 5, 5, generator=torch.manual_seed(0))
    for factors in [(inputs, weight), (inputs, weight.T), (inputs.T, weight.T)]:
        torch.testing.assert_close(onednn_linear(*factors, bias), linear(*factors, bias))


def test_relus_kernels_work_in_place_as_autograd_does():
    inputs, bias, d_outputs = torch.randn(3, 4, 5, generator=torch.manual_seed(0))
    expected = torch.relu(inputs.requires_grad_() + bias[0])
    expected.backward(d_outputs)
    add_relu(outputs := inputs.detach(), bias[0])
    threshold_backward(d_outputs, outputs, 0, grad_input=d_outputs)
    torch.testing.assert_close((outputs, d_outputs), (expected, inputs.grad))


def test_no_other_module_uses_a_private_part_of_torch():
    private = re.compile(r"\b(torch|distributed)(\.\w+)*(\.| import )_[a-zA-Z]|torch\.ops")
    sources = Path(rlyard_core.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if private.search(path.read_text())] == [
        "torch_internals.py"
    ]


def test_a_time_limit_counts_its_steps_where_a_checkpoint_looks_for_them():
    env = gym.make("Pendulum-v1", max_episode_steps=9)
    env.reset(seed=0)
    vars(env).update(_elapsed_steps=7)
    assert [env.step([0])[3] for _ in range(2)] == [False, True]
