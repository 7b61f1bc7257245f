"""The top of a job's page: what it says of the job, and its buttons."""

from playwright.sync_api import expect

from browsing import button, chart, column, download, link
from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.records.jobs import JobState
from rlyard_store.results import checkpoints
from rlyard_store.results.checkpoints import Saved
from rows import claim, transact
from staging import end, record, start


def test_a_double_click_or_a_held_key_is_one_press_and_the_focus_stays(page, store):
    job = end(store, start(store), JobState.PAUSED)
    posts = []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url.split("/")[-1]))
    page.goto(f"/#/jobs/{job.id}")
    button(page, "Resume").hover()
    page.mouse.down()
    page.mouse.up()
    expect(button(page, "Pause")).to_be_focused()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    page.keyboard.down("Enter")
    expect(button(page, "Resume")).to_be_focused()
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")

    button(page, "Cancel").click()
    button(page, "Cancel the job").click()
    expect(button(page, "Delete")).to_be_visible()
    expect(button(page, "Resume")).to_be_focused()
    assert posts == ["resume", "pause", "cancel"]


def test_a_stop_rule_is_named_when_it_ends_a_job_and_when_it_is_dropped(page, store):
    job = start(store, total_steps=9000, stop={"eval_return": 475, "seconds": 60})
    warning = {"code": "cut_episodes", "message": "Every episode was cut short."}
    record(store, job, {2000: 500}, stop_reason="eval_return", warnings=[warning])
    end(store, job)
    page.goto(f"/#/jobs/{job.id}")
    expect(page.locator(".notice p")).to_have_text(
        ["It met stop.eval_return: 475 at step 2,000 of 9,000.", warning["message"]]
    )
    expect(page.locator(".progress")).to_have_text("2k / 9k · stop rule")

    button(page, "Train further").click()
    dropped = "It drops its stop rules (stop.eval_return: 475, stop.seconds: 60)"
    expect(page.get_by_role("dialog")).to_contain_text(dropped)
    page.keyboard.press("Enter")
    expect(page.locator(".progress")).to_have_text("2k / 4k")

    job = claim(store)
    record(store, job, {4000: 500}, stop_reason="total_steps")
    end(store, job)
    button(page, "Train further").click()
    expect(page.locator(".notice")).to_have_count(0)
    expect(page.get_by_role("dialog")).not_to_contain_text("stop rules")


def test_a_policy_is_offered_once_there_is_a_checkpoint(page, store, tmp_path):
    job = start(store)
    record(store, job, {10: 1}, names=["train/episode_return"])
    page.goto(f"/#/jobs/{job.id}")
    expect(page.locator(".actions > *")).to_have_text(["Pause", "Cancel", "Clone"])
    (tmp_path / POLICY_FILE).write_bytes(b"weights")
    stored = store.objects.upload(tmp_path / POLICY_FILE, f"jobs/{job.id}/{POLICY_FILE}")
    transact(
        store, checkpoints.add, job, Saved("checkpoint_1", 10, 1, None, {POLICY_FILE: stored}), 3
    )
    end(store, job, JobState.PAUSED)
    assert download(page, button(page, "Latest policy")).path().read_bytes() == b"weights"


def test_a_job_with_no_algorithm_or_budget_shows_its_choice_and_no_total(page, store):
    job = start(store, algorithm="auto", total_steps=None)
    choice = "auto chose ppo, because steps are cheap."
    record(store, job, {2000: 500}, stop_reason="patience", random_return=21.5, choice=choice)
    end(store, job)
    page.goto(f"/#/jobs/{job.id}")
    expect(page.locator("h1")).to_contain_text("PPO on CartPole-v1")
    expect(page.get_by_text(choice)).to_be_visible()
    expect(page.locator(".notice p")).to_have_text("It met stop.patience: 10 at step 2,000.")
    expect(page.locator(".progress")).to_have_text("2k · stop rule")
    expect(page.get_by_text("21.5", exact=True)).to_be_visible()


def test_an_objective_takes_the_place_of_the_return(page, store):
    evaluation = {"objective": {"key": "spills", "goal": "min"}}
    job = start(store, evaluation=evaluation, stop={"objective": 2, "patience": None})
    scores = {"best_objective": 1.5, "last_objective": 1.75, "best_eval_return": 40}
    names = ["eval/objective", "curriculum/level"]
    record(store, job, {10: 9, 20: 1.75}, names, stop_reason="objective", **scores)
    saved = Saved("checkpoint_1", 20, 1, 40, {}, objective=1.5)
    transact(store, checkpoints.add, job, saved, 3)
    end(store, job)
    page.goto(f"/#/jobs/{job.id}")
    expect(page.locator(".page-head")).to_contain_text("Objective: lowest spills")
    expect(page.locator(".notice p")).to_contain_text("It met stop.objective: 2 at step 20 of")
    expect(page.locator(".figures > div")).to_contain_text(["Best objective1.5", "its best40"])
    expect(page.locator(".subjects h2")).to_have_text(["Objective", "Curriculum"])
    expect(chart(page, "eval/objective: 2 points")).to_be_visible()
    link(page, "Checkpoints").click()
    expect(column(page, "Checkpoints", ".number")).to_contain_text(["1.5", "40"])
    link(page, "Jobs").click()
    expect(column(page, "Jobs", ".best")).to_have_text("1.5spills")


def test_an_edit_changes_only_what_was_edited(page, store):
    page.watch.excuse("status of 422")
    job = start(store, name="old", labels={"team": "a", "hidden": "64,64"})
    page.goto(f"/#/jobs/{job.id}")
    button(page, "Edit the name and labels").click()
    page.get_by_label("Name", exact=True).fill("<b>new")
    page.get_by_role("textbox", name="Labels").fill("hidden=64,64\n=no key")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("labels")
    page.get_by_role("textbox", name="Labels").fill("hidden=64,64\n__proto__ = a=b\n")
    with page.expect_request(lambda sent: sent.method == "PATCH") as sent:
        button(page, "Save").click()
    expect(page.locator("h1")).to_have_text("<b>new")
    expect(page.locator(".page-head .tag")).to_have_text(["hidden=64,64", "__proto__=a=b"])
    assert sent.value.post_data_json["labels"] == {"team": None, "__proto__": "a=b"}
