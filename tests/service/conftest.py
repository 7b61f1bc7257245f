from contextlib import suppress

import httpx
import pytest

import rlyard
from processes import serve, wait_for
from rlyard_api.server import ApiServer


@pytest.fixture
def api(store):
    """The API on a port of its own, with no worker, so that jobs stay as a test leaves them."""
    with ApiServer(store, "127.0.0.1", 0) as server:
        yield server


@pytest.fixture
def http(api):
    with httpx.Client(base_url=api.url, trust_env=False, timeout=30, verify=False) as client:
        yield client


@pytest.fixture
def idle_client(api):
    with rlyard.Client(api.url) as client:
        yield client


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """`rlyard serve` with two slots, shared by every test that needs a worker and no more."""
    home = tmp_path_factory.mktemp("service") / "home"
    with serve(home, AWS_SECRET_ACCESS_KEY="secret", RLYARD_LEASE_SECONDS="30") as command:
        command.wait_for_output("Serving")
        yield command


@pytest.fixture
def client(service):
    with service.client() as connected:
        yield connected
        for job in connected.jobs(state=["queued", "running"]):
            with suppress(rlyard.ConflictError):  # It has just finished.
                job.cancel()
    wait_for(lambda: not service.busy_processes())
