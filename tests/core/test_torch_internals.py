"""What rlyard relies on in the private parts of its libraries."""

import re
from pathlib import Path

import gymnasium as gym
import pytest
import torch
from torch.nn.functional import linear

import rlyard_core
from rlyard_core.accelerators.torch_internals import mkl_sgemm_address, onednn_linear


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="torch has no MKL here")
def test_torch_exports_mkls_product():
    assert mkl_sgemm_address()


@pytest.mark.parametrize("bias", [None, torch.arange(5.0)])
def test_onednns_product_is_the_public_one_for_transposed_factors_too(bias):
    inputs, weight = torch.rand(2, 5, 5, generator=torch.manual_seed(0))
    for factors in [(inputs, weight), (inputs, weight.T), (inputs.T, weight.T)]:
        torch.testing.assert_close(onednn_linear(*factors, bias), linear(*factors, bias))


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
