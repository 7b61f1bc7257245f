import math
import re

import pytest
from playwright.sync_api import expect

from browsing import address, button, chart, download, link, says
from painting import end_of_line, trace, x_labels
from processes import wait_for
from rlyard_schemas.meanings import MEANINGS
from rlyard_schemas.records.jobs import JobState
from rlyard_store.results import checkpoints
from rlyard_store.results.checkpoints import Saved
from rows import claim, transact
from staging import RETURN, end, finished, record, start


def drag(page, chart, first, last):
    box = chart.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + first * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + last * box["width"], box["y"] + 50)
    page.mouse.up()


def test_charts_are_grouped_explained_and_fetched_when_reached(page, store):
    job = start(store)
    record(store, job, {1: 1, 2: 0.99999}, names=[*MEANINGS, "info/stock", "zoo/animals"])
    page.goto(f"/#/jobs/{job.id}")
    says(chart(page, RETURN), "2 points, last 0.99999")
    subjects = page.locator(".subjects h2").all_inner_texts()
    assert [*subjects[:3], subjects[-1]] == ["Objective", "Return", "Curriculum", "Zoo"]
    names, texts = (
        page.locator(f".metric {part}").all_inner_texts() for part in ("h3", "figcaption")
    )
    for name, meaning in MEANINGS.items():
        caption = texts[names.index(name)]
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
    job = finished(store, dict.fromkeys(range(1, 12_001), 1) | {6001: 1e3, 12_000: 20.25})
    page.goto(f"/#/jobs/{job.id}")
    curve, corner = chart(page, RETURN), page.locator(".metric .latest")
    says(curve, "600 points, last 20.25")
    expect(corner).to_have_text("20.25")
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
    expect(corner).to_have_text("1,000")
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


def test_the_labels_follow_a_curve_that_is_redrawn_over_the_same_steps(page, store):
    job = start(store)
    record(store, job, {step: -1200 - step for step in range(10, 101, 10)})
    record(store, job, {200: 0}, names=["train/episode_return"])  # It sets the range.
    page.goto(f"/#/jobs/{job.id}?smoothing=0")
    curve = chart(page, f"{RETURN}:")
    wait_for(lambda: end_of_line(curve) == pytest.approx(-1300, abs=5))
    assert x_labels(curve) == ["0", "50", "100", "150", "200"]

    page.get_by_label("Filter metrics").fill("train")
    expect(curve).to_have_count(0)
    record(store, job, {140: -144, 150: -144})
    page.get_by_label("Filter metrics").fill("")
    wait_for(lambda: end_of_line(curve) == pytest.approx(-144, abs=40))

    button(page, "Log").click()
    wait_for(lambda: end_of_line(curve, log=True) == pytest.approx(-144, abs=8))
    button(page, "Wall time").click()
    wait_for(lambda: x_labels(curve) == ["0s", "1m", "2m", "3m"])
