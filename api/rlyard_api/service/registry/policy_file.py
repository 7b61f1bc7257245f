"""What a policy file says of itself, read without torch. Anyone may have written the file."""

import json
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field
from safetensors import SafetensorError, safe_open

from rlyard_api.service.registry.spaces import describe_spaces, network_ends
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.limits import Limits
from rlyard_schemas.records.policies import PolicySpaces
from rlyard_schemas.spec import costs
from rlyard_schemas.spec.documents import read_document
from rlyard_schemas.spec.fields import Block, named
from rlyard_schemas.spec.job import EnvSpec, EvaluationSpec, Name, NetworkSpec
from rlyard_schemas.spec.validation import check_request

_FORMAT = "rlyard.policy"
_MOST_HEADER_BYTES = 4_000_000
_ONNX_START = b"\x08"  # The tag of a model's first field, `ir_version`.
_ADVICE = "Send a .safetensors file from `rlyard download` or `Policy.save`."
_OTHER_FORMATS = {
    "rlyard.training_state": "a checkpoint's training state",
    "rlyard.training_part": "a part of a replay buffer",
}


class NotAPolicyError(Exception):
    """Its text says what the file is instead, and what to do."""


class _Algorithm(Block):
    name: Name


class _Settings(Block):
    algorithm: Annotated[_Algorithm, BeforeValidator(named)]
    env: EnvSpec
    network: NetworkSpec
    evaluation: EvaluationSpec
    seed: int | None = Field(None, ge=0)


class Description(NamedTuple):
    settings: dict[str, Any]  # As the same blocks of a job's `resolved`.
    spaces: PolicySpaces
    hidden_weights: int  # As a job's are counted against the limit.
    all_weights: int  # With those that its spaces add to the first layer and the last.


def describe(path: Path) -> Description:
    """Raises NotAPolicyError."""
    _check_start(path)
    try:
        content = _content(path)
        given = json.dumps({name: content[name] for name in _Settings.model_fields})
        settings = check_request(read_document(given), _Settings)
        spaces = describe_spaces(content["spaces"], network := settings.network)
        inputs, outputs = network_ends(content["spaces"])
    except RefusalError as error:
        detail = f"is damaged, or comes from a newer rlyard: {error.detail}"
        raise NotAPolicyError(f"{detail.removesuffix('.')}.") from None
    except (SafetensorError, LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise NotAPolicyError(f"is damaged, or is not a policy file. {_ADVICE}") from None
    inputs = 0 if network.entry_point else inputs  # Its own encoder decides the width.
    last = network.hidden[-1] if network.hidden else max(inputs, 1)
    weights = costs.network_weights(network), costs.network_weights(network, inputs)
    spec = settings.model_dump(mode="json")
    return Description(spec, spaces, weights[0], weights[1] + last * outputs)


def check_network(description: Description, size: int, limits: Limits) -> None:
    """A worker builds the network before it reads a weight, so a small file could ask for any."""
    most = limits.max_network_weights
    if (weights := description.hidden_weights) > most:
        limit = f"the limit is {most:,} (RLYARD_MAX_NETWORK_WEIGHTS)"
        raise NotAPolicyError(f"has a network of {weights:,} weights, and {limit}.")
    if (weights := description.all_weights) > max(most, size):
        raise NotAPolicyError(f"is damaged: it is too small for the {weights:,} weights it names.")


def check_size(size: int, limits: Limits) -> None:
    if size > limits.max_policy_bytes:
        limit = f"{limits.max_policy_bytes:,} bytes (RLYARD_MAX_POLICY_BYTES)"
        raise RefusalError(RefusalCode.TOO_LARGE, f"A policy file may have at most {limit}.")


def _check_start(path: Path) -> None:
    """A safetensors file begins with the length of its header, which is a JSON object."""
    with path.open("rb") as file:
        start = file.read(9)
    if start[8:] == b"{" and int.from_bytes(start[:8], "little") <= _MOST_HEADER_BYTES:
        return
    if start.startswith(_ONNX_START):
        raise NotAPolicyError(f"looks like ONNX, which rlyard makes from a policy file. {_ADVICE}")
    raise NotAPolicyError(f"is {'not a policy file' if start else 'empty'}. {_ADVICE}")


def _content(path: Path) -> dict[str, Any]:
    """As `rlyard_core.files` writes it, with only the tensors that describe its spaces."""

    def revive(node: dict[str, Any]) -> Any:
        name = node.get("$tensor", "")
        if name.startswith("spaces/") and name in unread:
            unread.remove(name)  # Or one tensor, named again and again, could fill the memory.
            return file.get_tensor(name)
        return node

    with safe_open(path, framework="numpy") as file:
        unread = set(file.keys())
        manifest = json.loads((file.metadata() or {})["rlyard"], object_hook=revive)
    if manifest["format"] != _FORMAT:
        kind = _OTHER_FORMATS[manifest["format"]]
        raise NotAPolicyError(f"is {kind}, not a policy file. {_ADVICE}")
    return dict(manifest["content"])
