import json

import pytest
from playwright.sync_api import expect

from browsing import button, chart, column, enter_key, link, says
from painting import end_of_line
from processes import wait_for
from rlyard_api.service.access import OWNER
from rlyard_api.service.jobs import Jobs
from rlyard_api.service.studies import Studies, advance
from rlyard_schemas.errors import Fault
from rlyard_schemas.records.keys import KeyRequest
from rlyard_store import keys
from rows import claim, transact
from staging import RETURN
from studying import JOB, finish, play


def test_a_study_shows_its_interval_its_trials_ranked_and_its_lost_seeds(page, store):
    spec = """
        name: sweep
        job: {algorithm: a2c, env: CartPole-v1, total_steps: 1000}
        search: {algorithm.gamma: [0.5, 0.99999, 0.712345678901234]}
        sampler: grid
        pruner: false
        seeds: 2
        confirmation_seeds: [10, 20, 30]
    """
    studies = Studies(store, OWNER)
    study = studies.submit(spec)

    def result_of(job):
        dry = Fault(code="env_error", message="The pump is dry.")
        return dry if job["seed"] == 30 else round(100 * job["algorithm"]["gamma"]) + job["seed"]

    play(store, study.id, result_of)
    page.goto("/#/studies")
    link(page, "sweep").click()
    figures = ["8 / 9 jobs scored", "115", "110 to 120", "1 failed"]
    expect(page.locator(".figures dd")).to_contain_text(figures)
    expect(column(page, "Trials", ".setting")).to_have_text(["0.99999", "≈0.7123", "0.5"])
    expect(page.get_by_role("row", name="Seed 30")).to_contain_text("The pump is dry.")
    curve, corner = chart(page, f"{RETURN}:"), page.locator(".metric .latest").first
    curve.press("End")
    expect(page.locator(".readout:visible")).to_have_text("Step 1,000115 110 to 120 over 2 seeds")
    expect(corner).to_have_text("115")

    column(page, "Trials", "a").last.click()
    wait_for(lambda: end_of_line(curve) == pytest.approx(50.5, abs=2))

    Jobs(store, OWNER).delete(studies.get(study.id).runs[0].job_id)
    link(page, "Show those").click()
    says(curve, "last 120")
    expect(page.get_by_text("so these leave out seed 10.")).to_be_visible()
    expect(corner).to_be_empty()
    expect(page.locator(".figures dd")).to_contain_text(figures)
    expect(page.get_by_role("row", name="Seed 10")).to_contain_text("(job deleted)")
    expect(column(page, "Seeds", "a")).to_have_text(["Seed 20", "Seed 30"])
    expect(link(page, "Compare 2 seeds, metric by metric")).to_be_visible()

    link(page, "Clone the best").click()
    expect(page.get_by_label("gamma")).to_have_value("0.99999")


def test_a_cancelled_study_counts_only_its_scores(page, store):
    page.watch.excuse("status of 401")
    study = Studies(store, OWNER).submit(json.dumps({"job": JOB, "seeds": 15}))
    advance(store, study.id)
    # So many points that they are merged, and the last bucket's mean is not the score.
    finish(store, wait_for(lambda: claim(store)).id, dict.fromkeys(range(1, 3000), 0) | {3000: 90})
    advance(store, study.id)
    reader, writer = (
        transact(store, keys.create, KeyRequest(name=scope, scopes=["read", scope]))
        for scope in ("read", "write")
    )
    page.goto(f"/#/studies/{study.id}")
    enter_key(page, reader.key)
    expect(page.locator(".progress")).to_have_text("1 / 15 jobs")
    expect(page.locator(".metric .latest").first).to_have_text("90")
    expect(page.locator(".actions > *")).to_have_text(["Its jobs"])

    transact(store, keys.revoke, reader.id, None)
    page.reload()
    enter_key(page, writer.key)
    button(page, "Cancel").click()
    button(page, "Cancel the study").click()
    expect(page.locator(".progress")).to_have_text("1 / 15 jobs scored")


def test_a_study_that_minimises_ranks_and_draws_its_objective(page, store):
    job = JOB | {"evaluation": {"objective": {"key": "spills", "goal": "min"}}}
    search = {"search": {"algorithm.gamma": [0.9, 0.5]}, "sampler": "grid", "pruner": False}
    study = Studies(store, OWNER).submit(json.dumps({"job": job, "seeds": 1} | search))
    play(store, study.id, lambda job: 10 * job["algorithm"]["gamma"])
    page.goto(f"/#/studies/{study.id}")
    expect(column(page, "Trials", ".number")).to_have_text(["5", "9"])
    says(chart(page, "eval/objective:"), "last 5")
    expect(page.locator(".figures")).to_contain_text("Winner's mean objective5")
    expect(page.get_by_text("The best of many scores is too low on average")).to_be_visible()
