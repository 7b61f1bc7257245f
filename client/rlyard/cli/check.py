"""The command that tries an environment."""

import faulthandler
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rlyard.cli import display
from rlyard.cli.options import Algorithm, AsJson, Assignments, Env, JobFile
from rlyard.cli.spec import gather_spec
from rlyard.errors import RlyardError
from rlyard.interrupts import exiting_on_ctrl_c
from rlyard_schemas.spec.job import JobSpec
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
    if spec.env.variables or spec.env.secrets:
        raise typer.Exit(_check_with_variables(spec, code, as_json))

    with exiting_on_ctrl_c():
        from rlyard_core.checks.report import check_env
        from rlyard_core.user_code import UserCode, folder_of
        from rlyard_workers.processes.leftovers import killing_leftovers

    folder = folder_of(code)
    faulthandler.enable()
    with chdir(folder or "."), _printing_to_stderr(), killing_leftovers() as left:
        report = check_env(spec, UserCode(folder))
    if left:
        report.warnings.append(
            f"The environment left {', '.join(sorted(set(left)))} running, now killed. Its close() "
            "should end every process that it starts, or they pile up until a job ends."
        )
    if as_json:
        display.print_json(report)
    else:
        _print(report)
    if report.error:
        raise typer.Exit(1)


def _check_with_variables(spec: JobSpec, code: Path | None, as_json: bool) -> int:
    """Run this command again, in a process that has them from its start, as a job's does."""
    from rlyard_workers import secrets
    from rlyard_workers.processes.environment import PYTHON, own_variables

    if message := secrets.why_job_lacks(spec.env.secrets):
        raise RlyardError(message)
    redactor = secrets.Redactor(secrets.values_of(spec.env.secrets))
    options = [*(["--code", str(code)] if code else []), *(["--json"] if as_json else [])]
    settings = spec.as_submitted()
    settings["env"] |= {"variables": {}, "secrets": []}
    with tempfile.TemporaryFile("w+") as job_file, tempfile.TemporaryFile("w+") as report:
        json.dump(settings, job_file, ensure_ascii=False)
        job_file.seek(0)
        with subprocess.Popen(
            [*PYTHON, "rlyard", "check", "-", *options],
            env=os.environ | own_variables(spec.env, code and code.expanduser()),
            stdin=job_file,
            stdout=report,
            stderr=subprocess.PIPE,
            bufsize=0,
        ) as process:
            while process.stderr and (printed := process.stderr.read(1 << 16)):
                os.write(2, redactor.feed(printed))
        os.write(2, redactor.end())
        report.seek(0)
        print(redactor.text(report.read()), end="")
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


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
            "Batch": report.batch and f"{report.batch:,} copies",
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
