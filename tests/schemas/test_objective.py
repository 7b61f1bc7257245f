"""What a job starts from, and what it trains toward."""

import pytest

from rlyard_schemas.errors import SpecError
from rlyard_schemas.spec.admission import why_code_is_needed
from rlyard_schemas.spec.ambiguities import ambiguities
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


STAGES = [{"value": 1, "until": 0.5}, {"value": 2}]
TWICE = [{"key": "a", "reduce": "sum"}, "a"]
OFF = {"enabled": False}


def with_curriculum(**curriculum):
    return {"env": {"id": "Any-v0", "curriculum": {"attribute": "level"} | curriculum}}


@pytest.mark.parametrize("item", [(), ("0",)])
def test_a_lone_curriculum_can_be_changed_by_the_path_that_errors_give_it(item):
    spec = with_curriculum(schedule=1)
    assign(spec, ("env", "curriculum", *item, "schedule"), 2)
    assert [each.schedule for each in check_spec(spec).env.curriculum] == [2]


def test_a_ramp_and_an_objective_are_pinned_so_that_resolving_again_changes_nothing():
    ramp = with_curriculum(schedule={"start": -1, "end": 3})
    once = resolved(**ramp, evaluation={"objective": "profit"})
    assert once["env"]["curriculum"][0]["schedule"] == [[0, -1], [once["total_steps"], 3]]
    assert once["total_steps"] <= 10**6  # It ends, since a ramp gives the run a length.
    assert once["env"]["info_metrics"] == [{"key": "profit", "reduce": "last"}]
    assert once["evaluation"]["objective"] == {"key": "profit", "reduce": "last", "goal": "max"}
    assert resolved(**once) == once


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"stop": {"objective": 0}}, "stop.objective: needs evaluation.objective"),
        ({"evaluation": OFF | {"objective": "a"}}, "evaluation.objective: needs evaluations"),
        ({"evaluation": OFF | {"kwargs": {"a": 1}}}, "evaluation.kwargs: needs evaluations"),
        ({"evaluation": {"objective": {"key": "a", "goal": "low"}}}, "one of max, min"),
        (
            {"env": {"id": "Any-v0", "info_metrics": TWICE}, "evaluation": {"objective": "a"}},
            "objective.reduce: is required",
        ),
        (with_curriculum(), "either schedule or stages"),
        (with_curriculum(schedule=1, stages=STAGES), "either schedule or stages"),
        (with_curriculum(stages=STAGES[::-1]), "until for each of its stages but the last"),
        (with_curriculum(stages=STAGES[:1] * 2), "until in its last stage"),
        (with_curriculum(stages=STAGES) | {"evaluation": OFF}, "with stages needs evaluations"),
        (with_curriculum(attribute="__class__", schedule=1), "name of one attribute"),
        (with_curriculum(schedule={"start": 1, "ned": 2}), "did you mean end"),
        (with_curriculum(schedule=[[5, 1], [2, 0]]), "rising order"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, words):
    with pytest.raises(SpecError, match=words):
        check_spec({"env": "Any-v0"} | settings)


@pytest.mark.parametrize("value", [1, "no"])
def test_text_for_the_environment_needs_the_code_scope_and_is_checked_for_lookalikes(value):
    held_out = {"env": "Any-v0", "evaluation": {"kwargs": {"data": value}}}
    for settings in (held_out, with_curriculum(stages=[STAGES[0], {"value": value}])):
        submitted = check_spec(settings).as_submitted()
        assert bool(why_code_is_needed(submitted)) == bool(ambiguities(submitted)) == (value != 1)
