"""The steps that every eager loss shares."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from rlyard_core.arrays import Array
from rlyard_core.networks.actors import Actor
from rlyard_core.networks.flat import device_of


def tensor_maker(module: nn.Module) -> Callable[[Array], Tensor]:
    """Copies, even on the CPU: MKL's rounding depends on alignment, which NumPy does not fix."""
    return partial(torch.tensor, device=device_of(module))


@torch.no_grad()
def act(actor: Actor[Any], observations: Array, noise: Array) -> Array:
    to_tensor = tensor_maker(actor)
    actions: Tensor = actor(to_tensor(observations), to_tensor(noise))
    return actions.cpu().numpy()


def differentiate(loss: Tensor, *modules: nn.Module) -> None:
    """Overwrite the modules' gradients where they lie."""
    parameters = list(nn.ModuleList(modules).parameters())
    for parameter, gradient in zip(parameters, torch.autograd.grad(loss, parameters), strict=True):
        assert parameter.grad is not None
        parameter.grad.copy_(gradient)
