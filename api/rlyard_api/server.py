"""The API and its background work, running in threads of the calling process."""

import socket
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import uvicorn

from rlyard_api.background.chores import Chores
from rlyard_api.background.schedule import Background
from rlyard_api.monitoring.monitor import Monitor
from rlyard_api.open_files import share_out
from rlyard_api.rest.app import create_app
from rlyard_api.rest.observed import Observed
from rlyard_api.rest.server import HttpServer
from rlyard_api.service import feed
from rlyard_api.service.service import Service
from rlyard_api.tls import Certificate
from rlyard_schemas.home import is_loopback
from rlyard_store.settings import SetupError
from rlyard_store.store import Store

if TYPE_CHECKING:
    from rlyard_api.rpc.server import GrpcServer

_HEALTH_SECONDS = 2.0
_WARM_UP_SECONDS = 1.0


class ApiServer:
    """Binds at once, and serves inside a `with` block. Port 0 takes any that is free.

    gRPC is served at the first of `grpc_ports` that is free, and not at all if there are none.
    One that `is_temporary` serves one command, and so loads no policy ahead of time.
    """

    def __init__(
        self,
        store: Store,
        host: str,
        port: int,
        grpc_ports: Sequence[int] = (),
        certificate: Certificate | None = None,
        *,
        is_temporary: bool = False,
    ) -> None:
        self._is_temporary = is_temporary
        shares = share_out(store.settings)
        settings = store.settings.model_copy(update=shares.limits)
        self._service = Service(replace(store, settings=settings))
        self._background = Background(store)
        if secret := store.settings.bootstrap_key:
            self._service.gate.install_bootstrap_key(secret.get_secret_value())
        if not (self._service.gate.needs_keys() or is_loopback(host)):
            raise SetupError(
                f"With no keys, rlyard listens on loopback only, not on {host}. First run "
                "`rlyard keys create NAME --scope admin`, or set RLYARD_BOOTSTRAP_KEY or "
                "RLYARD_OIDC_ISSUER."
            )
        self._socket = _listen(host, port)
        name = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if certificate else 'http'}://{name}:{self._socket.getsockname()[1]}"

        monitor = Monitor(store)
        self._grpc: GrpcServer | None = None
        self._chores = Chores()
        self.grpc_address: str | None = None
        if grpc_ports:
            from rlyard_api.rpc import server  # Only now, so that `rlyard run` starts sooner.

            self._grpc = server.GrpcServer(
                self._service, monitor, settings, shares.grpc_connections
            )
            self.grpc_address = f"{name}:{self._grpc.bind(name, grpc_ports, certificate)}"

        config = uvicorn.Config(
            Observed(create_app(self._service, monitor, settings), monitor),
            log_config=None,
            access_log=False,
            lifespan="off",
            http="h11",  # Whatever else is installed, since `HttpServer` leans on these two.
            loop="asyncio",
            h11_max_incomplete_event_size=2**16,  # A token with many groups passes the usual 16 KB.
            ws="none",
            timeout_graceful_shutdown=5,
            ssl_certfile=certificate.chain if certificate else None,
            ssl_keyfile=certificate.key if certificate else None,
        )
        self._server = HttpServer(config, self._socket, shares.http_connections)
        self._thread = threading.Thread(target=self._server.run, name="api", daemon=True)

    def __enter__(self) -> Self:
        self._background.start()
        if not self._is_temporary:
            self._service.warm_up.import_runtime()
            self._chores.start("warm-up", self._service.warm_up.run, 0, _WARM_UP_SECONDS)
        if tokens := self._service.tokens:
            provider = tokens.provider
            self._chores.start(
                "OpenID provider check", provider.refresh, 0, provider.REFRESH_SECONDS
            )
        self._thread.start()
        while not self._server.started:
            if not self._thread.is_alive():
                raise SetupError("The HTTP server failed to start.")
            time.sleep(0.01)
        self._chores.start("stream check", self._service.notifier.check, 0, feed.CHECK_SECONDS)
        if self._grpc:
            self._grpc.start()
            check = self._grpc.check_health
            self._chores.start("health check", check, _HEALTH_SECONDS, _HEALTH_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        self._chores.stop()
        self._service.close()
        self._server.should_exit = True
        if self._grpc:
            self._grpc.stop()
        self._background.stop()
        self._thread.join()


def _listen(host: str, port: int) -> socket.socket:
    # asyncio turns Nagle's algorithm off only if the protocol is named. Left on, it adds 40 ms to
    # every response on a connection that is kept open.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
        listener.listen(2048)
    except OSError as error:
        listener.close()
        reason = f"Cannot listen on {host}:{port}: {error.strerror}."
        raise SetupError(f"{reason} Choose another --port.") from None
    return listener
