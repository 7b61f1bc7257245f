"""Saving what was downloaded."""

import secrets
from os import PathLike
from pathlib import Path


def format_of(path: str | PathLike[str]) -> str:
    return "onnx" if Path(path).suffix.lower() == ".onnx" else "safetensors"


def save(content: bytes, path: str | PathLike[str], default_name: str) -> Path:
    target = Path(path).expanduser()
    if target.is_dir() or str(path).endswith("/"):
        target /= default_name
    write_whole(target, content)
    return target


def write_whole(target: Path, content: bytes) -> None:
    """Never leave half a file, and never replace a link, a pipe or a device."""
    if target.is_symlink() or (target.exists() and not target.is_file()):
        target.write_bytes(content)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        partial.unlink(missing_ok=True)
