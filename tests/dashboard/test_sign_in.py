"""Signing in at an OpenID provider, behind a proxy that serves rlyard under a path."""

import re

import pytest
from playwright.sync_api import expect

import rlyard
from browsing import address, button, enter_key, link
from clocks import hurry
from identity import IdentityProvider
from processes import wait_for
from proxying import Nginx
from rows import bearer

STORED = "localStorage['rlyard.key']"
OWN_KEY = "sessionStorage['rlyard.key']"


@pytest.fixture
def provider(monkeypatch):
    with IdentityProvider(monkeypatch) as running:
        running.add_user("user-1", name="Test <b>User", groups=["robots", "grid"])
        yield running


@pytest.fixture
def limits(provider):
    return provider.settings("robots=robots:read,write; grid=电网:read")


@pytest.fixture
def url(site):
    with Nginx(site.url) as proxy:
        yield f"{proxy.url}/"


@pytest.fixture
def page(context, url):
    """The provider's own page asks for styles from another site, which are blocked."""
    errors = []
    with context.new_page() as page:
        page.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.abort())
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        yield hurry(page)
        if address(page).startswith(url):
            page.evaluate("localStorage.clear()")
    assert [text for text in errors if "Failed to load resource" not in text] == []


def sign_in(page, subject):
    button(page, "Sign in").click()
    page.get_by_placeholder("sub").fill(subject)
    button(page, "Authorize").click()


def test_a_user_signs_in_switches_projects_outlasts_a_token_and_signs_out(
    page, url, provider, store
):
    def expire():
        expired = provider.altered(page.evaluate(STORED), exp=10**9)
        page.evaluate(f"token => {STORED} = token", expired)
        return expired

    key = bearer(store, "write")["Authorization"].split()[1]
    with rlyard.Client(url, key, project="电网") as client:
        job = client.submit(env="CartPole-v1", name="guarded")
    page.goto(wanted := f"{url}#/jobs/{job.id}?tab=settings")
    sign_in(page, "user-1")
    who, menu = page.get_by_label("Signed in as"), page.get_by_label("Project to act in")
    expect(who).to_have_text("Test <b>Userread, write · project robots")
    expect(page.get_by_role("main")).to_contain_text("To switch to project 电网")
    assert address(page) == wanted

    menu.select_option("电网")
    expect(page.get_by_role("heading", name="guarded")).to_be_visible()
    expect(page.get_by_text("Submitted by k")).to_be_visible()
    expect(link(page, "New job")).to_have_count(0)

    expired = expire()
    page.reload()
    expect(page.get_by_role("heading", name="guarded")).to_be_visible()
    expect(menu).to_have_value("电网")
    assert page.evaluate(STORED) != expired

    provider.renews = False
    expire()
    expect(page.get_by_role("alert")).to_contain_text("This token expired at 2001")
    expect(page.locator("html")).not_to_contain_text("guarded")
    provider.add_user("user-1", groups=["robots"])
    sign_in(page, "user-1")
    expect(who).to_have_text("user-1read, write · project robots")
    expect(menu).to_have_count(0)
    assert address(page) == wanted

    button(page, "Sign out").click()
    expect(button(page, "Sign in")).to_be_focused()
    assert page.evaluate("Object.keys({...localStorage, ...sessionStorage})") == [
        "rlyard.signed-out"
    ]
    button(page, "Sign in").click()
    expect(page).to_have_url(re.compile("prompt=login"))


def test_a_sign_in_that_fails_says_why_and_a_key_still_works(page, url, provider, store):
    alert = page.get_by_role("alert")
    page.goto(url)
    button(page, "Sign in").click()
    button(page, "Deny").click()
    expect(alert).to_contain_text("The provider refused")

    button(page, "Sign in").click()
    expect(button(page, "Deny")).to_be_visible()
    page.goto(f"{url}?code=of-another-attempt&state=other")
    expect(alert).to_contain_text("did not start in this tab")
    assert "/oauth2/token" not in provider.requests

    provider.add_user("user-2", groups=["sales"])
    sign_in(page, "user-2")
    expect(alert).to_contain_text("none of its groups (sales)")

    enter_key(page, bearer(store, "read")["Authorization"])
    expect(page.get_by_label("Key in use")).to_have_text("kread · all projects")


def test_a_tab_keeps_its_project_and_shows_nothing_of_one_that_it_has_left(page, url):
    page.goto(f"{url}#/new")
    sign_in(page, "user-1")
    menu = page.get_by_label("Project to act in")
    expect(menu).to_have_value("robots")
    page.evaluate("localStorage['rlyard.project'] = '电网'")  # As a switch in another tab does.
    page.reload()
    expect(page.get_by_label("Signed in as")).to_be_visible()
    assert menu.input_value() == "robots"

    expect(button(page, "Start the job")).to_be_visible()
    page.route("**/v1/caller", lambda route: route.abort())
    menu.select_option("电网")
    assert button(page, "Start the job").count() == 0
    page.unroute("**/v1/caller")
    expect(menu).to_have_value("电网")


def test_a_tabs_own_key_is_not_replaced_by_another_tabs_sign_in(page, url, provider):
    page.goto(url)
    sign_in(page, "user-1")
    expect(page.get_by_label("Signed in as")).to_be_visible()
    exchanges = provider.requests.count("/oauth2/token")
    page.evaluate(f"{OWN_KEY} = 'rly_unknown'")
    wait_for(lambda: page.get_by_role("dialog").count() or page.evaluate(f"!{OWN_KEY}"))
    assert page.evaluate(OWN_KEY) == "rly_unknown"
    assert provider.requests.count("/oauth2/token") == exchanges
