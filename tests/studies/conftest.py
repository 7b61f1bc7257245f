import httpx
import pytest

import rlyard
from rlyard_api.background.reconciler import Reconciler
from rlyard_api.server import ApiServer


@pytest.fixture
def variables(request):
    """SQLite, unless a test is marked `on_both_databases`, since few depend on the database."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return {}
    return {"RLYARD_DATABASE_URL": request.getfixturevalue("postgres").new_database()}


@pytest.fixture
def api(store, monkeypatch):
    """With no worker, and studies that advance only when a test says so."""
    monkeypatch.setattr(Reconciler, "advance_studies", lambda self: None)
    with ApiServer(store, "127.0.0.1", 0) as server:
        yield server


@pytest.fixture
def http(api):
    with httpx.Client(base_url=api.url, trust_env=False, verify=False, timeout=60) as client:
        yield client


@pytest.fixture
def client(api):
    with rlyard.Client(api.url) as connected:
        yield connected
