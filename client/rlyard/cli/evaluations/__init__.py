"""Commands for evaluations."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rlyard.cli import display
from rlyard.cli.attending import attend
from rlyard.cli.connection import connect
from rlyard.cli.evaluations import views
from rlyard.cli.evaluations.spec import gather_evaluation
from rlyard.cli.options import AsJson, Code, Env
from rlyard.client import Client
from rlyard.evaluation import Evaluation
from rlyard.files import save
from rlyard_schemas.records.jobs import JobState

commands = typer.Typer()
evaluations = typer.Typer(help="List, show and end evaluations.", no_args_is_help=True)
commands.add_typer(evaluations, name="evaluations", rich_help_panel="Results")

EvaluationId = Annotated[str, typer.Argument(metavar="EVALUATION", help="An evaluation's id.")]
Episodes = Annotated[
    str | None,
    typer.Option("--csv", metavar="PATH", help="Save every episode here, or print them with -."),
]


@commands.command(rich_help_panel="Results")
def evaluate(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[EVALUATION.yaml]", help="YAML or JSON, or - for standard input."),
    ] = None,
    policies: Annotated[
        list[str] | None,
        typer.Option(
            "--policy",
            "-p",
            metavar="[NAME=]POLICY",
            help="A job's id, a named policy, a controller's `module:name`, or random. Repeat it.",
        ),
    ] = None,
    env: Env = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="PATH=VALUE", help="One setting, such as episodes=500."),
    ] = None,
    code: Code = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Queue it on a running service, and print its id.")
    ] = False,
    validate_only: Annotated[
        bool, typer.Option("--validate-only", help="Print the checked settings, and queue nothing.")
    ] = False,
    idempotency_key: Annotated[
        str | None, typer.Option(help="Given again with the same settings, it gives the same one.")
    ] = None,
    csv: Episodes = None,
    as_json: AsJson = False,
) -> None:
    """Play policies on the same seeds, and show which differences are real.

    With no service to use, this starts one for as long as it takes. It exits with 1 unless every
    policy has a result in every scenario.
    """
    spec = gather_evaluation(file, policies, env, assignments)
    if csv and (detach or validate_only):
        raise typer.BadParameter("needs an evaluation that is waited for", param_hint="--csv")

    def start(client: Client) -> Evaluation:
        return client.evaluate(spec, code=code, idempotency_key=idempotency_key)

    if validate_only:
        with connect() as client:
            display.print_json({"spec": client.validate_evaluation(spec, code=code)})
    elif detach:
        evaluation = start(Client())
        display.report(evaluation, as_json, evaluation.id)
    else:
        with attend(start, views.follow, "The results so far are kept.") as evaluation:
            _conclude(evaluation, csv, as_json)


@evaluations.command("list")
def list_evaluations(
    state: Annotated[
        list[JobState] | None, typer.Option(case_sensitive=False, help="Only these.")
    ] = None,
    project: Annotated[str | None, typer.Option(help="Only this one.")] = None,
    name: Annotated[
        str | None, typer.Option(help="Part of its id, name, environment, labels or policies.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to show.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List evaluations, newest first."""
    with connect() as client:
        matching = client.evaluations(state=state or (), project=project, name=name)
        headers = ("ID", "NAME", "STATE", "EPISODES")
        display.print_list("evaluations", matching, limit, as_json, headers, views.row_of)


@evaluations.command()
def show(evaluation_id: EvaluationId, csv: Episodes = None, as_json: AsJson = False) -> None:
    """Show what an evaluation has found."""
    with connect() as client:
        _show(client.evaluation(evaluation_id), csv, as_json)


@evaluations.command()
def watch(evaluation_id: EvaluationId, csv: Episodes = None, as_json: AsJson = False) -> None:
    """Show an evaluation's progress until it ends. Ctrl-C leaves it running."""
    with connect() as client:
        evaluation = client.evaluation(evaluation_id)
        views.follow(evaluation)
        _conclude(evaluation, csv, as_json)


@evaluations.command()
def logs(evaluation_id: EvaluationId) -> None:
    """Print what its environments and controllers have printed."""
    with connect() as client:
        for line in client.evaluation(evaluation_id).logs():
            print(display.plain(line.text))


@evaluations.command()
def cancel(evaluation_id: EvaluationId, as_json: AsJson = False) -> None:
    """Stop an evaluation at once. The results so far are kept."""
    with connect() as client:
        evaluation = client.evaluation(evaluation_id).cancel()
    display.report(evaluation, as_json, f"Evaluation {evaluation.id} is {evaluation.state}.")


@evaluations.command()
def delete(evaluation_id: EvaluationId, as_json: AsJson = False) -> None:
    """Delete an evaluation for good."""
    with connect() as client:
        evaluation = client.evaluation(evaluation_id)
        evaluation.delete()
    display.report({"deleted": evaluation.id}, as_json, f"Deleted evaluation {evaluation.id}.")


def _conclude(evaluation: Evaluation, csv: str | None, as_json: bool) -> None:
    _show(evaluation, csv, as_json)
    if evaluation.state != JobState.SUCCEEDED or evaluation.failures:
        raise typer.Exit(1)


def _show(evaluation: Evaluation, csv: str | None, as_json: bool) -> None:
    lines = (f"{line}\n" for line in evaluation.episodes_csv())
    if csv == "-":
        sys.stdout.writelines(lines)
        views.say_troubles(evaluation)
        return
    if as_json:
        display.print_json(evaluation)
    else:
        views.print_evaluation(evaluation)
    if csv:
        path = save("".join(lines).encode(), csv, f"{evaluation.id}.csv")
        display.say(f"Saved the episodes to {path}.")
