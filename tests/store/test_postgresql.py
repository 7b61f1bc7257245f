from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
import sqlalchemy as sa

from processes import wait_for
from rlyard_migrations import upgrade
from rlyard_store.database import Database, DatabaseUnavailableError
from rlyard_store.tables.jobs import jobs
from servers import PgBouncer

IDLE_LIMIT = "SHOW idle_in_transaction_session_timeout"


def test_it_works_through_pgbouncer_in_transaction_mode_and_leaves_no_setting_behind(postgres):
    with PgBouncer(postgres) as pooler:
        url = pooler.url_for(postgres.new_database())
        with closing(Database(url)) as one, closing(Database(url)) as other:
            upgrade(one)
            one.check_schema()
            for database in [one, other] * 8:  # psycopg would prepare a statement at its sixth use.
                database.check_room()
                for transaction in (database.read, database.write, database.write_alone):
                    with transaction() as connection:
                        assert connection.execute(jobs.select()).all() == []
                        assert connection.scalar(sa.text(IDLE_LIMIT)) == "10s"
        with psycopg.connect(url) as stranger:
            assert stranger.execute(IDLE_LIMIT).fetchone() == ("0",)


def test_a_server_that_does_not_answer_is_given_up_on(postgres, monkeypatch):
    """This fails if psycopg stops passing its statements through `Connection.wait`."""

    def ask(question):
        with database.read() as connection:
            return connection.scalar(sa.text(question))

    with closing(Database(postgres.url())) as database:
        with monkeypatch.context() as patch:
            patch.setattr("rlyard_store.postgresql._STATEMENT_SECONDS", 0.3)
            with pytest.raises(DatabaseUnavailableError, match=r"no answer in 0\.3 s"):
                ask("SELECT pg_sleep(5)")
        assert ask("SELECT 1") == 1


def test_an_error_in_the_middle_of_a_batch_is_not_taken_for_silence(postgres):
    def run_batch():
        with database.write() as connection:
            connection.exec_driver_sql("SET LOCAL statement_timeout = '50ms'")
            connection.execute(sa.text("SELECT pg_sleep(:seconds)"), [{"seconds": 5}] * 3)

    with (
        closing(Database(postgres.url())) as database,
        pytest.raises(DatabaseUnavailableError, match="statement timeout"),
    ):
        run_batch()


@pytest.mark.parametrize("kind", ["read", "write", "write_alone"])
def test_a_process_that_outlives_a_migration_leaves_the_tables_alone(postgres, kind):
    """Even in a transaction that it begins while the migration is under way."""

    def look():
        with getattr(old, kind)() as connection:
            return connection.execute(jobs.select()).all()

    url, blocked = postgres.new_database(), "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with closing(Database(url)) as old, closing(Database(url)) as new, ThreadPoolExecutor() as pool:
        upgrade(old)
        old.check_schema()
        assert look() == []
        with new.alter() as connection:
            looking = pool.submit(look)
            wait_for(lambda: looking.done() or connection.scalar(sa.text(blocked)))
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
        with pytest.raises(DatabaseUnavailableError, match="migrated for another version"):
            looking.result()
        assert old.revision() == "9999"
