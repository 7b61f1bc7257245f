"""The first layers of a network: from an observation to one vector."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from itertools import repeat
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rlyard_core.errors import USER_FAULTS, TrainingError, headline, is_out_of_memory, reworded
from rlyard_core.spaces.observations import ObservationCodec
from rlyard_core.spaces.parts import ByteImage, Choices, FloatImage, Image, Part
from rlyard_core.spaces.tree import assemble
from rlyard_core.user_code import UserCode
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.spec.job import NetworkSpec

_NATURE_LAYERS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # Channels, kernel and stride.
_NATURE_SMALLEST_SIDE = 36
_MOST_CELLS = 144  # In the last feature map, which is flattened.
_PIXEL_DEVIATION = 0.25  # About that of a picture from 0 to 1, which the presets' rates suit.
_ON_A_GPU = (
    " It ran on the CPU, but not on the GPU. Keep its tensors as parameters or buffers, and make "
    "new ones on its input's device, or set resources.device to cpu."
)


class ObservationBatch(NamedTuple):
    """A batch of observations. A field is None if they have no such part.

    `frames` holds the images of bytes. Those of floats are at the start of `vector`.
    """

    vector: Tensor | None
    frames: Tensor | None
    masks: Tensor | None

    @classmethod
    def of(cls, rows: Tensor, codec: ObservationCodec) -> "ObservationBatch":
        count, size = codec.number_count, codec.vector_size
        numbers = rows[:, : 4 * count].view(torch.float32) if codec.byte_images else rows
        return cls(
            numbers[:, :size] if size else None,
            codec.frames(rows) if codec.byte_images else None,
            numbers[:, size:] > 0 if codec.mask_size else None,
        )

    def split(self, rows: int) -> list["ObservationBatch"]:
        pieces = [repeat(None) if each is None else each.split(rows) for each in self]
        return list(map(ObservationBatch, *pieces))

    def values(self, part: Part) -> Tensor:
        """A leaf in its own shape, with bytes still bytes. Choices stay one-hot."""
        source = self.frames if isinstance(part, ByteImage) else self.vector
        assert source is not None
        shape = (part.width,) if isinstance(part, Choices) else part.shape
        return source[..., part.columns].reshape(source.shape[0], *shape)


class Cnn(nn.Module):
    """The network of Mnih et al. (2015), or 3 x 3 kernels for images too small for it."""

    def __init__(self, image: Image) -> None:
        super().__init__()
        self._image = image
        is_large = min(image.sides) >= _NATURE_SMALLEST_SIDE
        planned = [(*each, 0) for each in _NATURE_LAYERS] if is_large else [(16, 3, 1, 1)]
        layers: list[nn.Module] = []
        channels, sides = image.channels, image.sides
        while planned or math.prod(sides) > _MOST_CELLS:
            outputs, kernel, stride, padding = (
                planned.pop(0) if planned else (min(2 * channels, 64), 3, 2, 1)
            )
            layers += [nn.Conv2d(channels, outputs, kernel, stride, padding), nn.ReLU(inplace=True)]
            channels = outputs
            sides = tuple((side + 2 * padding - kernel) // stride + 1 for side in sides)
        self.convolutions = nn.Sequential(*layers)
        self.output_size = 512 if is_large else 128
        self.linear = nn.Linear(channels * math.prod(sides), self.output_size)

    def forward(self, batch: ObservationBatch) -> Tensor:
        image, pixels = self._image, batch.values(self._image)
        rows, depth = pixels.shape[0], image.shape[-1] if image.channels_last else 1
        # Channels go last in memory, where convolutions are quickest, before bytes become floats.
        planes = pixels.reshape(rows, image.channels // depth, *image.sides, depth)
        joined = torch.cat(planes.unbind(1), dim=-1)
        maps = self.convolutions(self._scaled(joined).permute(0, 3, 1, 2))
        return torch.relu(self.linear(maps.permute(0, 2, 3, 1).flatten(1)))

    def _scaled(self, pixels: Tensor) -> Tensor:
        """From 0 to 1 within their bounds, or about as spread out if they were standardised."""
        image = self._image
        if isinstance(image, ByteImage):
            return pixels.float().div_(image.brightest)
        assert isinstance(image, FloatImage)
        if image.origin is None:
            return (pixels - image.darkest) / image.span
        return pixels * _PIXEL_DEVIATION


class ObservationEncoder(nn.Module):
    """The observation's vector, joined to what a CNN makes of each image."""

    def __init__(self, codec: ObservationCodec) -> None:
        super().__init__()
        cnns = [Cnn(image) for image in codec.images]
        self.cnns = nn.ModuleList(cnns)
        self._pixels, self._others = codec.float_pixels, codec.vector_size - codec.float_pixels
        self.output_size = self._others + sum(cnn.output_size for cnn in cnns)

    def forward(self, batch: ObservationBatch) -> Tensor:
        features = [cnn(batch) for cnn in self.cnns]
        if batch.vector is not None and self._others:
            features.append(batch.vector[:, self._pixels :] if self._pixels else batch.vector)
        return features[0] if len(features) == 1 else torch.cat(features, dim=-1)


class CustomEncoder(nn.Module):
    """The user's module. It stays in evaluation mode, so it acts, learns and exports alike."""

    def __init__(self, codec: ObservationCodec, spec: NetworkSpec, code: UserCode) -> None:
        super().__init__()
        self._codec, self._name = codec, spec.entry_point
        try:
            with code.in_folder():
                factory = code.encoder or code.load(spec.entry_point or "")
                self.module: Any = factory(deepcopy(codec.space), **deepcopy(spec.kwargs))
            if not isinstance(self.module, nn.Module):
                raise TypeError(f"it gave a {type(self.module).__name__}, not a torch.nn.Module")
            self.module.float().cpu().eval()
        except USER_FAULTS as error:
            if isinstance(error, ImportError) and not code.may_import:
                raise
            raise self._failure("Calling", "(observation_space, **kwargs)", error) from error
        has_rnn = any(isinstance(each, nn.RNNBase) for each in self.module.modules())
        self._running = _without_cudnn if has_rnn else nullcontext
        with torch.no_grad():
            blank = ObservationBatch.of(torch.tensor(codec.empty(2)), codec)
            self.output_size = self(blank).shape[1]

    def forward(self, batch: ObservationBatch) -> Tensor:
        values = [
            batch.values(part) / part.brightest
            if isinstance(part, ByteImage)
            else batch.values(part).clone()
            for part in self._codec.parts
        ]
        try:
            with self._running():
                features = self.module(assemble(self._codec.space, iter(values)))
            if not (
                isinstance(features, Tensor)
                and features.ndim == 2
                and features.shape[0] == values[0].shape[0]
            ):
                found = tuple(features.shape) if isinstance(features, Tensor) else type(features)
                raise ValueError(f"it must return a tensor of shape (batch, features), not {found}")
        except USER_FAULTS as error:
            if is_out_of_memory(error):
                raise
            failure = self._failure("Running", ".forward", error)
            raise reworded(failure, after="" if values[0].is_cpu else _ON_A_GPU) from error
        return features

    def _failure(self, doing: str, call: str, error: BaseException) -> TrainingError:
        message = f"{doing} {self._name}{call} failed with {headline(error)}"
        return TrainingError.of(FaultCode.BAD_NETWORK, message, traced=True)


@contextmanager
def _without_cudnn() -> Iterator[None]:
    """cuDNN's RNNs have no gradient in evaluation mode, and move weights out of a flat buffer."""
    was_enabled, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = was_enabled
