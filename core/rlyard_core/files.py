"""Trees of arrays as safetensors files, with a versioned JSON manifest and no pickle.

The manifest is the file's `rlyard` metadata entry: `{format, version, content}`. In `content`, each
array is replaced by `{"$tensor": NAME}`.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from rlyard_core.arrays import Array, State
from rlyard_core.errors import FormatError

_MANIFEST = "rlyard"
_TENSOR = "$tensor"


@dataclass(frozen=True)
class FileFormat:
    name: str
    version: int

    def write(self, path: Path, content: State) -> None:
        tensors: dict[str, Array] = {}
        manifest = {
            "format": self.name,
            "version": self.version,
            "content": _extract(content, "", tensors),
        }
        save_file(tensors, path, metadata={_MANIFEST: json.dumps(manifest)})

    def read(self, path: Path) -> State:
        try:
            with safe_open(path, framework="numpy") as file:
                manifest = json.loads(
                    (file.metadata() or {})[_MANIFEST],
                    object_hook=lambda node: (
                        file.get_tensor(node[_TENSOR]) if _TENSOR in node else node
                    ),
                )
            name, version, content = manifest["format"], manifest["version"], manifest["content"]
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise FormatError(f"{path} is damaged, or is not an {self.name} file.") from error
        if name != self.name:
            raise FormatError(f"{path} is an {name} file, not an {self.name} file.")
        if version > self.version:
            raise FormatError(
                f"{path} has format version {version}, and this rlyard reads up to "
                f"{self.version}. Upgrade rlyard."
            )
        return dict(content)


POLICY = FileFormat("rlyard.policy", version=1)
TRAINING_STATE = FileFormat("rlyard.training_state", version=1)


def _extract(node: Any, name: str, tensors: dict[str, Array]) -> Any:
    if isinstance(node, np.ndarray):
        tensors[name] = np.asarray(node, order="C")
        return {_TENSOR: name}
    prefix = f"{name}/" if name else ""
    if isinstance(node, dict):
        return {key: _extract(value, f"{prefix}{key}", tensors) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_extract(value, f"{prefix}{index}", tensors) for index, value in enumerate(node)]
    return node
