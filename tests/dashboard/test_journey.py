"""The dashboard of a real service, which really trains."""

import re

import pytest
from playwright.sync_api import expect

from browsing import button, chart, column, download, link
from processes import Command, wait_for


@pytest.fixture
def site(home, port):
    with Command(home, "serve", "--port", port) as command:
        command.wait_for_output("Serving")
        yield command


def points_in(chart):
    return int(
        re.search(r"([\d,]+) points?,", chart.get_attribute("aria-label"))[1].replace(",", "")
    )


def test_a_user_trains_downloads_compares_and_promotes(page, site, tmp_path):
    page.goto("/")
    link(page, "Start a job").click()
    page.get_by_label("Environment", exact=True).fill("toy_envs:Troubled-v0")
    page.get_by_label("Total steps").fill("1,000,000")
    page.get_by_label("Name", exact=True).fill("first")
    page.locator("summary", has_text="Environment").click()
    page.locator('[name="env.kwargs"]').fill("delay: 0.01")
    page.locator("summary", has_text="Metrics").last.click()
    page.locator('[name="metrics.every_steps"]').fill("64")
    button(page, "Start the job").click()

    curve = chart(page, "train/episode_return:")
    expect(curve).to_be_visible()
    seen = points_in(curve)
    wait_for(lambda: points_in(curve) > seen)
    button(page, "Pause").click()
    expect(page.locator(".page-head .badge")).to_have_text("Paused")

    link(page, "Checkpoints").click()
    saved = download(page, page.get_by_role("button", name="Download safetensors").first)
    with site.client() as client:
        [first] = client.jobs()
        policy = first.download_policy(tmp_path, checkpoint="latest").read_bytes()
    assert saved.suggested_filename == f"{first.id}-{first.step}.safetensors"
    assert first.spec["total_steps"] == 1_000_000
    assert saved.path().read_bytes() == policy

    link(page, "Clone").click()
    page.get_by_label("Name", exact=True).fill("second")
    page.locator("summary", has_text="Algorithm").click()
    page.get_by_label("gamma").fill("0.9")
    button(page, "Start the job").click()
    expect(chart(page, "train/episode_return:")).to_be_visible()
    button(page, "Cancel").click()
    button(page, "Cancel the job").click()
    expect(page.locator(".page-head .badge")).to_have_text("Cancelled")

    link(page, "Jobs").click()
    expect(column(page, "Jobs", ".badge")).to_have_text(["Cancelled", "Paused"])
    expect(column(page, "Jobs", ".sparkline")).to_have_count(2)
    page.get_by_label("Select first").check()
    page.get_by_label("Select second").check()
    link(page, "Compare selected").click()
    expect(page.get_by_role("row", name="algorithm.gamma").locator("td")).to_have_text(
        ["0.98", "0.9"]
    )
    chart(page, "train/episode_return:").press("Home")
    expect(page.locator(".readout:visible .name")).to_contain_text(["first", "second"])

    page.goto(f"/#/jobs/{first.id}?tab=checkpoints")
    button(page, f"Publish step {first.step:,}").click()
    page.get_by_label("Policy name").fill("toy")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="Version 1")).to_contain_text(first.id)
    link(page, "Evaluate").click()
    file = page.get_by_label("Evaluation file")
    file.fill(file.input_value().replace("episodes: 100", "episodes: 2\nname: trial"))
    button(page, "Start the evaluation").click()
    expect(page.locator(".page-head .badge")).to_have_text("Succeeded")
    link(page, "toy@1").click()
    expect(page.get_by_role("table", name="Returns in trial")).to_contain_text("Against chance")
    button(page, "Set an alias").click()
    page.get_by_label("Alias", exact=True).fill("production")
    page.get_by_label("Evidence").select_option(index=1)
    page.get_by_label("Margin").fill("0.5")
    button(page, "Set the alias").click()
    column(page, "History", "a").click()
    expect(page.locator("h1")).to_have_text("trial")
