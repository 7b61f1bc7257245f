"""The ids of jobs, studies, checkpoints and the rest."""

import secrets

_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # None that are easily mistaken for another.


def new_id(prefix: str) -> str:
    return f"{prefix}_{''.join(secrets.choice(_LETTERS) for _ in range(12))}"
