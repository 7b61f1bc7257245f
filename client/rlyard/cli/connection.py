"""Finding a service for a command, or standing one up for as long as the command needs it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from rlyard.cli import display
from rlyard.client import Client
from rlyard.evaluation import Evaluation
from rlyard.job import Job
from rlyard.study import Study
from rlyard.wire.transport import find_service
from rlyard_schemas.records.needs import in_words, needed_by


class ProvideWorker(Protocol):
    def __call__(self, work: Job | Study | Evaluation | None, *, trains: bool = True) -> None:
        """Make sure that there is a worker for it. One that does not train only exports.

        With None, it is for exporting a policy file that no job made.
        """


@contextmanager
def connect() -> Iterator[Client]:
    """For commands that need no worker."""
    with connect_to_train() as (client, _):
        yield client


@contextmanager
def connect_to_train() -> Iterator[tuple[Client, ProvideWorker]]:
    """Also gives a function that makes sure that a job has a worker.

    A temporary service is not announced, and its worker takes no other job. So commands can run
    side by side, and none depends on a service that another is about to stop. That worker
    takes its job whatever tags it names, unless a running worker has all that the job needs.
    """
    with ExitStack() as stack:
        if url := find_service():
            yield stack.enter_context(Client(url)), lambda work, trains=True: None
            return

        from rlyard import embedded

        store = stack.enter_context(embedded.open_store())
        api = stack.enter_context(embedded.ApiServer(store, "127.0.0.1", port=0, is_temporary=True))

        def provide_worker(work: Job | Study | Evaluation | None, *, trains: bool = True) -> None:
            if work is None:
                stack.enter_context(embedded.Worker(store, slots=0))
                return
            spec = work.spec["job"] if isinstance(work, Study) else work.spec
            if trains and (needs := needed_by(spec)):
                if embedded.is_offered(store, needs):
                    display.say(f"It is left to a running worker that has {in_words(needs)}.")
                    return
                display.say(f"No worker has {in_words(needs)}, so it runs on this machine.")
            if isinstance(work, Study):
                stack.enter_context(embedded.Worker(store, only_study=work.id))
            else:
                stack.enter_context(embedded.Worker(store, slots=int(trains), only_job=work.id))

        yield stack.enter_context(Client(api.url)), provide_worker
