"""The table of jobs, the workers, and the parts of a job's page that are not charts."""

import re

import imageio_ffmpeg
import pytest
from playwright.sync_api import expect

from browsing import address, button, column, download, enter_key, link
from clocks import hurry
from rlyard_schemas.records.keys import KeyRequest
from rlyard_store import keys
from rlyard_store.results import videos
from rows import check_in, fall_silent, submit, transact
from staging import current, fail, finished, record, say, start


@pytest.fixture
def page(page):
    return hurry(page)


def names(page, table="Jobs"):
    return column(page, table, ".headline > a")


def test_the_table_follows_a_job_without_disturbing_the_reader(page, store):
    page.goto("/")
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    job = start(store, name="live", total_steps=10_000)
    page.get_by_label("Select live").check()

    submit(store, name="newer")
    record(store, job, {1000: 1, 2000: 5, 2500: 3}, best_eval_return=5, steps_per_second=50)

    row = page.get_by_role("row", name="live")
    expect(row.locator("td")).to_contain_text(["Running", "2.5k / 10k", "50", "2m 30s", "5"])
    expect(row.get_by_role("img")).to_have_accessible_name("Return from 1 to 3")
    expect(page.get_by_role("row", name="newer")).to_contain_text("No worker is running.")
    expect(page.get_by_label("Select live")).to_be_focused()
    expect(page.get_by_label("Select live")).to_be_checked()


def test_filters_and_pages_live_in_the_url(page, store):
    fail(store, start(store, name="Oldest", project="robots", labels={"team": "a&b"}), "Dry.")
    submit(store, name="older", project="robots", labels={"team": "c"})
    for index in range(100):
        submit(store, name=f"run {index}")
    page.goto("/")
    for move, first, place in (
        (None, "run 99", 1),
        ("Older", "run 49", 2),
        ("Older", "older", 3),
        ("Newer", "run 49", 2),
        ("Older", "older", 3),
    ):
        if move:
            link(page, move).click()
        expect(names(page).first).to_have_text(first)
        expect(page.get_by_label("Pages")).to_contain_text(f"102 jobs, page {place} of 3")
    page.reload()
    expect(names(page)).to_have_text(["older", "Oldest"])
    expect(page.get_by_label("Pages").get_by_role("link")).to_have_text(["Newest", "Newer"])

    page.get_by_label("Name").fill(" OLDEST ")
    expect(names(page)).to_have_text(["Oldest"])
    expect(page.get_by_label("Pages")).to_have_text("1 job")
    page.get_by_label("Project").fill("default")
    link(page, "Clear the filters").click()
    expect(page.get_by_label("Name")).to_have_value("")
    page.get_by_label("Labels").fill("team")
    expect(names(page)).to_have_text(["older", "Oldest"])
    button(page, "Queued").click()
    expect(names(page)).to_have_text(["older"])
    button(page, "Failed").click()
    link(page, "team=a&b").click()
    page.reload()
    expect(names(page)).to_have_text(["Oldest"])
    expect(page.get_by_label("Labels")).to_have_value("team=a&b")


def test_what_the_table_shows_can_be_typed_into_its_filters(page, store):
    submit(store, name="wide", labels={"hidden": "64,64", "team": "a"})
    submit(store, name="narrow", labels={"hidden": "64", "team": "a", "gpu": ""})
    submit(store, name="odd", labels={"flags": "x=1,y=2"})
    submit(store, algorithm="sac", env="Pendulum-v1")
    page.goto("/")
    for box, text, found in (
        ("Labels", "hidden=64,64", ["wide"]),
        ("Labels", "team = a,gpu", ["narrow"]),
        ("Labels", "hidden=64,64, team=a", ["wide"]),
        ("Labels", "flags=x=1,y=2", ["odd"]),
        ("Labels", "", ["SAC on Pendulum-v1", "odd", "narrow", "wide"]),
        ("Name", "SAC on Pendulum", ["SAC on Pendulum-v1"]),
        ("Name", "hidden=64,64", ["wide"]),
    ):
        page.get_by_label(box).fill(text)
        expect(names(page)).to_have_text(found)


def test_a_workers_tags_and_secrets_are_shown_and_so_is_the_tag_that_is_awaited(page, store):
    check_in(store, tags=["linux", "matlab"], secrets=["LICENSE"])
    submit(store, resources={"tags": "ansys"})
    page.goto("/#/workers")
    expect(page.get_by_role("article")).to_contain_text("Tags: linux, matlabSecrets: LICENSE")
    expect(column(page, "Queue", "td")).to_contain_text(["No worker has the tag ansys."])


def test_a_projects_key_sees_how_busy_the_workers_are_and_where_its_job_stands(page, store):
    page.watch.excuse("status of 401")
    check_in(store, name="sound", slots=2, cpus=2)
    fall_silent(store, check_in(store, id="lost", name="lost"))
    start(store, name="secret", project="theirs")
    for cpus in (2, 1, 1, 1, 1):
        submit(store, name="secret", project="theirs", priority=1, resources={"cpus": cpus})
    submit(store, name="ours", project="ours")
    page.goto("/#/workers")
    key = transact(store, keys.create, KeyRequest(name="k", project="ours")).key
    enter_key(page, key)

    expect(page.locator(".figures dd")).to_have_text(
        ["1 and 1 not answering", "1 of 2", "1 of 2", "0", "6 (5 of other projects)"]
    )
    expect(column(page, "Queue", "td")).to_contain_text(["6", "ours", "held behind a larger job"])
    sound, lost = (page.get_by_role("article").filter(has_text=name) for name in ("sound", "lost"))
    expect(sound).to_contain_text(re.compile("1 of 2 slots1 of 2 CPUs.*1 job of other projects$"))
    expect(lost).to_contain_text(re.compile("last seen 2h.*not answering"))
    assert "secret" not in page.content()


def test_the_queue_is_in_the_order_of_claims(page, store):
    check_in(store)
    start(store, name="busy")
    submit(store, name="early")
    submit(store, name="late", resources={"device": "cuda"})
    submit(store, name="urgent", priority=5)
    for _ in range(50):
        submit(store, name="idle", priority=-1)
    page.goto("/#/workers")
    expect(names(page, "Queue")).to_have_text(["urgent", "early", "late", *["idle"] * 47])
    expect(page.get_by_role("row", name="late")).to_contain_text("No worker has a GPU.")
    expect(link(page, "3 more")).to_be_visible()
    expect(page.get_by_role("article")).to_contain_text("1 of 4 slots")
    expect(page.get_by_role("article").get_by_role("link")).to_have_text("busy")


def test_a_job_leads_with_its_trouble_and_is_steered_from_its_page(page, store):
    job = fail(store, start(store, seed=7), "The pump is dry.", "File pump.py, line 3")
    page.goto(f"/#/jobs/{job.id}")
    expect(page.locator(".notice")).to_contain_text("The pump is dry.")
    page.get_by_text("Traceback").click()
    expect(page.get_by_text("File pump.py, line 3")).to_be_visible()
    link(page, "Settings").click()
    expect(page.locator(".given dt")).to_have_text(["seed", "name", "id"])
    expect(page.locator(".settings")).to_contain_text("gamma0.99")

    link(page, "History").click()
    button(page, "Resume").click()
    expect(page.locator(".notice")).to_contain_text("No worker is running.")
    expect(column(page, "History", ".badge")).to_have_text(
        ["Queued", "Failed", "Running", "Queued"]
    )
    button(page, "Cancel").click()
    button(page, "Keep it").click()
    assert current(store, job).state == "queued"


def test_a_finished_job_is_extended_or_deleted(page, store):
    page.watch.excuse("status of 422", "status of 404")
    extended, deleted = finished(store, {1000: 1}), finished(store, {1000: 1})
    page.goto(f"/#/jobs/{extended.id}")
    button(page, "Train further").click()
    page.get_by_label("Total steps").fill("900")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("must be above the job's step")
    page.get_by_label("Total steps").fill("5,000")
    page.keyboard.press("Enter")
    expect(page.locator(".figures")).to_contain_text("1k / 5k")

    page.goto(f"/#/jobs/{deleted.id}")
    button(page, "Delete").click()
    button(page, "Delete the job").click()
    expect(names(page)).to_have_count(1)
    page.go_back()
    expect(page.get_by_text(f"There is no job {deleted.id}.")).to_be_visible()


def test_the_log_follows_its_end_until_the_reader_scrolls_away(page, store):
    job = start(store)
    lines = [f"line {index}" for index in range(2500)]
    say(store, job, *lines)
    page.goto(f"/#/jobs/{job.id}?tab=log")
    expect(page.get_by_text("line 2499")).to_be_in_viewport()
    say(store, job, "followed")
    expect(page.get_by_text("followed")).to_be_in_viewport()

    page.get_by_text("line 2000").scroll_into_view_if_needed()
    say(store, job, "unseen")
    expect(page.get_by_text("unseen")).to_be_attached()
    expect(page.get_by_text("line 2000")).to_be_in_viewport()
    button(page, "Follow the end").click()
    expect(page.get_by_text("unseen")).to_be_in_viewport()
    expect(page.locator(".log .line")).to_have_count(1000)
    saved = download(page, button(page, "Download")).path()
    assert saved.read_text().splitlines() == [*lines, "followed", "unseen"]


def test_a_video_plays_and_another_can_be_chosen(page, store, tmp_path):
    job = start(store, evaluation={"video": True})
    for step, side in {1000: 16, 2000: 32}.items():
        writer = imageio_ffmpeg.write_frames(str(tmp_path / "video.mp4"), (side, side))
        writer.send(None)
        writer.send(bytes(3 * side * side))
        writer.close()
        stored = store.objects.upload(tmp_path / "video.mp4", f"jobs/{job.id}/videos/{step}.mp4")
        transact(store, videos.add, job, f"video_{step}", step, stored, 20)
    page.goto(f"/#/jobs/{job.id}?tab=videos")
    expect(page.locator("video")).to_have_js_property("videoWidth", 32)
    button(page, "1k").click()
    expect(page.locator("video")).to_have_js_property("videoWidth", 16)
    assert address(page).endswith("video=1000")
