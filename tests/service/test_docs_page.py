import pytest
from playwright.sync_api import expect

from browsing import chromium


@pytest.mark.parametrize("variables", [{}])
def test_the_api_page_submits_a_job_with_no_network(api, idle_client):
    trouble = []

    def keep_local(route):
        if route.request.url.startswith(api.url):
            route.continue_()
        else:
            trouble.append(route.request.url)
            route.abort()

    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(100_000)
        page.route("**/*", keep_local)
        page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
        page.goto(f"{api.url}/docs")
        page.get_by_text("Create Job").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text("queued")

    assert trouble == []
    assert [job.spec["env"] for job in idle_client.jobs()] == [{"id": "CartPole-v1"}]
