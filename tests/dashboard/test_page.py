"""What holds of every view: safety, keys, outages, the keyboard, themes and small screens."""

import re

import httpx
import pytest
from playwright.sync_api import expect

import rlyard
from answers import problem
from browsing import address, button, chart, column, download, enter_key, link
from clocks import hurry
from publishing import publish
from rlyard_schemas.records.keys import KeyRequest
from rlyard_store import keys
from rows import check_in, submit, transact
from staging import RETURN, fail, finished, record, say, start
from supervising import supervising

HOSTILE = "<img src=x onerror=alert(1)><b id=planted>\"'&amp;"


@pytest.fixture
def page(page):
    return hurry(page)


def test_the_page_is_guarded_and_leaves_the_api_as_it_was(site):
    with httpx.Client(base_url=site.url, trust_env=False, timeout=60) as http:
        folder = re.search(r'src="(dashboard/\w+)/main.js"', http.get("/").text)[1]
        for path, kind in {"/": "text/html", f"{folder}/main.js": "text/javascript"}.items():
            headers = http.get(path).raise_for_status().headers
            assert headers["content-type"].startswith(kind)
            assert "default-src 'none'" in headers["content-security-policy"]
            assert "unsafe" not in headers["content-security-policy"]
        for path in ("/jobs", "/dashboard/old/main.js", f"{folder}/%2e%2e/__init__.py"):
            problem(http.get(path), 404, "not_found")
        problem(http.post("/"), 405, "method_not_allowed")
        paths = http.get("/openapi.json").json()["paths"]
        assert [path for path in paths if path == "/" or "dashboard" in path] == []


def evaluate_and_publish(site, store, text):
    """Returns the id of an evaluation, which like the policy `toy` has `text` wherever it can."""
    with httpx.Client(base_url=site.url, trust_env=False, timeout=60) as http:
        publish(store, http, project=text).raise_for_status()
    with rlyard.Client(site.url) as client, supervising(store):
        client.policies.promote("toy", "W" * 100, 1, note=text)
        policies = {text: "stalls:sell", "__proto__": "stalls:wait"}
        scenarios = {text: {}, "=1+1": {"kwargs": {text: text}}}
        settings = {"env": {"entry_point": "stalls:Stall"}, "project": text, "episodes": 2}
        return client.evaluate(policies=policies, scenarios=scenarios, **settings).wait().id


def test_hostile_text_stays_text_and_within_a_phones_width(page, site, store):
    text = HOSTILE + "W" * 40
    evaluation = evaluate_and_publish(site, store, text)
    check_in(store)
    settings = {"name": text, "project": text, "labels": {"k": text}, "env": text}
    job, waiting = start(store, **settings), submit(store, **settings)
    record(store, job, {1: 1, 2: 2}, names=[f"info/{text}"])
    say(store, job, text)
    fail(store, job, text, text)
    page.set_viewport_size({"width": 360, "height": 740})
    views = {
        "/jobs": "td.main",
        f"/jobs/{job.id}": ".metric h3",
        f"/jobs/{job.id}?tab=log": ".log",
        f"/jobs/{job.id}?tab=settings": ".settings",
        f"/jobs/{job.id}?tab=history": ".notice pre",
        f"/compare?job={job.id}&job={waiting.id}": ".legend",
        "/workers": "[aria-label=Queue] td.main",
        f"/new?clone={job.id}": ".snippet pre",
        "/evaluations": "td.main",
        f"/evaluations/{evaluation}": ".findings",
        f"/evaluations/{evaluation}?metric=return": ".fault",
        f"/evaluations/{evaluation}?tab=settings": ".snippet pre",
        f"/evaluations/new?clone={evaluation}": ".snippet pre",
        "/policies": "td.main",
        "/policies/toy": "td.prose",
    }
    for view, selector in views.items():
        page.goto(f"/#{view}")
        expect(page.locator(selector).first).to_contain_text(HOSTILE[:40])
        assert page.locator("main img, #planted").count() == 0, view
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view

    page.watch.excuse("TrustedHTML")
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")


def test_a_key_is_asked_for_shown_and_kept_out_of_urls_and_its_data_goes_with_it(page, store):
    page.watch.excuse("status of 401")
    job = finished(store, {1: 1}, name="guarded", project="robots")
    reader, writer = (
        transact(store, keys.create, KeyRequest(**fields))
        for fields in ({"name": "ana", "scopes": ["read"], "project": "robots"}, {"name": "ci"})
    )

    page.goto(f"/#/jobs/{job.id}")
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.press("Escape")
    enter_key(page, "rly_wrong")
    expect(page.get_by_role("alert")).to_have_text("This key is not known.")
    enter_key(page, f" Bearer {reader.key} ")
    expect(chart(page, f"{RETURN}:")).to_be_visible()
    assert RETURN in download(page, button(page, "Download every point as CSV")).path().read_text()
    page.reload()
    expect(page.get_by_role("heading", name="guarded")).to_be_visible()
    expect(page.get_by_label("Key in use")).to_have_text("anaread · project robots")
    expect(page.locator(".page-head .actions > *")).to_have_text(["Best policy"])
    expect(link(page, "New job")).to_have_count(0)
    assert page.evaluate("localStorage.length") == 0

    transact(store, keys.revoke, reader.id, None)
    expect(page.get_by_role("alert")).to_have_text("This key has been revoked.")
    assert [word for word in ("guarded", "robots", ">ana<") if word in page.content()] == []
    page.get_by_label("Remember it on this device").check()
    enter_key(page, writer.key)
    expect(page.get_by_label("Key in use")).to_have_text("ciread, write · all projects")
    expect(link(page, "New job")).to_be_visible()
    expect(button(page, "Delete")).to_be_visible()
    assert page.evaluate("Object.values(localStorage)") == [writer.key]
    button(page, "Forget the key").click()
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0
    assert [url for url in [address(page), *page.watch.urls] if "rly_" in url] == []


def test_a_revocation_is_noticed_by_a_view_that_asks_for_nothing_and_closes_dialogs(page, store):
    page.watch.excuse("status of 401", "status of 404")
    job = submit(store, name="guarded")
    narrow, wide = (
        transact(store, keys.create, KeyRequest(name="k", project=project))
        for project in ("other", None)
    )
    page.goto(f"/#/jobs/{job.id}")
    enter_key(page, narrow.key)
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()
    transact(store, keys.revoke, narrow.id, None)
    enter_key(page, wide.key)

    button(page, "Cancel").click()
    expect(page.get_by_role("dialog")).to_contain_text("guarded")
    transact(store, keys.revoke, wide.id, None)
    expect(page.get_by_label("API key")).to_be_focused()
    expect(page.locator("html")).not_to_contain_text("guarded")


def test_it_says_when_the_service_is_gone_and_catches_up_by_itself(page, site, store):
    page.watch.excuse("net::ERR_")
    job = start(store)
    record(store, job, {1: 1})
    page.goto(f"/#/jobs/{job.id}")
    expect(chart(page, f"{RETURN}: 1 point")).to_be_visible()
    site.close()
    expect(page.locator("#connection")).to_contain_text("rlyard serve")
    expect(chart(page, f"{RETURN}: 1 point")).to_be_visible()

    record(store, job, {2: 2})
    site.start()
    expect(chart(page, f"{RETURN}: 2 points")).to_be_visible()
    expect(page.locator("#connection")).to_be_empty()

    site.close()
    link(page, "New job").click()
    expect(page.locator("#connection")).to_contain_text("Reconnecting")
    site.start()
    expect(button(page, "Start the job")).to_be_visible()


def test_the_keyboard_alone_reaches_a_job_reads_its_chart_and_cancels_it(page, store):
    job = start(store, name="typed")
    record(store, job, {10 * index: index for index in range(1, 11)})

    def tab_to(control):
        expect(control).to_be_attached()
        for _ in range(40):
            page.keyboard.press("Tab")
            if control.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reached {control}")

    page.goto("/")
    tab_to(button(page, "Skip to content"))
    page.keyboard.press("Enter")
    tab_to(link(page, "typed"))
    page.keyboard.press("Enter")
    tab_to(chart(page, f"{RETURN}:"))
    for key in ("End", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator(".readout")).to_have_text("Step 808")
    page.keyboard.press("+")
    expect(page).to_have_url(re.compile("from=40&to=90$"))
    page.keyboard.press("0")
    expect(page).not_to_have_url(re.compile("from="))

    tab_to(button(page, "Cancel"))
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)  # Until then, the button takes no new press.
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    tab_to(button(page, "Cancel the job"))
    page.keyboard.press("Enter")
    tab_to(link(page, "History"))
    page.keyboard.press("Enter")
    expect(column(page, "History", ".badge").first).to_have_text("Cancelled")


def test_the_theme_follows_the_system_until_it_is_chosen(page):
    light, dark = "rgb(247, 248, 250)", "rgb(14, 17, 22)"
    page.goto("/#/nowhere")
    expect(page.get_by_text("The dashboard has no such page.")).to_be_visible()
    expect(page.locator("html")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_css("background-color", dark)
    button(page, "Switch to the light theme").click()
    page.reload()
    expect(button(page, "Switch to the dark theme")).to_be_visible()
    expect(page.locator("html")).to_have_css("background-color", light)
