"""The private parts of torch that rlyard calls, since each one's public counterpart is slower.

tests/core/test_torch_internals.py fails when torch changes them.
"""

import torch
from torch import Tensor
from torch.nn.functional import linear

# The one-pass kernel behind `torch.optim.adam.adam(fused=True)`, whose bookkeeping makes the step
# of a small network take four times as long.
fused_adam = torch._fused_adam_

# ReLU's two directions, in place and in one pass over memory. Public operations take two.
add_relu = torch._add_relu_
threshold_backward = torch.ops.aten.threshold_backward.grad_input


def onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`linear` by oneDNN where there is one. On AMD processors MKL takes twice as long.

    The public way, `to_mkldnn()`, takes three times as long with the transposes of a backward pass.
    """
    if not torch.backends.mkldnn.is_available():
        return linear(inputs, weight, bias)
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return outputs
