"""Commands that fetch what a job has produced."""

from enum import StrEnum
from typing import Annotated

import typer

from rlyard.cli import display
from rlyard.cli.connection import connect
from rlyard.cli.options import AsJson, JobId, Output
from rlyard.errors import RlyardError
from rlyard_schemas.catalog import AlgorithmList
from rlyard_schemas.limits import MAX_METRIC_POINTS
from rlyard_schemas.metrics import Series

commands = typer.Typer()
_PANEL = "Results"


class MetricFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


@commands.command(rich_help_panel=_PANEL)
def logs(
    job_id: JobId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until it stops.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, one line each.")] = False,
) -> None:
    """Print a job's log."""
    with connect() as client:
        for line in client.job(job_id).logs(follow=follow):
            print(line.model_dump_json() if as_json else display.plain(line.text), flush=follow)


@commands.command(rich_help_panel=_PANEL)
def metrics(
    job_id: JobId,
    names: Annotated[str, typer.Option(help="Comma-separated. By default, all.")] = "",
    style: Annotated[
        MetricFormat, typer.Option("--format", case_sensitive=False, help="csv has every point.")
    ] = MetricFormat.TABLE,
    as_json: AsJson = False,
) -> None:
    """Summarise a job's metrics, or export them."""
    with connect() as client:
        job = client.job(job_id)
        if as_json or style == MetricFormat.JSON:
            display.print_json(job.metrics(names, max_points=MAX_METRIC_POINTS))
        elif style == MetricFormat.CSV:
            for line in job.metrics_csv(names):
                print(line)
        else:
            found = job.metrics(names, max_points=MAX_METRIC_POINTS).series
            rows = [_summary(name, series) for name, series in found.items() if series.steps]
            if names and not rows:
                known = ", ".join(job.metrics(max_points=1).series) or "none yet"
                raise RlyardError(f"Job {job.id} has no metric {names}. It has: {known}.")
            display.print_table(("METRIC", "STEP", "LAST", "MIN", "MAX"), rows)


def _summary(name: str, series: Series) -> tuple[str, ...]:
    figures = (series.values[-1], min(series.min), max(series.max))
    return name, f"{series.steps[-1]:,}", *(f"{figure:.5g}" for figure in figures)


@commands.command(rich_help_panel=_PANEL)
def download(
    job_id: JobId,
    output: Output = ".",
    checkpoint: Annotated[str, typer.Option(help="best, latest or a checkpoint's id.")] = "best",
    as_json: AsJson = False,
) -> None:
    """Save a job's policy, for `rlyard.load_policy`."""
    with connect() as client:
        path = client.job(job_id).download_policy(output, checkpoint=checkpoint).absolute()
    if as_json:
        display.print_json({"policy": path})
    else:
        print(path)


@commands.command(rich_help_panel="Train")
def algorithms(as_json: AsJson = False) -> None:
    """List the algorithms. The JSON holds their settings and presets."""
    with connect() as client:
        found = client.algorithms()
    if as_json:
        display.print_json(AlgorithmList(algorithms=found))
    else:
        rows = [(each.name, ", ".join(each.action_spaces), each.description) for each in found]
        display.print_table(("NAME", "ACTIONS", ""), rows)
