"""Working on a store directly, as an API or a worker would."""

from dataclasses import replace

from rlyard_schemas.records.keys import KeyRequest
from rlyard_schemas.spec.validation import check_spec
from rlyard_store import jobs, keys, projects
from rlyard_store.database import Now
from rlyard_store.ids import new_id
from rlyard_store.scheduling import leases, roster
from rlyard_store.scheduling.roster import Profile, Room
from rlyard_store.tables.operations import workers

WORKER = Profile("worker_1", "a test", "0", slots=4, cpus=4, gpus=0, extras=[])


def transact(store, function, *arguments, **options):
    with store.database.write() as connection:
        return function(connection, *arguments, **options)


def submit(store, **settings):
    spec = check_spec({"algorithm": "a2c", "env": "CartPole-v1", **settings})
    return transact(store, jobs.create, spec, new_id("job"))


def set_project(store, name, **settings):
    with store.database.write() as connection:
        projects.lock(connection, name)
        projects.update(connection, name, settings)


def check_in(store, seconds=3600, **profile):
    worker = replace(WORKER, **profile)
    transact(store, roster.check_in, worker, seconds)
    return worker


def fall_silent(store, worker=WORKER):
    """As two hours without a word would leave it, of a lease of three."""
    times = {"seen_at": Now() - 7200, "expires_at": Now() + 3600}
    with store.database.write() as connection:
        connection.execute(workers.update().where(workers.c.id == worker.id).values(times))


def claim(store, seconds=60, room=None, **profile):
    worker = replace(WORKER, **profile)
    return transact(store, leases.claim, worker, room or Room(worker.cpus, 1.0), seconds)


def bearer(store, *scopes, project=None):
    made = transact(store, keys.create, KeyRequest(name="k", scopes=scopes, project=project))
    return {"Authorization": f"Bearer {made.key}"}
