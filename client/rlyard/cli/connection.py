"""Finding a service for a command, or standing one up for as long as the command needs it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rlyard.client import Client
from rlyard.job import Job
from rlyard.transport import find_service


@contextmanager
def connect() -> Iterator[Client]:
    """For commands that need no worker."""
    with connect_to_train() as (client, _):
        yield client


@contextmanager
def connect_to_train() -> Iterator[tuple[Client, Callable[[Job], None]]]:
    """Also gives a function that makes sure that a job has a worker.

    A temporary service is not announced, and its worker takes no other job. So commands can run
    side by side, and none depends on a service that another is about to stop.
    """
    with ExitStack() as stack:
        if url := find_service():
            yield stack.enter_context(Client(url)), lambda job: None
            return

        from rlyard import embedded

        store = stack.enter_context(embedded.open_store())
        api = stack.enter_context(embedded.ApiServer(store, "127.0.0.1", port=0))

        def provide_worker(job: Job) -> None:
            stack.enter_context(embedded.Worker(store, slots=1, only_job=job.id))

        yield stack.enter_context(Client(api.url)), provide_worker
