"""Commands that list, show and steer jobs."""

from typing import Annotated, Any

import typer
from rich.text import Text

from rlyard.cli import display
from rlyard.cli.connection import connect
from rlyard.cli.options import AsJson, JobId
from rlyard.client import Client
from rlyard.job import Job
from rlyard_schemas.records.jobs import Checkpoint, JobState, ResumeRequest
from rlyard_schemas.spec.objective import objective_in
from rlyard_schemas.spec.validation import check_request

commands = typer.Typer()
_PANEL = "Jobs"
_RESUMED = {None: "", True: "exactly", False: "not exactly; the log says why"}


@commands.command("list", rich_help_panel=_PANEL)
def list_jobs(
    state: Annotated[
        list[JobState] | None, typer.Option(case_sensitive=False, help="Only these.")
    ] = None,
    project: Annotated[str | None, typer.Option(help="Only this one.")] = None,
    label: Annotated[
        list[str] | None, typer.Option(help="KEY=VALUE, or KEY for any value.")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(help="Part of a job's id, name, algorithm, environment, project or labels."),
    ] = None,
    study: Annotated[str | None, typer.Option(help="Only the jobs of this study.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most jobs to show.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    pairs = (each.partition("=") for each in label or [])
    labels = {key: value if equals else None for key, equals, value in pairs}
    with connect() as client:
        matching = client.jobs(
            state=state or (), project=project, labels=labels, name=name, study=study
        )
        headers = ("ID", "NAME", "STATE", "STEPS", "BEST")
        display.print_list("jobs", matching, limit, as_json, headers, _row)


def _row(job: Job) -> tuple[str | Text, ...]:
    title = job.name or display.title_of(job.resolved or job.spec)
    return job.id, title, display.state_of(job), display.steps_of(job), _best_of(job)


@commands.command(rich_help_panel=_PANEL)
def show(job_id: JobId, as_json: AsJson = False) -> None:
    """Show a job with its history and checkpoints. The JSON holds all of its settings."""
    with connect() as client:
        job = client.job(job_id)
        if as_json:
            display.print_json(job)
            return
        events, checkpoints = job.events(), job.checkpoints()
    display.print_table(("", ""), [(name, text) for name, text in _facts(job).items() if text])
    print()
    history = [(display.moment(event.time), event.state, event.reason) for event in events]
    display.print_table(("TIME", "STATE", "REASON"), history)
    if checkpoints:
        print()
        _print_checkpoints(job, checkpoints)
    if job.error and job.error.traceback:
        print(f"\n{display.plain(job.error.traceback.rstrip())}")
    display.say_warnings(job)


def _best_of(job: Job) -> str:
    if objective := objective_in(job.spec):
        return f"{display.score(job.summary.best_objective)} {objective.key}"
    return display.score(job.summary.best_eval_return)


def _print_checkpoints(job: Job, checkpoints: list[Checkpoint]) -> None:
    objective = objective_in(job.spec)
    rows = [
        (
            each.id,
            f"{each.step:,}",
            display.score(each.eval_return),
            *([display.score(each.objective)] if objective else []),
            "best" if each.best else "",
        )
        for each in checkpoints
    ]
    display.print_table(
        ("CHECKPOINT", "STEP", "RETURN", *(["OBJECTIVE"] if objective else []), ""), rows
    )


def _facts(job: Job) -> dict[str, Any]:
    summary, capped = job.summary, job.capped_priority
    return {
        "Job": job.id,
        "Name": job.name,
        "Project": job.project,
        "Created by": job.created_by,
        "Priority": None if capped is None else f"{capped}, its project's max_priority",
        "Study": job.study_id,
        "Labels": ", ".join(f"{key}={value}" for key, value in job.labels.items()),
        "Training": display.title_of(job.resolved or job.spec),
        "Choice": summary.choice,
        "Seed": job.resolved and str(job.resolved["seed"]),
        "State": display.state_of(job),
        "Waiting": job.waiting_reason,
        "Error": job.error and f"{job.error.message} ({job.error.code})",
        "Steps": display.steps_of(job),
        "Speed": summary.steps_per_second and f"{summary.steps_per_second:,.0f} steps/s",
        "Return": display.returns_of(job),
        "Objective": display.objectives_of(job),
        "Resumed": _RESUMED[job.resumed_exactly],
        "Runs on": job.device and f"{job.device}, {job.backend} back end",
    }


@commands.command(rich_help_panel=_PANEL)
def edit(
    job_id: JobId,
    name: Annotated[str | None, typer.Option(help="Its new name. An empty one removes it.")] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A label to set.")
    ] = None,
    unlabel: Annotated[list[str] | None, typer.Option(metavar="KEY", help="One to remove.")] = None,
    as_json: AsJson = False,
) -> None:
    """Change a job's name or labels."""
    if name is None and not (label or unlabel):
        raise typer.BadParameter("give --name, --label or --unlabel")
    labels: dict[str, str | None] = dict.fromkeys(unlabel or ())
    for pair in label or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise typer.BadParameter(f"write KEY=VALUE, not {pair!r}", param_hint="--label")
        labels[key] = value
    with connect() as client:
        renaming = {} if name is None else {"name": name.strip() or None}
        job = client.job(job_id).edit(labels=labels, **renaming)
    display.report(job, as_json, f"Edited job {job.id}.")


@commands.command(rich_help_panel=_PANEL)
def cancel(job_id: JobId, as_json: AsJson = False) -> None:
    """Stop a job at once. Its checkpoints are kept."""
    with connect() as client:
        _report(client.job(job_id).cancel(), as_json)


@commands.command(rich_help_panel=_PANEL)
def pause(job_id: JobId, as_json: AsJson = False) -> None:
    """Have a job save a checkpoint and free its slot, and wait until it has."""
    with connect() as client:
        _report(client.job(job_id).pause().wait(check=False), as_json)


@commands.command(rich_help_panel=_PANEL)
def resume(
    job_id: JobId,
    total_steps: Annotated[
        str | None, typer.Option(metavar="N", help="A new total, such as 1e6.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Queue a paused or finished job again, to carry on from its latest checkpoint."""
    request = check_request({"total_steps": total_steps}, ResumeRequest)
    _report(Client().job(job_id).resume(request.total_steps), as_json)


@commands.command(rich_help_panel=_PANEL)
def delete(job_id: JobId, as_json: AsJson = False) -> None:
    """Delete a job for good, with its metrics, log and checkpoints."""
    with connect() as client:
        job = client.job(job_id)
        job.delete()
    display.report({"deleted": job.id}, as_json, f"Deleted job {job.id}.")


def _report(job: Job, as_json: bool) -> None:
    display.report(job, as_json, f"Job {job.id} is {job.state}, at step {job.step:,}.")
