import subprocess
from contextlib import closing

import pytest

from processes import need_program
from protocols import Grpc, Rest
from rlyard_api.background import schedule
from rlyard_api.server import ApiServer


@pytest.fixture
def variables(request):
    """Embedded, unless a test asks for more with `parametrize(..., indirect=True)`."""
    is_deployed = getattr(request, "param", None) == "deployed"
    return request.getfixturevalue("deployed") if is_deployed else {}


@pytest.fixture
def api(store, monkeypatch):
    monkeypatch.setattr(schedule, "STUDY_PERIOD_SECONDS", 0.1)
    monkeypatch.setattr("rlyard_api.server._HEALTH_SECONDS", 0.25)
    with ApiServer(store, "127.0.0.1", 0, grpc_ports=[0]) as server:
        yield server


@pytest.fixture
def rest(api):
    with closing(Rest(api.url)) as connected:
        yield connected


@pytest.fixture
def rpc(api):
    with closing(Grpc(api.grpc_address)) as connected:
        yield connected


@pytest.fixture(params=["rest", "rpc"])
def via(request, store):
    """A test that uses this runs over both protocols."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """The paths of a self-signed certificate for 127.0.0.1 and hooks.test, and of its key."""
    chain, key = (tmp_path_factory.mktemp("tls") / name for name in ("chain.pem", "key.pem"))
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:hooks.test"]
    command = [need_program("openssl"), *request.split(), *names, "-out", chain, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return chain, key
