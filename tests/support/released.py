"""The releases that `make release` has recorded."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FIRST = ROOT / "releases" / "0.1.0"

each_release = pytest.mark.parametrize(
    "release", sorted({FIRST, *FIRST.parent.iterdir()}), ids=lambda folder: folder.name
)


def read(release, name):
    return json.loads((release / name).read_text())
