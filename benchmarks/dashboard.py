"""How soon the dashboard shows a million points, and 100,000 jobs. See docs/dashboard.md."""

import math
import random
import sys
from contextlib import ExitStack
from statistics import median

from browsing import chromium
from rlyard_schemas.metrics import Metric
from scale import LARGE, POINTS, Site, report
from staging import end, record, start

ROUNDS = 5
TARGET_MS = 1000
SETTLE_MS = 1000  # Chromium is still busy for a moment after it has opened a window.
NAMES = (Metric.EVAL_RETURN_MEAN, Metric.EPISODE_RETURN)
BATCH = 20_000

# Gives the time just after the first frame in which `count` elements match.
STOPWATCH = """([selector, count]) => new Promise((resolve) => {
    const check = () => document.querySelectorAll(selector).length >= count
        ? setTimeout(() => resolve(performance.now()))
        : requestAnimationFrame(check);
    requestAnimationFrame(check);
})"""


def add_long_job(store):
    """Each of the two charts on the first screen has a million points."""
    job, noise = start(store, name="long", total_steps=POINTS), random.Random(0)
    for first in range(1, POINTS, BATCH):
        steps = range(first, first + BATCH)
        record(store, job, {step: math.log(step) + noise.gauss(0, 1) for step in steps}, NAMES)
    return end(store, job)


def add_page_of_curves(store):
    for _ in range(50):
        job = start(store)
        record(store, job, {1000 * step: step for step in range(1, 201)}, NAMES)
        end(store, job)


def time_loading(context, url, selector, count):
    """In a new tab, from the start of the navigation, so the page's own loading counts."""
    with context.new_page() as page:
        page.wait_for_timeout(SETTLE_MS)
        page.add_init_script(f"window.done = ({STOPWATCH})([{selector!r}, {count}]);")
        page.goto(url, wait_until="commit")
        return page.evaluate("window.done")


def time_following_a_link(context, url, selector, count):
    front_page, _, view = url.partition("#")
    with context.new_page() as page:
        page.goto(f"{front_page}#/compare")
        page.wait_for_timeout(SETTLE_MS)
        began = page.evaluate("view => (location.hash = view, performance.now())", view)
        return page.evaluate(STOPWATCH, [selector, count]) - began


# In this order, since the first fills the cache.
WAYS = {
    "on a first visit": time_loading,
    "in a new tab": time_loading,
    "by a link": time_following_a_link,
}


def measure(browser, title, *what):
    times = {way: [] for way in WAYS}
    for _ in range(ROUNDS):
        with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
            context.new_page()  # Keeps the window open.
            for way, time_it in WAYS.items():
                times[way].append(time_it(context, *what))
    medians = {way: median(taken) for way, taken in times.items()}
    figures = ", ".join(f"{taken:.0f} ms {way}" for way, taken in medians.items())
    return report(f"{title}: {figures}, target {TARGET_MS} ms", max(medians.values()) < TARGET_MS)


def main():
    with ExitStack() as stack:
        site = Site(stack, {}, LARGE)
        job = f"/jobs/{add_long_job(site.store).id}"
        add_page_of_curves(site.store)
        views = {
            f"Two charts of {POINTS:,} points each": (job, '[aria-label*=": 600 points"]', 2),
            "The same, zoomed to 500 raw points": (
                f"{job}?from=654001&to=654500",
                '[aria-label*=": 500 points"]',
                2,
            ),
            f"The table of {LARGE:,} jobs": ("/jobs", "tbody tr", 50),
            "The same, with its 50 learning curves": ("/jobs", ".sparkline", 50),
            "The same, by state and label": ("/jobs?state=succeeded&label=team=t3", "tbody tr", 50),
            "The same, by a name that one job has": ("/jobs?name=long", "tbody tr", 1),
        }
        browser = stack.enter_context(chromium())
        met = [
            measure(browser, title, f"{site.url}/#{path}", selector, count)
            for title, (path, selector, count) in views.items()
        ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
