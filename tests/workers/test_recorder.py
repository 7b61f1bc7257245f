"""An attempt's writes: fenced, exactly once, and with checkpoints whole or absent."""

from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import Mock

import pytest

from rlyard_api.background.sweeper import sweep
from rlyard_schemas.checkpoints import replay_file
from rlyard_schemas.metrics import Sample
from rlyard_schemas.records.jobs import Summary
from rlyard_schemas.records.queries import MetricQuery
from rlyard_store import jobs
from rlyard_store.database import DatabaseUnavailableError
from rlyard_store.objects import Objects, StorageError
from rlyard_store.results import checkpoints, logs, metrics
from rlyard_store.scheduling import leases, transitions
from rlyard_store.scheduling.leases import Lease, LeaseLostError
from rlyard_store.settings import SetupError
from rlyard_workers.archive import Archive
from rlyard_workers.messages import Checkpointed, Ended, Progress
from rlyard_workers.processes.output import Output
from rlyard_workers.recorder import Recorder
from rows import claim, submit, transact

PART = {letter: replay_file(0, step) for step, letter in enumerate("abcd")}


@pytest.fixture
def job(store):
    submit(store)
    return claim(store, seconds=-1)


@pytest.fixture
def recorder(store, job):
    return Recorder(store, Lease(job.id, 1))


@pytest.fixture
def archive(store, recorder):
    return Archive(store, recorder)


@pytest.fixture
def train(recorder, archive, tmp_path):
    """Report one metric point at a step, and save a checkpoint there if `keep` is given."""

    def train(step, eval_return=None, keep=None, parts=()):
        recorder.samples.append(Sample(step=step, time=0, values={"m": step}))
        recorder.progressed(Progress(step=step, summary=Summary()))
        if keep is None:
            return recorder.flush()
        folder, names = tmp_path / "save", ["file", *(PART[part] for part in parts)]
        folder.mkdir()
        for name in set(names) - set(archive.shared):
            (folder / name).write_text(str(step))
        archive.take(Checkpointed(step=step, eval_return=eval_return, files=names), folder)
        return archive.store_waiting(keep)

    return train


def saved(store, job):
    return transact(store, checkpoints.newest_first, job)


def curve(store, job):
    return transact(store, metrics.read, job, MetricQuery())["m"].steps


def names_stored(store):
    return sorted(key.rpartition("/")[2] for key in store.objects.keys("jobs"))


def test_the_latest_and_the_best_are_kept_and_the_rest_deleted(store, job, train):
    for step, score in enumerate([1, 9, 9, 2, None, 3], start=1):
        train(step, score, keep=2)
    kept = saved(store, job)
    assert [each.step for each in kept] == [6, 5, 3]
    assert sorted(store.objects.keys("jobs")) == sorted(each.files["file"].key for each in kept)


def test_a_step_that_is_saved_again_replaces_its_checkpoint(store, job, train):
    train(1, keep=3)
    transact(store, metrics.rewind, job, 0)
    train(1, 5.0, keep=3)
    assert [each.eval_return for each in saved(store, job)] == [5]
    assert names_stored(store) == ["file"]


def test_replay_files_are_uploaded_once_and_deleted_with_their_last_user(store, train):
    for step, parts in enumerate(["a", "ab", "bc", "bcd"], start=1):
        train(step, keep=2, parts=parts)
    assert names_stored(store) == ["file", "file", PART["b"], PART["c"], PART["d"]]


def test_no_write_of_a_replaced_attempt_lands_and_its_upload_is_swept(store, job, recorder, train):
    train(1, keep=3)
    transact(store, leases.expire)
    claim(store)

    recorder.output.note("late")
    for write in (lambda: train(2), lambda: train(3, keep=3), lambda: recorder.conclude(Ended())):
        with pytest.raises(LeaseLostError):
            write()
    now = transact(store, jobs.get, job.id)
    assert (now.state, now.attempt, now.step) == ("running", 2, 1)
    assert curve(store, job) == [1]
    assert transact(store, logs.read, job, 0, 10) == []

    sweep(store)
    assert names_stored(store) == ["file", "file"]
    sweep(store, grace_seconds=-5)
    assert store.objects.keys("jobs") == [each.files["file"].key for each in saved(store, job)]


def test_the_sweeper_leaves_another_databases_files_alone(store, tmp_path):
    (tmp_path / "file").write_text("x")
    neighbour = Objects(store.settings.storage_url, "another")
    for objects in (neighbour, store.objects):
        objects.upload(tmp_path / "file", "jobs/gone/file")
    sweep(store, grace_seconds=-5)
    assert (store.objects.keys("jobs"), neighbour.keys("jobs")) == ([], ["jobs/gone/file"])


def test_a_commit_whose_answer_was_lost_is_not_repeated(store, job, recorder, train, monkeypatch):
    write = store.database.write

    @contextmanager
    def losing_the_answer():
        monkeypatch.setattr(store.database, "write", write)
        with write() as connection:
            yield connection
        raise DatabaseUnavailableError

    recorder.output.note("once")
    monkeypatch.setattr(store.database, "write", losing_the_answer)
    train(1, keep=3)
    train(2)
    assert curve(store, job) == [1, 2]
    assert len(transact(store, logs.read, job, 0, 10)) == len(saved(store, job)) == 1


def test_a_new_attempt_drops_the_points_past_the_checkpoint(store, job, train):
    train(1, keep=3)
    train(2)
    transact(store, leases.expire)
    assert curve(store, job) == [1, 2]
    assert claim(store).resumed_from_step == 1
    assert curve(store, job) == [1]


@pytest.mark.parametrize("damaged", ["file", PART["b"]])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(
    store, job, archive, train, tmp_path, damaged
):
    train(1, keep=3, parts="a")
    train(2, keep=3, parts="ab")
    (tmp_path / "junk").write_text("junk")
    store.objects.upload(tmp_path / "junk", saved(store, job)[0].files[damaged].key)

    assert archive.fetch_latest(tmp_path / "in")

    assert {p.name: p.read_text() for p in (tmp_path / "in").iterdir()} == {
        "file": "1",
        PART["a"]: "1",
    }
    assert curve(store, job) == [each.step for each in saved(store, job)] == [1]
    event = transact(store, transitions.events, job)[-1]
    assert ("is damaged" in event.reason, event.resumed_from_step) == (True, 1)


def test_a_damaged_file_that_checkpoints_share_costs_only_that_replay(
    store, job, archive, train, tmp_path
):
    train(1, keep=3, parts="a")
    train(2, keep=3, parts="ab")
    store.objects.delete([saved(store, job)[0].files[PART["a"]].key])
    assert archive.fetch_latest(tmp_path / "in")
    assert {p.name: p.read_text() for p in (tmp_path / "in").iterdir()} == {
        "file": "2",
        PART["b"]: "2",
    }
    assert list(archive.shared) == [PART["b"]]


def test_the_best_checkpoint_outlasts_a_storage_outage(store, job, train, monkeypatch):
    train(1, 1.0, keep=1, parts="a")
    with monkeypatch.context() as patch:
        patch.setattr(store.objects, "upload", Mock(side_effect=StorageError))
        for step, score in ((2, 8.0), (3, 9.0), (4, None)):
            with pytest.raises(StorageError):
                train(step, score, keep=1, parts="ab")
    train(5, keep=1, parts="abc")
    assert [(each.step, len(each.files)) for each in saved(store, job)] == [(5, 4), (3, 3)]


def test_an_evaluation_that_two_attempts_finish_is_recorded_once(store, job, train):
    train(1, keep=3)
    transact(store, leases.expire)
    second = Recorder(store, Lease(job.id, claim(store).attempt))
    second.samples.append(Sample(step=1, time=0, values={"m": 1}))
    second.flush()
    assert curve(store, job) == [1]


def test_storage_that_is_not_ours_is_no_reason_to_give_checkpoints_up(store, job, train):
    train(1, keep=3)
    elsewhere = replace(store, objects=Objects(store.settings.storage_url, "elsewhere"))
    with pytest.raises(SetupError, match="not where this database keeps its files"):
        elsewhere.check_storage()
    with pytest.raises(StorageError, match="none of this database's files"):
        elsewhere.objects.read(saved(store, job)[0].files["file"])


def texts(output):
    return [line.text for line in output.pending]


def test_output_is_split_into_lines_of_storable_text():
    output = Output(max_lines=9)
    for data in (
        b"one\r\ntw",
        b"o caf\xc3",
        b"\xa9\n\xff\0\r10%\r",
        b"x" * 9000,
        b"x" * 9000,
        b"\n",
    ):
        output.feed(data)
    assert texts(output) == ["one", "two café", "\ufffd\ufffd", "10%", "x" * 8192 + " [cut]"]


def test_a_flood_is_cut_off_but_a_crash_is_still_explained():
    output = Output(max_lines=2)
    output.feed(b"a\n" * 50 + b"Fatal Python error: Aborted\n  File x\n")
    assert texts(output) == ["a", "a", "The log is cut at 2 lines (RLYARD_MAX_LOG_LINES)."]
    assert output.crash_report() == "Fatal Python error: Aborted\n  File x"
    output.feed(b"last words")
    output.end()
    assert texts(output)[3:] == [
        *("The last lines were:", *["a"] * 48),
        *("Fatal Python error: Aborted", "  File x", "last words"),
    ]
