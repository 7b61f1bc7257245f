import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import rlyard
from browsing import button, link
from processes import need_program
from rlyard_schemas.spec.algorithms import ALGORITHMS
from rlyard_schemas.spec.job import JobSpec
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
            "algorithm": {"name": "a2c", "gamma": 0.9},
            "env": {"id": "CartPole-v1"},
            "network": {"hidden": [32, 32]},
            "bundle": None,
            "total_steps": 20_000,
        }
    ]


def test_a_pasted_file_is_checked_by_line_and_opens_as_a_form(page):
    page.watch.excuse("status of 422")
    page.goto("/#/new")
    button(page, "YAML").click()
    text = "env: Pendulum-v1\nalgorithm:\n  name: sac\n  lr: 3e-4\n"
    page.get_by_label("Job file").fill(text)
    button(page, "Form").click()
    expect(page.locator(".verdict")).to_contain_text("algorithm.lr (line 4) is not a setting")
    expect(page.get_by_label("Job file")).to_have_js_property("selectionStart", text.index("  lr"))

    page.get_by_label("Job file").fill(text.replace("lr", "learning_rate"))
    button(page, "Form").click()
    expect(field(page, "algorithm.name")).to_have_value("sac")
    expect(field(page, "algorithm.learning_rate")).to_have_value("0.0003")


def test_a_clone_and_its_two_commands_all_repeat_the_job_exactly(page, store, specs, tmp_path):
    need_program("curl")
    arguments = {"g": 10.0, "n": 10, "big": 2**60 + 1, "no": None, "text": "1e3\nEOF\n$(touch x)"}
    job = start(
        store,
        name="it's `touch x`: #1",
        labels={"a.b": "true", "c, d": "x=y"},
        algorithm={"name": "a2c", "max_grad_norm": None, "learning_rate": {"start": 1, "end": 0}},
        env={"id": "my_envs:Pump-v0", "kwargs": arguments, "wrappers": ["ClipReward"]},
        network={"hidden": [], "shared": True},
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
