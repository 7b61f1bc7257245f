"""Commands for studies."""

import json
from pathlib import Path
from typing import Annotated

import typer
from ruamel.yaml import YAML

from rlyard.cli import display
from rlyard.cli.attending import attend
from rlyard.cli.connection import connect
from rlyard.cli.options import Algorithm, AsJson, Code, Env
from rlyard.cli.studies import views
from rlyard.cli.studies.spec import gather_study
from rlyard.client import Client
from rlyard.errors import RlyardError
from rlyard.study import Study
from rlyard_schemas.studies.records import StudyState

commands = typer.Typer()
studies = typer.Typer(help="List, show, compare and end studies.", no_args_is_help=True)
commands.add_typer(studies, name="studies", rich_help_panel="Jobs")

StudyId = Annotated[str, typer.Argument(metavar="STUDY", help="A study's id.")]
BestJob = Annotated[
    Path | None,
    typer.Option("--output", "-o", dir_okay=False, help="Save the best trial's job file here."),
]


@commands.command("study", rich_help_panel="Train")
def run_study(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[STUDY.yaml]", help="A study file, a job file, or - for stdin."),
    ] = None,
    algorithm: Algorithm = None,
    env: Env = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="PATH=VALUE", help="One setting of the job."),
    ] = None,
    code: Code = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="N", help="How many, or which: 5, or 7,8,9.")
    ] = None,
    search: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH=VALUES", help="A,B,C or LOW..HIGH or `LOW..HIGH:log`."),
    ] = None,
    trials: Annotated[int | None, typer.Option(help="Settings to try.")] = None,
    sampler: Annotated[str | None, typer.Option(help="tpe, random or grid.")] = None,
    pruner: Annotated[str | None, typer.Option(help="median or none.")] = None,
    confirmation_seeds: Annotated[
        str | None, typer.Option(metavar="N", help="The winner's fresh seeds.")
    ] = None,
    max_concurrent_jobs: Annotated[int | None, typer.Option(help="Jobs at once.")] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Start it on a running service, and print its id.")
    ] = False,
    validate_only: Annotated[
        bool, typer.Option("--validate-only", help="Print the checked spec, and start nothing.")
    ] = False,
    idempotency_key: Annotated[
        str | None, typer.Option(help="Given again with the same spec, it gives the same study.")
    ] = None,
    output: BestJob = None,
    as_json: AsJson = False,
) -> None:
    """Run a job on several seeds, or search its settings, and show the result.

    With no service to use, this starts one for as long as it takes. Ctrl-C cancels the study.
    """
    spec = gather_study(
        file,
        algorithm,
        env,
        assignments,
        search,
        seeds=seeds,
        trials=trials,
        sampler=sampler,
        pruner=pruner,
        confirmation_seeds=confirmation_seeds,
        max_concurrent_jobs=max_concurrent_jobs,
    )
    if output and (detach or not spec.get("search")):
        raise typer.BadParameter("needs a search that is waited for", param_hint="--output")

    def start(client: Client) -> Study:
        return client.submit_study(spec, code=code, idempotency_key=idempotency_key)

    if validate_only:
        with connect() as client:
            display.print_json({"spec": client.validate_study(spec, code=code)})
    elif detach:
        study = start(Client())
        display.report(study, as_json, study.id)
    else:
        with attend(start, views.follow, "The scores so far are kept.") as study:
            _conclude(study, output, as_json)


@studies.command("list")
def list_studies(
    state: Annotated[
        list[StudyState] | None, typer.Option(case_sensitive=False, help="Only these.")
    ] = None,
    project: Annotated[str | None, typer.Option(help="Only this one.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most studies to show.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List studies, newest first."""
    with connect() as client:
        matching = client.studies(state=state or (), project=project)
        headers = ("ID", "NAME", "STATE", "JOBS", "MEAN")
        display.print_list("studies", matching, limit, as_json, headers, views.row_of)


@studies.command()
def show(study_id: StudyId, output: BestJob = None, as_json: AsJson = False) -> None:
    """Show a study with its trials and seeds."""
    with connect() as client:
        _show(client.study(study_id), output, as_json)


@studies.command()
def watch(study_id: StudyId, output: BestJob = None, as_json: AsJson = False) -> None:
    """Show a study's progress until it ends. Ctrl-C leaves it running."""
    with connect() as client:
        study = client.study(study_id)
        views.follow(study)
        _conclude(study, output, as_json)


@studies.command()
def compare(
    study_id: StudyId,
    baseline: Annotated[str, typer.Argument(help="The id of the study to compare it with.")],
    as_json: AsJson = False,
) -> None:
    """Give the probability that a study improves on another."""
    with connect() as client:
        found = client.study(study_id).compare(baseline)
    if as_json:
        display.print_json(found)
        return
    sides = ((found.study_id, found.summary), (found.baseline_id, found.baseline_summary))
    rows = [
        (name, views.with_interval(each.mean, each.interval), views.seeds_of(each))
        for name, each in sides
    ]
    display.print_table(("STUDY", "MEAN", "SEEDS"), rows)
    probability = views.with_interval(found.probability_of_improvement, found.interval)
    print(f"\nProbability of improvement: {probability}")


@studies.command()
def cancel(study_id: StudyId, as_json: AsJson = False) -> None:
    """Stop a study and its jobs at once. The scores so far are kept."""
    with connect() as client:
        study = client.study(study_id).cancel()
    display.report(study, as_json, f"Study {study.id} is {study.state}.")


@studies.command()
def delete(
    study_id: StudyId,
    delete_jobs: Annotated[
        bool, typer.Option("--delete-jobs", help="Also delete its jobs, with their policies.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a study for good."""
    with connect() as client:
        study = client.study(study_id)
        study.delete(delete_jobs=delete_jobs)
    jobs = " and its jobs." if delete_jobs else ". Its jobs are kept."
    display.report({"deleted": study.id}, as_json, f"Deleted study {study.id}{jobs}")


def _conclude(study: Study, output: Path | None, as_json: bool) -> None:
    _show(study, output, as_json)
    if study.state != StudyState.SUCCEEDED:
        raise typer.Exit(1)


def _show(study: Study, output: Path | None, as_json: bool) -> None:
    trials = study.trials()
    if as_json:
        display.print_json(study.model_dump(mode="json") | {"trials": trials})
    else:
        views.print_study(study, trials)
    if output:
        _save_best_job(study, output.expanduser())


def _save_best_job(study: Study, path: Path) -> None:
    if not study.best:
        raise RlyardError(f"Study {study.id} has no best trial to save.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        if path.suffix.lower() == ".json":
            print(json.dumps(study.best.job, indent=2, ensure_ascii=False), file=file)
        else:
            YAML().dump(study.best.job, file)
    display.say(f"Saved the job to {path}.")
