"""Projects' shares and limits, and the audit log."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

import rlyard
from browsing import button, column, enter_key, link
from clocks import hurry
from rlyard_schemas.records.audit import Action
from rlyard_store import audit
from rlyard_store.tables.projects import holdings
from rows import bearer, check_in, submit, transact
from staging import start

TEAM = "<b id=planted>a/b?c#d&%20" + "W" * 40


@pytest.fixture
def page(page):
    return hurry(page)


def fits_a_phone_with_text_as_text(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("#planted").count() == 0


def set_today(page, moment):
    """Playwright's own clock would stay set for every later page."""
    make = f"(real, given) => new real(...(given.length ? given : ['{moment}']))"
    page.add_init_script(f"Date = new Proxy(Date, {{ construct: {make} }})")


def hold(store, project, start, hours, cpus, gpus):
    times = {"submitted_at": start, "claimed_at": start, "ended_at": start + hours * 3600}
    with store.database.write() as connection:
        connection.execute(holdings.insert().values(project=project, cpus=cpus, gpus=gpus, **times))


def test_the_busiest_projects_lead_with_their_hours_and_jobs(page, store):
    check_in(store, memory_gb=16)
    start(store, project="robots", resources={"memory_gb": 2.5})
    submit(store, project=TEAM, name="waiting")
    submit(store, project=TEAM, name="waiting")
    for index in range(10):
        submit(store, project=f"idle-{index}")
    march = datetime(2024, 3, 1, tzinfo=UTC)
    hold(store, TEAM, (march - timedelta(hours=1)).timestamp(), 4, cpus=2, gpus=0.5)
    hold(store, TEAM, (march - timedelta(days=30)).timestamp(), 10, cpus=1, gpus=0)
    set_today(page, "2024-03-31T12:00Z")
    page.goto("/#/workers")
    names = column(page, "Projects", ".headline > a")
    expect(names).to_have_text(["robots", TEAM, *(f"idle-{index}" for index in range(8))])
    expect(page.get_by_role("article")).to_contain_text("2.5 of 16 GB reserved")
    link(page, "Show 2 more").click()
    expect(names).to_have_count(12)

    figures = column(page, "Projects", "tr:nth-child(2) .number")
    periods = {"Last month": ["2", "0.5"], "This month": ["6", "1.5"], "All time": ["18", "2"]}
    for period, hours in periods.items():
        button(page, period).click()
        expect(figures).to_have_text(["1", "0", "2", *hours])
    fits_a_phone_with_text_as_text(page)
    figures.get_by_role("link").click()
    expect(column(page, "Jobs", ".headline > a")).to_have_text(["waiting"] * 2)


def test_only_an_admin_of_all_projects_edits_one_and_only_what_was_typed(page, site, store):
    page.watch.excuse("status of 401", "status of 422")
    with rlyard.Client(site.url) as client:
        client.projects.set(TEAM, max_priority=5)
        page.goto("/#/workers")
        button(page, f"Edit {TEAM}").click()
        expect(page.get_by_role("dialog")).to_contain_text("deleted for good")
        client.projects.set(TEAM, weight=3)
        page.get_by_label("Most jobs at once").fill("1,000")
        page.get_by_label("Highest priority").fill("")
        page.get_by_label("Days to keep").fill("a week")
        button(page, "Save").click()
        expect(page.get_by_role("alert")).to_contain_text(re.compile("keep_days.*must be a number"))
        page.get_by_label("Days to keep").fill("7")
        button(page, "Save").click()
    limits = f"{TEAM}At most 1,000 jobs at onceDeletes after 7 days"
    expect(column(page, "Projects", "td")).to_have_text([limits, "3", "0", "0", "0", "0", ""])

    enter_key(page, bearer(store, "admin", project=TEAM)["Authorization"])
    expect(link(page, "Audit")).to_be_visible()
    expect(column(page, "Projects", "td")).to_have_text([limits, "3", "0", "0", "0", "0"])


def test_an_admin_pages_and_filters_the_audit_log_and_follows_it_to_a_job(page, site, store):
    page.watch.excuse("status of 401", "status of 403")
    admin = bearer(store, "admin")["Authorization"].split()[1]
    with rlyard.Client(site.url, admin) as client:
        client.submit(env="CartPole-v1", name=TEAM, project=TEAM)
        client.projects.set(TEAM, weight=3)
    for index in range(50):
        transact(store, audit.record, audit.LOCAL, Action.JOB_DELETE, f"job_{index}", "robots")
    actions = column(page, "Audit log", "code")
    page.goto("/#/jobs")
    enter_key(page, admin)
    link(page, "Audit").click()
    expect(actions).to_have_count(50)
    link(page, "Older").click()
    expect(actions).to_have_text(["project.update", "job.submit"])
    expect(column(page, "Audit log", "tr").first).to_contain_text("weight: 1 → 3")
    fits_a_phone_with_text_as_text(page)

    link(page, "k").first.click()
    expect(page).to_have_url(re.compile(r"#/audit\?actor=k$"))
    page.get_by_label("Action").select_option("job.submit")
    page.get_by_label("Before").fill("2020-01-02")
    expect(page.get_by_text("No entry matches")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Before")).to_have_value("2020-01-02")
    expect(page.get_by_label("Action")).to_have_value("job.submit")
    page.get_by_label("Before").fill("")
    expect(actions).to_have_text(["job.submit"])
    link(page, TEAM).click()
    expect(page.get_by_role("heading", name=TEAM)).to_be_visible()

    button(page, "Forget the key").click()
    enter_key(page, bearer(store, "read")["Authorization"])
    expect(page.get_by_label("Key in use")).to_contain_text("read")
    expect(link(page, "Audit")).to_have_count(0)
    page.goto("/#/audit")
    expect(page.get_by_role("heading", name="Not allowed")).to_be_visible()
