"""Printing evaluations."""

from collections.abc import Iterator

from rich.progress import TimeElapsedColumn
from rich.text import Text

from rlyard.cli import display
from rlyard.evaluation import Evaluation
from rlyard_schemas.evaluations.records import Estimate, EvaluationSummary, Result
from rlyard_schemas.records.jobs import JobState

_VERDICTS = {
    "higher": "really higher",
    "lower": "really lower",
    "same": "the same",
    "unclear": "no clear difference",
}


def title_of(evaluation: EvaluationSummary) -> str:
    return evaluation.name or ", ".join(each.name for each in evaluation.policies)


def episodes_of(evaluation: EvaluationSummary) -> str:
    return f"{evaluation.episodes_played:,}/{evaluation.total_episodes:,}"


def row_of(evaluation: EvaluationSummary) -> tuple[str | Text, ...]:
    return (
        evaluation.id,
        title_of(evaluation),
        display.state_of(evaluation),
        episodes_of(evaluation),
    )


def follow(evaluation: Evaluation) -> None:
    """Show a progress bar until the evaluation has finished."""
    with display.progress_bar(TimeElapsedColumn()) as progress:
        title = display.plain(title_of(evaluation))
        bar = progress.add_task(title, total=evaluation.total_episodes, status="")
        said: set[str] = set()
        for _ in evaluation.watch():
            display.say_if_no_worker(evaluation.waiting_reason, said)
            status = evaluation.waiting_reason or f"{episodes_of(evaluation)} episodes"
            done = evaluation.episodes_played
            progress.update(bar, completed=done, status=display.plain(status), refresh=True)


def print_evaluation(evaluation: Evaluation) -> None:
    """A table for each metric, and then whatever went wrong."""
    compared = [display.plain(f"MINUS {evaluation.baseline}"), ""] if evaluation.differences else []
    for metric, sample in {each.metric: each for each in evaluation.results}.items():
        tenths = "LOWEST, HIGHEST TENTH" if sample.worst_tenth is None else "WORST TENTH"
        headers = ["SCENARIO", "POLICY", "MEAN (95%)", tenths, *compared]
        print(display.plain(metric))
        display.print_table(headers, [row[: len(headers)] for row in _rows(evaluation, metric)])
        print()
    say_troubles(evaluation)
    if evaluation.created_by:
        print(display.plain(f"Created by {evaluation.created_by}."))
    is_whole = evaluation.state == JobState.SUCCEEDED
    ending = "succeeded" if is_whole else f"is {evaluation.state}"
    print(f"Evaluation {evaluation.id} {ending}.")


def say_troubles(evaluation: Evaluation) -> None:
    """Its warnings and failures. Of these, only the first to have a traceback shows it."""
    for warning in evaluation.warnings:
        display.say(f"Warning: {warning.message}")
    traced = next((each for each in evaluation.failures if each.error.traceback), None)
    for failure in evaluation.failures:
        if failure is traced:
            display.say((failure.error.traceback or "").rstrip())
        display.complain(f"{failure.policy} in {failure.scenario}: {failure.error.message}")
    if evaluation.error and len(evaluation.failures) < _cell_count(evaluation):
        display.complain(evaluation.error.message)


def _cell_count(evaluation: Evaluation) -> int:
    return len(evaluation.policies) * len(evaluation.scenarios)


def _rows(evaluation: Evaluation, metric: str) -> Iterator[tuple[str, ...]]:
    differences = {(d.scenario, d.policy): d for d in evaluation.differences if d.metric == metric}
    for result in (each for each in evaluation.results if each.metric == metric):
        gap = differences.get(place := (result.scenario, result.policy))
        compared = (_with_interval(gap, "+"), _VERDICTS[gap.verdict]) if gap else ("", "")
        yield *place, _with_interval(result), _tenths(result), *compared


def _tenths(result: Result) -> str:
    if result.worst_tenth is None:
        return f"{_figure(result.lowest_tenth)}, {_figure(result.highest_tenth)}"
    return _figure(result.worst_tenth)


def _with_interval(estimate: Estimate, sign: str = "") -> str:
    mean = _figure(estimate.mean, sign)
    if estimate.low is None or estimate.high is None:
        return mean
    return f"{mean} ({_figure(estimate.low, sign)} to {_figure(estimate.high, sign)})"


def _figure(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f}" if 1000 <= abs(value) < 1e12 else f"{value:{sign}.4g}"
