"""Timing and logging requests, in either protocol, and writing out all metrics."""

import re
import secrets
import time

from prometheus_client import CollectorRegistry, Histogram, disable_created_metrics, generate_latest

from rlyard_api.monitoring import logs
from rlyard_api.monitoring.collector import DatabaseCollector
from rlyard_store.store import Store

REQUEST_ID = "x-request-id"

_USABLE_ID = re.compile(r"[\w.:=/+-]{1,128}", re.ASCII)
_SECONDS = (0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_PROBES = ("check_health", "check_ready", "get_prometheus_metrics")


class Monitor:
    def __init__(self, store: Store) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        mirroring = store.settings.mlflow_tracking_uri is not None
        self._registry.register(DatabaseCollector(store.database, mirroring=mirroring))
        self._latency = Histogram(
            "rlyard_request_duration_seconds",
            "Until this process began to answer.",
            ("protocol", "operation", "status"),
            buckets=_SECONDS,
            registry=self._registry,
        )

    def begin(self, protocol: str, offered_id: str, subject: str) -> "Visit":
        """`subject` is any text that may name the request's job."""
        request_id = offered_id if _USABLE_ID.fullmatch(offered_id) else secrets.token_hex(8)
        return Visit(self._latency, protocol, request_id, subject)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)


class Visit:
    """One request."""

    def __init__(self, latency: Histogram, protocol: str, request_id: str, subject: str) -> None:
        self.request_id = request_id
        self._latency, self._protocol = latency, protocol
        self._ids = {"request_id": request_id, **logs.job_id_in(subject)}
        self._began, self._is_answered = time.perf_counter(), False
        logs.context.set(self._ids)

    def answered(self, operation: str, status: str, subject: str = "") -> None:
        """Only the first call counts. Both labels must come from a fixed set, never from a user."""
        if self._is_answered:
            return
        self._is_answered, seconds = True, time.perf_counter() - self._began
        self._latency.labels(self._protocol, operation, status).observe(seconds)
        if operation not in _PROBES:
            fields = {"protocol": self._protocol, "operation": operation, "status": status}
            extra = logs.job_id_in(subject) | fields | {"seconds": round(seconds, 6)}
            logs.REQUESTS.info("%s: %s", operation, status, extra={"fields": extra})
