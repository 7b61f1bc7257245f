"""SAC's twin critics, run as one batched product."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from rlyard_core.algorithms.sac.kernels import SacKernels
from rlyard_core.networks.actors import twins_of
from rlyard_core.networks.mlp import ACTIVATIONS, linears


class GraphSac(SacKernels):
    def _outputs(self, critics: nn.ModuleList, inputs: Tensor) -> Tensor:
        first, second = twins_of(critics)
        hidden = inputs.expand(2, -1, -1)
        with self._precision.lowered():
            layers = zip(
                linears(first.body),
                linears(second.body),
                first.body.norms,
                second.body.norms,
                strict=True,
            )
            for *pair, one, other in layers:
                hidden = _both(pair, hidden)
                if isinstance(one, nn.LayerNorm):
                    weights, biases = _stacked([one, other])
                    hidden = torch.addcmul(
                        biases, layer_norm(hidden, one.normalized_shape), weights[:, None]
                    )
                hidden = ACTIVATIONS[first.body.activation](hidden)
        return _both([first.head, second.head], hidden.float())


def _stacked(layers: Sequence[Any]) -> tuple[Tensor, Tensor]:
    return torch.stack([each.weight for each in layers]), torch.stack(
        [each.bias for each in layers]
    )[:, None]


def _both(layers: Sequence[Any], inputs: Tensor) -> Tensor:
    weights, biases = _stacked(layers)
    return torch.baddbmm(biases, inputs, weights.mT)
