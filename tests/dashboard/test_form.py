import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import rlyard
from browsing import button, link
from processes import need_program
from rlyard_schemas.spec.algorithms import ALGORITHMS
from rlyard_schemas.spec.job import JobSpec
from rlyard_store.scheduling import transitions
from rows import transact
from staging import start


@pytest.fixture
def specs(site):
    """The specs of the service's jobs, newest first, as text that tells 10 from 10.0."""
    with rlyard.Client(site.url) as client:
        yield lambda: [json.dumps(job.spec, sort_keys=True) for job in client.jobs()]


def field(page, name):
    return page.locator(f'[name="{name}"]')


def submit(page):
    button(page, "Start the job").click()
    expect(page.locator(".page-head .badge")).to_have_text("Queued")


def test_the_form_offers_every_setting_of_the_chosen_algorithm(page):
    page.goto("/#/new")
    for name, algorithm in ALGORITHMS.items():
        field(page, "algorithm.name").select_option(name)
        offered = page.locator("form [name]").evaluate_all("all => all.map((each) => each.name)")
        assert {each.split(".")[0] for each in offered} == set(JobSpec.model_fields)
        own = {each.removeprefix("algorithm.") for each in offered if each.startswith("algorithm.")}
        assert own == set(algorithm.model_fields)


def test_errors_appear_at_their_fields_and_typing_is_forgiven(page, specs):
    page.watch.excuse("status of 422")
    page.goto("/#/new?algorithm.gamma=1.5")
    button(page, "Start the job").click()
    expect(field(page, "env.id")).to_have_attribute("aria-invalid", "true")
    expect(page.locator(".field", has=field(page, "algorithm.gamma"))).to_contain_text("not 1.5")

    field(page, "algorithm.gamma").fill(" 9e-1 ")
    field(page, "env.id").fill("CartPole-v1")
    field(page, "name").fill("1.10")
    field(page, "labels").fill("team=a b, try = 007")
    field(page, "total_steps").fill("20 000")
    page.locator("summary", has_text="Other").click()
    field(page, "bundle").fill("null")
    page.locator("summary", has_text="Network").click()
    field(page, "network.hidden").fill("[32, 32")
    page.locator("summary", has_text="Network").click()
    button(page, "Start the job").click()
    expect(field(page, "network.hidden")).to_be_focused()
    field(page, "network.hidden").fill("32, 32")
    page.wait_for_url("**/*network.hidden=32*")
    page.reload()
    button(page, "Start the job").dblclick()
    expect(page.locator(".page-head .badge")).to_have_text("Queued")

    assert list(map(json.loads, specs())) == [
        {
            "name": "1.10",
            "labels": {"team": "a b", "try": "007"},
            "algorithm": {"name": "auto", "gamma": 0.9},
            "env": {"id": "CartPole-v1"},
            "network": {"hidden": [32, 32]},
            "bundle": None,
            "total_steps": 20_000,
        }
    ]


def test_a_field_gives_the_value_meant_or_is_refused_there(page, specs):
    page.watch.excuse("status of 422")
    typed = {
        "env.id": "FrozenLake-v1",
        "labels": "issue=#12, équipe=contrôle, my team=control",
        "algorithm.learning_rate": "start: 1e-3, end: 0",
        "stop.eval_return": "\u22121,000",
        "env.kwargs": "size=(4, 4)",
    }
    page.goto(f"/#/new?{urlencode(typed)}")
    kwargs = field(page, "env.kwargs")
    button(page, "YAML").click()
    expect(page.locator(".field", has=kwargs)).to_contain_text('size is the text "(4, 4)"')
    expect(page.locator("[aria-invalid]")).to_have_count(1)
    expect(kwargs).to_be_focused()
    expect(page.locator(".snippet")).to_have_count(0)

    kwargs.fill("size=[4, 4], g=10.0, is_slippery='no'")
    kwargs.blur()
    expect(page.locator(".verdict .warning")).to_contain_text("env.kwargs.is_slippery is the text")
    expect(page.locator(".snippet").first).to_contain_text('issue: "#12"')
    button(page, "YAML").click()
    button(page, "Form").click()
    expect(kwargs).to_have_value('{size: [4, 4], g: 10.0, is_slippery: "no"}')
    submit(page)
    meant = {
        "algorithm": {"name": "auto", "learning_rate": {"start": 0.001, "end": 0.0}},
        "env": {"id": "FrozenLake-v1", "kwargs": {"size": [4, 4], "g": 10.0, "is_slippery": "no"}},
        "labels": {"issue": "#12", "équipe": "contrôle", "my team": "control"},
        "stop": {"eval_return": -1000.0},
    }
    assert specs() == [json.dumps(meant, sort_keys=True)]


def test_a_pasted_file_is_checked_by_line_and_opens_as_a_form(page):
    page.watch.excuse("status of 422")
    page.goto("/#/new")
    button(page, "YAML").click()
    text = "env: Pendulum-v1\nalgorithm:\n  name: sac\n  lr: 3e-4\n"
    page.get_by_label("Job file").fill(text)
    button(page, "Form").click()
    expect(page.locator(".verdict")).to_contain_text("algorithm.lr (line 4) is not a setting")
    expect(page.get_by_label("Job file")).to_have_js_property("selectionStart", text.index("  lr"))

    unfinished = text.replace("lr", "learning_rate").replace("env: Pendulum-v1", "project:")
    page.get_by_label("Job file").fill(unfinished)
    button(page, "Form").click()
    expect(field(page, "algorithm.name")).to_have_value("sac")
    expect(field(page, "algorithm.learning_rate")).to_have_value("0.0003")
    expect(field(page, "project")).to_have_value("")


def test_a_clone_and_its_two_commands_all_repeat_the_job_exactly(page, store, specs, tmp_path):
    need_program("curl")
    arguments = {"g": 10.0, "n": 10, "big": 2**60 + 1, "no": None, "text": "1e3\nEOF\n$(touch x)"}
    arguments |= {"words": ["no", "None", "inf", "a,\xa0b\x7f"]}
    job = start(
        store,
        name="it's `touch x`: #1",
        labels={"a.b": "true", "c, d": "x=y"},
        algorithm={
            "name": "a2c",
            "critic_batch_size": None,
            "max_grad_norm": None,
            "learning_rate": {"start": 1, "end": 0},
        },
        env={"id": "my_envs:Pump-v0", "kwargs": arguments, "wrappers": ["ClipReward"]},
        network={"hidden": [], "shared": True},
        total_steps=9000,
    )
    page.goto(f"/#/jobs/{job.id}")
    link(page, "Clone").click()
    expect(page.locator(".snippet pre")).to_have_count(2)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command in page.locator(".snippet pre").all_inner_texts():
        subprocess.run(["sh", "-c", command], env={"PATH": path}, cwd=tmp_path, check=True)
    submit(page)
    assert specs() == [json.dumps(job.spec, sort_keys=True)] * 4
    assert not (tmp_path / "x").exists()

    page.goto(f"/#/jobs/{job.id}?tab=settings")
    link(page, "Clone with all of these").click()
    submit(page)
    assert JobSpec.model_validate_json(specs()[0]) == JobSpec.model_validate(job.resolved)


def test_a_clone_keeps_a_null_bundle_and_an_extended_total(page, store):
    job = start(store, bundle=None, total_steps=9000, stop={"eval_return": 5})
    transact(store, transitions.update, job, total_steps=11_000)
    page.goto(f"/#/new?clone={job.id}")
    expect(field(page, "total_steps")).to_have_value("11000")
    expect(field(page, "bundle")).to_have_value("null")


def test_typing_that_settles_as_a_link_is_taken_does_not_overwrite_the_link(page):
    page.goto("/#/new?name=old")
    expect(field(page, "name")).to_have_value("old")
    late_write = """async () => {
        const main = document.querySelector("script[type=module]").src;
        const { startRouter } = await import(new URL("base/router.js", main));
        let route;
        startRouter((entered) => (route = entered), new AbortController().signal);
        location.hash = "#/new?name=linked";
        route.replace({ name: "typed" });
    }"""
    page.evaluate(late_write)
    expect(field(page, "name")).to_have_value("linked")


def test_the_verdict_is_of_what_the_form_holds_now(page):
    page.watch.excuse("status of 422")
    page.goto("/#/new?clone=&labels=x")
    button(page, "Start the job").click()
    expect(page.locator(".verdict")).to_contain_text("must be pairs")
    field(page, "labels").fill("x=1")
    field(page, "labels").blur()
    expect(page.locator(".verdict")).to_be_empty()

    page.goto("/#/new?" + urlencode({"env.id": "CartPole-v1", "env.kwargs": '{x: "None"}'}))
    expect(page.locator(".verdict .warning")).to_contain_text('is the text "None"')


def test_a_clone_keeps_an_objective_held_out_data_and_a_curriculum(page, store, specs):
    stages = [{"value": 1.0, "until": 5}, {"value": "hard"}]
    env = {"id": "CartPole-v1", "curriculum": [{"attribute": "level", "stages": stages}]}
    evaluation = {"kwargs": {"year": 1}, "objective": {"key": "spills", "goal": "min"}}
    job = start(store, env=env, evaluation=evaluation, stop={"objective": 0}, total_steps=1000)
    page.goto(f"/#/new?clone={job.id}")
    expect(field(page, "start_from.policy")).to_be_attached()
    submit(page)
    clone, original = specs()
    assert clone == original
