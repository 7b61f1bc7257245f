"""The two steps that every eager loss shares."""

from typing import Any

import torch
from torch import Tensor, nn

from rlyard_core.arrays import Array
from rlyard_core.networks.actors import Actor


@torch.no_grad()
def act(actor: Actor[Any], observations: Array, noise: Array) -> Array:
    actions: Tensor = actor(torch.tensor(observations), torch.tensor(noise))
    return actions.numpy()


def differentiate(loss: Tensor, *modules: nn.Module) -> None:
    """Overwrite the modules' gradients where they lie."""
    parameters = list(nn.ModuleList(modules).parameters())
    for parameter, gradient in zip(parameters, torch.autograd.grad(loss, parameters), strict=True):
        assert parameter.grad is not None
        parameter.grad.copy_(gradient)
