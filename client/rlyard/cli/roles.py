"""Commands that run the service, whole or one role at a time."""

import logging
import signal
import time
from collections.abc import Callable
from typing import Annotated

import typer

from rlyard.cli import display
from rlyard.cli.options import AsJson, Home
from rlyard.cli.signals import on_ending_signals
from rlyard_schemas.home import announce

log = logging.getLogger("rlyard")

commands = typer.Typer()
_PANEL = "Service"

Host = Annotated[str, typer.Option(help="Any but loopback needs a key to exist.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")]
Slots = Annotated[
    int | None, typer.Option(min=1, help="Jobs at once. By default, one for each CPU.")
]
Cpus = Annotated[int | None, typer.Option(min=1, help="CPUs to share out. By default, all.")]


@commands.command(rich_help_panel=_PANEL)
def serve(
    home: Home = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    slots: Slots = None,
    cpus: Cpus = None,
) -> None:
    """Run the API and a worker. On Ctrl-C, running jobs save and wait for the next start."""
    wait_for_signal = _become_service()
    from rlyard import embedded

    with embedded.open_store(home) as store:
        server = embedded.ApiServer(store, host, port)
        folder = store.settings.home
        with announce(folder, server.url), server, embedded.Worker(store, slots, cpus) as running:
            log.info("Serving %s at %s, with %d slots.", folder, server.url, running.profile.slots)
            log.info("The API is described at %s/docs", server.url)
            wait_for_signal()


@commands.command(rich_help_panel=_PANEL)
def api(home: Home = None, host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the API alone."""
    wait_for_signal = _become_service()
    from rlyard import embedded

    with (
        embedded.open_store(home, migrate=False) as store,
        embedded.ApiServer(store, host, port) as server,
    ):
        log.info("Serving the API at %s", server.url)
        wait_for_signal()


@commands.command(rich_help_panel=_PANEL)
def worker(home: Home = None, slots: Slots = None, cpus: Cpus = None) -> None:
    """Run a worker alone. On SIGTERM, its jobs save and go back to the queue."""
    wait_for_signal = _become_service()
    from rlyard import embedded

    with (
        embedded.open_store(home, migrate=False) as store,
        embedded.Worker(store, slots, cpus) as running,
    ):
        log.info("Working, with %d slots.", running.profile.slots)
        wait_for_signal()


@commands.command(rich_help_panel=_PANEL)
def migrate(home: Home = None, as_json: AsJson = False) -> None:
    """Create or upgrade the database's tables."""
    from rlyard import embedded

    with embedded.open_store(home, migrate=True):
        if as_json:
            display.print_json({"revision": embedded.SCHEMA_REVISION})
        else:
            print(f"The database is at schema {embedded.SCHEMA_REVISION}.")


def _become_service() -> Callable[[], None]:
    """Set up logging and signals. Returns a function that waits until it is time to stop."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    for name in ("rlyard", "rlyard_api", "rlyard_store", "rlyard_workers"):
        logging.getLogger(name).setLevel(logging.INFO)
    received: list[int] = []

    on_ending_signals(lambda number, _frame: received.append(number))

    def wait() -> None:
        while not received:
            time.sleep(0.1)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        log.info("Stopping. Press Ctrl-C again to stop without waiting for checkpoints.")

    return wait
