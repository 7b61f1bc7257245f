"""The service's own log, as text or as one JSON object to a line."""

import json
import logging
import re
from contextvars import ContextVar
from datetime import UTC, datetime

REQUESTS = logging.getLogger("rlyard_api.requests")

# The ids of the request that is being served, for every line that is logged meanwhile.
context: ContextVar[dict[str, str] | None] = ContextVar("context", default=None)

_JOB_ID = re.compile(r"\bjob_[a-z0-9]{12}\b")
_OURS = ("rlyard", "rlyard_api", "rlyard_store", "rlyard_workers")


def job_id_in(text: str) -> dict[str, str]:
    found = _JOB_ID.search(text)
    return {"job_id": found.group()} if found else {}


def configure(*, as_json: bool) -> None:
    """Only JSON has a line for each request, since people would find nothing else among them."""
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(JsonFormatter() if as_json else text)
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(as_json)
    for name in _OURS:
        logging.getLogger(name).setLevel(logging.INFO)
    REQUESTS.setLevel(logging.INFO if as_json else logging.WARNING)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message,
            **job_id_in(message),
            **(context.get() or {}),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)
