"""Whatever `get_state()` returns, as a tree that a file can hold and give back with its types."""

from collections import deque
from typing import Any

import numpy as np

_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


def encode(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
        if value.dtype.names is None:
            layout = [value.dtype.str, list(value.shape), kind is np.ndarray]
            return ["array", encode(value.tobytes()), *layout]
    elif kind is bytes:
        return ["bytes", np.frombuffer(value, np.uint8)]
    elif kind is dict:
        return ["dict", [[encode(key), encode(item)] for key, item in value.items()]]
    elif kind is deque:
        return ["deque", [encode(item) for item in value], value.maxlen]
    elif kind in _COLLECTIONS.values():
        return [kind.__name__, [encode(item) for item in value]]
    raise TypeError(
        f"a state cannot hold the type {kind.__name__}; use numbers, text, bytes and NumPy "
        "arrays, in dicts, lists, tuples, sets and deques"
    )


def decode(node: Any) -> Any:
    match node:
        case ["array", data, dtype, shape, is_array]:
            array = np.frombuffer(decode(data), dtype).reshape(shape).copy()
            return array if is_array else array[()]
        case ["bytes", data]:
            return data.tobytes()
        case ["dict", pairs]:
            return {decode(key): decode(item) for key, item in pairs}
        case ["deque", items, maxlen]:
            return deque(map(decode, items), maxlen)
        case [kind, items]:
            return _COLLECTIONS[kind](map(decode, items))
    return node
