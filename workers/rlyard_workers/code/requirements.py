"""Reading a bundle's requirements.txt, far enough to tell when two install the same."""

import codecs
import hashlib
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rlyard_schemas.records.bundles import REQUIREMENTS_FILE

_COMMENT = re.compile(r"(^|\s)#.*")
# An option that names a path, and the path; or else the path of something to install.
_OPTION = re.compile(r"(-[rcef]|--requirement|--constraint|--editable|--find-links)[\s=]*(.+)")
_LOOKS_LOCAL = re.compile(r"^\.|/|\.(whl|zip|tar\.gz|tgz)$")


def has_requirements(folder: Path) -> bool:
    return (folder / REQUIREMENTS_FILE).is_file() and any(_lines(folder / REQUIREMENTS_FILE))


def fingerprint(folder: Path) -> str:
    """Of the requirements, with the files in the bundle that they include or install."""
    digest = hashlib.sha256()
    for file, line in _all_lines(folder / REQUIREMENTS_FILE, folder, set()):
        digest.update(f"{line}\0".encode())
        for path in [] if _includes(line) else _local_paths(line, file, folder):
            for each in sorted(path.rglob("*")) if path.is_dir() else [path]:
                if each.is_file():
                    with each.open("rb") as content:
                        checksum = hashlib.file_digest(content, "sha256").hexdigest()
                    digest.update(f"{each.relative_to(folder)}\0{checksum}\0".encode())
    return digest.hexdigest()


def has_editables(folder: Path) -> bool:
    lines = _all_lines(folder / REQUIREMENTS_FILE, folder, set())
    return any(line.startswith(("-e", "--editable")) for _, line in lines)


def _lines(file: Path) -> Iterator[str]:
    content = file.read_bytes()
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # From PowerShell.
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    lines = re.sub(r"\\\r?\n", "", text).splitlines()
    return filter(None, (_COMMENT.sub("", line).strip() for line in lines))


def _all_lines(file: Path, folder: Path, seen: set[Path]) -> Iterator[tuple[Path, str]]:
    seen.add(file)
    for line in _lines(file):
        yield file, line
        if _includes(line):
            for path in _local_paths(line, file, folder):
                if path.is_file() and path not in seen:
                    yield from _all_lines(path, folder, seen)


def _includes(line: str) -> bool:
    return line.startswith(("-r", "-c", "--requirement", "--constraint"))


def _local_paths(line: str, file: Path, folder: Path) -> list[Path]:
    """Too many only cost an install, so every word that could be a path is taken for one."""
    words = [line.partition(";")[0].strip(), *line.split()]
    with suppress(ValueError):
        words += shlex.split(line)
    names = set()
    for word in words:
        option = _OPTION.fullmatch(word)
        name = re.sub(r"^(.*@\s*)?file:|(\[.*\])?(#.*|;.*)?$", "", option[2] if option else word)
        if name and (line.startswith("-") or _LOOKS_LOCAL.search(name)):
            names.add(name)
    paths = {os.path.normpath(base / name) for base in (folder, file.parent) for name in names}
    existing = map(Path, sorted(filter(os.path.exists, paths)))
    return [path for path in existing if path.is_relative_to(folder)]
