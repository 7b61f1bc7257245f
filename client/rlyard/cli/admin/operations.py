"""Commands that look after a service: its workers and its keys."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from rlyard.cli import display
from rlyard.cli.connection import connect
from rlyard.cli.options import AsJson, Home
from rlyard_schemas.records.keys import Key, KeyRequest
from rlyard_schemas.records.workers import Worker
from rlyard_schemas.spec.validation import check_request

commands = typer.Typer()
keys = typer.Typer(
    help="Manage API keys. This works on the server's own database, so it needs no key.",
    no_args_is_help=True,
)
commands.add_typer(keys, name="keys", rich_help_panel="Service")

_IF_ANY = ("MEMORY", "TAGS", "SECRETS")  # Left out when empty, since the table is wide.


@commands.command(rich_help_panel="Service")
def workers(as_json: AsJson = False) -> None:
    """List the workers, what they have in use, and what they run."""
    with connect() as client:
        found = client.workers()
    if as_json:
        display.print_json({"workers": found})
    elif found:
        rows = list(map(_worker_row, found))
        titles = [t for t in rows[0] if t not in _IF_ANY or any(row[t] for row in rows)]
        display.print_table(titles, [[row[title] for title in titles] for row in rows])
    else:
        display.say("No worker is running.")


def _worker_row(worker: Worker) -> dict[str, str]:
    unnamed = worker.slots_in_use - len(worker.job_ids)
    others = [f"({unnamed} of other projects)"] if unnamed > 0 else []
    memory = f"{worker.memory_gb_in_use:g} of {worker.memory_gb:g} GB" if worker.memory_gb else ""
    return {
        "WORKER": worker.name,
        "STATUS": worker.status,
        "LAST SEEN": display.moment(worker.seen_at),
        "SLOTS": f"{worker.slots_in_use} of {worker.slots}",
        "CPUS": f"{worker.cpus_in_use} of {worker.cpus}",
        "MEMORY": memory,
        "GPUS": str(worker.gpus),
        "EXTRAS": ",".join(worker.extras),
        "TAGS": ",".join(worker.tags),
        "SECRETS": ",".join(worker.secrets),
        "JOBS": " ".join([*worker.job_ids, *others]),
    }


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what the key is for.")],
    scope: Annotated[
        list[str] | None,
        typer.Option(help="Of read, write, code, act and admin. By default read,write."),
    ] = None,
    project: Annotated[str | None, typer.Option(help="The only project that it can see.")] = None,
    expires: Annotated[
        str | None,
        typer.Option(
            help="A span such as 12h, 30d or 1y, or a date or time in UTC. By default never."
        ),
    ] = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Make a key and print it, this once. From then on, every call needs a key."""
    from rlyard import embedded

    scopes = scope and [word for word in ",".join(scope).split(",") if word.strip()]
    fields = {"name": name, "scopes": scopes, "project": project, "expires_at": expires}
    request = check_request(fields, KeyRequest)
    with embedded.as_owner(home) as operations:
        made = operations.create_key(request)
    if as_json:
        display.print_json(made)
    else:
        print(made.key)
        display.say(f"This is {made.id}. It will not be shown again; set it as RLYARD_API_KEY.")
        if made.expires_at:
            display.say(f"It {_standing(made)}.")


@keys.command("list")
def list_keys(home: Home = None, as_json: AsJson = False) -> None:
    """List keys, without their secrets."""
    from rlyard import embedded

    with embedded.as_owner(home) as operations:
        found = operations.keys()
    if as_json:
        display.print_json(found)
    else:
        rows = [
            (k.id, k.name, ",".join(k.scopes), k.project or "all", _standing(k)) for k in found.keys
        ]
        display.print_table(("ID", "NAME", "SCOPES", "PROJECT", ""), rows)


def _standing(key: Key) -> str:
    if key.revoked_at:
        return "revoked"
    if key.expires_at is None:
        return ""
    verb = "expires" if key.expires_at > datetime.now(UTC) else "expired"
    return f"{verb} {display.moment(key.expires_at)}"


@keys.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="As `keys list` shows it.")],
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Stop a key from working, at once and for good."""
    from rlyard import embedded

    with embedded.as_owner(home) as operations:
        revoked = operations.revoke_key(key_id)
    display.report(revoked, as_json, f"Revoked {revoked.id}.")
