"""Trees of arrays as safetensors files, with a versioned JSON manifest and no pickle.

The manifest is the file's `rlyard` metadata entry: `{format, version, content}`. In `content`, each
array is replaced by `{"$tensor": NAME}`, and each part by `{"$part": FILE}`.
"""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from torch import Tensor

from rlyard_core.arrays import Array, State
from rlyard_core.errors import FormatError
from rlyard_schemas.checkpoints import POLICY_FILE, STATE_FILE, is_replay

_MANIFEST = "rlyard"
_TENSOR = "$tensor"
_PART = "$part"

# What is often taken for a policy file: how it begins, what it is, and what to do.
_NO_PICKLES = "rlyard reads only policies that it trained, and never a pickle."
_LOOKALIKES = (
    (
        rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]",  # ir_version, then another field's tag.
        "an ONNX model",
        "Run it with onnxruntime, or download the policy in the safetensors format.",
    ),
    (rb"PK\x03\x04", "a zip archive, as Stable-Baselines3 and torch.save write", _NO_PICKLES),
    (rb"\x80[\x02-\x05]", "a Python pickle", _NO_PICKLES),
)


@dataclass(frozen=True)
class Part:
    """A branch that never changes. It has a file of its own, which later checkpoints share."""

    name: str
    content: Callable[[], State]


@dataclass(frozen=True)
class FileFormat:
    name: str
    version: int
    upgrade: Callable[[State], None] = lambda content: None  # From any older version.

    def write(self, path: Path, content: State, stored: Collection[str] = ()) -> list[str]:
        """Write a file, and beside it the parts that are not `stored`. Returns all parts' names."""
        tensors: dict[str, Array] = {}
        parts: list[Part] = []
        manifest = {
            "format": self.name,
            "version": self.version,
            "content": _extract(content, "", tensors, parts),
        }
        for part in parts:
            if part.name not in stored:
                PART.write(path.with_name(part.name), part.content())
        save_file(tensors, path, metadata={_MANIFEST: json.dumps(manifest)})
        return [part.name for part in parts]

    def read(self, path: Path) -> State:
        def revive(node: State) -> Any:
            if _PART in node:
                return Part(node[_PART], partial(PART.read, path.with_name(node[_PART])))
            return file.get_tensor(node[_TENSOR]) if _TENSOR in node else node

        with path.open("rb") as raw:  # Python says better than safetensors why it cannot be read.
            start = raw.read(9)
        try:
            with safe_open(path, framework="numpy") as file:
                manifest = json.loads((file.metadata() or {})[_MANIFEST], object_hook=revive)
            name, version, content = manifest["format"], manifest["version"], manifest["content"]
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise FormatError(f"{path} {self._why_unreadable(start)}") from error
        if name != self.name:
            advice = f" Use its checkpoint's {POLICY_FILE}." if self is POLICY else ""
            raise FormatError(f"{path} is an {name} file, not an {self.name} file.{advice}")
        if version > self.version:
            raise FormatError(
                f"{path} has format version {version}, and this rlyard reads up to "
                f"{self.version}. Upgrade rlyard."
            )
        if version < self.version:
            self.upgrade(content)
        return dict(content)

    def _why_unreadable(self, start: bytes) -> str:
        is_safetensors = start[7:] == b"\0{"  # The eight bytes of its header's length, then JSON.
        for pattern, kind, advice in _LOOKALIKES:
            if re.match(pattern, start) and not is_safetensors:
                return f"is {kind}, not an {self.name} file. {advice}"
        return f"is damaged, or is not an {self.name} file."


def _upgrade_state(state: State) -> None:
    """Before version 3, scores were only means.

    A normaliser's columns had one count, and 1e-8 was added to their variances at each use.
    """
    means = {name: state[f"{name}_return"] for name in ("best", "last")}
    state["scores"] = {name: [] if mean is None else [mean] for name, mean in means.items()}
    for moments in state["learner"]["agent"]["normalizers"].values():
        moments["count"] = np.resize(moments["count"], len(moments["mean"]))
        moments["variance"] = moments["variance"] + 1e-8


POLICY = FileFormat("rlyard.policy", version=3)
TRAINING_STATE = FileFormat("rlyard.training_state", version=3, upgrade=_upgrade_state)
PART = FileFormat("rlyard.training_part", version=2)


def parts_in(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir() if is_replay(path.name)}


def write_state(folder: Path, state: State, stored: Collection[str]) -> list[str]:
    """Write a run's state, and remove the parts of an earlier one that it no longer needs."""
    parts = TRAINING_STATE.write(folder / STATE_FILE, state, stored)
    for outdated in parts_in(folder) - set(parts):
        (folder / outdated).unlink()
    return parts


def _extract(node: Any, name: str, tensors: dict[str, Array], parts: list[Part]) -> Any:
    prefix = f"{name}/" if name else ""
    match node:
        case np.ndarray() | Tensor():
            tensors[name] = np.asarray(node.cpu() if isinstance(node, Tensor) else node, order="C")
            return {_TENSOR: name}
        case Part():
            parts.append(node)
            return {_PART: node.name}
        case dict():
            return {k: _extract(v, f"{prefix}{k}", tensors, parts) for k, v in node.items()}
        case list() | tuple():
            return [_extract(v, f"{prefix}{i}", tensors, parts) for i, v in enumerate(node)]
    return node
