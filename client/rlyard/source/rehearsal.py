"""Checking that code will arrive as it is here, by loading it in a new interpreter.

Where the two differ, the written module is amended. If it cannot be, the code is refused, or is
sent with a warning if the difference may be harmless.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path

from rlyard.source import snapshots
from rlyard.source.modules import own_files
from rlyard.source.snapshots import Part, Place, Subject, snapshot
from rlyard.source.usage import Usage
from rlyard.source.writer import MODULE, CannotTravelError, ModuleWriter

IN_REHEARSAL = "_RLYARD_REHEARSAL"  # A variable that is set in the new interpreter.
_TIMEOUT_SECONDS = 60


class _LoadError(Exception):
    """The new interpreter could not load the code."""


def rehearse(writer: ModuleWriter, variables: set[str] | None) -> None:
    """`variables` are those that the job sets. None means that the code stays in this process."""
    tried: set[Place] = set()
    try:
        while True:  # An amendment may bring more definitions, which need checking in turn.
            rehearsal = _Rehearsal(writer, is_leaving=variables is not None)
            differences = dict(rehearsal.differences())
            new = [place for place in differences if not place[0] and place not in tried]
            tried.update(new)
            if not [place for place in new if writer.amend(place[1], differences[place])]:
                break
        for place, part in differences.items():
            rehearsal.report(place, part)
    except _LoadError as error:
        _warn(f"The job's code may differ from yours: a new interpreter failed to load it. {error}")
    if rehearsal.usage.looks_up_globals:
        _warn("Your code uses globals(), and only what it names travels. List the rest in a dict.")
    if variables is not None and (lost := sorted(rehearsal.usage.variables() - variables)):
        _warn(
            f"Your code reads {', '.join(lost)} from os.environ, which does not travel. "
            "Set each in env.variables, or name it in env.secrets."
        )


class _Rehearsal:
    def __init__(self, writer: ModuleWriter, is_leaving: bool) -> None:
        self._writer, self._text = writer, writer.text()
        files = own_files(writer.modules) if is_leaving else {}
        own = _loaded_from(files)
        self.usage = Usage(self._text, {name: sys.modules[name].__file__ or "" for name in own})
        env_ids = self.usage.env_ids() if is_leaving else []
        self._subject = Subject(
            definitions=writer.definitions, data=writer.data, modules=own, env_ids=env_ids
        )
        self._imports = [*sorted(writer.modules & sys.modules.keys()), *own]
        self._imports += ["gymnasium"] * bool(env_ids)
        self._there: dict[Place, str] = {}
        self._again: dict[Place, str] = {}

    def differences(self) -> Iterator[tuple[Place, Part | None]]:
        """The outermost parts that differ, as they are here. None is one that is not here."""
        if not any(self._subject.values()):
            return
        self._there = self._load()
        here, found = snapshot(self._subject, self._writer.values), set[Place]()
        for place in dict.fromkeys([*here, *self._there]):
            module, path = place
            part = here.get(place)
            holders = {(module, path[: each.start()]) for each in re.finditer(r"[.\[]", path)}
            if (part and part.digest) != self._there.get(place) and not holders & found:
                found.add(place)
                if place not in self.usage.borrowed:
                    yield place, part

    def report(self, place: Place, part: Part | None) -> None:
        module, path = place
        name = f"{module}.{path}".lstrip(".")
        if module == "gymnasium":
            raise CannotTravelError(
                f"uses {path}, whose registration with Gymnasium does not travel. Register it, or "
                "import the package that does, inside your class or function."
            )
        advice = (
            f"Make any change in the file of {module}, or inside your class or function. If you "
            "have edited that file, reload it or restart Python."
            if module
            else "Write its value in the definition and run that again, set it in __init__, or "
            "read it there from a file in a folder that you pass as code=."
        )
        if self.usage.may_change(path, part and part.value):
            _warn(f"{name} has changed here, and the job starts with its first value. {advice}")
        elif self._varies(place):
            _warn(f"{name} differs each time that it is made, so the job has another. {advice}")
        else:
            raise CannotTravelError(
                f"{name} is not what its source gives, and the change cannot travel. {advice}"
            )

    def _varies(self, place: Place) -> bool:
        self._again = self._again or self._load()
        return self._again.get(place) != self._there.get(place)

    def _load(self) -> dict[Place, str]:
        request = {
            "name": MODULE,
            "text": self._text,
            "file": self._writer.file,
            "path": list(map(str, sys.path)),
            "imports": self._imports,
            "subject": self._subject,
        }
        with tempfile.TemporaryDirectory() as folder:
            reply = Path(folder, "snapshot.json")
            try:
                done = subprocess.run(
                    [sys.executable, "-P", snapshots.__file__, reply],
                    input=json.dumps(request).encode(),
                    env={**os.environ, IN_REHEARSAL: "1"},
                    capture_output=True,
                    timeout=_TIMEOUT_SECONDS,
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                raise _LoadError(error) from None
            if not reply.exists():
                raise _LoadError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
            return {(module, path): each for module, path, each in json.loads(reply.read_text())}


def _loaded_from(files: Mapping[str, Path]) -> list[str]:
    """The modules among them that are imported, but for any that a tool such as pytest rewrote."""
    names = [name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for name in files]
    loaders = {name: getattr(sys.modules.get(name), "__loader__", None) for name in names}
    return [name for name, loader in loaders.items() if type(loader) is SourceFileLoader]


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=1)
