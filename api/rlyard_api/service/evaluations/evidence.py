"""What evaluations have shown of a policy file, whatever job or name it was played from."""

from typing import NamedTuple

import sqlalchemy as sa

from rlyard_api.service.access import Caller
from rlyard_schemas.errors import RefusalCode, RefusalError, invalid_parameter
from rlyard_schemas.evaluations.records import RETURN, Difference, Evidence
from rlyard_schemas.records.jobs import JobState
from rlyard_schemas.spec.job import Goal
from rlyard_store import jobs
from rlyard_store.database import Row, as_datetime
from rlyard_store.evaluations import cells, rows, scoring
from rlyard_store.evaluations.cells import Report
from rlyard_store.evaluations.plan import Plan
from rlyard_store.kinds import Kind, naming_of

MOST_EVIDENCE = 20


class Contender(NamedTuple):
    reference: str  # As `name@3`.
    sha256: str  # Of its policy file.
    objective: tuple[str, Goal] | None = None  # Its job's: `info/KEY`, and goal.


def evidence_for(connection: sa.Connection, project: str, sha256: str) -> list[Evidence]:
    """From the project's latest evaluations that have succeeded, newest first."""
    played = rows.that_played(connection, project, sha256, MOST_EVIDENCE)
    return [evidence_from(connection, evaluation, sha256) for evaluation in played]


def evidence_from(connection: sa.Connection, evaluation: Row, sha256: str) -> Evidence:
    plan, report = Plan.of(evaluation), Report.joining(cells.reports(connection, evaluation))
    name = _names_of(evaluation, sha256)[0]
    return Evidence(
        id=evaluation.id,
        name=naming_of(evaluation)["name"],
        finished_at=as_datetime(evaluation.finished_at),
        policy=name,
        baseline=plan.baseline,
        results=[each for each in report.results if each.policy == name],
        differences=[each for each in report.differences if each.policy == name],
        failures=[each for each in report.failures if each.policy == name],
    )


def _names_of(evaluation: Row, sha256: str) -> list[str]:
    """Those that it played under. One that took the likeliest actions, as `/act` does, is first."""
    names = [each.name for each in Plan.of(evaluation).players if each.sha256 == sha256]
    settings = evaluation.spec["policies"]
    return sorted(names, key=lambda name: not settings[name].get("deterministic", True))


def require_no_worse(
    connection: sa.Connection,
    caller: Caller,
    evaluation_id: str,
    *,
    new: Contender,
    old: Contender | None,
    metric: str | None = None,
    goal: Goal | None = None,
    margin: float = 0.0,
) -> str:
    """Refuse unless the evaluation shows `new` no worse than `old`. Returns what it showed.

    In every scenario, the whole interval of the paired difference must be within `margin` of no
    loss, so too few episodes prove nothing. The metric is by default the objective of `new` if
    that was measured, and otherwise the return. With no `old`, `new` need only have played through.
    """
    evaluation = _finished(connection, caller, evaluation_id)
    report = Report.joining(cells.reports(connection, evaluation))
    ours = _name_in(evaluation, report, new)
    metric, goal = _measure(report, new, metric, goal)
    if old is None:
        return f"{evaluation.id} played it, and there was no version to compare it with."
    if old.sha256 == new.sha256:
        return f"{evaluation.id} played it, and it is the same policy as {old.reference}."
    theirs, plan = _name_in(evaluation, report, old), Plan.of(evaluation)
    _require_in_every_episode(evaluation, report, metric, (ours, theirs))
    for scenario in plan.scenarios:
        pair = [plan.cell(name, scenario) for name in (ours, theirs)]
        columns = (scoring.columns_of(cells.episodes_of(connection, evaluation, c)) for c in pair)
        if doubt := _doubt(scoring.difference(pair[0], metric, *columns), goal, margin):
            raise _refusal(
                f"{evaluation.id} does not show {new.reference} no worse than {old.reference}. "
                f"In the scenario {scenario}, its {metric} {doubt}"
            )
    within = f", within {margin:g}," if margin else ""
    return f"{evaluation.id} showed its {metric} no worse{within} than that of {old.reference}."


def _finished(connection: sa.Connection, caller: Caller, evaluation_id: str) -> Row:
    try:
        found = jobs.get(connection, evaluation_id, project=caller.project, kind=Kind.EVALUATION)
    except RefusalError:
        raise invalid_parameter("evaluation", f"there is no evaluation {evaluation_id}") from None
    if found.state != JobState.SUCCEEDED:
        raise _refusal(f"Evaluation {found.id} is {found.state}, and must have succeeded.")
    return found


def _name_in(evaluation: Row, report: Report, contender: Contender) -> str:
    if not (names := _names_of(evaluation, contender.sha256)):
        raise _refusal(
            f"{evaluation.id} did not play {contender.reference}. Evaluate both the new version "
            "and the one that it would replace."
        )
    if failure := next((each for each in report.failures if each.policy == names[0]), None):
        raise _refusal(
            f"{evaluation.id} has no result for {contender.reference} in the scenario "
            f"{failure.scenario}: {failure.error.message}"
        )
    return names[0]


def _measure(
    report: Report, new: Contender, metric: str | None, goal: Goal | None
) -> tuple[str, Goal]:
    measured = list(dict.fromkeys(each.metric for each in report.results))
    objective, its_goal = new.objective or (RETURN, "max")
    metric = metric or (objective if objective in measured else RETURN)
    if metric not in measured:
        raise invalid_parameter("metric", f"must be one of {', '.join(measured)}, not {metric}")
    known: dict[str, Goal] = {RETURN: "max", objective: its_goal}
    if not (goal := goal or known.get(metric)):
        raise invalid_parameter("goal", f"is required: say whether {metric} is to be max or min")
    return metric, goal


def _require_in_every_episode(
    evaluation: Row, report: Report, metric: str, policies: tuple[str, str]
) -> None:
    """The episodes that report a figure may be only those that went well."""
    counts = {(each.policy, each.scenario, each.metric): each.episodes for each in report.results}
    for (policy, scenario, measured), completed in counts.items():
        given = counts.get((policy, scenario, metric), 0)
        if measured == RETURN and policy in policies and given < completed:
            raise _refusal(
                f"In {evaluation.id}, only {given:,} of the {completed:,} episodes of {policy} in "
                f"{scenario} gave {metric}. Report it in each, or choose another metric."
            )


def _doubt(difference: Difference | None, goal: Goal, margin: float) -> str | None:
    if difference is None or difference.low is None or difference.high is None:
        return "was measured in fewer than two episodes of both."
    loss = -difference.low if goal == "max" else difference.high
    if loss <= margin or difference.verdict == "same":
        return None
    interval = f"95% interval {difference.low:+.4g} to {difference.high:+.4g}"
    advice = "It is worse."
    if difference.verdict == "unclear":
        advice = "Play more episodes, or give the loss that you would accept as margin."
    return f"differs by {difference.mean:+.4g} ({interval}). {advice}"


def _refusal(detail: str) -> RefusalError:
    return RefusalError(RefusalCode.WRONG_STATE, detail)
