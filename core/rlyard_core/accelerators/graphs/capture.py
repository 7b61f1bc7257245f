"""Capturing a function of arrays and numbers as a CUDA graph."""

import gc
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlyard_core.algorithms.backend import Recorder
from rlyard_core.errors import headline, is_out_of_memory

log = logging.getLogger(__name__)

_ALIGNMENT = 256
_WARM_UPS = 3

# cuDNN may sum in another order, and Adam makes a full step of the rounding in a zero gradient.
_OUTPUT_TOLERANCE, _STEP_TOLERANCE = 1e-3, 0.05


class GraphRecorder(Recorder):
    def record(
        self,
        function: Callable[..., Any],
        example: Callable[[], tuple[Any, ...]],
        changed: Sequence[Tensor] = (),
    ) -> Callable[..., Any]:
        graph = Graph(function, example(), torch.device(self.device))
        if not self.has_failed and (reason := graph.capture(changed)):
            log.warning("Falling back to the eager back end: %s", reason)
            self.has_failed = True
        return graph


class Graph:
    """Arguments go to the device in one transfer from pinned memory, and results come back in one.

    Numbers are arguments too, so that schedules still move after the capture.
    """

    def __init__(
        self, function: Callable[..., Any], example: tuple[Any, ...], device: torch.device
    ) -> None:
        self._function, self._device = function, device
        likes = [torch.from_numpy(_as_array(leaf)) for leaf in _leaves(example)]
        sizes = [-(-like.nbytes // _ALIGNMENT) * _ALIGNMENT for like in likes]
        self._host = torch.zeros(sum(sizes), dtype=torch.uint8, pin_memory=device.type == "cuda")
        self._staged = torch.zeros_like(self._host, device=device, pin_memory=False)

        def views(buffer: Tensor) -> list[Tensor]:
            pieces = zip(buffer.split(sizes), likes, strict=True)
            return [
                piece[: like.nbytes].view(like.dtype).view(like.shape) for piece, like in pieces
            ]

        self._slots = [view.numpy() for view in views(self._host)]
        self._arguments = _nested_like(example, iter(views(self._staged)))
        self._names: list[str] | None = None
        self._launch = self.run
        self._send(example)

    def __call__(self, *arguments: Any) -> Any:
        self._send(arguments)
        result = self._launch().to("cpu", copy=True)  # This waits, so the next transfer is safe.
        return (
            result.numpy()
            if self._names is None
            else dict(zip(self._names, result.tolist(), strict=True))
        )

    def run(self) -> Tensor:
        """What gets captured. Nothing in it may wait for the device, or read the host's memory."""
        result = self._function(*self._arguments)
        if isinstance(result, Tensor):
            return result
        self._names = list(result)
        return torch.stack(
            [
                v if isinstance(v, Tensor) else torch.full((), v, device=self._device)
                for v in result.values()
            ]
        )

    def capture(self, changed: Sequence[Tensor]) -> str | None:
        """Replay from now on if that equals an eager run, and otherwise say why not."""
        before = [each.clone() for each in changed]

        def undo() -> None:
            for live, saved in zip(changed, before, strict=True):
                live.copy_(saved)

        def effect_of(launch: Callable[[], Tensor]) -> list[Tensor]:
            undo()
            output = launch().float().clone()
            return [output, *(live - saved for live, saved in zip(changed, before, strict=True))]

        expected = effect_of(self.run)
        try:
            replay = record_on_gpu(self.run)
            found = effect_of(replay)
        except Exception as error:
            cause = error.__context__ or error  # Ending a spoiled capture raises a vaguer error.
            if is_out_of_memory(cause):
                raise cause from None
            return f"the capture failed with {headline(cause)}"
        finally:
            undo()
        tolerances = [_OUTPUT_TOLERANCE, *[_STEP_TOLERANCE] * len(changed)]
        for wanted, got, tolerance in zip(expected, found, tolerances, strict=True):
            if not (got - wanted).norm() <= tolerance * wanted.norm():
                return "a replayed graph differs from an eager run"
        self._launch = replay
        return None

    def _send(self, arguments: tuple[Any, ...]) -> None:
        for slot, value in zip(self._slots, _leaves(arguments), strict=True):
            slot[...] = value
        self._staged.copy_(self._host, non_blocking=True)


def record_on_gpu(run: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Libraries set themselves up at their first calls, so those come before, on a side stream."""
    gc.collect()  # An old graph that is freed later takes its stream's cuBLAS workspace with it.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UPS):
            run()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    # `graph` alone would leave its stream current after a spoiled capture.
    with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream):
        output = run()

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay


def _leaves(tree: Any) -> Iterator[Any]:
    """The arrays and numbers in nested tuples and dicts."""
    if isinstance(tree, tuple | dict):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _leaves(branch)
    elif tree is not None:
        yield tree


def _nested_like(tree: Any, leaves: Iterator[Tensor]) -> Any:
    if isinstance(tree, dict):
        return {key: _nested_like(branch, leaves) for key, branch in tree.items()}
    if isinstance(tree, tuple):
        make = getattr(tree, "_make", tuple)  # A named tuple stays one.
        return make([_nested_like(branch, leaves) for branch in tree])
    return None if tree is None else next(leaves)


def _as_array(leaf: Any) -> Any:
    return np.array(leaf) if isinstance(leaf, np.ndarray) else np.array(leaf, np.float32)
