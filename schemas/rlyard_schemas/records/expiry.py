"""When something expires, read as people type it: `30d`, a date, or a date and a time."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator

_DAY = 86_400
_UNITS = {
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
    "d|days?": _DAY,
    "w|weeks?": 7 * _DAY,
    "mo|months?": 30 * _DAY,
    "y|years?": 365 * _DAY,
}
_LONGEST = timedelta(days=36_525)
_FORMS = "must be a time from now, such as 12h, 30d or 1y, or a date, such as 2030-01-31"


def _expiry(value: Any) -> datetime:
    now = datetime.now(UTC)
    if not isinstance(value, str | date):
        raise ValueError(_FORMS)
    text = str(value).strip()
    seconds = _seconds_in(text)
    moment = _moment_in(text) if seconds is None else now + timedelta(seconds=seconds)
    if not now < moment <= now + _LONGEST:
        raise ValueError("must be in the future, and within 100 years")
    return moment.astimezone(UTC)


def _seconds_in(text: str) -> float | None:
    for names, seconds in _UNITS.items():
        if found := re.fullmatch(rf"([0-9]+(?:\.[0-9]+)?) *(?:{names})", text, re.IGNORECASE):
            return min(float(found[1]) * seconds, 2 * _LONGEST.total_seconds())
    return None


def _moment_in(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(_FORMS) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Expiry = Annotated[datetime, BeforeValidator(_expiry)]
