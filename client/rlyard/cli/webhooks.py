"""Commands for webhooks."""

import typer

commands = typer.Typer()
