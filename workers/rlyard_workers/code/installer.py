"""The first stage of a job process whose bundle has requirements.

They go into a virtual environment that sees the worker's packages behind its own. So pip installs
only what the worker lacks, and can change nothing of the worker's. This process then becomes the
job, on that environment's Python.
"""

import hashlib
import os
import re
import shutil
import site
import socket
import subprocess
import sys
import sysconfig
import venv
from collections import deque
from importlib import metadata
from itertools import islice
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rlyard_schemas.errors import FaultCode
from rlyard_schemas.records.bundles import REQUIREMENTS_FILE
from rlyard_workers.code import cache, requirements
from rlyard_workers.messages import Channel, Ended, Installed

_LAYOUT_VERSION = 1

# Checkpoints and exact resume depend on the worker's own copies of these.
_PINNED = ("torch", "numpy", "gymnasium", "rlyard")
# The job process imports these too, and can do with any version that rlyard allows.
_BOUNDED = ("onnx", "onnxruntime", "onnxscript", "pydantic", "safetensors", "threadpoolctl")
# Each would send packages somewhere else.
_REDIRECTIONS = ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON")
_QUOTED_LINES = 30


class _InstallError(Exception):
    pass


def _key(code: Path) -> str:
    installed = sorted(
        f"{folder}/{each.name}" for folder in sys.path for each in Path(folder).glob("*.dist-info")
    )
    parts = [
        _LAYOUT_VERSION,
        sys.executable,
        sys.version,
        installed,
        requirements.fingerprint(code),
    ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _provide(entry: cache.Entry, code: Path) -> None:
    entry.hold()
    if not entry.is_complete():
        with entry.building() as lock:
            if not entry.is_complete():
                _build(entry, code, lock)
                return
    print(f"{REQUIREMENTS_FILE} is already installed on this worker.")


def _build(entry: cache.Entry, code: Path, lock: int) -> None:
    print(f"Installing {REQUIREMENTS_FILE}.")
    cache.prune(entry.folder.parent)
    entry.clear()  # An install that was killed leaves a part.
    try:
        packages = _create_environment(entry.folder)
        # Builds litter their sources, and an editable install goes on pointing at them.
        source = shutil.copytree(code, entry.folder / "source")
        _run_pip(entry.folder, source, lock)
        _check_nothing_is_shadowed(packages)
        if not requirements.has_editables(code):
            shutil.rmtree(source)
    except BaseException:
        entry.clear()
        raise
    entry.mark_complete()


def _create_environment(folder: Path) -> Path:
    """Returns its folder of packages."""
    venv.create(folder, symlinks=True)
    packages = _packages_of(folder)
    known = {*site.getsitepackages(), site.getusersitepackages()}
    behind = "; ".join(f"site.addsitedir({each!a})" for each in sys.path if each in known)
    # Such files are read in the order of their names, and the job's own must come first.
    (packages / "~worker.pth").write_text(f"import site; {behind}\n")
    return packages


def _constraints() -> list[str]:
    declared = map(Requirement, metadata.requires("rlyard") or [])
    bounds = [f"{each.name}{each.specifier}" for each in declared if each.name in _BOUNDED]
    return [f"{name}=={metadata.version(name)}" for name in _PINNED] + bounds


def _run_pip(folder: Path, source: Path, lock: int) -> None:
    (constraints := folder / "constraints.txt").write_text("\n".join(_constraints()))
    options = ["--no-input", "--no-user", "--disable-pip-version-check", "--progress-bar", "off"]
    files = ["--requirement", REQUIREMENTS_FILE, "--constraint", str(constraints)]
    recent: deque[str] = deque(maxlen=_QUOTED_LINES)
    with subprocess.Popen(
        [_python_of(folder), "-P", "-m", "pip", "install", *options, *files],
        cwd=source,
        env={k: v for k, v in os.environ.items() if k not in _REDIRECTIONS},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[lock],
        errors="replace",
    ) as pip:
        for line in pip.stdout or ():
            print(line, end="")
            if line.strip() and not line.startswith("Requirement already satisfied"):
                recent.append(line)
    if pip.returncode:
        words = "".join(recent).rstrip() or f"It exited with status {pip.returncode}."
        # pip's traceback does not say which file it could not read.
        if "UnicodeDecodeError" in words and (at := requirements.first_bad_line(source)):
            raise _InstallError(f"{at} is not UTF-8. Save that file as UTF-8.")
        clashing = re.findall(r"\(constraint\) ([\w.-]+)", words)
        raise _InstallError(f"{_keep_to_the_workers(clashing)}pip said:\n{words}")


def _check_nothing_is_shadowed(packages: Path) -> None:
    """pip installs a wheel or a URL even if the worker has that very version."""
    names = [canonicalize_name(each.name) for each in metadata.distributions(path=[str(packages)])]
    if "rlyard-client" in names:
        raise _InstallError("Remove rlyard-client: it would replace the worker's own rlyard.")
    if problem := _keep_to_the_workers([name for name in names if name in _PINNED]):
        raise _InstallError(problem.strip())


def _keep_to_the_workers(names: list[str]) -> str:
    ours = [name for name in dict.fromkeys(names) if name in _PINNED + _BOUNDED]
    if not ours:
        return ""
    versions = " and ".join(f"{name} {metadata.version(name)}" for name in ours)
    return f"It conflicts with the worker's own {versions}, which jobs must use. Loosen the pin. "


def _versions(folder: Path, code: Path) -> dict[str, str]:
    """Of all that pip has installed, and of the requirements that the worker had already."""
    names = requirements.required_names(code)
    had = [each for name in names for each in islice(metadata.distributions(name=name), 1)]
    installed = metadata.distributions(path=[str(_packages_of(folder))])
    return {canonicalize_name(each.name): each.version for each in [*had, *installed]}


def _packages_of(folder: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))


def _python_of(folder: Path) -> str:
    return str(folder / "bin" / "python")


def main() -> None:
    code, root, descriptor = sys.argv[1:]
    channel = Channel(socket.socket(fileno=int(descriptor)))
    try:
        entry = cache.Entry(Path(root), _key(Path(code)))
        _provide(entry, Path(code))
    except _InstallError as error:
        message = f"{REQUIREMENTS_FILE} could not be installed. {error}"
        channel.send(Ended.by(FaultCode.INSTALL_FAILED, message))
    except OSError as error:
        message = f"The worker could not use its cache of requirements: {error}."
        channel.send(Ended.by(FaultCode.WORKER_ERROR, message))
    else:
        channel.send(Installed(versions=_versions(entry.folder, Path(code))))
        python = _python_of(entry.folder)
        os.environ["PATH"] = os.pathsep.join([str(Path(python).parent), *os.get_exec_path()])
        os.execv(python, [python, "-P", "-m", "rlyard_workers.job_process", descriptor])


if __name__ == "__main__":
    main()
