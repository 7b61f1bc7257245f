"""Printing. Results go to standard output, and progress and errors to standard error."""

import json
import math
import re
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, Protocol, TypeVar

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from rlyard.job import Job
from rlyard_schemas.records.jobs import JobState, StopReason
from rlyard_schemas.records.workers import COMPILING
from rlyard_schemas.spec.job import ObjectiveSpec
from rlyard_schemas.spec.objective import objective_in

Item = TypeVar("Item")

_ENDINGS: dict[str, str] = {
    StopReason.EVAL_RETURN: " It reached stop.eval_return.",
    StopReason.OBJECTIVE: " It reached stop.objective.",
    StopReason.SECONDS: " Its time ran out.",
    StopReason.PATIENCE: " It had stopped gaining.",
}
_QUICK_START_SECONDS = 2.0
_OPENING_LINES = 100

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_STYLES: dict[str, str] = {
    JobState.RUNNING: "cyan",
    JobState.SUCCEEDED: "green",
    JobState.FAILED: "red",
}

errors = Console(stderr=True, markup=False, highlight=False, emoji=False)


def plain(text: str) -> str:
    """Keep users' text from steering the terminal."""
    return _CONTROLS.sub("\ufffd", _COLOURS.sub("", text))


def say(text: str) -> None:
    errors.print(plain(text), soft_wrap=True)


def complain(*messages: str) -> None:
    for message in messages:
        errors.print(Text.assemble(("Error: ", "bold red"), plain(message)), soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(to_jsonable_python(value), indent=2))


def report(result: object, as_json: bool, text: object) -> None:
    if as_json:
        print_json(result)
    else:
        print(text)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    table = Table(box=None, pad_edge=False, show_header=any(headers))
    for index, header in enumerate(headers):
        table.add_column(header, no_wrap=index == 0, overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) if isinstance(cell, str) else cell for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # One row to a line, for grep.
    console.print(table)


def print_list(
    plural: str,
    items: Iterable[Item],
    limit: int,
    as_json: bool,
    headers: Sequence[str],
    row_of: Callable[[Item], Sequence[str | Text]],
) -> None:
    """The first `limit` of them, as a table or under the key `plural`."""
    found = list(islice(items, limit + 1))
    if as_json:
        print_json({plural: found[:limit]})
    elif found:
        print_table(headers, map(row_of, found[:limit]))
    else:
        say(f"No {plural}.")
    if len(found) > limit:
        say("There are more. Raise --limit to see them.")


class _Stateful(Protocol):
    @property
    def state(self) -> str: ...


def state_of(work: _Stateful) -> Text:
    return Text(work.state, style=_STYLES.get(work.state, ""))


def title_of(spec: dict[str, Any]) -> str:
    env = spec["env"]
    name = env.get("id") or env.get("entry_point") or env["fmu"]["path"]
    return f"{spec['algorithm']['name']} on {name}"


def steps_of(job: Job) -> str:
    return f"{job.step:,}/{job.total_steps:,}" if _has_length(job) else f"{job.step:,}"


def _has_length(job: Job) -> bool:
    """Left to presets, `total_steps` is a cap, which a stop rule is meant to come before."""
    rules = (job.resolved or job.spec).get("stop", {})
    has_rule = rules.get("seconds") or rules.get("patience")
    return bool(job.total_steps) and ("total_steps" in job.spec or not has_rule)


def _expected_steps(job: Job) -> float | None:
    total = job.total_steps if _has_length(job) else None
    seconds = (job.resolved or {}).get("stop", {}).get("seconds")
    if job.state == JobState.SUCCEEDED:
        return job.step
    if seconds and job.summary.steps_per_second:
        return float(min(seconds * job.summary.steps_per_second, total or math.inf))
    return total


def score(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3g}"


def moment(when: datetime) -> str:
    return when.astimezone().strftime("%Y-%m-%d %H:%M:%S")


def progress_bar(clock: ProgressColumn) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        TextColumn("{task.fields[status]}", markup=False),
        clock,
        console=errors,
        auto_refresh=False,
    )


def follow(job: Job) -> None:
    """Show a progress bar until the job is paused or finished."""
    with progress_bar(TimeRemainingColumn(compact=True, elapsed_when_finished=True)) as progress:
        bar = progress.add_task(plain(title_of(job.spec)), total=None, status="")
        may_compile, quick_until = True, time.monotonic() + _QUICK_START_SECONDS
        has_said_choice, said = False, set[str]()
        for _ in job.watch():
            say_if_no_worker(job.waiting_reason, said)
            is_starting = job.state == JobState.RUNNING and job.summary.steps_per_second is None
            if may_compile and is_starting and time.monotonic() > quick_until:
                may_compile = not _say_if_compiling(job)
            if job.summary.choice and not has_said_choice:
                has_said_choice = True
                say(job.summary.choice)
            progress.update(
                bar,
                description=plain(title_of(job.resolved or job.spec)),
                total=_expected_steps(job),
                completed=job.step,
                status=_status(job),
                refresh=True,
            )


def say_if_no_worker(waiting_reason: str | None, said: set[str]) -> None:
    """Such a wait may never end, and without a terminal the bar is drawn only at the end."""
    reason = waiting_reason or ""
    if reason.startswith("No worker") and reason not in said and not errors.is_terminal:
        said.add(reason)
        say(reason)


def _say_if_compiling(job: Job) -> bool:
    """A minute with no word would look like a hang."""
    lines = (line.text for line in islice(job.logs(), _OPENING_LINES))
    if found := next((each for each in lines if each.startswith(COMPILING)), None):
        say(found)
    return found is not None


def _status(job: Job) -> str:
    if job.waiting_reason:
        return plain(job.waiting_reason)
    if job.summary.steps_per_second is None:
        return "starting" if job.state.active else job.state
    speed, latest = job.summary.steps_per_second, score(job.summary.last_eval_return)
    status = f"{steps_of(job)}  {speed:,.0f}/s  return {latest}"
    if objective := objective_in(job.spec):
        status += f"  {plain(objective.key)} {score(job.summary.last_objective)}"
    return status


def print_outcome(job: Job) -> None:
    """How a job that is no longer active has ended."""
    say_warnings(job)
    if job.error:
        if job.error.traceback:
            say(job.error.traceback.rstrip())
        complain(f"Job {job.id} failed ({job.error.code}): {job.error.message}")
        return
    print(f"Job {job.id} {job.state} at step {job.step:,}.{_why_it_ended(job)}")
    if returns := returns_of(job):
        print(f"Evaluation return: {returns}")
    if objectives := objectives_of(job):
        print(f"Objective: {plain(objectives)}")


def returns_of(job: Job) -> str | None:
    summary = job.summary
    if summary.best_eval_return is None:
        return None
    returns = summary.best_eval_return, summary.last_eval_return, summary.random_return
    named = zip(returns, ("best", "last", "random"), strict=True)
    return ", ".join(f"{score(value)} ({name})" for value, name in named if value is not None)


def objectives_of(job: Job) -> str | None:
    best, last = job.summary.best_objective, job.summary.last_objective
    if best is None or not (objective := objective_in(job.spec)):
        return None
    return f"{name_of(objective)}: {score(best)} (best), {score(last)} (last)"


def name_of(objective: ObjectiveSpec) -> str:
    return f"{'lowest' if objective.goal == 'min' else 'highest'} {objective.key}"


def _why_it_ended(job: Job) -> str:
    if job.summary.stop_reason == StopReason.TOTAL_STEPS:
        return "" if _has_length(job) else " It reached the cap on its steps."
    return _ENDINGS.get(job.summary.stop_reason or "", "")


def say_warnings(job: Job) -> None:
    for warning in job.summary.warnings:
        say(f"Warning: {warning.message}")
