import math
import re

import pytest
from playwright.sync_api import expect

from browsing import address, button, chart, column, download, link
from processes import wait_for
from rlyard_api.service.access import OWNER
from rlyard_api.service.studies import Studies
from rlyard_schemas.errors import Fault
from rlyard_schemas.meanings import MEANINGS
from rlyard_schemas.records.jobs import JobState
from rlyard_store.results import checkpoints
from rlyard_store.results.checkpoints import Saved
from rows import claim, submit, transact
from staging import RETURN, end, finished, record, start
from studying import play

# How far down each column of pixels the first line's colour is first met, from 0 to 1, or null.
TRACE = """canvas => {
    const {width, height} = canvas;
    const {data} = canvas.getContext("2d").getImageData(0, 0, width, height);
    const isInk = (at) => data[at] < 40 && data[at + 2] > 150 && data[at + 3] > 150;
    const rows = [...Array(height).keys()];
    const tops = [...Array(width).keys()].map((x) => rows.find((y) => isInk(4 * (y * width + x))));
    return tops.map((y) => (y === undefined ? null : y / height));
}"""


def trace(chart):
    """What a chart has really painted, from its line's first column to its last."""
    tops = chart.locator("canvas").evaluate(TRACE)
    inked = [x for x, top in enumerate(tops) if top is not None]
    return tops[inked[0] : inked[-1] + 1] if inked else []


def says(chart, text):
    expect(chart).to_have_accessible_name(re.compile(re.escape(text)))


def drag(page, chart, first, last):
    box = chart.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + first * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + last * box["width"], box["y"] + 50)
    page.mouse.up()


def test_charts_are_grouped_explained_and_fetched_when_reached(page, store):
    job = start(store)
    record(store, job, {1: 1, 2: 2}, names=[*MEANINGS, "info/stock", "zoo/animals"])
    page.goto(f"/#/jobs/{job.id}")
    says(chart(page, RETURN), "2 points")
    subjects = page.locator(".subjects h2").all_inner_texts()
    assert (subjects[0], subjects[-1]) == ("Return", "Zoo")
    for name, meaning in MEANINGS.items():
        caption = (
            page.get_by_role("figure").filter(has=page.get_by_title(name, exact=True)).inner_text()
        )
        assert meaning.meaning.replace("`", "") in caption
        assert meaning.warning_sign.replace("`", "") in caption

    assert not any("animals" in url for url in page.watch.urls)
    chart(page, "zoo/animals").scroll_into_view_if_needed()
    says(chart(page, "zoo/animals"), "2 points")
    page.get_by_label("Filter metrics").fill("STOCK")
    expect(page.locator(".metric h3")).to_have_text(["info/stock"])
    saved = download(page, button(page, "Download every point as CSV")).path()
    assert saved.read_text().count("zoo/animals") == 2


def test_a_zoom_fetches_finer_points_and_can_be_shared_and_undone(page, store):
    job = finished(store, {step: 1e3 if step == 6001 else 1 for step in range(1, 12_001)})
    page.goto(f"/#/jobs/{job.id}")
    curve = chart(page, RETURN)
    says(curve, "600 points")
    drag(page, curve, 0.49, 0.51)
    low, high = map(int, re.search(r"from=(\d+)&to=(\d+)", address(page)).groups())
    assert 5800 < low < 6001 < high < 6200
    says(curve, f"{high - low + 1} points")
    page.reload()
    says(curve, f"{high - low + 1} points")
    page.go_back()
    says(curve, "600 points")

    page.goto(f"/#/jobs/{job.id}?x=time&from=5989.5&to=6001.5")
    says(curve, "12 points, last 1,000 (1h 40m 1s after the start)")
    button(page, "Reset zoom").click()
    says(curve, "600 points")


def test_smoothing_and_the_log_scale_change_what_is_painted(page, store):
    job = start(store)
    record(store, job, {step: 10 ** (step / 25) for step in range(101)})
    record(store, job, {step: step % 2 for step in range(101, 200)}, names=["train/episode_return"])
    page.goto(f"/#/jobs/{job.id}?smoothing=0")
    rising, jagged = chart(page, f"{RETURN}:"), chart(page, "train/episode_return:")

    def middle(tops):
        return (tops[len(tops) // 2] - tops[-1]) / (tops[0] - tops[-1])

    def swing(tops):
        return max(tops[20:-20]) - min(tops[20:-20])

    assert middle(wait_for(lambda: trace(rising))) > 0.95
    assert swing(wait_for(lambda: trace(jagged))) > 0.2
    page.get_by_label("Smoothing").fill("0.5")
    wait_for(lambda: swing(trace(jagged)) < 0.05)
    button(page, "Log").click()
    wait_for(lambda: middle(trace(rising)) == pytest.approx(0.5, abs=0.1))


def test_non_finite_and_extreme_points_break_no_chart(page, store):
    job = start(store)
    broken = {40: math.nan, 41: math.inf, 42: -math.inf}
    record(store, job, {step: -1000 + step for step in range(1, 101)} | broken)
    record(store, job, {101: math.nan, 102: math.nan}, names=["train/episode_return"])
    record(store, job, {103: -1.7e308, 104: 5e-324, 105: 1.7e308}, names=["eval/return_std"])
    record(store, job, {106: 0}, names=["eval/length_mean"])
    for scale in ("linear", "log"):
        page.goto(f"/?{scale}#/jobs/{job.id}?scale={scale}")
        says(chart(page, RETURN), "100 points, 3 not finite, last \N{MINUS SIGN}900")
        tops = wait_for(lambda: trace(chart(page, RETURN)))
        assert tops[0] > 0.7 > 0.2 > tops[-1]
        assert tops.count(None) / len(tops) == pytest.approx(0.04, abs=0.01)
        says(chart(page, "train/episode_return"), "2 not finite, last NaN")
        tops = wait_for(lambda: trace(chart(page, "eval/return_std:")))
        assert tops[0] > 0.5 > tops[-1]
        wait_for(lambda: trace(chart(page, "eval/length_mean:")))
    link(page, "Jobs").click()
    expect(page.locator(".sparkline")).to_be_visible()


def test_a_resume_replaces_the_lost_points_and_is_marked(page, store):
    job = start(store)
    record(store, job, {10: 1, 20: 2, 30: 3})
    transact(store, checkpoints.add, job, Saved("checkpoint_1", 20, 1, None, {}), 3)
    page.goto(f"/#/jobs/{job.id}")
    says(chart(page, RETURN), "3 points, last 3 (Step 30)")
    end(store, job, JobState.QUEUED)
    record(store, claim(store, seconds=3600), {30: 7})
    says(chart(page, RETURN), "3 points, 1 resume, last 7 (Step 30)")
    expect(page.locator(".metric .key")).to_have_text("resumed")


def test_jobs_are_added_to_a_comparison_and_removed(page, store):
    page.watch.excuse("status of 404")
    base = finished(store, {10: 1, 20: 2}, name="twin", seed=1)
    other = finished(store, {15: 5}, name="twin", seed=1, network={"hidden": [8]})
    submit(store, name="waiting", seed=1)
    page.goto(f"/#/compare?job={base.id}&job=job_gone&job={other.id}")
    expect(page.locator(".differences th[scope=row]")).to_have_text(["network.hidden"])
    twins = [f"twin …{job.id[-4:]}" for job in (base, other)]
    expect(page.get_by_role("list", name="Legend").locator("li")).to_have_text(twins)
    says(chart(page, RETURN), "3 points")
    button(page, "Remove from the comparison").click()

    page.get_by_label("Add a job").fill("wait")
    page.get_by_role("button", name="waiting").click()
    expect(page.locator(".differences td")).to_have_text(["[64, 64]", "[8]", "\N{EN DASH}"])
    button(page, f"Remove {twins[0]}").click()
    says(chart(page, RETURN), "1 point, last 5")
    assert base.id not in address(page)


def test_a_study_shows_its_interval_its_trials_ranked_and_its_failed_seeds(page, store):
    spec = """
        name: sweep
        job: {algorithm: a2c, env: CartPole-v1, total_steps: 1000}
        search: {algorithm.gamma: [0.5, 0.9, 0.7]}
        sampler: grid
        pruner: false
        seeds: 2
        confirmation_seeds: [10, 20, 30]
    """
    study = Studies(store, OWNER).submit(spec)

    def result_of(job):
        dry = Fault(code="env_error", message="The pump is dry.")
        return dry if job["seed"] == 30 else 100 * job["algorithm"]["gamma"] + job["seed"]

    play(store, study.id, result_of)
    page.goto("/#/studies")
    link(page, "sweep").click()
    expect(page.locator(".figures dd")).to_contain_text(["105", "100 to 110", "1 failed"])
    expect(column(page, "Trials", ".setting")).to_have_text(["0.9", "0.7", "0.5"])
    expect(page.get_by_role("row", name="Seed 30")).to_contain_text("The pump is dry.")
    chart(page, f"{RETURN}:").press("End")
    expect(page.locator(".readout:visible")).to_have_text("Step 1,000105 100 to 110")

    column(page, "Trials", "a").last.click()
    says(chart(page, RETURN), "last 50.5")
    link(page, "Clone the best").click()
    expect(page.get_by_label("gamma")).to_have_value("0.9")
