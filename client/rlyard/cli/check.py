"""The command that tries an environment."""

import typer

commands = typer.Typer()
