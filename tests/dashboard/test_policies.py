"""A named policy's page, with the test in the place of the worker that exports."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from browsing import button, column, download, enter_key, link
from publishing import adder, export_next, policy_file, publish
from rlyard_schemas.records.keys import KeyRequest
from rlyard_store import keys
from rows import check_in, transact


@pytest.fixture
def http(site):
    with httpx.Client(base_url=site.url, trust_env=False, timeout=60) as http:
        yield http


def shell(script):
    """What it prints, with this Python as `python`."""
    variables = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    return subprocess.check_output(["sh", "-c", script], env=variables, text=True)


def call(page, language):
    return page.locator(".snippet", has_text=language).locator("pre").inner_text()


def test_a_version_is_uploaded_promoted_called_rolled_back_and_deleted(page, store, http, capsys):
    page.watch.excuse("status of 409")
    project = "it's & co"
    publish(store, http, project="another").raise_for_status()
    publish(store, http, mark=1, project=project).raise_for_status()
    http.put("/v1/policies/toy/aliases/live", params={"project": project}, json={"version": 1})
    wider = policy_file(2, high=5)
    check_in(store)
    page.goto("/#/policies")
    link(page, "live → 1").click()
    button(page, "Upload a version").click()
    file = {"name": "toy.safetensors", "mimeType": "", "buffer": wider}
    page.get_by_label("Policy file").set_input_files(file)
    button(page, "Upload it").click()
    expect(page.get_by_role("dialog")).to_contain_text("A worker is making it ready")
    export_next(store, adder(2))
    expect(page.get_by_role("region", name="Version 2")).to_contain_text("an upload")
    assert download(page, button(page, "Download safetensors")).path().read_bytes() == wider

    button(page, "Move live").press("Enter")
    expect(page.get_by_role("spinbutton", name="Version")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("action.high is 5.0, not 1.0")
    page.get_by_label("Force it").check()
    button(page, "Move the alias").click()
    expect(page.locator(".snippet").last).to_contain_text("toy@live")
    answer = json.loads(shell(call(page, "curl")))
    assert (answer["version"], answer["actions"]) == (2, [[2, 2]])
    exec(call(page, "Python"), {})
    assert capsys.readouterr().out == "2 [2.0, 2.0]\n"

    button(page, "Delete version 2").click()
    button(page, "Delete the version").click()
    expect(page.get_by_role("alert")).to_contain_text("is under the alias live")
    button(page, "Keep it").click()
    button(page, "Roll back live").click()
    button(page, "Roll it back").click()
    button(page, "Delete live").click()
    button(page, "Delete the alias").click()
    moves = ["1 → deleted", "2 → 1", "1 → 2", "new → 1"]
    expect(column(page, "History", "td:nth-child(2)")).to_have_text(moves)
    button(page, "Delete version 2").click()
    button(page, "Delete the version").click()
    expect(column(page, "Versions", "a")).to_have_text(["Version 1"])


def test_a_reader_gets_a_call_that_fits_a_nested_space_and_no_button_that_writes(page, store, http):
    page.watch.excuse("status of 401")
    odd = 'it\'s "$(odd)"\x7f'
    hour = {"type": "Discrete", "n": 24, "start": 1, "dtype": "int64"}
    flags = [{"type": "MultiBinary", "n": n} for n in ([2, 3], [10, 10])]
    parts = [[odd, hour], ["flags", {"type": "Tuple", "spaces": flags}]]
    content = policy_file(spaces={"observation": {"type": "Dict", "spaces": parts}})
    publish(store, http, content=content).raise_for_status()
    http.put("/v1/policies/toy/aliases/live", json={"version": 1}).raise_for_status()
    reader = transact(store, keys.create, KeyRequest(name="reader", scopes=["read"]))
    page.goto("/#/policies/toy")
    enter_key(page, reader.key)
    expect(page.locator("main .button:not(.quiet)")).to_have_text(["safetensors", "ONNX"])

    command = call(page, "curl")
    assert "$RLYARD_API_KEY" in command
    assert reader.key not in page.content()
    sent = json.loads(shell(f"curl() {{ cat; }}\n{command}"))
    assert sent == {"observations": [{odd: 1, "flags": [[[0] * 3] * 2, [[0] * 10] * 10]}]}
