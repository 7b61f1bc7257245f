"""The command that compiles the kernels before any job needs them."""

import typer

from rlyard.interrupts import exiting_on_ctrl_c

commands = typer.Typer()


@commands.command("compile", rich_help_panel="Service")
def compile_kernels() -> None:
    """Compile the CPU kernels now. Otherwise the first job on this machine does."""
    with exiting_on_ctrl_c():
        from rlyard_core.accelerators.fused import compiler

        compiler.compile_all()
    if not compiler.is_stored():
        raise typer.Exit(1)
    print("The kernels are ready.")
