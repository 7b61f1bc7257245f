"""Commands for projects."""

import typer

commands = typer.Typer()
