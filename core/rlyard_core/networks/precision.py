"""Mixed precision: the layers before a head may use 16 bits. Weights, heads and losses do not."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from rlyard_core.arrays import State

_DTYPES = {"fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16}
_FIRST_SCALE, _LARGEST_SCALE = 2.0**16, 2.0**24
_GROWTH_INTERVAL = 2000


class Precision:
    def __init__(self, name: str = "fp32", device: str = "cpu") -> None:
        self._dtype, self._device = _DTYPES[name], device
        self._scaling = np.array([_FIRST_SCALE, 0]) if name == "fp16" else None

    def lowered(self) -> AbstractContextManager[object]:
        if self._dtype is None:
            return nullcontext()
        return torch.autocast(self._device, self._dtype, cache_enabled=False)

    def differentiate(self, loss: Tensor, *modules: nn.Module) -> None:
        """Overwrite the modules' gradients where they lie."""
        trained = [each for each in nn.ModuleList(modules).parameters() if each.requires_grad]
        if self._scaling is None:
            gradients = torch.autograd.grad(loss, trained, materialize_grads=True)
        else:
            gradients = self._scaled_gradients(loss, trained)
        for parameter, gradient in zip(trained, gradients, strict=True):
            assert parameter.grad is not None
            parameter.grad.copy_(gradient)

    def arrays(self) -> State:
        return {} if self._scaling is None else {"scale_and_streak": self._scaling}

    def _scaled_gradients(self, loss: Tensor, trained: list[nn.Parameter]) -> tuple[Tensor, ...]:
        """Scaling the loss up keeps small gradients from vanishing in fp16.

        An overflow halves the scale and tries again, so no update is skipped.
        """
        assert self._scaling is not None
        scale, streak = self._scaling.tolist()
        while True:
            scaled = torch.autograd.grad(
                loss * scale, trained, retain_graph=True, materialize_grads=True
            )
            if (
                scale <= 2**-16
                or torch.stack([each.isfinite().all() for each in scaled]).all().item()
            ):
                break
            scale, streak = scale / 2, 0
        has_earned_more = streak + 1 >= _GROWTH_INTERVAL
        self._scaling[:] = (
            (min(2 * scale, _LARGEST_SCALE), 0) if has_earned_more else (scale, streak + 1)
        )
        return tuple(each / scale for each in scaled)
