"""Commands for projects' shares, limits and usage."""

from collections.abc import Iterable
from typing import Annotated

import typer

from rlyard.cli import display
from rlyard.cli.connection import connect
from rlyard.cli.options import AsJson
from rlyard_schemas.records.projects import Project

commands = typer.Typer()
projects = typer.Typer(help="Share the workers among projects.", no_args_is_help=True)
commands.add_typer(projects, name="projects", rich_help_panel="Service")

_NO_LIMIT = "none"
_HEADERS = (
    *("PROJECT", "WEIGHT", "MAX RUNNING", "MAX PRIORITY", "KEEP DAYS"),
    *("RUNNING", "QUEUED", "CPU HOURS", "GPU HOURS"),
)

Day = Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Of the hours, in UTC.")]
Limit = Annotated[str | None, typer.Option(metavar=f"N|{_NO_LIMIT}")]


@projects.command("list")
def list_projects(since: Day = None, until: Day = None, as_json: AsJson = False) -> None:
    """List projects, with their settings and their CPU and GPU hours."""
    with connect() as client:
        found = client.projects.list(since=since, until=until)
    if as_json:
        display.print_json({"projects": found})
    else:
        _print(found)


@projects.command("set")
def set_project(
    name: Annotated[str, typer.Argument(help="It need not have a job yet.")],
    weight: Annotated[float | None, typer.Option(help="Its share, relative to others.")] = None,
    max_running_jobs: Limit = None,
    max_priority: Limit = None,
    keep_days: Limit = None,
    as_json: AsJson = False,
) -> None:
    """Change some of a project's settings. --keep-days deletes its older finished work."""
    given = {
        "weight": weight,
        "max_running_jobs": max_running_jobs,
        "max_priority": max_priority,
        "keep_days": keep_days,
    }
    changes = {
        key: None if str(value).lower() == _NO_LIMIT else value
        for key, value in given.items()
        if value is not None
    }
    with connect() as client:
        project = client.projects.set(name, **changes)
    if as_json:
        display.print_json(project)
    else:
        _print([project])


def _print(found: Iterable[Project]) -> None:
    display.print_table(_HEADERS, map(_row, found))


def _row(project: Project) -> list[str]:
    used = project.usage
    settings = (project.weight, project.max_running_jobs, project.max_priority, project.keep_days)
    return [
        project.name,
        *(_NO_LIMIT if each is None else f"{each:.10g}" for each in settings),
        *(str(each) for each in (used.running_jobs, used.queued_jobs)),
        *(f"{each:.2f}" for each in (used.cpu_hours, used.gpu_hours)),
    ]
