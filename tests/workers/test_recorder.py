import pytest

from rlyard_schemas.jobs import Summary
from rlyard_schemas.metrics import Sample
from rlyard_schemas.queries import MetricQuery
from rlyard_store import checkpoints, jobs, leases, logs, metrics, transitions
from rlyard_store.leases import Lease, LeaseLostError
from rlyard_workers.messages import Checkpointed, Ended, Progress
from rlyard_workers.output import Output
from rlyard_workers.recorder import Recorder
from rows import claim, submit, transact


@pytest.fixture
def job(store):
    submit(store)
    return claim(store, seconds=-1)


@pytest.fixture
def recorder(store, job):
    return Recorder(store, Lease(job.id, 1))


@pytest.fixture
def train(recorder, tmp_path):
    """Report one metric point at a step, and save a checkpoint there if `keep` is given."""

    def train(step, eval_return=None, keep=None):
        recorder.samples.append(Sample(step=step, time=0, values={"m": step}))
        recorder.progressed(Progress(step=step, summary=Summary()))
        if keep is None:
            return recorder.flush()
        (tmp_path / "save").mkdir(exist_ok=True)
        (tmp_path / "save" / "file").write_text(str(step))
        message = Checkpointed(step=step, eval_return=eval_return)
        return recorder.store_checkpoint(message, tmp_path / "save", keep)

    return train


def saved(store, job):
    return transact(store, checkpoints.newest_first, job)


def curve(store, job):
    return transact(store, metrics.read, job, MetricQuery())["m"].steps


def test_the_latest_and_the_best_are_kept_and_the_rest_deleted(store, job, train):
    for step, score in enumerate([1, 9, 9, 2, None, 3], start=1):
        train(step, score, keep=2)
    kept = saved(store, job)
    assert [each.step for each in kept] == [6, 5, 3]
    assert sorted(store.objects.keys("jobs")) == sorted(each.files["file"].key for each in kept)


def test_no_write_of_a_replaced_attempt_lands(store, job, recorder, train):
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
    assert len(saved(store, job)) == len(store.objects.keys("jobs")) == 1


def test_a_new_attempt_drops_the_points_past_the_checkpoint(store, job, train):
    train(1, keep=3)
    train(2)
    transact(store, leases.expire)
    assert curve(store, job) == [1, 2]
    assert claim(store).resumed_from_step == 1
    assert curve(store, job) == [1]


def test_a_damaged_checkpoint_gives_way_to_the_one_before(store, job, recorder, train, tmp_path):
    train(1, keep=3)
    train(2, keep=3)
    store.objects.delete([saved(store, job)[0].files["file"].key])

    assert recorder.fetch_checkpoint(tmp_path / "resume")

    assert (tmp_path / "resume" / "file").read_text() == "1"
    assert curve(store, job) == [each.step for each in saved(store, job)] == [1]
    event = transact(store, transitions.events, job)[-1]
    assert "is damaged" in event.reason
    assert event.resumed_from_step == 1


def texts(output):
    return [line.text for line in output.pending]


def test_output_is_split_into_lines_of_storable_text():
    output = Output()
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
    assert texts(output) == ["a", "a", "The log has reached 2 lines. The rest is dropped."]
    assert output.crash_report() == "Fatal Python error: Aborted\n  File x"
