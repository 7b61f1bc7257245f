"""The Python client, through a proxy that fails on cue."""

from itertools import islice

import pytest

import rlyard
from fake_peers import Proxy
from records import finish, record, save_checkpoint
from rlyard.wire import retries
from rlyard_store.results import logs
from rows import claim, submit, transact

SPEC = {"algorithm": "a2c", "env": "X"}
RATE_LIMITED = b'{"title": "", "status": 429, "code": "rate_limited", "detail": "Slow down."}'


@pytest.fixture
def proxy(api, monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_PAUSE_SECONDS", 0.001)
    with Proxy(api.url) as running:
        yield running


@pytest.fixture
def client(proxy):
    with rlyard.Client(proxy.url) as connected:
        yield connected


def fail_next(proxy, *faults):
    """Each fault is a function of a request. After them, all goes well."""
    left = list(faults)
    proxy.received.clear()
    proxy.answer = lambda request: (left.pop(0) if left else proxy.forward)(request)


def test_a_submission_whose_answer_is_lost_makes_one_job(client, proxy):
    def lose(request):
        proxy.forward(request)

    fail_next(proxy, lose, lambda _: (502, {}, b"<html>"), lose)
    job = client.submit(SPEC)
    assert len(proxy.received) == 4
    again = client.submit(SPEC)
    fail_next(proxy, lose)
    assert [each.id for each in client.jobs()] == [again.id, job.id]
    fail_next(proxy, lose)
    assert job.cancel().state == "cancelled"
    fail_next(proxy, lose)
    client.submit_study(job=SPEC)
    assert len(list(client.studies())) == 1


def test_what_may_have_happened_is_not_repeated_but_what_was_turned_away_is(client, proxy):
    job = client.submit(SPEC).pause()
    fail_next(proxy, lambda _: None)
    with pytest.raises(rlyard.UnreachableError):
        job.resume()
    assert len(proxy.received) == 1
    fail_next(proxy, lambda _: (429, {}, RATE_LIMITED))
    assert job.resume().state == "queued"


def test_giving_up_raises_a_typed_error(client, proxy, idle_client):
    fail_next(proxy, *[lambda _: (503, {}, b"")] * 9)
    with pytest.raises(rlyard.UnavailableError):
        client.workers()
    assert len(proxy.received) == 1 + retries.RETRIES

    fail_next(proxy, lambda _: (429, {"retry-after": 100}, RATE_LIMITED))
    with pytest.raises(rlyard.LimitError) as caught:
        client.workers()
    assert (caught.value.retry_after, len(proxy.received)) == (100, 1)
    with pytest.raises(rlyard.NotFoundError) as caught:
        idle_client.job("none")
    assert caught.value.request_id


def test_a_key_or_cursor_may_have_space_around_it_but_no_line_break_inside(client, proxy):
    job = client.submit(SPEC, idempotency_key="from a file")
    assert client.submit(SPEC, idempotency_key=" from a file\n").id == job.id
    first, second = islice(job.cancel().stream(), 2)
    assert next(job.stream(f"{first.cursor}\n")) == second

    proxy.received.clear()
    for send in (lambda t: client.submit(SPEC, idempotency_key=t), lambda t: next(job.stream(t))):
        with pytest.raises(rlyard.RlyardError, match="must be one line"):
            send("a\r\nX-Request-Id: b")
    assert proxy.received == []


def cut_short(proxy, size):
    def answer(request):
        status, headers, body = proxy.forward(request)
        return status, headers | {"content-length": len(body)}, body[:size]

    return answer


def test_a_download_that_breaks_is_made_again(client, proxy, store, tmp_path):
    save_checkpoint(store, row := submit(store), 1, b"a whole policy")
    job = client.job(row.id)
    fail_next(proxy, cut_short(proxy, 3))
    assert job.download_policy(tmp_path).read_bytes() == b"a whole policy"


def test_a_stream_that_breaks_goes_on_with_no_gap_or_repeat(client, proxy, store):
    submit(store)
    row = claim(store)
    record(store, row, dict.fromkeys(range(1, 30), 1.0))
    transact(store, logs.append, row, [logs.Line(0, "a\u2028b\x85\n\ndata: c")])
    finish(store, row)
    job = client.job(row.id)
    whole = list(job.stream())
    assert [update.kind for update in whole] == [*["event"] * 3, "log", *["metrics"] * 29, "end"]
    assert (whole[3].data.text, whole[-1].data.state) == ("a\u2028b\x85\n\ndata: c", "succeeded")

    down = [lambda _: (503, {}, b"")] * (retries.RETRIES + 2)
    fail_next(proxy, cut_short(proxy, 333), *down, cut_short(proxy, 777), cut_short(proxy, 5))
    assert list(job.stream()) == whole
    assert list(islice(job.stream(whole[9].cursor), 2)) == whole[10:12]
