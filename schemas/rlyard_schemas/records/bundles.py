"""Bundles: a user's folder of code and data, as a zip."""

import heapq
from collections.abc import Mapping

from pydantic import BaseModel, Field

from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.limits import Limits

# The comment of a zip that rlyard has made. Its paths are taken as they are.
ZIP_MARK = b"rlyard.bundle 1"
REQUIREMENTS_FILE = "requirements.txt"

# Files and folders that tools leave behind, which are never part of a bundle.
_LITTER = {
    *(".git", ".hg", ".svn", ".venv", ".tox", ".nox", ".rlyard", "__pycache__", ".mypy_cache"),
    *(".pytest_cache", ".ruff_cache", ".hypothesis", ".ipynb_checkpoints"),
    *("__MACOSX", ".DS_Store", "Thumbs.db"),
}
_LARGEST_NAMED = 5


class Bundle(BaseModel):
    id: str = Field(description="Depends only on the files. Give it as a job's `bundle`.")
    files: int
    size_bytes: int = Field(description="Unpacked.")


def is_litter(name: str) -> bool:
    return name in _LITTER or name.startswith("._")


def check_contents(sizes: Mapping[str, int], limits: Limits) -> None:
    """`sizes` goes from each file's path to its unpacked size."""
    if len(sizes) > limits.max_bundle_files:
        limit = f"{limits.max_bundle_files:,} (RLYARD_MAX_BUNDLE_FILES)"
        detail = f"The bundle has {len(sizes):,} files, and the limit is {limit}."
        raise RefusalError(RefusalCode.TOO_LARGE, f"{detail} {_fullest_folders(sizes)}")
    if (total := sum(sizes.values())) > limits.max_bundle_unpacked_bytes:
        limit = f"{limits.max_bundle_unpacked_bytes:,} (RLYARD_MAX_BUNDLE_UNPACKED_BYTES)"
        detail = f"The bundle's files have {total:,} bytes, and the limit is {limit}."
        raise RefusalError(RefusalCode.TOO_LARGE, f"{detail} {largest_files(sizes)}")


def check_upload_size(size: int, limits: Limits) -> None:
    if size > limits.max_bundle_bytes:
        limit = f"{limits.max_bundle_bytes:,} bytes (RLYARD_MAX_BUNDLE_BYTES)"
        raise RefusalError(RefusalCode.TOO_LARGE, f"A bundle's zip may have at most {limit}.")


def largest_files(sizes: Mapping[str, int]) -> str:
    return f"The largest files are: {_leaders(sizes, 'bytes')}."


def _fullest_folders(sizes: Mapping[str, int]) -> str:
    counts: dict[str, int] = {}
    for path in sizes:
        folder = f"{path.partition('/')[0]}/" if "/" in path else "./"
        counts[folder] = counts.get(folder, 0) + 1
    return f"The fullest folders are: {_leaders(counts, 'files')}."


def _leaders(amounts: Mapping[str, int], unit: str) -> str:
    names = heapq.nlargest(_LARGEST_NAMED, amounts, key=amounts.__getitem__)
    return ", ".join(f"{name} ({amounts[name]:,} {unit})" for name in names)
