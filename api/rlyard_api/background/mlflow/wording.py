"""A job in MLflow's terms."""

import hashlib
import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from rlyard_schemas.records.jobs import Job, JobState

JOB_TAG = "rlyard.job_id"
POLICY_ERROR_TAG = "rlyard.policy_error"
CHECKPOINT_TAG = "rlyard.checkpoint_id"
ERROR_TAG = "rlyard.error"
NAME_TAG = "rlyard.name"
LABEL_PREFIX = "label."

STATUSES = {
    JobState.QUEUED: "SCHEDULED",
    JobState.RUNNING: "RUNNING",
    JobState.PAUSED: "SCHEDULED",
    JobState.SUCCEEDED: "FINISHED",
    JobState.FAILED: "FAILED",
    JobState.CANCELLED: "KILLED",
}

_LONGEST_KEY = 250
_LONGEST_VALUE = 5000
_NOT_PARAMETERS = ("name", "project", "labels")


@lru_cache(maxsize=1024)
def key_for(name: str) -> str:
    """MLflow refuses many names. A digest keeps apart two that would be spelled alike."""
    is_plain = re.fullmatch(rf"\w[\w./ -]{{0,{_LONGEST_KEY - 1}}}", name)
    if is_plain and posixpath.normpath(name) == name:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    spelled = re.sub(r"[^\w./-]|(?<!\w)[./]|[./](?!\w)", "_", name[:200])
    return f"{spelled}_{digest}"


def parameters(job: Job) -> dict[str, str]:
    """MLflow never changes a parameter, so there are none until the settings are resolved."""
    settings = job.resolved or (job.spec if job.state.finished else {})
    chosen = {key: value for key, value in settings.items() if key not in _NOT_PARAMETERS}
    return {key_for(path): _text(value) for path, value in _flattened(chosen)}


def tags(job: Job) -> dict[str, str]:
    facts = {
        "job_id": job.id,
        "name": job.name or job.id,
        "project": job.project,
        "study_id": job.study_id,
        "state": job.state.value,
        "attempt": job.attempt,
        "device": job.device,
        "backend": job.backend,
        "error": job.error and f"{job.error.code}: {job.error.message}",
    }
    found = {f"rlyard.{name}": value for name, value in facts.items() if value is not None}
    found |= {key_for(LABEL_PREFIX + key): value for key, value in job.labels.items()}
    return {key: _text(value) for key, value in found.items()}


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


def _text(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value))[:_LONGEST_VALUE]
