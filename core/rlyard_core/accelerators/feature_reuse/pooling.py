"""Wide linear layers that see several small batches before one backward pass.

Autograd would make a gradient as large as the weights for each batch, and add them up. Here the
batches are pooled, and one product gives their sum.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

from rlyard_core.accelerators.torch_internals import onednn_linear

_WIDE = 100_000  # Weights.

Pool = list[tuple[Tensor, Tensor]]  # Each batch's inputs, and the gradient of its outputs.


class _Weights(Function):
    """Gives a token that every batch depends on, so its backward step comes after all of theirs."""

    @staticmethod
    def forward(context: Any, weight: Tensor, pool: Pool) -> Tensor:
        context.pool = pool
        return weight.new_zeros(())

    @staticmethod
    def backward(context: Any, *_: Tensor) -> tuple[Tensor, None]:
        inputs, d_outputs = map(torch.cat, zip(*context.pool, strict=True))
        context.pool.clear()
        return onednn_linear(d_outputs.T, inputs.T), None


class _Batch(Function):
    @staticmethod
    def forward(
        context: Any, inputs: Tensor, bias: Tensor, token: Tensor, weight: Tensor, pool: Pool
    ) -> Tensor:
        context.save_for_backward(inputs, weight)
        context.pool = pool
        return onednn_linear(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), [d_outputs] = context.saved_tensors, gradients
        context.pool.append((inputs, d_outputs))
        return (
            onednn_linear(d_outputs, weight.T),
            d_outputs.sum(0),
            weight.new_zeros(()),
            None,
            None,
        )


class PooledLinears(TorchFunctionMode):
    """Enter it for each batch. It is good for one update, in fp32 on the CPU."""

    def __init__(self) -> None:
        super().__init__()
        self._pools: dict[Tensor, tuple[Tensor, Pool]] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is not linear or len(args) != 3 or not _can_pool(*args):
            return func(*args, **(kwargs or {}))
        inputs, weight, bias = args
        if not torch.is_grad_enabled():
            return onednn_linear(inputs, weight, bias)
        if weight not in self._pools:
            pool: Pool = []
            self._pools[weight] = _Weights.apply(weight, pool), pool  # type: ignore[no-untyped-call]
        token, pool = self._pools[weight]
        return _Batch.apply(inputs, bias, token, weight.detach(), pool)  # type: ignore[no-untyped-call]


def _can_pool(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    is_plain = inputs.ndim == 2 and bias is not None and not torch.is_autocast_enabled("cpu")
    return is_plain and weight.is_cpu and weight.numel() >= _WIDE and inputs.dtype == torch.float32
