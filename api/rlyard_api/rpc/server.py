"""The gRPC server, with the standard health and reflection services."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from rlyard_api.monitoring.monitor import Monitor
from rlyard_api.rpc.dispatch import TRAINING, Dispatcher
from rlyard_api.service.refusals import OUTAGES
from rlyard_api.service.service import Service
from rlyard_api.tls import Certificate
from rlyard_schemas.errors import RefusalError
from rlyard_store.settings import Settings, SetupError

_SHARED_THREADS = 64
_GRACE_SECONDS = 5
# So that a request somewhat past a limit is still read, and refused in our own words.
_SPARE_BYTES = 4 * 2**20
_OPTIONS = {
    "grpc.so_reuseport": 0,  # Or two services would share a port, and each get half the calls.
    "grpc.max_metadata_size": 2**16,  # A token that lists many groups passes the usual 8 KB.
    "grpc.keepalive_time_ms": 60_000,  # Frees the streams of callers that have vanished.
    "grpc.http2.max_pings_without_data": 0,
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.min_ping_interval_without_data_ms": 5000,
}


class GrpcServer:
    def __init__(
        self, service: Service, monitor: Monitor, settings: Settings, max_connections: int
    ) -> None:
        largest = min(max(settings.max_act_bytes, settings.max_body_bytes) + _SPARE_BYTES, 2**30)
        options = _OPTIONS | {
            "grpc.max_receive_message_length": largest,
            "grpc.max_allowed_incoming_connections": max_connections,
        }
        waiting = settings.max_grpc_streams + settings.max_storage_requests
        self._server = grpc.server(
            ThreadPoolExecutor(waiting + _SHARED_THREADS, "grpc"),
            handlers=[Dispatcher(service, monitor, settings.max_grpc_streams).handler()],
            options=list(options.items()),
        )
        self._service, self._health = service, health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = [TRAINING.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._server)

    def bind(self, host: str, ports: Sequence[int], certificate: Certificate | None) -> int:
        """Take the first of the ports that is free, and return it."""
        for address in (f"{host}:{port}" for port in ports):
            with suppress(RuntimeError):
                if certificate is None:
                    return self._server.add_insecure_port(address)
                pair = (certificate.key.read_bytes(), certificate.chain.read_bytes())
                return self._server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        raise SetupError(f"Cannot listen on {host}:{ports[0]}. Choose another --grpc-port.")

    def start(self) -> None:
        self.check_health()
        self._server.start()

    def check_health(self) -> None:
        """The empty name answers as /healthz does, and `Training` as /readyz does."""
        try:
            self._service.check_ready()
        except (RefusalError, *OUTAGES):
            self._health.set(TRAINING.full_name, health_pb2.HealthCheckResponse.NOT_SERVING)
        else:
            self._health.set(TRAINING.full_name, health_pb2.HealthCheckResponse.SERVING)

    def stop(self) -> None:
        self._health.enter_graceful_shutdown()
        self._server.stop(_GRACE_SECONDS).wait()
