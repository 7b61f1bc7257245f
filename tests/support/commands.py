"""The `rlyard` command in this process, which saves a second of imports at each call."""

import io
import os
from contextlib import chdir, redirect_stdout
from unittest.mock import patch

import pytest

from rlyard.cli import main


def output_of(*arguments, url="", cwd="."):
    """What a command prints. It must succeed, and must not be one that handles signals."""
    with (
        patch("sys.argv", ["rlyard", *arguments]),
        patch.dict(os.environ, RLYARD_URL=url),
        chdir(cwd),
        redirect_stdout(io.StringIO()) as printed,
        pytest.raises(SystemExit) as ended,
    ):
        main()
    assert ended.value.code == 0
    return printed.getvalue()
