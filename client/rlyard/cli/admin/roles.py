"""Commands that run the service, whole or one role at a time."""

import logging
import math
import signal
import time
from collections.abc import Callable
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rlyard.cli import display
from rlyard.cli.admin.offers import Secrets, Tags
from rlyard.cli.options import AsJson, Home
from rlyard.cli.signals import on_ending_signals
from rlyard.installation import require_training_libraries
from rlyard_schemas.home import announce
from rlyard_schemas.records.needs import in_words, offered_by

if TYPE_CHECKING:
    from rlyard_api.server import ApiServer
    from rlyard_workers.worker import Worker

log = logging.getLogger("rlyard")

commands = typer.Typer()
_PANEL = "Service"
_USUAL_GRPC_PORT = 50051


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


Host = Annotated[str, typer.Option(help="Any but loopback needs a key to exist.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")]
GrpcPort = Annotated[
    int | None,
    typer.Option(min=0, max=65535, help=f"By default {_USUAL_GRPC_PORT} if it is free, else any."),
]
Grpc = Annotated[bool, typer.Option(help="Serve gRPC beside HTTP.")]
TlsCert = Annotated[
    Path | None, typer.Option(envvar="RLYARD_TLS_CERT", help="A PEM chain, for HTTP and gRPC.")
]
TlsKey = Annotated[Path | None, typer.Option(envvar="RLYARD_TLS_KEY", help="Its private key.")]
Logs = Annotated[
    LogFormat,
    typer.Option(envvar="RLYARD_LOG_FORMAT", case_sensitive=False, help="json logs requests too."),
]
Slots = Annotated[
    int | None, typer.Option(min=1, help="Jobs at once. By default, one for each CPU.")
]
Cpus = Annotated[int | None, typer.Option(min=1, help="CPUs to share out. By default, all.")]


def _finite(number: float | None) -> float | None:
    if number is not None and not math.isfinite(number):
        raise typer.BadParameter(f"must be a number, not {number}")
    return number


MemoryGb = Annotated[
    float | None,
    typer.Option(
        min=0.01,
        callback=_finite,
        help="Memory to share out. By default, the machine's or the container's.",
    ),
]


@commands.command(rich_help_panel=_PANEL)
def serve(
    home: Home = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    grpc_port: GrpcPort = None,
    grpc: Grpc = True,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    slots: Slots = None,
    cpus: Cpus = None,
    memory_gb: MemoryGb = None,
    tags: Tags = None,
    secrets: Secrets = None,
    log_format: Logs = LogFormat.TEXT,
) -> None:
    """Run the API and a worker. On Ctrl-C, running jobs save and wait for the next start."""
    require_training_libraries()
    wait_for_signal = _become_service(log_format)
    from rlyard import embedded

    with embedded.open_store(home) as store:
        certificate = embedded.Certificate.load(tls_cert, tls_key)
        grpc_ports = _grpc_ports(port, grpc_port) if grpc else []
        server = embedded.ApiServer(store, host, port, grpc_ports, certificate)
        folder = store.settings.home
        own = embedded.Worker(
            store, slots, cpus, tags=tags or (), secrets=secrets or (), memory_gb=memory_gb
        )
        with announce(folder, server.url), server, own:
            log.info("Serving %s at %s (slots: %d).", folder, server.url, own.profile.slots)
            _say_offers(own)
            _say_where(server)
            wait_for_signal()


@commands.command(rich_help_panel=_PANEL)
def api(
    home: Home = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    grpc_port: GrpcPort = None,
    grpc: Grpc = True,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    log_format: Logs = LogFormat.TEXT,
) -> None:
    """Run the API alone."""
    wait_for_signal = _become_service(log_format)
    from rlyard import embedded

    with embedded.open_store(home, migrate=False) as store:
        certificate = embedded.Certificate.load(tls_cert, tls_key)
        grpc_ports = _grpc_ports(port, grpc_port) if grpc else []
        with embedded.ApiServer(store, host, port, grpc_ports, certificate) as server:
            log.info("Serving the API at %s", server.url)
            _say_where(server)
            wait_for_signal()


@commands.command(rich_help_panel=_PANEL)
def worker(
    home: Home = None,
    slots: Slots = None,
    cpus: Cpus = None,
    memory_gb: MemoryGb = None,
    tags: Tags = None,
    secrets: Secrets = None,
    log_format: Logs = LogFormat.TEXT,
) -> None:
    """Run a worker alone. On SIGTERM, its jobs save and go back to the queue."""
    require_training_libraries()
    wait_for_signal = _become_service(log_format)
    from rlyard import embedded

    with (
        embedded.open_store(home, migrate=False) as store,
        embedded.Worker(
            store, slots, cpus, tags=tags or (), secrets=secrets or (), memory_gb=memory_gb
        ) as running,
    ):
        log.info("Working (slots: %d).", running.profile.slots)
        _say_offers(running)
        wait_for_signal()


@commands.command(rich_help_panel=_PANEL)
def migrate(home: Home = None, as_json: AsJson = False) -> None:
    """Create or upgrade the database's tables."""
    from rlyard import embedded

    with embedded.open_store(home, migrate=True):
        display.report(
            {"revision": embedded.SCHEMA_REVISION},
            as_json,
            f"The database is at schema {embedded.SCHEMA_REVISION}.",
        )


@commands.command(rich_help_panel=_PANEL)
def proto() -> None:
    """Print the gRPC service's .proto file, to make a client from."""
    print((files("rlyard_api") / "rpc" / "v1" / "training.proto").read_text(), end="")


def _grpc_ports(port: int, grpc_port: int | None) -> list[int]:
    """A port that nobody asked for must never keep the service from starting."""
    if grpc_port is not None:
        return [grpc_port]
    return [_USUAL_GRPC_PORT, 0] if port else [0]


def _say_where(server: "ApiServer") -> None:
    log.info("The API is described at %s/docs", server.url)
    if server.grpc_address:
        log.info("gRPC is at %s", server.grpc_address)


def _say_offers(running: "Worker") -> None:
    if offers := offered_by(running.profile):
        log.info("The worker has %s.", in_words(sorted(offers)))


def _become_service(log_format: LogFormat) -> Callable[[], None]:
    """Set up logging and signals. Returns a function that waits until it is time to stop."""
    received: list[int] = []
    on_ending_signals(lambda number, _frame: received.append(number))
    from rlyard import embedded

    embedded.configure_logs(as_json=log_format == LogFormat.JSON)

    def wait() -> None:
        while not received:
            time.sleep(0.1)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        log.info("Stopping. Press Ctrl-C again to stop without waiting for checkpoints.")

    return wait
