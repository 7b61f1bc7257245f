"""Starting an evaluation, and reading what it found."""

import pytest
from playwright.sync_api import expect

import rlyard
from browsing import button, column, download, enter_key, link
from clocks import hurry
from rlyard_schemas.records.keys import KeyRequest
from rlyard_store import keys
from rows import check_in, claim, submit, transact
from supervising import supervising

FILE = """
env: {entry_point: "stalls:Stall", info_metrics: [{key: profit, reduce: sum}]}
policies: {seller: "stalls:sell", "7": "stalls:wait"}
scenarios:
  "2026": {kwargs: {price: 2.0}}
  "2025": {kwargs: {price: -1}}
  free: {kwargs: {price: 0}}
  shut: {kwargs: {fault: raise}}
episodes: 10
"""


@pytest.fixture
def page(page):
    return hurry(page)


def test_a_file_is_checked_played_and_told_in_words_and_in_its_own_order(page, store):
    page.watch.excuse("status of 422")
    page.goto("/#/evaluations")
    link(page, "New evaluation").click()
    expect(page.get_by_role("status").filter(has_text="are valid")).to_be_visible()
    page.get_by_label("Evaluation file").fill(f"{FILE}baseline: nobody")
    button(page, "Start the evaluation").click()
    expect(page.locator(".verdict")).to_contain_text("baseline (line 10) must be one of seller, 7")
    page.get_by_label("Evaluation file").fill(FILE)
    button(page, "Start the evaluation").click()
    expect(page.locator(".notice")).to_contain_text("Waiting")
    expect(page.locator(".grid td")).to_have_text(["Still to come"] * 8)
    with supervising(store):
        expect(page.locator(".page-head .badge")).to_have_text("Succeeded")

    expect(page.locator(".grid th > b")).to_have_text(
        ["2026", "2025", "free", "shut", "seller", "7"]
    )
    expect(page.get_by_label("Findings")).to_have_text(
        "seller is better than 7 in 2026 (by 4), and worse in 2025 (by 2). "
        "The two were the same in every episode in free."
    )
    expect(page.locator(".grid .badge")).to_have_text(["Better by 4", "Worse by 2", "The same"])
    expect(page.locator(".grid .message")).to_contain_text(["No market today"] * 2)
    expect(page.locator(".notice")).to_contain_text("2 of 8 cells failed.")

    button(page, "profit").click()
    page.reload()
    expect(page.get_by_label("Findings")).to_contain_text("On profit, seller is higher than 7")
    expect(page.locator(".estimate b")).to_have_text(["4", "−2", "0", "0", "0", "0"])  # noqa: RUF001
    dots = page.locator(".interval circle").evaluate_all(
        "all => all.map((each) => each.cx.baseVal.valueInSpecifiedUnits)"
    )
    assert dots[:2] == [100, 0]  # Each scenario has its own scale.
    assert dots[3] < dots[4]
    saved = download(page, button(page, "Download every episode as CSV"))
    assert len(saved.path().read_text().splitlines()) == 1 + 60

    link(page, "Clone").click()
    clone = page.get_by_label("Evaluation file").input_value()
    assert clone.index("seller:") < clone.index('"7":')
    assert clone.index('"2026": {kwargs: {price: 2.0}}') < clone.index('"2025":')


def test_one_is_found_at_its_worker_or_in_the_queue_and_only_a_writer_ends_it(page, site, store):
    page.watch.excuse("status of 401")
    check_in(store)
    with rlyard.Client(site.url) as client:
        settings = {"env": "CartPole-v1", "policies": {"chance": "random"}}
        client.evaluate(name="playing", **settings)
        claim(store, seconds=3600)
        client.evaluate(name="waiting", **settings)
    submit(store, name="training")
    reader, writer = (
        transact(store, keys.create, KeyRequest(name=scope, scopes=["read", scope]))
        for scope in ("read", "write")
    )
    page.goto("/#/workers")
    enter_key(page, reader.key)
    expect(column(page, "Queue", ".headline > a")).to_have_text(["waiting", "training"])
    expect(page.locator(".worker li")).to_contain_text(["0 / 100"])
    link(page, "playing").click()
    expect(page.locator(".page-head .badge")).to_have_text("Running")
    expect(page.locator(".actions > *")).to_have_count(0)
    link(page, "Log").click()
    expect(page.get_by_text("All that the evaluation has printed.")).to_be_visible()

    transact(store, keys.revoke, reader.id, None)
    page.reload()
    enter_key(page, writer.key)
    button(page, "Cancel").click()
    button(page, "Cancel the evaluation").click()
    button(page, "Delete").click()
    button(page, "Delete the evaluation").click()
    expect(column(page, "Evaluations", ".headline > a")).to_have_text(["waiting"])
