"""A policy's spaces as plain data, and how two policies' differ to a caller."""

import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any

from rlyard_schemas.records.policies import PolicySpaces
from rlyard_schemas.spec.job import NetworkSpec

Space = dict[str, Any]

_MOST_BOUNDS = 1000
_MOST_SPELLED = 100
_MOST_FRAMES = 128
_STATES = {"lstm": 2, "gru": 1, None: 0}  # Vectors of `memory_size`.
_MASKS = {"action_masks()": "action_masks", "info": "action_masks", "observation": "observation"}


def describe_spaces(described: dict[str, Any], network: NetworkSpec) -> PolicySpaces:
    """From the `spaces` in a policy file, whose bounds are NumPy arrays."""
    if not 1 <= described["stack"] <= _MOST_FRAMES:
        raise ValueError("no job stacks so many frames")
    return PolicySpaces(
        observation=_plain(described["observation"]),
        action=_plain(described["action"]),
        frame_stack=described["stack"],
        action_masks=_MASKS[described["masks"]] if described["masks"] else None,
        state_size=_STATES[network.recurrent] * network.memory_size,
    )


def network_ends(described: dict[str, Any]) -> tuple[int, int]:
    """About how many numbers a network takes in, beside images, and gives out."""
    image_kinds = "uf" if described.get("float_images") else "u"
    inputs = _width(described["observation"], image_kinds)
    return inputs, _width(described["action"], "")


def differences(old: PolicySpaces, new: PolicySpaces) -> list[str]:
    """Each as `action.high is 2, not 1`."""
    return list(_differences(old.model_dump(), new.model_dump(), ()))


def _plain(space: Space) -> Space:
    match space:
        case {"type": "Dict", "spaces": pairs}:
            return {"type": "Dict", "spaces": {str(key): _plain(each) for key, each in pairs}}
        case {"type": "Tuple", "spaces": children}:
            return {"type": "Tuple", "spaces": list(map(_plain, children))}
        case {"type": "Box", "low": low, "high": high}:
            return _leaf("Box", low.shape, low.dtype, _bound(low), _bound(high))
        case {"type": "MultiBinary", "n": n}:
            return _leaf("MultiBinary", _shape_of_flags(n), "int8", 0, 1)
        case {"type": "MultiDiscrete", "nvec": counts, "start": start}:
            bounds = _bound(start), _bound(start + counts - 1)
            return _leaf("MultiDiscrete", counts.shape, counts.dtype, *bounds)
    start = int(space["start"])
    return _leaf("Discrete", (), space["dtype"], start, start + int(space["n"]) - 1)


def _leaf(kind: str, shape: tuple[int, ...], dtype: Any, low: Any, high: Any) -> Space:
    return {"type": kind, "shape": list(shape), "dtype": str(dtype), "low": low, "high": high}


def _shape_of_flags(n: Any) -> tuple[int, ...]:
    return (n,) if isinstance(n, int) else tuple(map(int, n))


def _bound(array: Any) -> Any:
    values = array.ravel()
    if values.size and (values == values[0]).all():
        return _finite(values[0])
    if values.size > _MOST_BOUNDS:
        return f"sha256:{hashlib.sha256(values.tobytes()).hexdigest()}"
    return list(map(_finite, values))


def _finite(value: Any) -> float | None:
    """By way of text, so that a float32 of 0.1 does not become 0.10000000149."""
    number = float(str(value)) if value.dtype.kind == "f" else int(value)
    return number if math.isfinite(number) else None


def _width(space: Space, image_kinds: str) -> int:
    match space:
        case {"type": "Dict", "spaces": pairs}:
            return sum(_width(each, image_kinds) for _, each in pairs)
        case {"type": "Tuple", "spaces": children}:
            return sum(_width(each, image_kinds) for each in children)
        case {"type": "Box", "low": low}:
            return 0 if low.ndim > 1 and low.dtype.kind in image_kinds else int(low.size)
        case {"type": "MultiDiscrete", "nvec": counts}:
            return int(abs(counts.astype(float)).sum())
    return abs(math.prod(_shape_of_flags(space["n"])))


def _differences(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[str]:
    if old == new:
        return
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield f"{'.'.join(path)} is {_spell(new)}, not {_spell(old)}"
    elif old.keys() != new.keys() and path[-1] == "spaces":
        yield f"{'.'.join(path)} are {_spell(sorted(new))}, not {_spell(sorted(old))}"
    elif whole := [key for key in ("type", "shape") if old.get(key) != new.get(key)]:
        yield from _differences(old[whole[0]], new[whole[0]], (*path, whole[0]))
    else:
        for key in sorted(old.keys() | new.keys()):
            yield from _differences(old.get(key), new.get(key), (*path, key))


def _spell(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MOST_SPELLED else f"{text[:_MOST_SPELLED]}..."
