"""Telling whether two pieces of a spec are the same."""

import json
from typing import Any


def canonical(settings: Any) -> str:
    return json.dumps(settings, sort_keys=True)  # Unlike ==, this tells 1 from 1.0 and true.
