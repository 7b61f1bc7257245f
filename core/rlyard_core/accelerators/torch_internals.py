"""The private parts of torch that rlyard calls, since each one's public counterpart is slower.

tests/core/test_torch_internals.py fails when torch changes them.
"""

import ctypes

import torch
from torch import Tensor
from torch.nn.functional import linear


def onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`linear` by oneDNN where there is one. On AMD processors MKL takes twice as long.

    The public way, `to_mkldnn()`, takes three times as long with the transposes of a backward pass.
    """
    if not torch.backends.mkldnn.is_available():
        return linear(inputs, weight, bias)
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return outputs


def mkl_sgemm_address() -> int | None:
    """For compiled code, which cannot call `torch.mm`. None if torch does not export it."""
    routine = getattr(ctypes.CDLL(torch._C.__file__), "sgemm_", None)
    return routine and ctypes.cast(routine, ctypes.c_void_p).value
