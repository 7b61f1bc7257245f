"""Printing studies."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from rich.progress import TimeElapsedColumn
from rich.text import Text

from rlyard.cli import display
from rlyard.cli.display import score
from rlyard.study import Study
from rlyard_schemas.spec.objective import objective_in
from rlyard_schemas.studies.records import Interval, StudyState, StudySummary, Trial


def title_of(study: Study) -> str:
    return study.name or display.title_of(study.spec["job"])


def jobs_of(study: Study) -> str:
    """Once it has ended every job counts as finished, even one that never ran."""
    progress, is_running = study.progress, study.state == StudyState.RUNNING
    if is_running or progress.jobs_succeeded == progress.jobs_total:
        return f"{progress.jobs_finished:,}/{progress.jobs_total:,}"
    return f"{progress.jobs_succeeded:,}/{progress.jobs_total:,} scored"


def row_of(study: Study) -> tuple[str | Text, ...]:
    mean = with_interval(study.summary.mean, study.summary.interval)
    return study.id, title_of(study), display.state_of(study), jobs_of(study), mean


def follow(study: Study) -> None:
    """Show a progress bar until the study has finished."""
    with display.progress_bar(TimeElapsedColumn()) as progress:
        title = display.plain(title_of(study))
        bar = progress.add_task(title, total=study.progress.jobs_total, status="")
        said: set[str] = set()
        for _ in study.watch():
            display.say_if_no_worker(study.waiting_reason, said)
            done = study.progress.jobs_finished
            progress.update(bar, completed=done, status=_status(study), refresh=True)


def _status(study: Study) -> str:
    parts = [f"{jobs_of(study)} jobs"]
    if study.best:
        parts.append(f"best trial {score(study.best.search_score)}")
    if study.summary.mean is not None:
        parts.append(f"mean {score(study.summary.mean)}")
    if study.waiting_reason:
        parts.append(display.plain(study.waiting_reason))
    return "  ".join(parts)


def print_study(study: Study, trials: Sequence[Trial]) -> None:
    if paths := list(study.spec.get("search", ())):
        _print_trials(paths, trials)
    if study.runs:
        rows = [
            (
                str(run.seed),
                "deleted" if run.job_deleted else run.job_id or "-",
                display.state_of(run),
                score(run.score),
                run.error.message if run.error else "",
            )
            for run in study.runs
        ]
        seed = "FRESH SEED" if paths else "SEED"
        scored_by = "SCORE" if objective_in(study.spec["job"]) else "RETURN"
        display.print_table((seed, "JOB", "STATE", scored_by, ""), rows)
        print()
    facts = _facts(study)
    display.print_table(("", ""), [(name, text) for name, text in facts.items() if text])


def _print_trials(paths: Sequence[str], trials: Sequence[Trial]) -> None:
    rows: list[Sequence[str | Text]] = [
        (
            str(trial.number),
            display.state_of(trial),
            score(trial.score),
            *(_brief(trial.params[path]) for path in paths),
        )
        for trial in trials
    ]
    display.print_table(("TRIAL", "STATE", "SCORE", *map(display.plain, paths)), rows)
    for trial in trials:
        if trial.state == "failed":
            print(display.plain(f"Trial {trial.number}: {trial.reason}"))
    print()


def _facts(study: Study) -> Mapping[str, Any]:
    best, summary, objective = study.best, study.summary, objective_in(study.spec["job"])
    return {
        "Study": study.id,
        "Name": title_of(study),
        "Created by": study.created_by,
        "State": display.state_of(study),
        "Waiting": study.waiting_reason,
        "Error": study.error and study.error.message,
        "Jobs": jobs_of(study),
        "Objective": objective and display.name_of(objective),
        "Best trial": best and f"{best.number}, with {score(best.search_score)} in the search",
        "Its job": best and json.dumps(best.job, ensure_ascii=False),
        "Seeds": study.runs and seeds_of(summary),
        "Mean": summary.mean is not None and with_interval(summary.mean, summary.interval),
        "IQM": summary.iqm is not None and with_interval(summary.iqm, summary.iqm_interval),
    }


def seeds_of(summary: StudySummary) -> str:
    states = ("succeeded", "failed", "cancelled", "unfinished")
    return ", ".join(f"{count} {state}" for state in states if (count := getattr(summary, state)))


def with_interval(value: float | None, interval: Interval | None) -> str:
    if interval is None:
        return score(value)
    return f"{score(value)} (95%: {score(interval[0])} to {score(interval[1])})"


def _brief(value: Any) -> str:
    if isinstance(value, float):  # Near 1, as for gamma, what matters is the distance from it.
        return f"{value:.12g}" if 0.999 < value < 1.001 else f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
