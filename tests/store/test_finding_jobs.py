"""Searching and counting jobs, among them those that release 1 stored."""

import random
import unicodedata
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

import rlyard_migrations
from records import finish
from rlyard_migrations import upgrade
from rlyard_schemas.records.jobs import JobState
from rlyard_store import jobs
from rlyard_store.database import Database
from rlyard_store.ids import new_id
from rlyard_store.tables.jobs import jobs as table
from rows import claim, submit, transact


def schema_at(revision):
    config, schema = Config(), sa.MetaData()
    config.set_main_option("script_location", str(Path(rlyard_migrations.__file__).parent))
    with sa.create_engine("sqlite://").begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
        schema.reflect(connection)
    return schema


def drop_all_but(connection, kept):
    for new in reversed(table.metadata.sorted_tables):
        if (old := kept.tables.get(new.name)) is None:
            new.drop(connection)
            continue
        added = set(new.c.keys()) - set(old.c.keys())
        for index in new.indexes:
            if index.name not in {each.name for each in old.indexes}:
                index.drop(connection)
        for index in old.indexes:
            if index.name not in {each.name for each in new.indexes}:
                index.create(connection)
        for column in added:
            connection.exec_driver_sql(f"ALTER TABLE {new.name} DROP COLUMN {column}")


def as_release_1_left_it(connection):
    for job in connection.execute(table.select()).all():
        env = job.spec["env"]
        text = f"{job.id}\n{job.spec.get('name', '')}\n{env.get('id') or env['entry_point']}"
        folded = unicodedata.normalize("NFKC", text).casefold()
        connection.execute(table.update().where(table.c.id == job.id).values(search_text=folded))
    drop_all_but(connection, schema_at("0004"))
    connection.exec_driver_sql("UPDATE alembic_version SET version_num = '0004'")


def migrate_from_release_1(store):
    transact(store, as_release_1_left_it)
    with closing(Database(store.settings.database_url)) as database:  # As `rlyard migrate` does.
        upgrade(database)


def test_a_search_finds_what_a_list_shows_of_new_jobs_and_of_old_ones(store):
    chance = random.Random(0)
    noise = ["".join(chr(chance.randrange(0x4E00, 0x9FFF)) for _ in range(200)) for _ in range(9)]
    unnamed = submit(store, algorithm="sac", env="Pendulum-v1")
    named = submit(store, name="Große  Übung 50%", project="Robots", labels={"hidden": "64,64"})
    own = submit(store, algorithm="a3c", env={"entry_point": "shop:Shop"})
    wordy = submit(store, name=noise[0], labels={str(n): text for n, text in enumerate(noise)})
    expected = {
        "SAC on Pendulum": [unnamed],
        " pendulum-V1 ": [unnamed],
        unnamed.id[4:].upper(): [unnamed],
        "a2c on": [wordy, named],
        "A3C on shop:Shop": [own],
        "GROSSE übung": [named],
        "e  übung 50%": [named],
        "robots": [named],
        "hidden=64,64": [named],
        noise[0]: [wordy],
        "%": [named],
        "sac_on": [],
        "default": [],
    }

    def found():
        return {name: transact(store, jobs.newest_first, limit=9, name=name) for name in expected}

    assert found() == expected
    migrate_from_release_1(store)
    assert found() == expected
    counts = {name: transact(store, jobs.count, name=name) for name in expected}
    assert counts == {name: len(rows) for name, rows in expected.items()}


def test_each_old_job_that_succeeded_is_given_what_ended_it(store):
    def ended(step, goal, state="succeeded"):
        submit(store, total_steps=100)
        results = {"resolved": {"stop": {"eval_return": goal}}, "summary": {"last_eval_return": 5}}
        return finish(store, claim(store), JobState(state), step=step, **results).id

    made = [ended(100, None), ended(104, 6), ended(50, 5), ended(50, 6), ended(50, 5, "failed")]
    migrate_from_release_1(store)
    summaries = [transact(store, jobs.get, job_id).summary for job_id in made]
    reasons = [summary.pop("stop_reason", None) for summary in summaries]
    assert reasons == ["total_steps", "total_steps", "eval_return", "seconds", None]
    assert summaries == [{"last_eval_return": 5}] * 5


@pytest.mark.parametrize("variables", [{}])
def test_the_migration_reaches_every_one_of_many_jobs(store):
    model = {key: value for key, value in submit(store)._asdict().items() if key != "serial"}
    copies = [model | {"id": new_id("job"), "search_text": ""} for _ in range(1100)]
    with store.database.write() as connection:
        connection.execute(table.insert(), copies)
    migrate_from_release_1(store)
    assert transact(store, jobs.count, name="a2c on cartpole") == 1101
