"""What a program may rely on in Python and on the command line, as two sets of sentences."""

import enum
import inspect

import pydantic
import typer

import rlyard
import rlyard_core
from rlyard.audit import AuditLog
from rlyard.cli import app
from rlyard.keys import Keys
from rlyard.webhooks import Webhooks
from rlyard_schemas.metrics import Metric
from rlyard_store.settings import Settings


def describe():
    """`offers` may only grow. `needs` may not grow for anything that was offered before."""
    facts = [
        *(
            fact
            for package in (rlyard, rlyard_core)
            for name in package.__all__
            for fact in _of_python(f"{package.__name__}.{name}", getattr(package, name))
        ),
        *_of_python("rlyard.Client.audit", AuditLog),
        *_of_python("rlyard.Client.keys", Keys),
        *_of_python("rlyard.Client.webhooks", Webhooks),
        *_of_command("$ rlyard", typer.main.get_command(app)),
        *(("offers", f"RLYARD_{name.upper()}") for name in Settings.model_fields),
        *(("offers", f"metric {name}") for name in Metric),
    ]
    return {kind: sorted({text for k, text in facts if k == kind}) for kind in ("offers", "needs")}


def breaks(released, current):
    lost = set(released["offers"]) - set(current["offers"])
    added = set(current["needs"]) - set(released["needs"])
    return [
        *(f"no longer offered: {text}" for text in sorted(lost)),
        *(f"newly needed: {t}" for t in sorted(added) if t.split(": ")[0] in released["offers"]),
    ]


def _of_python(name, value):
    yield "offers", name
    if inspect.isfunction(value):
        yield from _of_function(name, value)
    if not inspect.isclass(value):
        return
    if issubclass(value, enum.Enum):
        yield from (("offers", f"{name}.{each.name} = {each.value}") for each in value)
    if issubclass(value, pydantic.BaseModel):
        yield from (("offers", f"{name}.{field}") for field in value.model_fields)
    yield from (("offers", f"{name}.{field}") for field in getattr(value, "_fields", ()))
    if issubclass(value, Exception):
        yield from (("offers", f"{name}: is a {base.__name__}") for base in value.__mro__[1:-2])
    is_made_by_users = value in (rlyard.Client, rlyard_core.Trainer)
    for base in (base for base in value.__mro__ if base.__module__.startswith("rlyard")):
        for key, member in vars(base).items():
            is_public = not key.startswith(("_", "model_")) or key == "__enter__"
            is_method = inspect.isfunction(member) or isinstance(member, property)
            if is_method and (is_public or (key == "__init__" and is_made_by_users)):
                yield from _of_python(f"{name}.{key}", getattr(value, key))


def _of_function(name, function):
    parameters = inspect.signature(function).parameters.values()
    for place, each in enumerate(each for each in parameters if each.name != "self"):
        if each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            yield "offers", f"{name}: {each.kind.description}"
            continue
        if each.kind != each.KEYWORD_ONLY:
            yield "offers", f"{name}: {each.name} in place {place}"
        if each.kind != each.POSITIONAL_ONLY:
            yield "offers", f"{name}: {each.name} by name"
        if each.default is each.empty:
            yield "needs", f"{name}: {each.name}"


def _of_command(name, command):
    yield "offers", name
    for parameter in command.params:
        yield from (("offers", f"{name}: {x}") for x in parameter.opts + parameter.secondary_opts)
        if parameter.envvar:
            yield "offers", parameter.envvar
        if parameter.required:
            yield "needs", f"{name}: {parameter.opts[0]}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from _of_command(f"{name} {word}", inner)
