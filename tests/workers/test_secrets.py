"""A secret's value is hidden however it is spelled, and wherever a read ends."""

import json
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlyard_schemas.limits import MAX_LOG_LINE_BYTES
from rlyard_schemas.records.jobs import JobWarning, Summary
from rlyard_store import jobs
from rlyard_store.scheduling.leases import Lease
from rlyard_workers.messages import Progress
from rlyard_workers.processes.output import Output
from rlyard_workers.recorder import Recorder
from rlyard_workers.secrets import Redactor
from rows import claim, submit, transact

SECRETS = {"TOKEN": 'pä"ss\\w/rd', "FILE": "{\n  first line\n  second line\n}\n"}


def logged(*pieces):
    output = Output(99, 10**6, Redactor(SECRETS))
    for piece in pieces:
        output.feed(piece)
    output.end()
    return [line.text for line in output.pending]


@pytest.mark.parametrize("spell", [str, repr, json.dumps, quote_plus])
def test_the_usual_spellings_are_hidden(spell):
    assert Redactor(SECRETS).text(spell(SECRETS["TOKEN"])).strip("'\"") == "[secret TOKEN]"


def test_a_value_is_hidden_when_it_comes_a_byte_at_a_time():
    printed = "a {TOKEN} b\n{FILE}{{\n> second line\npä".format(**SECRETS).encode()
    expected = ["a [secret TOKEN] b", "[secret FILE]", "{", "> [secret FILE]", "pä"]
    assert logged(printed) == logged(*(bytes([byte]) for byte in printed)) == expected


def test_the_cut_of_a_long_line_leaves_no_part_of_a_value():
    [line] = logged(b"x" * (MAX_LOG_LINE_BYTES - 4), SECRETS["TOKEN"].encode())
    assert line.endswith("x[sec [cut]")


def test_a_whole_line_is_not_held_back():
    assert Redactor(SECRETS).feed(b"first\np") == b"first\n"


@given(
    st.lists(st.text("ab", min_size=4, max_size=7), min_size=1, max_size=3),
    st.lists(st.text("ab\n", max_size=9)),
)
def test_a_stream_comes_out_as_its_whole_text_does(values, pieces):
    redactor = Redactor({f"S{index}": value for index, value in enumerate(values)})
    streamed = b"".join(redactor.feed(piece.encode()) for piece in pieces) + redactor.end()
    assert streamed.decode() == redactor.text("".join(pieces))
    assert not any(value.encode() in streamed for value in values)


def test_a_warning_is_stored_without_the_value(store):
    submit(store)
    job = claim(store)
    recorder = Recorder(store, Lease(job.id, job.attempt), secrets=SECRETS)
    warning = JobWarning(code="c", message=f"It said {SECRETS['TOKEN']}.")
    recorder.progressed(Progress(step=1, summary=Summary(warnings=[warning])))
    recorder.flush()
    stored = transact(store, jobs.get, job.id).summary["warnings"]
    assert stored == [{"code": "c", "message": "It said [secret TOKEN]."}]
