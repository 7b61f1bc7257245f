"""The private part of torch that rlyard calls, since its public counterpart is slower.

tests/core/test_torch_internals.py fails when torch changes it.
"""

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
