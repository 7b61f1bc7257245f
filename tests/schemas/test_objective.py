"""What a job starts from, and what it trains toward."""

import pytest

from rlyard_schemas.errors import SpecError
from rlyard_schemas.spec.objective import measure_objective
from rlyard_schemas.spec.paths import assign
from rlyard_schemas.spec.resolution import resolve
from rlyard_schemas.spec.traits import TYPICAL, EnvKind
from rlyard_schemas.spec.validation import check_spec


def resolved(**settings):
    spec = resolve(check_spec({"env": "Any-v0"} | settings), TYPICAL[EnvKind.DISCRETE])
    return spec.model_dump(mode="json")


@pytest.mark.parametrize(
    ("given", "whole"),
    [
        ("job_1", {"job": "job_1", "checkpoint": "best"}),
        ("battery@production", {"policy": "battery@production"}),
        ({"policy": "battery"}, {"policy": "battery"}),
    ],
)
def test_a_job_starts_from_a_job_or_a_named_policy(given, whole):
    once = resolved(start_from=given)
    assert once["start_from"] == whole
    assert resolved(**once) == once


@pytest.mark.parametrize(
    "start", [{}, {"job": "j", "policy": "p"}, {"policy": "p", "checkpoint": "best"}, "a@b@c"]
)
def test_a_start_names_exactly_one_origin(start):
    with pytest.raises(SpecError, match="start_from"):
        resolved(start_from=start)


def test_a_new_start_replaces_one_of_the_other_kind():
    spec = {"start_from": {"job": "job_1", "checkpoint": "latest"}}
    assign(spec, ("start_from",), "job_2")
    assert spec["start_from"] == {"job": "job_2", "checkpoint": "latest"}
    assign(spec, ("start_from",), "battery@2")
    assert spec["start_from"] == {"policy": "battery@2"}
    assign(spec, ("start_from",), "job_3")
    assert spec["start_from"] == {"job": "job_3"}


@pytest.mark.parametrize(
    ("objective", "name", "reductions"),
    [
        ("profit", "info/profit", ["sum"]),
        ({"key": "profit", "reduce": "sum"}, "info/profit", ["sum"]),
        ({"key": "profit", "reduce": "min"}, "info/profit/min", ["sum", "min"]),
        ("success", "info/success", ["sum", "last"]),
    ],
)
def test_the_objective_joins_the_figures_that_are_gathered(objective, name, reductions):
    env = {"id": "Any-v0", "info_metrics": {"key": "profit", "reduce": "sum"}}
    spec = check_spec({"env": env, "evaluation": {"objective": objective}})
    measured = measure_objective(spec.env, spec.evaluation.objective)
    assert measured.name == name
    assert [each.reduce for each in measured.info_metrics] == reductions
