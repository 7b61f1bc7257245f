"""Digests of classes, functions and data, which are equal in two processes if the values are.

A new interpreter runs this file to take its own snapshot, so it imports only the standard library.
"""

import dis
import hashlib
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property
from importlib import import_module
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple, TypedDict, get_origin

_SCALARS = (type(None), bool, int, float, complex, str, bytes)
_DESCRIPTORS = (staticmethod, classmethod, property, cached_property)
_GENERATORS = ("Random", "RandomState", "Generator")  # Each draw changes them, to no one's harm.
_OPERANDS = {*dis.hasconst, *dis.hasname, *dis.haslocal, *dis.hasfree, *dis.hascompare}
_OPERATORS = ("BINARY", "UNARY", "IS_OP", "CONTAINS", "RETURN", "POP_JUMP", "JUMP")


class Subject(TypedDict):
    """What a snapshot covers."""

    definitions: list[str]  # The written module's classes and functions,
    data: list[str]  # and its other globals.
    modules: list[str]  # The user's own.
    env_ids: list[str]  # In Gymnasium's registry.


class Part(NamedTuple):
    value: Any
    digest: str
    is_settable: bool = True


Place = tuple[str, str]  # A module ("" is the written one), and the expression that reaches a part.
_Parts = Iterator[tuple[str, Part]]


def snapshot(subject: Subject, written: Mapping[str, Any]) -> dict[Place, Part]:
    """Each part follows the one that holds it."""
    found = {("", name): _part(written[name]) for name in subject["data"]}
    for name in subject["definitions"]:
        found |= {("", path): part for path, part in _parts(name, written[name])}
    for module in subject["modules"]:
        for name, value in _members(sys.modules[module]):
            is_defined_here = callable(value) and getattr(value, "__module__", None) == module
            parts = _parts(name, value) if is_defined_here else [(name, _part(value))]
            found |= {(module, path): part for path, part in parts}
    for name in subject["env_ids"]:
        if spec := sys.modules["gymnasium"].registry.get(name):
            found["gymnasium", name] = _part(spec)
    return found


def _members(owner: Any) -> Iterator[tuple[str, Any]]:
    """Without submodules, and the records that Python keeps for itself."""
    for name, value in list(vars(owner).items()):
        is_code = isinstance(value, (FunctionType, *_DESCRIPTORS))
        is_record = name.startswith(("__", "_abc_")) and not is_code
        if not (is_record or name.startswith("__annotate") or isinstance(value, ModuleType)):
            yield name, value


def _parts(path: str, value: Any) -> _Parts:
    yield path, _part(value)
    if isinstance(value, classmethod):
        path += ".__func__"
    if isinstance(value, classmethod | staticmethod):
        value = value.__func__
    if isinstance(value, type):
        yield from _class_parts(path, value)
    elif isinstance(value, FunctionType):
        defaults = value.__defaults__ or ()
        yield f"{path}.__defaults__", Part(defaults, str(len(defaults)))
        for index, each in enumerate(defaults):
            yield f"{path}.__defaults__[{index}]", _part(each)
        for name, each in (value.__kwdefaults__ or {}).items():
            yield f"{path}.__kwdefaults__[{name!r}]", _part(each)
        for name, each in _members(value):
            if not (_wrapped(value) and callable(each)):  # Those are a decorator's own workings.
                yield f"{path}.{name}", _part(each)
    if not isinstance(value, type) and (wrapped := _wrapped(value)):
        yield from _parts(f"{path}.__wrapped__", wrapped)


def _class_parts(path: str, cls: type) -> _Parts:
    for name, member in _members(cls):
        if isinstance(member, type) and member.__qualname__ != f"{cls.__qualname__}.{name}":
            yield f"{path}.{name}", _part(member)
        elif not (issubclass(cls, Enum) and name.startswith("_") and name.endswith("_")):
            yield from _parts(f"{path}.{name}", member)
    for name, field in vars(cls).get("__dataclass_fields__", {}).items():
        yield f"{path}.__dataclass_fields__[{name!r}].default", _part(field.default)
    for name, field in vars(cls).get("__pydantic_fields__", {}).items():
        yield f"{path}.{name}", _part(field.default, is_settable=False)
    for name, member in cls.__members__.items() if issubclass(cls, Enum) else ():
        yield f"{path}.{name}", _part(member.value, is_settable=False)


def _wrapped(value: Any) -> Any:
    return getattr(value, "__dict__", {}).get("__wrapped__") if callable(value) else None


def _part(value: Any, is_settable: bool = True) -> Part:
    seen: dict[int, tuple[Any, str]] = {}  # It holds each value, so that no id is used again.

    def digest(each: Any) -> str:
        if type(each) in _SCALARS:
            return repr(each)
        if id(each) not in seen:
            seen[id(each)] = each, "itself"
            digests = [type(each).__name__]
            with suppress(Exception):  # Of a lock or an open file, only the type can be compared.
                digests = list(map(digest, _contents(each)))
            if type(each) in (set, frozenset):
                digests.sort()
            seen[id(each)] = each, _hash(repr(digests).encode())
        return seen[id(each)][1]

    return Part(value, _hash(digest(value).encode()), is_settable)


def _contents(value: Any) -> Iterable[Any]:
    """What tells a value from others."""
    kind = type(value)
    if kind in (list, tuple, set, frozenset):
        return kind.__name__, *value
    if kind in (dict, MappingProxyType):  # A space makes its generator when first sampled.
        return [pair for pair in value.items() if str(pair[0]) != "_np_random"]
    if get_origin(value) or kind.__name__ in _GENERATORS:
        return ()
    if isinstance(value, type | ModuleType):
        return [value.__name__]
    if isinstance(value, PurePath):
        return [value.as_posix()]
    if isinstance(value, CodeType):
        return _steps(value)
    if isinstance(value, FunctionType):
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        held = [each for each in held if isinstance(each, (FunctionType, *_SCALARS))]
        return value.__code__, *held
    if isinstance(value, _DESCRIPTORS):
        inner = ("__func__", "func", "fget", "fset", "fdel")
        return kind.__name__, *(getattr(value, name, None) for name in inner)
    if wrapped := _wrapped(value):  # A cache or a compiler, whose own state is of no account.
        return kind.__name__, wrapped
    if kind.__name__ == "ndarray" and not value.dtype.hasobject:
        return str(value.dtype), value.shape, _hash(value.tobytes())
    for export in ("to_csv", "tolist"):  # Tables and tensors, whose layout in memory varies.
        if hasattr(kind, export):
            return kind.__name__, getattr(value, export)()
    recipe = value.__reduce_ex__(4)  # What `copy` would make it from.
    return [list(each) if isinstance(each, Iterator) else each for each in recipe]


def _steps(code: CodeType) -> Iterator[Any]:
    """Its operands and operators. The rest of its bytecode depends on where it was written."""
    yield code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    for step in dis.get_instructions(code):
        if step.opcode in _OPERANDS and step.opname not in ("LOAD_CLOSURE", "MAKE_CELL"):
            operand = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
            yield operand.rpartition("<locals>.")[2] if isinstance(operand, str) else operand
        elif step.opname.startswith(_OPERATORS):
            yield step.opname, None if "JUMP" in step.opname else step.arg


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _main() -> None:
    request = json.load(sys.stdin)
    sys.path[:] = request["path"]
    written = sys.modules[request["name"]] = ModuleType(request["name"])
    written.__file__ = request["file"]
    exec(compile(request["text"], request["name"], "exec", dont_inherit=True), vars(written))
    for name in request["imports"]:
        import_module(name)
    parts = snapshot(request["subject"], vars(written))
    Path(sys.argv[1]).write_text(json.dumps([[*k, part.digest] for k, part in parts.items()]))


if __name__ == "__main__":
    _main()
