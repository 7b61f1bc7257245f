"""Commands for studies."""

import typer

commands = typer.Typer()
