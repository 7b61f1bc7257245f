"""The command that tries an environment."""

import faulthandler
import os
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rlyard.cli import display
from rlyard.cli.options import Algorithm, AsJson, Assignments, Env, JobFile
from rlyard.cli.spec import gather_spec
from rlyard.interrupts import exiting_on_ctrl_c
from rlyard_schemas.spec.validation import check_spec

if TYPE_CHECKING:
    from rlyard_core.checks.report import Report

commands = typer.Typer()


@commands.command(rich_help_panel="Train")
def check(
    file: JobFile = None,
    algorithm: Algorithm = None,
    env: Env = None,
    assignments: Assignments = None,
    code: Annotated[
        Path | None, typer.Option("--code", metavar="DIR", help="A folder of your code and data.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Try an environment on this machine, and say what a job would make of it."""
    spec = check_spec(gather_spec(file, algorithm, env, assignments))

    with exiting_on_ctrl_c():
        from rlyard_core.checks.report import check_env
        from rlyard_core.user_code import UserCode, folder_of

    folder = folder_of(code)
    faulthandler.enable()
    with chdir(folder or "."), _printing_to_stderr():
        report = check_env(spec, UserCode(folder))
    if as_json:
        display.print_json(report)
    else:
        _print(report)
    if report.error:
        raise typer.Exit(1)


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """What the environment prints, even from C, stays out of the report."""
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(original, 1)
        os.close(original)


def _print(report: "Report") -> None:
    if report.steps_per_second:
        rows = {
            "Environment": report.env,
            "Observations": report.observation_space,
            "Actions": report.action_space,
            "Agents": report.agents,
            "Action masks": report.action_masks and f"from {report.action_masks}",
            "Speed": f"{report.steps_per_second:,.0f} steps/s",
            "Algorithms": ", ".join(report.algorithms),
            "Choice": report.choice,
            **{f"Not {name}": reason for name, reason in report.unfit.items()},
            "Exact resume": "yes" if report.resumes_exactly else f"no: {report.why_inexact}",
        }
        display.print_table(["", ""], [(name, str(text)) for name, text in rows.items() if text])
    for warning in report.warnings:
        print(f"Warning: {display.plain(warning)}")
    if report.error:
        if report.error.traceback:
            display.say(report.error.traceback)
        display.complain(report.error.message)
    elif not report.warnings:
        print("Nothing is wrong.")
