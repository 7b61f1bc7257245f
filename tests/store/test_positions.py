"""Where jobs and evaluations stand in the queue that they share."""

from rlyard_store.kinds import Kind
from rlyard_store.scheduling import queue
from rlyard_store.scheduling.transitions import update
from rows import submit, transact


def test_each_kind_counts_the_other_among_those_ahead_of_it(store):
    queued = [submit(store, priority=priority) for priority in (0, 0, 1, 0, 1, 0, 0)]
    for index in (1, 4, 5, 6):
        transact(store, update, queued[index], kind=Kind.EVALUATION)

    def first(kind, limit):
        ids = [job.id for job in queued]
        found = transact(store, queue.head, None, limit, kind)
        return [(ids.index(row.id), row.position) for row in found]

    assert first(Kind.JOB, 9) == [(2, 1), (0, 3), (3, 5)]
    assert first(Kind.EVALUATION, 3) == [(4, 2), (1, 4), (5, 6)]
