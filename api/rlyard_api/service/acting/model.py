"""One exported policy, answering requests."""

import json
from typing import Any

import numpy as np
import onnxruntime

from rlyard_api.service.acting import trees
from rlyard_api.service.acting.footprint import rows_at_once
from rlyard_api.service.acting.messages import Answer
from rlyard_api.service.acting.trees import Location, Tensors, refuse
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.limits import MAX_OBSERVATIONS
from rlyard_schemas.records.serving import Observations

_VERSION = 1

Rows = list[tuple[Location, Any]]


class Model:
    """Any number of threads may call `act` at once."""

    def __init__(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # It would keep the memory of the largest batch.
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]
        self._about = json.loads(self._session.get_modelmeta().custom_metadata_map["rlyard"])
        if self._about["version"] > _VERSION:
            detail = (
                "A newer worker made this policy's ONNX file. Upgrade rlyard where the API runs."
            )
            raise RefusalError(RefusalCode.UNAVAILABLE, detail)
        self._rows_at_once = rows_at_once(content)

    def takes_slices(self, request: Observations) -> bool:
        is_one = trees.is_one(self._about["observation"], request.observations)
        return not is_one and len(request.observations) > self._rows_at_once

    def act(self, request: Observations, answer: Answer) -> None:
        """Write the actions and the next state, for a slice of the observations at a time."""
        is_one = trees.is_one(self._about["observation"], request.observations)
        count = None if is_one else len(request.observations)
        if count is not None and not 1 <= count <= MAX_OBSERVATIONS:
            raise refuse(("observations",), f"must hold 1 to {MAX_OBSERVATIONS:,}, not {count:,}")
        feed = trees.to_tensors(self._about["observation"], _rows(request, "observations", count))
        feed |= self._memory(request, count) | self._masks(request, count)
        for first in range(0, count or 1, self._rows_at_once):
            rows = range(count or 1)[first : first + self._rows_at_once]
            part = {name: tensor[rows.start : rows.stop].copy() for name, tensor in feed.items()}
            self._check_masks(part, rows, is_one)
            answer.add(*self._run(part | self._noise(len(rows)), len(rows)), is_one=is_one)

    def _run(self, feed: Tensors, count: int) -> tuple[list[Any], list[Any] | None]:
        results = self._session.run(None, {name: feed[name] for name in self._inputs})
        if not all(np.isfinite(each).all() for each in results):
            raise refuse(("observations",), "are so large that the policy's arithmetic overflows")
        outputs = dict(zip(self._outputs, results, strict=True))
        actions = [trees.to_json(self._about["action"], outputs, row) for row in range(count)]
        return actions, outputs["next_state"].tolist() if self._about["state_size"] else None

    def _memory(self, request: Observations, count: int | None) -> Tensors:
        """A policy without memory ignores these, as `predict` does."""
        if not (size := self._about["state_size"]):
            return {}
        match request.state:
            case [list() as row] if count is None:  # As `predict` gives it for one observation.
                request = request.model_copy(update={"state": row})
        state = _column(request, "state", count, [size], "float32", default=0)
        return state | _column(request, "episode_start", count, [], "bool", default=False)

    def _masks(self, request: Observations, count: int | None) -> Tensors:
        if size := self._about["mask_size"]:
            return _column(request, "action_masks", count, [size], "bool", default=True)
        if request.action_masks is None:
            return {}
        if self._about.get("mask_input"):
            raise refuse(
                ("action_masks",), "must be left out: the observation's action_mask holds them"
            )
        raise refuse(("action_masks",), "cannot apply: this policy was trained without")

    def _check_masks(self, feed: Tensors, rows: range, is_one: bool) -> None:
        """The graph would answer a choice that allows nothing with an illegal action."""
        if not (name := self._about.get("mask_input")):
            return
        choices = self._about["choices"]
        flags = feed[name].reshape(len(rows), -1)[:, -sum(choices) :] != 0  # Of the latest frame.
        allowed = np.logical_or.reduceat(flags, np.cumsum([0, *choices[:-1]]), axis=1)
        for row, choice in np.argwhere(~allowed).tolist():
            place = () if is_one else (rows[row],)
            at = (
                (name, *place)
                if name == "action_masks"
                else ("observations", *place, "action_mask")
            )
            which = f" of choice {choice}" if len(choices) > 1 else ""
            raise refuse(at, f"must allow at least one action{which}")

    def _noise(self, count: int) -> Tensors:
        if not (size := self._about["noise_size"]):
            return {}
        return {"noise": np.random.default_rng().standard_normal((count, size), np.float32)}


def _rows(request: Observations, field: str, count: int | None) -> Rows:
    """`count` is None for one observation alone."""
    value = getattr(request, field)
    if count is None:
        return [((field,), value)]
    if not isinstance(value, list) or len(value) != count:
        raise refuse((field,), f"must be a list with one item for each of {count:,} observations")
    return [((field, index), item) for index, item in enumerate(value)]


def _column(
    request: Observations,
    field: str,
    count: int | None,
    shape: list[int],
    dtype: str,
    default: float,
) -> Tensors:
    value = getattr(request, field)
    if value is None or (isinstance(value, bool) and not shape):  # One flag stands for all.
        filler = np.array(default if value is None else value, dtype)
        return {field: np.broadcast_to(filler, (count or 1, *shape))}
    leaf = {"type": "Box", "name": field, "shape": shape, "dtype": dtype}
    return trees.to_tensors(leaf, _rows(request, field, count))
