"""Working on a store directly, as an API or a worker would."""

from rlyard_schemas.spec.validation import check_spec
from rlyard_store import jobs, leases


def transact(store, function, *arguments, **options):
    with store.database.write() as connection:
        return function(connection, *arguments, **options)


def submit(store, **settings):
    spec = check_spec({"algorithm": "a2c", "env": "CartPole-v1", **settings})
    return transact(store, jobs.create, spec)


def claim(store, seconds=60):
    return transact(store, leases.claim, "a test", seconds)
