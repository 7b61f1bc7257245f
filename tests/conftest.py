import os
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from rlyard_migrations import upgrade
from rlyard_store.database import Database
from rlyard_store.settings import Settings
from rlyard_store.store import Store

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_users_service(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("RLYARD_")]:
            patch.delenv(name)
        patch.setenv("RLYARD_HOME", str(tmp_path_factory.mktemp("unused-home")))
        yield


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def store(home):
    configured = Settings(home=home)
    with closing(Database(configured.database_url)) as database:
        upgrade(database)
    with closing(Store.open(configured)) as opened:
        yield opened
