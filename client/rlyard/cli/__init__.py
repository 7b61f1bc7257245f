"""The `rlyard` command."""

import os
import sys
import warnings
from typing import Annotated

import typer

import rlyard
from rlyard.cli import check, evaluations, jobs, policies, studies, training
from rlyard.cli.admin import audit, backups, kernels, operations, projects, roles, webhooks
from rlyard.cli.display import complain, say
from rlyard.cli.results import downloads, metrics
from rlyard.errors import ApiError, InvalidRequestError, RlyardError
from rlyard.installation import explaining_failed_imports
from rlyard_schemas.errors import Problem, RefusalError

app = typer.Typer(
    help="Train PPO, A2C, A3C and SAC as jobs on a service of your own.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
_FOR_USERS = (training, check, studies, jobs, downloads, metrics, evaluations, policies)
for module in (*_FOR_USERS, roles, operations, projects, audit, webhooks, backups, kernels):
    app.add_typer(module.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(rlyard.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Exits with 1 on a failure, 2 on bad input and 130 on Ctrl-C."""
    try:
        with warnings.catch_warnings(), explaining_failed_imports():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            app(prog_name="rlyard")
    except KeyboardInterrupt:  # Before Typer is ready to catch it.
        sys.exit(130)
    except (InvalidRequestError, RefusalError) as error:
        complain(*[str(problem) for problem in error.errors] or [str(error)])
        status = error.status if isinstance(error, ApiError) else Problem.of(error).status
        sys.exit(2 if status in (413, 422) else 1)
    except RlyardError as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        complain(
            f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error)
        )
        sys.exit(1)
