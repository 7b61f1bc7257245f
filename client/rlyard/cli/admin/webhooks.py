"""Commands for webhooks."""

from itertools import islice
from typing import Annotated

import typer

from rlyard.cli import display
from rlyard.cli.connection import connect
from rlyard.cli.options import AsJson
from rlyard_schemas.records.webhooks import Delivery, DeliveryState

commands = typer.Typer()
webhooks = typer.Typer(help="Have events posted to a URL. This needs admin.", no_args_is_help=True)
commands.add_typer(webhooks, name="webhooks", rich_help_panel="Service")

WebhookId = Annotated[str, typer.Argument(metavar="WEBHOOK", help="As `webhooks list` shows it.")]


@webhooks.command()
def create(
    url: Annotated[str, typer.Argument(help="Where messages are posted.")],
    event: Annotated[
        list[str] | None,
        typer.Option("--event", help="Such as job.failed, with commas. By default all."),
    ] = None,
    project: Annotated[str | None, typer.Option(help="Send only this project's events.")] = None,
    as_json: AsJson = False,
) -> None:
    """Register a webhook and print its secret, this once."""
    events = [word for word in ",".join(event or ()).split(",") if word.strip()]
    with connect() as client:
        made = client.webhooks.create(url, events=events, project=project)
    if as_json:
        display.print_json(made)
    else:
        print(made.secret)
        display.say(f"This is the secret of {made.id}. It will not be shown again.")


@webhooks.command("list")
def list_webhooks(as_json: AsJson = False) -> None:
    """List webhooks, without their secrets."""
    with connect() as client:
        found = client.webhooks.list()
    if as_json:
        display.print_json({"webhooks": found})
    else:
        rows = [(w.id, w.url, ",".join(w.events) or "all", w.project or "all") for w in found]
        display.print_table(("ID", "URL", "EVENTS", "PROJECT"), rows)


@webhooks.command()
def delete(webhook_id: WebhookId, as_json: AsJson = False) -> None:
    """Delete a webhook, with its history and its pending messages."""
    with connect() as client:
        client.webhooks.delete(webhook_id)
    display.report({"deleted": webhook_id}, as_json, f"Deleted {webhook_id}.")


@webhooks.command()
def deliveries(
    webhook_id: WebhookId,
    state: Annotated[DeliveryState | None, typer.Option(case_sensitive=False)] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to show.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Show what became of a webhook's messages, newest first."""
    with connect() as client:
        found = list(islice(client.webhooks.deliveries(webhook_id, state=state), limit))
    if as_json:
        display.print_json({"deliveries": found})
    else:
        headers = ("ID", "TIME", "EVENT", "OF", "STATE", "ATTEMPTS", "LAST ERROR")
        display.print_table(headers, map(_row, found))


def _row(delivery: Delivery) -> tuple[str, ...]:
    message, attempts = delivery.message, delivery.attempts
    event = (display.moment(message.timestamp), message.type, message.data["id"])
    last_error = attempts[-1].error if attempts else None
    return delivery.id, *event, delivery.state, str(len(attempts)), last_error or ""


@webhooks.command()
def resend(
    webhook_id: WebhookId,
    delivery_id: Annotated[str, typer.Argument(metavar="DELIVERY", help="A message's id.")],
    as_json: AsJson = False,
) -> None:
    """Send a message again, and start its retries over."""
    with connect() as client:
        delivery = client.webhooks.resend(webhook_id, delivery_id)
    display.report(delivery, as_json, f"{delivery.id} will be sent again.")
