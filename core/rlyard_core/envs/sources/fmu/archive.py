"""Unpacking an FMU, and compiling one that has C sources and no binary for this machine."""

import hashlib
import os
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import fmpy

from rlyard_core.envs.sources.fmu import FmuError
from rlyard_core.errors import headline

_HEADERS = Path(fmpy.__file__).parent / "c-code"
_compiled: dict[bytes, bytes] = {}  # From a digest of the sources, so that copies compile once.


def unpack(path: Path, folder: Path) -> Any:
    """Fill the folder with a model that can run here, and return FMPy's description of it."""
    if (path / "modelDescription.xml").is_file():
        shutil.copytree(path, folder, dirs_exist_ok=True)
    elif is_zipfile(path):
        fmpy.extract(path, folder)
    elif not path.is_dir():
        raise FmuError("It is not an FMU, which is a zip file.")
    description = _describe(folder)
    platform = fmpy.platform if description.fmiMajorVersion == 2 else fmpy.platform_tuple
    name = description.coSimulation.modelIdentifier + fmpy.sharedLibraryExtension
    if not (binary := folder / "binaries" / platform / name).is_file():
        if not description.buildConfigurations:
            others = sorted(each.name for each in folder.glob("binaries/*") if each.is_dir())
            raise FmuError(
                f"It has no binary for this machine, binaries/{platform}/{name}. It has binaries "
                f"for: {', '.join(others) or 'none'}. Export it for {platform}, or with C sources."
            )
        _build(description, folder / "sources", binary)
    return description


def _describe(folder: Path) -> Any:
    if not (folder / "modelDescription.xml").is_file():
        raise FmuError("It is not an FMU, which has a modelDescription.xml at its top.")
    try:
        # Many tools export models that break a rule of the standard, and yet run.
        description = fmpy.read_model_description(folder, validate=False)
    except Exception as error:
        raise FmuError(f"Its modelDescription.xml cannot be read: {headline(error)}") from error
    if description.fmiMajorVersion == 1:
        raise FmuError("It follows FMI 1. Export it for FMI 2 or 3.")
    if description.coSimulation is None:
        kind = "model exchange" if description.modelExchange else "scheduled execution"
        raise FmuError(f"It is for {kind}. Export it for co-simulation, which includes a solver.")
    return description


def _build(description: Any, sources: Path, binary: Path) -> None:
    identifier = description.coSimulation.modelIdentifier
    builds = description.buildConfigurations
    build = next((each for each in builds if each.modelIdentifier == identifier), builds[0])
    # Without the override, sources put the model's name before each function's.
    arguments = [
        f"-I{_HEADERS}",
        "-I.",
        f"-DFMI{description.fmiMajorVersion}_OVERRIDE_FUNCTION_PREFIX",
    ]
    for files in build.sourceFileSets:
        arguments += [f"-I{name}" for name in files.includeDirectories]
        arguments += [
            f"-D{each.name}" if each.value is None else f"-D{each.name}={each.value}"
            for each in files.preprocessorDefinitions
            if not each.optional
        ]
        arguments += [f"./{name}" for name in files.sourceFiles]
    texts = [each.read_bytes() for each in sorted(sources.rglob("*")) if each.is_file()]
    digest = hashlib.sha256(b"\0".join([*map(str.encode, arguments), *texts])).digest()

    binary.parent.mkdir(parents=True, exist_ok=True)
    if digest in _compiled:
        binary.write_bytes(_compiled[digest])
    else:
        _compile(arguments, sources, binary)
        _compiled[digest] = binary.read_bytes()


def _compile(arguments: list[str], sources: Path, binary: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    problem = f"It has no binary for {binary.parent.name}, and"
    if not shutil.which(compiler[0]):
        raise FmuError(f"{problem} compiling its sources needs {compiler[0]}, a C compiler.")
    command = [*compiler, "-O2", "-shared", "-fPIC", "-w", *arguments, "-o", str(binary), "-lm"]
    done = subprocess.run(command, cwd=sources, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise FmuError(f"{problem} its sources do not compile:\n{done.stderr.strip()[:2000]}")
