"""A policy as one ONNX file, from raw observations to actions that the environment accepts."""

import json
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Tuple
from torch import Tensor, nn

from rlyard_core.arrays import Array, State
from rlyard_core.errors import ExportError, headline
from rlyard_core.networks.actors import Actor
from rlyard_core.networks.encoders import ObservationBatch
from rlyard_core.networks.memory import RecurrentInput
from rlyard_core.policies.normalization import Standardizer, standardized_tensor
from rlyard_core.spaces import MaskSource, Spaces
from rlyard_core.spaces.parts import Measures, Part, choices_of
from rlyard_core.spaces.tree import Leaf, Space, assemble

_FORMAT = {"format": "rlyard.onnx", "version": 1}
_TRACED_ROWS, _CHECKED_ROWS = 3, 100

# The two runtimes round differently, which can tip a near tie between two options.
_MOST_DISAGREEMENT = 0.02
_MOST_ROUNDING = 0.25  # Of an input, in deviations.


class _Graph(nn.Module):
    def __init__(
        self, actor: Actor, spaces: Spaces, standardizer: Standardizer | None, deterministic: bool
    ) -> None:
        super().__init__()
        self.actor, self._spaces, self._standardizer = actor, spaces, standardizer
        is_told = spaces.masks not in (None, MaskSource.OBSERVATION)
        shown = spaces.masks and spaces.observations.mask_part
        self.mask_input = "action_masks" if is_told else shown.leaf.name if shown else None
        self.sizes = {
            "state_size": actor.reader.state_size,
            "mask_size": spaces.observations.mask_size if is_told else 0,
            "noise_size": 0 if deterministic else actor.head.noise_size,
        }

    def forward(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        spaces, codec, head = self._spaces, self._spaces.observations, self.actor.head
        values = [inputs[part.leaf.name] for part in codec.parts]
        vector, frames = codec.encode(values, torch)
        if self._standardizer:
            mean, scale = (torch.asarray(each[: codec.vector_size]) for each in self._standardizer)
            vector = standardized_tensor(vector, mean, scale, self._standardizer.limit)
        masks = inputs.get("action_masks")
        if spaces.masks == MaskSource.OBSERVATION and codec.mask_part:
            masks = (
                spaces.shown_masks(inputs[codec.mask_part.leaf.name])
                .reshape(-1, codec.mask_size)
                .float()
                > 0
            )
        noise = (
            head.noise_from_normal(inputs["noise"])
            if "noise" in inputs
            else torch.zeros(1, head.noise_size)
        )
        past = None
        if "state" in inputs:
            past = RecurrentInput(inputs["state"], inputs["episode_start"][None])
        actions, state = self.actor(ObservationBatch(vector, frames, masks), noise, past)
        return [*spaces.actions.decode_leaves(actions, torch), *([] if state is None else [state])]

    def examples(self, rows: int) -> dict[str, Array]:
        rng, codec = np.random.default_rng(rows), self._spaces.observations
        inputs = {part.leaf.name: self._example(part, rng, rows) for part in codec.parts}
        if size := self.sizes["state_size"]:
            inputs["state"] = rng.uniform(-1, 1, (rows, size)).astype(np.float32)
            inputs["episode_start"] = rng.random(rows) < 0.3
        if size := self.sizes["mask_size"]:
            inputs["action_masks"] = rng.random((rows, size)) < 0.7
        if size := self.sizes["noise_size"]:
            inputs["noise"] = rng.standard_normal((rows, size), np.float32)
        return inputs

    def _example(self, part: Part, rng: np.random.Generator, rows: int) -> Array:
        space, shape = part.leaf.space, (rows, part.size)
        values: Array
        if isinstance(part, Measures):
            drawn = rng.standard_normal(shape)
            if self._standardizer:
                mean, scale = (each[part.columns] for each in self._standardizer)
                origin = self._spaces.observations.origins[part.columns]
                drawn = origin + mean + drawn / np.where(scale > 0, scale, 1)
            values = np.clip(drawn, space.low.ravel(), space.high.ravel())
        elif isinstance(space, Box):
            values = rng.integers(0, int(space.high.max()) + 1, shape)
        else:
            starts, counts = choices_of(space)
            values = starts + rng.integers(counts, size=shape)
        return np.asarray(values, space.dtype).reshape(rows, *part.shape)


def export_onnx(
    actor: Actor, spaces: Spaces, standardizer: Standardizer | None, deterministic: bool
) -> bytes:
    spaces = _widened(spaces, standardizer) if standardizer else spaces
    graph = _Graph(actor, spaces, standardizer, deterministic).eval()
    outputs = [each.leaf.name for each in spaces.actions.outputs]
    outputs += ["next_state"] if actor.reader.state_size else []
    manifest = {
        **_FORMAT,
        "observation": _tree(
            spaces.observations.space, [p.leaf for p in spaces.observations.parts]
        ),
        "action": _tree(spaces.actions.space, [each.leaf for each in spaces.actions.outputs]),
        **graph.sizes,
        "choices": list(spaces.actions.choices),
        "mask_input": graph.mask_input,
    }
    try:
        model = _trace(graph, outputs)
        model.metadata_props.add(key="rlyard", value=json.dumps(manifest))
        content: bytes = model.SerializeToString()
        _compare(content, graph, outputs)
    except ExportError:
        raise
    except Exception as error:
        cause = error.__cause__ or error
        raise ExportError(
            f"The policy cannot be written as ONNX: {headline(cause)[:2000]}"
        ) from error
    return content


def _widened(spaces: Spaces, standardizer: Standardizer) -> Spaces:
    """Take float64 where the values varied too finely for the float32 that their space names."""
    codec = (spaces := deepcopy(spaces)).observations
    resolution = np.spacing(np.abs(codec.origins + standardizer.mean).astype(np.float32))
    is_too_fine = (
        standardizer.scale[: codec.measured] * resolution[: codec.measured] > _MOST_ROUNDING
    )
    for part in codec.parts:
        is_float32 = isinstance(part, Measures) and part.leaf.space.dtype == np.float32
        if is_float32 and is_too_fine[part.columns].any():
            part.leaf.space.dtype = np.dtype(np.float64)
    return spaces


def _trace(graph: _Graph, outputs: list[str]) -> Any:
    inputs = {name: torch.tensor(values) for name, values in graph.examples(_TRACED_ROWS).items()}
    with _quiet():
        program = torch.onnx.export(
            graph,
            kwargs={"inputs": inputs},
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes={"inputs": {name: {0: "batch"} for name in inputs}},
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model: Any = program.model_proto
    for part in (
        model.graph,
        *model.graph.node,
        *model.graph.input,
        *model.graph.output,
        *model.graph.value_info,
    ):
        del part.metadata_props[:]  # Stack traces, with this machine's paths.
    return model


def _compare(content: bytes, graph: _Graph, outputs: list[str]) -> None:
    """With other batch sizes than the traced one, so that a size that got fixed is caught."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    session.run(outputs, graph.examples(1))
    inputs = graph.examples(_CHECKED_ROWS)
    expected = graph({name: torch.tensor(values) for name, values in inputs.items()})
    for name, found, wanted in zip(outputs, session.run(outputs, inputs), expected, strict=True):
        truth = wanted.numpy().astype(np.float64)
        tolerance = 1e-4 + 2e-3 * np.abs(truth).max(axis=0) * wanted.is_floating_point()
        if (
            found.shape != truth.shape
            or (~(np.abs(found - truth) <= tolerance)).sum() > _MOST_DISAGREEMENT * truth.size
        ):
            raise ExportError(
                f"The ONNX file would give another {name} than torch does, so it was not written. "
                "A network's forward() must depend on its input and its weights alone."
            )


def _tree(space: Space, leaves: list[Leaf]) -> State:
    def node(space: Any, described: Any) -> State:
        if isinstance(space, Dict):
            return {
                "type": "Dict",
                "spaces": {str(k): node(v, described[k]) for k, v in space.items()},
            }
        if isinstance(space, Tuple):
            return {"type": "Tuple", "spaces": list(map(node, space, described))}
        return _tensor_of(described)

    return node(space, assemble(space, iter(leaves)))


def _tensor_of(leaf: Leaf) -> State:
    space = leaf.space
    kind = next(
        each.__name__ for each in type(space).__mro__ if each.__module__.startswith("gymnasium.")
    )
    described = {
        "type": kind,
        "name": leaf.name,
        "shape": list(space.shape),
        "dtype": space.dtype.name,
    }
    if isinstance(space, Box):
        return described
    starts, counts = (each.reshape(space.shape) for each in choices_of(space))
    return described | {"low": starts.tolist(), "high": (starts + counts - 1).tolist()}


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of optional packages and of its own deprecations."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
