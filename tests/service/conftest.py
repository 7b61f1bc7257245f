import httpx
import pytest

import rlyard
from processes import serve
from rlyard_api.server import ApiServer


@pytest.fixture
def api(store):
    """The API on a port of its own, with no worker, so that jobs stay as a test leaves them."""
    with ApiServer(store, "127.0.0.1", 0) as server:
        yield server


@pytest.fixture
def http(api):
    with httpx.Client(base_url=api.url, trust_env=False, timeout=30) as client:
        yield client


@pytest.fixture
def idle_client(api):
    with rlyard.Client(api.url) as client:
        yield client


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """`rlyard serve` with two slots, shared by a module's tests."""
    home = tmp_path_factory.mktemp("service") / "home"
    with serve(home, AWS_SECRET_ACCESS_KEY="secret", RLYARD_LEASE_SECONDS="30") as command:
        command.wait_for_output("Serving")
        yield command


@pytest.fixture
def client(service):
    with service.client() as connected:
        yield connected
        for job in connected.jobs(state=["queued", "running"]):
            job.cancel()
