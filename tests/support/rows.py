"""Working on a store directly, as an API or a worker would."""

from dataclasses import replace

from rlyard_schemas.spec.validation import check_spec
from rlyard_store import jobs
from rlyard_store.ids import new_id
from rlyard_store.scheduling import leases
from rlyard_store.scheduling.leases import Room
from rlyard_store.scheduling.roster import Profile

WORKER = Profile("worker_1", "a test", "0", slots=4, cpus=4, gpus=0, extras=[])


def transact(store, function, *arguments, **options):
    with store.database.write() as connection:
        return function(connection, *arguments, **options)


def submit(store, **settings):
    spec = check_spec({"algorithm": "a2c", "env": "CartPole-v1", **settings})
    return transact(store, jobs.create, spec, new_id("job"))


def claim(store, seconds=60, room=None, **profile):
    worker = replace(WORKER, **profile)
    return transact(store, leases.claim, worker, room or Room(worker.cpus, 1.0), seconds)
