import sqlite3
import subprocess
from contextlib import closing

import pytest
from kombu.exceptions import OperationalError

from processes import need_program, wait_for
from rlyard_store.broker import CPU_QUEUE, Broker
from servers import Redis, free_ports


def take(broker):
    with broker.app.connection_for_read() as connection:
        connection.ensure_connection(max_retries=0)
        return connection.default_channel.basic_get(CPU_QUEUE, no_ack=True)


@pytest.fixture
def sqlite_broker(tmp_path):
    with closing(Broker(f"sqla+sqlite:///{tmp_path}/broker.db")) as broker:
        broker.declare()
        yield broker


@pytest.fixture
def file(sqlite_broker, tmp_path):
    with closing(sqlite3.connect(tmp_path / "broker.db", isolation_level=None)) as connection:
        yield connection


def test_a_wake_up_is_delivered_once_and_then_pruned(sqlite_broker, file):
    sqlite_broker.wake()
    assert wait_for(lambda: take(sqlite_broker)).headers["task"] == "rlyard.wake"
    assert take(sqlite_broker) is None
    assert file.execute("SELECT count(*) FROM kombu_message").fetchall() == [(1,)]
    sqlite_broker.prune()
    assert file.execute("SELECT count(*) FROM kombu_message").fetchall() == [(0,)]


def test_an_idle_poll_does_not_go_through_kombus_query(sqlite_broker, monkeypatch):
    polls = []
    monkeypatch.setattr("kombu.transport.sqlalchemy.Channel._get", lambda *_: polls.append(1))
    assert take(sqlite_broker) is None
    assert not polls


def test_a_wake_up_that_cannot_be_marked_as_taken_waits(sqlite_broker, file, tmp_path):
    sqlite_broker.wake()
    wait_for(lambda: file.execute("SELECT * FROM kombu_message").fetchall())
    file.execute("BEGIN IMMEDIATE")
    with closing(Broker(f"sqla+sqlite:///{tmp_path}/broker.db?timeout=0")) as impatient:
        assert take(impatient) is None
    file.execute("ROLLBACK")
    assert take(sqlite_broker)


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    """The TLS port of a Redis, and its self-signed certificate, which is for 127.0.0.1 alone."""
    chain, key = (tmp_path_factory.mktemp("tls") / name for name in ("chain.pem", "key.pem"))
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", chain, "-keyout", key]
    subprocess.run(
        [need_program("openssl"), *request.split(), *files], check=True, capture_output=True
    )
    port = free_ports(1)
    tls = ["--tls-port", port, "--tls-cert-file", chain, "--tls-key-file", key]
    with Redis([*tls, "--tls-auth-clients", "no", "--requirepass", "word", "--save", ""], "word"):
        yield port, chain


@pytest.mark.parametrize(
    ("host", "query", "problem"),
    [
        ("127.0.0.1", "", "self.signed certificate"),
        ("127.0.0.1", "?ssl_check_hostname=false", "self.signed certificate"),
        ("localhost", "?ssl_ca_certs={}", "Hostname mismatch"),
    ],
)
def test_redis_over_tls_must_prove_who_it_is(tls_redis, host, query, problem):
    port, chain = tls_redis
    url = f"rediss://:word@{host}:{port}/0{query.format(chain)}"
    with closing(Broker(url)) as broker, pytest.raises(OperationalError, match=problem):
        take(broker)


@pytest.mark.parametrize("query", ["?ssl_ca_certs={}", "?ssl_cert_reqs=none"])
def test_the_url_may_name_a_private_authority_or_turn_the_check_off(tls_redis, query):
    port, chain = tls_redis
    with closing(Broker(f"rediss://:word@127.0.0.1:{port}/0{query.format(chain)}")) as broker:
        broker.wake()
        assert wait_for(lambda: take(broker)).headers["task"] == "rlyard.wake"


def test_the_log_says_why_a_broker_was_not_trusted(tls_redis, caplog):
    with closing(Broker(f"rediss://:word@127.0.0.1:{tls_redis[0]}/0")) as broker:
        broker.wake()
        wait_for(lambda: "certificate verify failed" in caplog.text)
