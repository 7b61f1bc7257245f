"""Commands for backups."""

import typer

commands = typer.Typer()
