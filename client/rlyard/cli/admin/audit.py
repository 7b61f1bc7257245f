"""The command that shows the audit log."""

import json
from typing import Annotated

import typer

from rlyard.cli import display
from rlyard.cli.connection import connect
from rlyard.cli.options import AsJson
from rlyard_schemas.limits import MAX_PAGE_SIZE
from rlyard_schemas.records.audit import AuditEntry

commands = typer.Typer()

_HEADERS = ("TIME", "BY", "ACTOR", "ACTION", "TARGET", "PROJECT", "DETAILS")


@commands.command(rich_help_panel="Service")
def audit(
    project: Annotated[str | None, typer.Option(help="Only this project's entries.")] = None,
    actor: Annotated[str | None, typer.Option(help="A key's name, or a token's subject.")] = None,
    actor_type: Annotated[
        str | None, typer.Option(help="key, token, anonymous, local or service.")
    ] = None,
    key_id: Annotated[str | None, typer.Option(help="As `keys list` shows it.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as job.delete.")] = None,
    target: Annotated[
        str | None, typer.Option(help="An id, or the name of a policy or a project.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(help="Such as 2026-03-01 or 2026-03-01T14:30, in local time.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="Only entries before this time.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to show.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Show who changed what, newest first. This needs admin."""
    with connect() as client:
        found = client.audit.list(
            project=project,
            actor=actor,
            actor_type=actor_type,
            key_id=key_id,
            action=action,
            target=target,
            since=since,
            until=until,
            page_size=min(limit + 1, MAX_PAGE_SIZE),
        )
        display.print_list("entries", found, limit, as_json, _HEADERS, _row)


def _row(entry: AuditEntry) -> list[str]:
    details = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in entry.details.items())
    cells = (
        display.moment(entry.time),
        entry.key_id or entry.actor_type,
        entry.actor or "",
        entry.action,
        entry.target,
        entry.project or "",
        " ".join(details),
    )
    return list(map(_escaped, cells))


def _escaped(text: str) -> str:
    """No name may break the line, reverse it or hide a part, and so pass for another entry."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
