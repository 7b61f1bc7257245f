"""Commands for named policies."""

import json
import sys
from typing import Annotated, Any

import typer

from rlyard.cli import display
from rlyard.cli.connection import connect, connect_to_train
from rlyard.cli.options import AsJson, Code, Format, Output
from rlyard_schemas.errors import invalid_parameter
from rlyard_schemas.records.policies import (
    Alias,
    AliasMove,
    NamedPolicy,
    PolicyVersion,
    PolicyVersionSummary,
)
from rlyard_schemas.spec.references import Reference

commands = typer.Typer()
policies = typer.Typer(help="Publish policies under names, and serve them.", no_args_is_help=True)
commands.add_typer(policies, name="policies", rich_help_panel="Results")

Name = Annotated[str, typer.Argument(metavar="NAME", help="A policy's name.")]
AliasName = Annotated[str, typer.Argument(metavar="ALIAS", help="Such as production.")]
Version = Annotated[
    str, typer.Argument(metavar="REFERENCE", help="NAME for its latest, NAME@3 or NAME@ALIAS.")
]
NameOrAlias = Annotated[str, typer.Argument(metavar="NAME", help="A policy's name, or NAME@ALIAS.")]
OptionalAlias = Annotated[str | None, typer.Argument(metavar="[ALIAS]", help="Such as production.")]
Project = Annotated[str | None, typer.Option(help="Needed if several projects have the name.")]
Limit = Annotated[int, typer.Option(min=1, help="How many to show.")]
Expected = Annotated[int | None, typer.Option(help="Refuse unless the alias is at this version.")]
Note = Annotated[str | None, typer.Option(help="Why, for the alias's history.")]


@policies.command()
def publish(
    name: Name,
    source: Annotated[str, typer.Argument(metavar="JOB|FILE", help="A job's id, or a file.")],
    checkpoint: Annotated[
        str | None, typer.Option(help="Of a job: best, which is the default, latest or an id.")
    ] = None,
    code: Code = None,
    project: Annotated[str | None, typer.Option(help="Where a file goes.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a job's checkpoint, or a policy file, the next version of a name."""
    is_job = source.startswith("job_") and not {".", "/"} & set(source)
    others = {"code": code, "project": project} if is_job else {"checkpoint": checkpoint}
    for option in (option for option, value in others.items() if value):
        raise invalid_parameter(f"--{option}", f"only goes with a {'file' if is_job else 'job'}")
    with connect_to_train() as (client, provide_worker):
        job = client.job(source) if is_job else None
        provide_worker(job, trains=False)
        if job:
            made = client.policies.publish(name, job, checkpoint=checkpoint or "best")
        else:
            made = client.policies.upload(name, source, code=code, project=project)
    display.report(made, as_json, f"{made.name}@{made.version}")
    if not made.servable:
        display.say(f"Warning: it cannot be served. {made.unservable_reason}")


@policies.command("list")
def list_policies(
    project: Annotated[str | None, typer.Option(help="Only this project's.")] = None,
    name: Annotated[str | None, typer.Option(help="Part of a name.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List the names, newest first, with their aliases."""
    with connect() as client:
        found = client.policies.list(project=project, name=name)
        headers = ("NAME", "PROJECT", "LATEST", "ALIASES", "PUBLISHED")
        display.print_list("policies", found, limit, as_json, headers, _policy_row)


@policies.command()
def versions(
    name: Name, project: Project = None, limit: Limit = 50, as_json: AsJson = False
) -> None:
    """List a name's versions, newest first."""
    with connect() as client:
        found = client.policies.versions(name, project=project)
        headers = ("VERSION", "ALIASES", "FROM", "PUBLISHED")
        display.print_list("versions", found, limit, as_json, headers, _version_row)


@policies.command()
def show(reference: Version, project: Project = None, as_json: AsJson = False) -> None:
    """Show a version, and what evaluations found. The JSON holds its settings and spaces."""
    with connect() as client:
        version = client.policies.get(reference, project=project)
    if as_json:
        display.print_json(version)
        return
    display.print_table(("", ""), [(name, text) for name, text in _facts(version).items() if text])
    rows = [
        (each.id, r.scenario, r.metric, *map(display.score, (r.mean, r.low, r.high)))
        for each in version.evaluations
        for r in each.results
    ]
    if rows:
        print()
        display.print_table(("EVALUATION", "SCENARIO", "METRIC", "MEAN", "LOW", "HIGH"), rows)


@policies.command()
def download(
    reference: Version,
    output: Output = ".",
    policy_format: Format = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Save a version, for `rlyard.load_policy` or as ONNX."""
    with connect() as client:
        path = client.policies.download(reference, output, format=policy_format, project=project)
    display.report({"policy": path.absolute()}, as_json, path.absolute())


@policies.command()
def act(
    reference: Version,
    observations: Annotated[
        str, typer.Argument(help="JSON: one observation or a list, or - for standard input.")
    ],
    sample: Annotated[bool, typer.Option("--sample", help="Instead of the likeliest.")] = False,
    project: Project = None,
) -> None:
    """Ask a version for actions, and print the answer as JSON."""
    try:
        given = json.loads(sys.stdin.read() if observations == "-" else observations)
    except ValueError as error:
        detail = f"must be JSON, such as '[0.1, 0.2]': {error}"
        raise invalid_parameter("observations", detail) from None
    with connect() as client:
        answer = client.policies.act(reference, given, deterministic=not sample, project=project)
    display.print_json(answer)


@policies.command()
def promote(
    reference: Version,
    alias: AliasName,
    evaluation: Annotated[
        str | None, typer.Option(help="One that must show it no worse than the one it replaces.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(help="return or info/KEY. By default its objective, or return.")
    ] = None,
    goal: Annotated[str | None, typer.Option(help="max or min, for another metric.")] = None,
    margin: Annotated[float, typer.Option(help="The loss that is acceptable.")] = 0.0,
    force: Annotated[
        bool, typer.Option("--force", help="Allow other spaces, or one that cannot be served.")
    ] = False,
    expected: Expected = None,
    note: Note = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Point an alias at a version."""
    gate: dict[str, Any] = {"metric": metric, "goal": goal, "margin": margin, "force": force}
    gate |= {"evaluation": evaluation, "expected": expected, "note": note}
    with connect() as client:
        found = client.policies.get(reference, project=project)
        moved = client.policies.promote(
            found.name, alias, found.version, project=found.project, **gate
        )
    _report_move(moved, as_json)


@policies.command()
def rollback(
    name: NameOrAlias,
    alias: OptionalAlias = None,
    expected: Expected = None,
    note: Note = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Undo an alias's last move. Again, it goes further back."""
    name, alias = _name_and_alias(name, alias)
    with connect() as client:
        moved = client.policies.rollback(name, alias, expected=expected, note=note, project=project)
    _report_move(moved, as_json)


@policies.command()
def history(
    name: NameOrAlias,
    alias: OptionalAlias = None,
    project: Project = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """Show how aliases have moved, newest first."""
    with connect() as client:
        found = client.policies.history(*_split(name, alias), project=project)
        headers = ("TIME", "ALIAS", "FROM", "TO", "KEY", "REASON")
        display.print_list("moves", found, limit, as_json, headers, _move_row)


@policies.command()
def delete(
    reference: Annotated[str, typer.Argument(metavar="NAME@NUMBER", help="One version.")],
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Delete a version that no alias points to."""
    with connect() as client:
        client.policies.delete(reference, project=project)
    display.report({"deleted": reference}, as_json, f"Deleted {reference}.")


@policies.command()
def unalias(
    name: NameOrAlias, alias: OptionalAlias = None, project: Project = None, as_json: AsJson = False
) -> None:
    """Delete an alias. Its version and its history stay."""
    name, alias = _name_and_alias(name, alias)
    with connect() as client:
        client.policies.delete_alias(name, alias, project=project)
    display.report({"deleted": f"{name}@{alias}"}, as_json, f"Deleted the alias {name}@{alias}.")


def _split(text: str, alias: str | None) -> tuple[str, str | None]:
    """A name and an alias, which may have come as one word."""
    name, at, own = text.partition("@")
    if at and alias:
        raise invalid_parameter("alias", f"is given twice, in {text} and as {alias}")
    return name, own or alias


def _name_and_alias(text: str, alias: str | None) -> tuple[str, str]:
    name, alias = _split(text, alias)
    if not alias:
        raise invalid_parameter("alias", f"is required, as in {name}@production")
    return name, alias


def _policy_row(policy: NamedPolicy) -> tuple[str, ...]:
    aliases = ", ".join(f"{alias}={version}" for alias, version in policy.aliases.items())
    published = display.moment(policy.published_at)
    return policy.name, policy.project, str(policy.latest_version), aliases, published


def _version_row(version: PolicyVersionSummary) -> tuple[str, ...]:
    published = display.moment(version.created_at)
    return str(version.version), ", ".join(version.aliases), _origin(version), published


def _move_row(move: AliasMove) -> tuple[str, ...]:
    ends = (str(number or "-") for number in (move.from_version, move.to_version))
    return display.moment(move.time), move.alias, *ends, move.key_name or "", move.reason


def _report_move(moved: Alias, as_json: bool) -> None:
    text = f"{moved.name}@{moved.alias} is version {moved.version}. {moved.reason}"
    display.report(moved, as_json, display.plain(text))


def _origin(version: PolicyVersionSummary) -> str:
    return f"{version.job_id} at step {version.step:,}" if version.job_id else "an upload"


def _facts(version: PolicyVersion) -> dict[str, str | None]:
    return {
        "Policy": str(Reference(version.name, version.version)),
        "Project": version.project,
        "Aliases": ", ".join(version.aliases),
        "Training": f"{version.algorithm.upper()} on {version.env}",
        "From": _origin(version),
        "Checkpoint": version.checkpoint_id,
        "Bundle": version.bundle,
        "SHA-256": version.sha256,
        "Published": display.moment(version.created_at),
        "Created by": version.created_by,
        "Not servable": version.unservable_reason,
    }
