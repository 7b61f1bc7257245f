"""Commands that fetch what a job has produced."""

from pathlib import Path
from typing import Annotated

import typer

from rlyard.cli import display
from rlyard.cli.connection import connect, connect_to_train
from rlyard.cli.options import AsJson, Format, JobId, Output
from rlyard.files import format_of

commands = typer.Typer()
_PANEL = "Results"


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
def download(
    job_id: JobId,
    output: Output = ".",
    checkpoint: Annotated[str, typer.Option(help="best, latest or a checkpoint's id.")] = "best",
    policy_format: Format = None,
    as_json: AsJson = False,
) -> None:
    """Save a job's policy, for `rlyard.load_policy` or as ONNX."""
    with connect_to_train() as (client, provide_worker):
        job = client.job(job_id)
        if (chosen := policy_format or format_of(output)) == "onnx":
            provide_worker(job, trains=False)
        path = job.download_policy(output, checkpoint=checkpoint, format=chosen).absolute()
    display.report({"policy": path}, as_json, path)


@commands.command(rich_help_panel=_PANEL)
def videos(
    job_id: JobId,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Save them all there.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the videos of a job's evaluations, or save them."""
    with connect() as client:
        job = client.job(job_id)
        found = job.videos()
        saved = [job.download_video(f"{output}/", video=v).absolute() for v in found if output]
    if as_json:
        display.print_json({"videos": found} | ({"files": saved} if output else {}))
    elif not found:
        display.say(f"Job {job.id} has no videos. It records them if evaluation.video is true.")
    elif output:
        print(*saved, sep="\n")
    else:
        rows = [(v.id, f"{v.step:,}", f"{v.size_bytes:,}") for v in found]
        display.print_table(("VIDEO", "STEP", "BYTES"), rows)
