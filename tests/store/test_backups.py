"""`rlyard backup`, `restore` and `verify`, on stores that no worker is using."""

import io
import json
import math
import shutil
import tarfile
from contextlib import closing

import pytest
import sqlalchemy as sa

from backing_up import Site, back_up_while, named_keys, stored_keys
from records import record, save_checkpoint
from released import FIRST
from rlyard import RlyardError
from rlyard_api.background.retention import delete_old_work
from rlyard_api.background.sweeper import sweep
from rlyard_api.service.service import Service
from rlyard_schemas.records.audit import AuditQuery
from rlyard_schemas.records.queries import MetricQuery
from rlyard_store import audit, jobs, keys, projects
from rlyard_store.backups import archive, restoring, rows, saving, verifying
from rlyard_store.backups.archive import BackupError
from rlyard_store.database import Database
from rlyard_store.deletion import delete_job
from rlyard_store.objects import Objects
from rlyard_store.results import logs, metrics
from rlyard_store.scheduling import roster, transitions, usage
from rlyard_store.tables.backups import file_holds
from rlyard_store.tables.columns import Json, metadata
from rlyard_store.tables.integrations import deliveries, webhooks
from rows import bearer, check_in, claim, set_project, submit, transact
from servers import PgBouncer, new_deployment

on_sqlite = pytest.mark.parametrize("variables", [{}], ids=["embedded"])
to_sqlite = pytest.mark.parametrize("target", ["embedded"], indirect=True)
BOOTSTRAP = "a-bootstrap-key-for-tests"


@pytest.fixture
def source(store, home, variables):
    return Site(home, **variables)


@pytest.fixture(params=["embedded", "deployed"])
def target(request, tmp_path):
    """A deployed one shares its bucket and prefix with a deployed source."""
    if request.param == "embedded":
        return Site(tmp_path / "target")
    servers = map(request.getfixturevalue, ("postgres", "redis", "s3"))
    return Site(tmp_path / "target", **new_deployment(*servers))


@pytest.fixture
def job(store):
    """It has three checkpoints, and the next prunes one."""
    made = submit(store)
    for step in (1, 2, 3):
        save_checkpoint(store, made, step, b"step %d" % step)
    return made


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.tar"


@pytest.fixture
def backup(source, job, file):
    source.must("backup", file)
    return file


def delete(store, job):
    delete_job(store, lambda connection: jobs.get(connection, job.id, lock=True))


def all_rows(store):
    """As text, in which NaN equals itself."""
    own = rows.LOCAL_TABLES | {"deployment", "audit_entries"}
    with store.database.read() as connection:
        return {
            table.name: sorted(repr(tuple(row)) for row in connection.execute(table.select()))
            for table in metadata.sorted_tables
            if table.name not in own
        }


def test_all_rows_and_files_come_back_on_either_kind_of_back_end(store, source, target, job, file):
    save_checkpoint(store, job, 2**63 - 1, bytes(range(256)) * 25_000)
    record(store, job, {1: math.nan, 2: math.inf, 3: -math.inf, 4: 0.1 + 0.2, 2**62 + 1: 5e-324})
    transact(store, logs.append, job, [logs.Line(0, "é \\N %s '\"\t\u2028 🎲")] * 1200)
    bearer(store, "read")
    delete(store, newest := submit(store))
    source.must("backup", file)
    target.must("restore", file)

    with target.store() as copy:
        assert all_rows(copy) == all_rows(store)
        values = transact(copy, metrics.read, job, MetricQuery())["m"].values
        assert values == transact(store, metrics.read, job, MetricQuery())["m"].values
        assert stored_keys(copy) == named_keys(store)
        assert json.loads(target.must("verify", "--json").stdout) == {"files": 3, "problems": []}

        assert submit(copy).serial == newest.serial + 1
        record(copy, job, {1: 0.0}, name="another")
        delete(copy, job)
        sweep(copy, grace_seconds=-5)
        assert stored_keys(copy) == set()
    source.must("verify")


@on_sqlite
def test_bytes_survive_and_what_postgresql_cannot_hold_takes_the_nearest_form(store, postgres):
    columns = {"blob": sa.LargeBinary, "text": sa.Text, "json": Json, "number": sa.Double}
    table = sa.Table("odd", sa.MetaData(), *(sa.Column(*each) for each in columns.items()))
    odd = (bytes(range(256)), "a\0b", [math.nan, -math.inf, 'a "NaN"'], math.inf)
    nearest = (odd[0], "a\ufffdb", [None, *odd[2][1:]], math.inf)

    def dumped(connection):
        rows.dump(connection, table, output := io.BytesIO())
        return output.getvalue()

    def loaded(connection, dump):
        connection.execute(table.delete())
        rows.load(connection, table, io.BytesIO(dump))
        return repr(list(map(tuple, connection.execute(table.select()))))

    with (
        store.database.write() as sqlite,
        closing(Database(postgres.new_database())) as database,
        database.write() as postgresql,
    ):
        table.create(sqlite)
        table.create(postgresql)
        sqlite.execute(table.insert().values([odd, nulls := (None,) * 4]))
        assert loaded(sqlite, dumped(sqlite)) == repr([odd, nulls])
        assert loaded(postgresql, dumped(sqlite)) == repr([nearest, nulls])
        assert loaded(sqlite, dumped(postgresql)) == repr([nearest, nulls])


@on_sqlite
def test_a_running_job_is_queued_at_its_checkpoint_with_no_retry_spent(
    store, source, target, job, file
):
    check_in(store)
    claim(store, seconds=-1)
    source.must("backup", file)
    target.must("restore", file)
    with target.store() as copy:
        restored = transact(copy, jobs.get, job.id)
        assert (restored.state, restored.retries, restored.step) == ("queued", 0, 3)
        assert transact(copy, roster.alive) == []


@on_sqlite
def test_a_running_jobs_hours_end_at_the_backup(store, source, target, job, file):
    check_in(store)
    claimed_at = claim(store, seconds=3600).claimed_at
    source.must("backup", file)
    with file.open("rb") as opened:
        seconds = archive.Reader(opened).header.created_at.timestamp() - claimed_at
    target.must("restore", file)
    with target.store() as copy:
        assert transact(copy, usage.hours) == {"default": (pytest.approx(seconds / 3600), 0)}


@on_sqlite
@to_sqlite
@pytest.mark.parametrize(("flag", "kept"), [("--keep-days", 0), ("--no-keep-days", 1)])
def test_work_that_is_past_its_keep_days_is_warned_of_or_recovered(
    store, source, target, job, file, flag, kept
):
    set_project(store, "default", weight=2, keep_days=1)
    transact(store, transitions.update, job, state="succeeded", finished_at=0)
    source.must("backup", file)
    assert ("past their keep_days: 1." in target.must("restore", file, flag).stderr) != kept
    with target.store() as copy:
        delete_old_work(copy)
        assert (len(all_rows(copy)["jobs"]), len(stored_keys(copy))) == (kept, 3 * kept)
        assert transact(copy, projects.get, "default").weight == 2
        entries = transact(copy, audit.newest_first, AuditQuery(), limit=9, before=None)
    expected = {"service.restore", "project.update" if kept else "job.delete"}
    assert {entry.action for entry in entries} == expected


@on_sqlite
@to_sqlite
@pytest.mark.parametrize(("flag", "pending"), [("--webhooks", 1), ("--no-webhooks", 0)])
def test_pending_messages_keep_their_ids_unless_webhooks_are_left_out(
    store, source, target, file, flag, pending
):
    hook = {"id": "hook", "url": "http://127.0.0.1", "secret": "s", "events": [], "created_at": 0}
    transact(store, sa.Connection.execute, webhooks.insert().values(hook))
    submit(store)
    source.must("backup", file)
    target.must("restore", file, flag)
    with target.store() as copy:
        assert all_rows(copy)[deliveries.name] == all_rows(store)[deliveries.name][:pending]
        assert len(all_rows(copy)[deliveries.name]) == len(all_rows(copy)[webhooks.name]) == pending


@to_sqlite
def test_a_backup_is_one_moment_whatever_is_written_and_deleted_meanwhile(
    store, target, job, file, monkeypatch
):
    before, dump, written = all_rows(store), rows.dump, []

    def write_first(*arguments):
        if not written:
            written.append(submit(store))
            delete(store, job)
            sweep(store, grace_seconds=-5)
        return dump(*arguments)

    monkeypatch.setattr(rows, "dump", write_first)
    contents = back_up_while(store, file, lambda: sweep(store, grace_seconds=-5))
    assert (contents.files, contents.left_out) == (3, [])
    target.must("restore", file)
    with target.store() as copy:
        assert all_rows(copy) == before != all_rows(store)
    sweep(store, grace_seconds=-5)
    assert stored_keys(store) == set()


def test_a_hold_that_is_not_renewed_ends_and_its_backup_is_not_taken_for_whole(store, job, file):
    def stand_still_while_the_job_is_deleted():
        transact(store, sa.Connection.execute, file_holds.update().values(expires_at=0))
        delete(store, job)
        assert stored_keys(store) == set()

    with pytest.raises(BackupError, match="deleted while the backup ran"):
        back_up_while(store, file, stand_still_while_the_job_is_deleted)


@to_sqlite
def test_lost_files_are_named_and_the_rest_is_backed_up(store, source, target, job, file):
    missing, damaged, intact = sorted(named_keys(store))
    store.objects.erase([missing])
    store.objects.put(damaged, io.BytesIO(b"step ?"), 6)
    expected = [
        {"key": key, "problem": problem, "belongs_to": f"checkpoint {key[-17:]} of {job.id}"}
        for key, problem in ((missing, "missing"), (damaged, "damaged"))
    ]
    checked = source.run("verify", "--json")
    assert (checked.returncode, json.loads(checked.stdout)["problems"]) == (1, expected)
    assert f"{missing} is missing. It belongs to checkpoint" in source.run("verify").stdout

    made = source.run("backup", file, "--json")
    assert (made.returncode, json.loads(made.stdout)["left_out"]) == (3, expected)
    assert f"{damaged} is damaged" in target.must("restore", file).stderr
    with target.store() as copy:
        assert stored_keys(copy) == {intact}


def test_a_file_that_is_deleted_during_a_check_raises_no_alarm(store, source, job, monkeypatch):
    overlapped = verifying.overlapped
    monkeypatch.setattr(verifying, "overlapped", lambda *a: delete(store, job) or overlapped(*a))
    assert "Files checked: 3. Missing or damaged: none." in source.must("verify").stderr
    assert stored_keys(store) == set()


@on_sqlite
def test_the_wrong_home_or_storage_is_named_and_gives_no_backup(source, job, file, tmp_path):
    assert "There is no database at" in Site(tmp_path / "typo").run("backup", file).stderr
    unmounted = Site(source.home, RLYARD_STORAGE_URL=str(tmp_path / "empty"))
    assert "is it mounted?" in unmounted.run("backup", file).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty", "home"]


@on_sqlite
def test_the_file_is_a_private_tar_that_only_a_whole_backup_replaces(
    store, source, backup, monkeypatch
):
    with tarfile.open(backup) as opened:
        assert {f"objects/{key}" for key in named_keys(store)} < set(opened.getnames())
    assert backup.stat().st_mode & 0o777 == 0o600
    first = backup.read_bytes()
    assert "--force" in source.run("backup", backup).stderr
    with monkeypatch.context() as patch:
        patch.setattr(saving, "_copy_files", interrupt)
        assert source.run("backup", backup, "--force").returncode == 130
    assert (backup.read_bytes(), list(backup.parent.glob("*.partial"))) == (first, [])
    source.must("backup", backup, "--force")
    assert backup.read_bytes() != first


def interrupt(*_):
    raise KeyboardInterrupt


@on_sqlite
@to_sqlite
def test_a_spoiled_or_foreign_file_is_refused_before_anything_is_written(target, backup):
    whole = backup.read_bytes()
    changed = [whole[:n] + bytes([whole[n] ^ 1]) + whole[n + 1 :] for n in (520, 2000, -1536, -2)]
    cut = [whole[:n] for n in (600, len(whole) // 2, -1536, -1)]
    cases = dict.fromkeys([*changed, *cut, whole.replace(b"step 2", b"step 9")], "damaged or cut")
    cases |= dict.fromkeys([b"", (FIRST / "home.zip").read_bytes()], "not one that `rlyard backup`")
    for content, message in cases.items():
        backup.write_bytes(content)
        refused = target.run("restore", backup)
        assert (refused.returncode, message in refused.stderr) == (1, True), refused.stderr
    assert not target.home.exists()


@on_sqlite
@to_sqlite
@pytest.mark.parametrize("newer", [{"version": archive.VERSION + 1}, {"revision": "9999"}])
def test_a_later_releases_backup_is_refused(source, target, file, newer, monkeypatch):
    header = saving._header
    monkeypatch.setattr(saving, "_header", lambda c: header(c).model_copy(update=newer))
    source.must("backup", file)
    assert "Upgrade rlyard" in target.run("restore", file).stderr
    assert not target.home.exists()


@on_sqlite
@pytest.mark.parametrize("use", [submit, lambda store: bearer(store, "read")], ids=["job", "key"])
def test_a_target_that_holds_data_is_left_as_it_was(target, backup, use):
    with target.store(migrate=True) as used:
        use(used)
        before = all_rows(used)
        assert "already holds data" in target.run("restore", backup).stderr
        assert (all_rows(used), used.objects.keys("")) == (before, [])


@on_sqlite
def test_a_target_that_gets_data_during_a_restore_keeps_it_and_goes_on(target, backup, monkeypatch):
    with target.store(migrate=True) as live:
        monkeypatch.setattr(restoring, "_upload_files", lambda *_: submit(live))
        assert "already holds data" in target.run("restore", backup).stderr
    with target.store() as live:
        assert (len(all_rows(live)["jobs"]), named_keys(live)) == (1, set())


@on_sqlite
def test_an_interrupted_restore_starts_no_service_and_can_be_run_again(
    store, target, backup, monkeypatch
):
    for place in ((Objects, "put"), (restoring, "_requeue_running_jobs")):
        with monkeypatch.context() as patch:
            patch.setattr(*place, interrupt)
            assert target.run("restore", backup).returncode == 130
        with pytest.raises(RlyardError, match="run `rlyard restore` again"), target.store():
            pass
        assert "has not finished" in target.run("backup", backup, "--force").stderr
    target.must("restore", backup)
    with target.store() as copy:
        assert (all_rows(copy), stored_keys(copy)) == (all_rows(store), named_keys(store))


def test_a_service_that_has_just_been_installed_takes_an_older_backup_as_it_runs(
    target, tmp_path, file
):
    shutil.unpack_archive(FIRST / "home.zip", tmp_path / "old")
    Site(tmp_path / "old").must("backup", file)
    with closing(Database(f"sqlite:///{tmp_path}/old/rlyard.db")) as old, old.read() as connection:
        assert old.revision() == "0004"
        known = {table.name for table in rows.our_tables(connection)}
        assert set(sa.inspect(connection).get_table_names()) == known | {"alembic_version"}

    with target.store(migrate=True) as live:
        Service(live).gate.install_bootstrap_key(BOOTSTRAP)
        live.check_storage()
        check_in(live)
        target.must("restore", file)
        assert transact(live, keys.find, BOOTSTRAP)
        assert stored_keys(live) == named_keys(live) != set()
        live.check_storage()
        assert submit(live).serial > 1


@pytest.mark.parametrize("target", ["deployed"], indirect=True)
@on_sqlite
def test_both_work_through_a_pooler_and_outlast_the_limit_on_idle_transactions(
    store, target, backup, postgres, monkeypatch
):
    def limits_seen_by(name):
        seen, function = set(), getattr(rows, name)

        def spy(connection, *arguments):
            seen.add(connection.scalar(sa.text("SHOW idle_in_transaction_session_timeout")))
            return function(connection, *arguments)

        monkeypatch.setattr(rows, name, spy)
        return seen

    loading, dumping = limits_seen_by("load"), limits_seen_by("dump")
    with PgBouncer(postgres) as pooler:
        url = pooler.url_for(target.variables["RLYARD_DATABASE_URL"])
        target.variables["RLYARD_DATABASE_URL"] = url
        target.must("restore", backup)
        assert json.loads(target.must("backup", backup, "--force", "--json").stdout)["files"] == 3
        target.must("verify")
    assert loading == dumping == {"10min"}
