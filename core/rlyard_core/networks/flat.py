"""A module's parameters as one vector."""

import torch
from torch import Tensor, nn

from rlyard_core.arrays import Array


def device_of(module: nn.Module) -> torch.device:
    return next((each.device for each in module.parameters()), torch.device("cpu"))


def live_view(tensor: Tensor) -> Array | Tensor:
    return tensor.numpy() if tensor.is_cpu else tensor


class FlatParameters:
    """Moves a module's parameters into `values`, and their gradients into `gradients`.

    The module keeps working, on views. One optimiser pass then covers all of its layers, and the
    fused back end reads and writes the very memory that autograd would.
    """

    def __init__(self, module: nn.Module) -> None:
        named = dict(module.named_parameters())
        self._buffers = {
            name: buffer for name, buffer in module.named_buffers() if name in module.state_dict()
        }
        self._shapes = {name: parameter.shape for name, parameter in named.items()}
        size = sum(shape.numel() for shape in self._shapes.values())
        self.values = torch.zeros(size, device=device_of(module))
        self.gradients = torch.zeros_like(self.values)
        values, gradients = self._views(self.values), self._views(self.gradients)
        for name, parameter in named.items():
            parameter.data = values[name].copy_(parameter.data)
            parameter.grad = gradients[name]

    def by_name(self, flat: Tensor) -> dict[str, Array | Tensor]:
        """Views of a vector laid out like `values`, so that files do not depend on the layout."""
        return {name: live_view(view) for name, view in self._views(flat).items()}

    def constants(self) -> dict[str, Array | Tensor]:
        """The module's buffers, such as a random projection that its weights depend on."""
        return {name: live_view(buffer) for name, buffer in self._buffers.items()}

    def _views(self, flat: Tensor) -> dict[str, Tensor]:
        parts = flat.split([shape.numel() for shape in self._shapes.values()])
        return {
            name: part.view(shape)
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }
