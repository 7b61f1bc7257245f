"""Whether the environment reports the figure in `evaluation.objective`."""

from collections.abc import Collection
from difflib import get_close_matches

from rlyard_core.errors import TrainingError
from rlyard_schemas.errors import FaultCode

_MOST_KEYS = 30


def missing_objective(key: str, info_keys: Collection[str]) -> TrainingError:
    """For a key at which whole episodes of an evaluation have had no number."""
    others = sorted(set(info_keys) - {key})
    message = f"evaluation.objective names {key}, and no info has had a number there."
    if key in info_keys:
        message += " It must be one number or flag."
    elif nearest := get_close_matches(key, others, n=1):
        message += f" Did you mean {nearest[0]}?"
    listed = ", ".join(each[:100] for each in others[:_MOST_KEYS])
    more = f" and {len(others) - _MOST_KEYS:,} more" if len(others) > _MOST_KEYS else ""
    message += f" The keys of info are {listed}{more}." if others else " It holds no other key."
    message += " If the figure comes only at times, report 0 or False at the others."
    return TrainingError.of(FaultCode.ENV_ERROR, message)
