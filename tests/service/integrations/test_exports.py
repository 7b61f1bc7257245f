"""`rlyard metrics --format`, read back by each format's own reader."""

import csv
import io
import json
import math
from functools import partial

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from commands import output_of
from records import record
from rows import claim, submit

VALUES = dict.fromkeys(range(1, 1500), 0.25) | {2000: math.nan, 2001: -1e300, 10**12: math.inf}
ODD_NAME = 'info/é\u2028"x";=1+1'


@pytest.fixture
def job(store):
    submit(store)
    return claim(store)


@pytest.fixture
def export(api, home, job):
    return partial(output_of, "metrics", job.id, url=api.url, cwd=home.parent)


def test_tensorboard_loads_every_point_once(export, store, job, home):
    record(store, job, VALUES, ODD_NAME)
    export("--format", "tensorboard")
    path = export("--format", "TensorBoard", "-o", "runs").strip()
    folder = home.parent / "runs" / job.id
    assert list(map(str, folder.iterdir())) == [path]

    events = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    points = events.Scalars(ODD_NAME)
    assert [point.step for point in points] == list(VALUES)
    assert (points[0].wall_time, points[0].value) == (1.5, 0.25)
    assert [str(point.value) for point in points[-3:]] == ["nan", "-inf", "inf"]


def test_json_is_strict_and_has_every_point(export, store, job, home):
    record(store, job, VALUES, ODD_NAME)
    written = json.loads(export("--format", "json", "-o", ".", "--json"))["metrics"]
    assert written == str(home.parent / f"{job.id}.json")
    text = (home.parent / f"{job.id}.json").read_text()
    series = json.loads(text, parse_constant=pytest.fail)["series"][ODD_NAME]
    assert (series["steps"], series["values"][-3:]) == (list(VALUES), ["NaN", -1e300, "Infinity"])


def test_no_name_becomes_a_formula_in_a_spreadsheet(export, store, job):
    names = ["=1+1", "@a", "-a", " +a", ODD_NAME, 'a;"=b', "info/a-b"]
    for step, name in enumerate(names, 1):
        record(store, job, {step: -1.5}, name)
    text = export("--format", "csv")
    rows = list(csv.reader(io.StringIO(text)))[1:]
    assert [(row[2].replace("'", ""), row[3]) for row in rows] == [(name, "-1.5") for name in names]
    assert rows[-1][2] == "info/a-b"
    texts = [row[2] for row in rows] + [
        cell for row in csv.reader(io.StringIO(text), delimiter=";") for cell in row
    ]
    assert [cell for cell in texts if cell.strip().startswith(("=", "+", "-", "@"))] == []
