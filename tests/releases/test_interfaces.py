"""A program that was written against a release keeps working."""

import copy
import subprocess

import pytest

import interface
import rlyard
from compatibility import breaking_changes
from processes import need_program
from protocols import openapi_document
from released import FIRST, ROOT, each_release, read

PROTO = (ROOT / "api/rlyard_api/rpc/v1/training.proto").read_text()
SNAPSHOT = read(FIRST, "openapi.json")
BUF = ROOT / "tests/support/buf.yaml"


@each_release
def test_python_and_the_command_line_break_no_program(release):
    assert interface.breaks(read(release, "interface.json"), interface.describe()) == []


@pytest.mark.parametrize(
    ("method", "words"),
    [
        (lambda self, job_id, added=None: None, ""),
        (lambda self, job_id=None: None, ""),
        (lambda self, job_id, added: None, "newly needed: rlyard.Client.job: added"),
        (lambda self, renamed: None, "no longer offered: rlyard.Client.job: job_id by name"),
        (lambda self, *, job_id: None, "no longer offered: rlyard.Client.job: job_id in place 0"),
        (None, "no longer offered: rlyard.Client.job\n"),
    ],
)
def test_the_python_check_tells_an_addition_from_a_break(monkeypatch, method, words):
    monkeypatch.setattr(rlyard.Client, "job", method)
    found = "\n".join(interface.breaks(read(FIRST, "interface.json"), interface.describe()))
    assert words in found if words else found == ""


def proto_breaks(release, text, folder):
    (folder / "training.proto").write_text(text)
    command = [need_program("buf"), "breaking", "--against", release, "--config", BUF]
    variables = {"HOME": str(folder)}
    result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert result.returncode in (0, 100), result.stderr
    return result.stdout


@each_release
def test_the_proto_breaks_no_client(release, tmp_path):
    assert proto_breaks(release, PROTO, tmp_path) == ""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("int64 step = 9;", "int64 step = 9; string added = 999;", ""),
        ("int64 step = 9;", "int64 step = 999;", "was deleted"),
        ("int64 step = 9;", "string step = 9;", "changed type"),
        ("rpc GetJob(", "rpc FetchJob(", "was deleted"),
    ],
)
def test_the_proto_check_tells_an_addition_from_a_break(tmp_path, old, new, words):
    found = proto_breaks(FIRST, PROTO.replace(old, new), tmp_path)
    assert words in found if words else found == ""


@each_release
def test_the_openapi_document_breaks_no_client(release):
    assert breaking_changes(read(release, "openapi.json"), openapi_document()) == []


JOB, SPEC = "components schemas Job", "components schemas JobSpec"
LIST = "paths /v1/jobs get"


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        ("paths /v1/new", {"get": {}}, ""),
        (f"{JOB} properties added", {"type": "string"}, ""),
        (f"{SPEC} properties added", {"type": "string"}, ""),
        (f"{SPEC} properties priority maximum", 10**9, ""),
        ("paths /v1/jobs", None, "GET /v1/jobs is gone"),
        (f"{LIST} operationId", "renamed", "changed its operationId"),
        (f"{LIST} parameters", [], "page_size is gone"),
        (f"{LIST} parameters 0 required", True, "has become required"),
        (f"{LIST} responses 200", None, "200 is gone"),
        (f"{JOB} properties step", None, "200.step is gone"),
        (f"{JOB} properties step type", "number", "200.jobs[].step has changed its type"),
        (f"{JOB} required", ["id"], "may lack attempt"),
        (f"{SPEC} required", ["algorithm", "env", "seed"], "now requires seed"),
        (f"{SPEC} properties priority maximum", 5, "priority has a tighter maximum"),
        (f"{SPEC} properties env", {"type": "string"}, "body.env has changed its type"),
        ("components schemas SACSpec properties tau", None, "body.algorithm.tau is gone"),
        ("components schemas JobState enum", ["queued"], "state[] takes fewer values"),
    ],
)
def test_the_openapi_check_tells_an_addition_from_a_break(place, value, words):
    changed = holder = copy.deepcopy(SNAPSHOT)
    *path, key = place.split()
    for part in path:
        holder = holder[int(part) if isinstance(holder, list) else part]
    holder.pop(key) if value is None else holder.update({key: value})
    found = "\n".join(breaking_changes(SNAPSHOT, changed))
    assert words in found if words else found == ""
