"""Describing torch's modules to the kernels, which then work in those modules' own memory."""

import math
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn

from rlyard_core.accelerators.fused.blas import sgemm_address
from rlyard_core.accelerators.fused.kernels import layers
from rlyard_core.accelerators.fused.kernels.acting import Policy
from rlyard_core.accelerators.fused.kernels.distributions import Distribution
from rlyard_core.accelerators.fused.kernels.layers import Network, Stack
from rlyard_core.arrays import Array
from rlyard_core.networks.actors import Actor, Critic
from rlyard_core.networks.heads import GaussianHead, SquashedGaussianHead
from rlyard_core.networks.mlp import linears

NOTHING = np.zeros(0, np.float32)

_ACTIVATIONS = {"relu": layers.RELU, "tanh": layers.TANH}
_ALIGNMENT = 16  # Floats, as in torch's own memory.
_SMALL_LAYER = 8192  # Weights. Larger layers multiply by BLAS.
_ROWS_AT_ONCE = 256  # Where no gradient is kept, so that the layers' outputs stay in cache.


def space(*shape: int) -> Array:
    """Aligned float32 memory, whose pages cost nothing until they are written to."""
    return torch.empty(shape, dtype=torch.float32, device="cpu").numpy()


def network_of(module: Actor | Critic, batch_rows: int | None = None) -> Network:
    """With space to learn from that many rows, which must lie in `space`, or else only to predict.

    The module's parameters must be flat, and a body or a head must lie in one vector.
    """
    body = module.body
    head = module.head if isinstance(module, Critic) else module.head.linear
    hidden = [*zip(linears(body), body.norms, strict=True)]
    return Network(
        _stack_of(hidden, _ACTIVATIONS[body.activation], batch_rows),
        _stack_of([(head, nn.Identity())], layers.IDENTITY, batch_rows),
        (hidden[0][0] if hidden else head).in_features,
        head.out_features,
        batch_rows or _ROWS_AT_ONCE,
    )


def policy_of(actor: Actor, batch_rows: int | None = None) -> Policy:
    head, log_std, d_log_std = actor.head, NOTHING, NOTHING
    if isinstance(head, GaussianHead):
        log_std, d_log_std = head.log_std.detach().numpy(), _gradient(head.log_std).numpy()
    edges = np.array([0, *accumulate(head.choices)], np.int64)
    is_squashed = isinstance(head, SquashedGaussianHead)
    return Policy(
        network_of(actor, batch_rows),
        Distribution(head.continuous, edges, is_squashed, log_std, d_log_std),
        actor.reader.codec.number_count,
        head.noise_size,
    )


def action_rows(actions: Array) -> Array:
    """A kernel takes a lone index as a row of one."""
    return actions[:, None] if actions.ndim == 1 else actions


def _stack_of(
    parts: list[tuple[nn.Linear, nn.Module]], activation: int, batch_rows: int | None
) -> Stack:
    table = np.zeros(len(parts), layers.LAYER)
    for index, (linear, norm) in enumerate(parts):
        weight, bias = (each.storage_offset() for each in linear.parameters())
        gain, shift = [each.storage_offset() for each in norm.parameters()] or [layers.NO_NORM] * 2
        sgemm = sgemm_address((batch_rows or 0) * linear.weight.numel())
        is_small = linear.weight.numel() <= _SMALL_LAYER
        sizes = linear.in_features, linear.out_features
        table[index] = (*sizes, activation, weight, bias, gain, shift, is_small, sgemm)

    def space_for(widths: Array, rows: int) -> Array:
        return space(len(parts), math.ceil(rows * widths.max(initial=0) / _ALIGNMENT) * _ALIGNMENT)

    rows, first = batch_rows or _ROWS_AT_ONCE, parts[0][0].weight if parts else None
    return Stack(
        table,
        NOTHING if first is None else _whole_vector(first),
        NOTHING if first is None else _whole_vector(_gradient(first)),
        outputs=space_for(table["outputs"], rows),
        d_inputs=space_for(table["inputs"], batch_rows or 0),
        normalized=space_for((table["outputs"] + 1) * (table["gain"] != layers.NO_NORM), rows),
        transposed=space(_SMALL_LAYER),
    )


def _gradient(parameter: Tensor) -> Tensor:
    assert parameter.grad is not None, "flatten a module before giving it to a back end"
    return parameter.grad


def _whole_vector(view: Tensor) -> Array:
    return view.new_empty(0).set_(view.untyped_storage()).numpy()
