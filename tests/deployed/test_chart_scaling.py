"""The query by which KEDA sizes each pool, on PostgreSQL."""

import psycopg
import pytest

from charts import pool, render
from rlyard_store.tables.jobs import jobs
from rlyard_store.tables.projects import projects
from rows import check_in, claim, submit

SCALED = {"autoscaling": {"maxReplicas": 9}}
LICENSED = {"tags": ["MATLAB"], "secrets": {"LICENSE_KEY": {"name": "matlab", "key": "license"}}}
POOLS = {
    "cpu": pool(4, **SCALED),
    "matlab": pool(4, slots=2, **LICENSED, **SCALED),
    "gpu": pool(8, gpus=1, **SCALED),
}
NEEDS_LICENSE = {"env": {"id": "CartPole-v1", "secrets": ["LICENSE_KEY"]}}


@pytest.fixture
def variables(deployed):
    return deployed


@pytest.fixture(scope="module")
def queries(tmp_path_factory):
    objects = render(tmp_path_factory.mktemp("helm"), {"pools": POOLS})
    scalers = (objects["ScaledObject", f"rlyard-worker-{name}"] for name in POOLS)
    return [each["spec"]["triggers"][0]["metadata"]["query"] for each in scalers]


@pytest.fixture
def wanted(store, queries):
    """How many workers the cpu, matlab and gpu pools should have."""
    with psycopg.connect(store.settings.database_url, autocommit=True) as connection:
        yield lambda: tuple(connection.execute(query).fetchone()[0] for query in queries)


def asking(**resources):
    return {"resources": resources}


@pytest.mark.parametrize(
    ("queued", "expected"),
    [
        ([], (0, 0, 0)),
        ([{}] * 5, (2, 3, 0)),
        ([asking(cpus=3)] * 3, (3, 3, 0)),
        ([asking(cpus=6)], (0, 0, 1)),
        ([asking(tags=["matlab"]), NEEDS_LICENSE], (0, 1, 0)),
        ([asking(tags=["pool=gpu"])], (0, 0, 1)),
        ([asking(device="cuda")] * 2, (0, 0, 2)),
        ([asking(device="cuda", gpu_share=0.3)] * 6, (0, 0, 2)),
        ([asking(cpus=9), asking(tags=["elsewhere"])], (0, 0, 0)),
    ],
)
def test_a_pool_grows_for_the_jobs_that_it_could_run(store, wanted, queued, expected):
    for settings in queued:
        submit(store, **settings)
    assert wanted() == expected


@pytest.mark.parametrize(
    ("memory_gb", "is_stated", "expected"),
    [(4.2, True, 2), (8.5, True, 3), (8.6, True, 0), (100, False, 3)],
)
def test_a_pool_grows_by_its_jobs_memory(store, wanted, memory_gb, is_stated, expected):
    """A worker's 8Gi is 8.59 GB. A job that is only estimated to need more runs alone."""
    for _ in range(3):
        submit(store)
    with store.database.write() as connection:
        connection.execute(jobs.update().values(memory_gb=memory_gb, states_memory=is_stated))
    assert wanted() == (expected, expected, 0)


def test_a_pool_keeps_as_many_workers_as_are_busy(store, wanted):
    for name in ("busy", "also busy", "idle"):
        check_in(store, id=name, tags=["pool=cpu"])
    for name in ("busy", "busy", "also busy"):
        submit(store)
        claim(store, id=name)
    assert wanted() == (2, 0, 0)


def test_no_pool_grows_for_jobs_that_their_project_holds_back(store, wanted):
    for _ in range(9):
        job = submit(store, **asking(cpus=4))
    with store.database.write() as connection:
        connection.execute(projects.delete())
        connection.execute(projects.insert().values(name=job.project, max_running_jobs=3))
    claim(store)
    assert wanted() == (2, 2, 0)
