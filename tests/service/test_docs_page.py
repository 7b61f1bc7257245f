"""The API's page and the dashboard, behind nginx as the manual sets it up."""

import pytest
from playwright.sync_api import expect

from browsing import chromium
from proxying import Nginx


@pytest.mark.parametrize("variables", [{}])
def test_the_pages_work_with_no_network_and_under_a_prefix(api, idle_client):
    trouble = []

    def keep_local(route):
        if route.request.url.startswith(proxy.url):
            route.continue_()
        else:
            trouble.append(route.request.url)
            route.abort()

    with Nginx(api.url) as proxy, chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(100_000)
        page.route("**/*", keep_local)
        page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
        page.goto(f"{proxy.url}/docs/")  # By way of a redirect.
        page.get_by_text("Create Job").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(answer := page.locator(".live-responses-table")).to_contain_text("queued")
        [job] = idle_client.jobs()
        assert job.spec["env"] == {"id": "CartPole-v1"}
        expect(answer).to_contain_text(f"location: /rlyard/v1/jobs/{job.id}")

        page.goto(f"{proxy.url}#/jobs/{job.id}")  # With no slash, as people type it.
        page.get_by_role("button", name="Pause", exact=True).click()
        expect(page.get_by_role("button", name="Resume", exact=True)).to_be_visible()

    assert trouble == []
    assert job.refresh().state == "paused"
