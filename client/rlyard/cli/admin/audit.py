"""Commands for audit."""

import typer

commands = typer.Typer()
