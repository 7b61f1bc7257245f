"""The command that compiles the kernels before any job needs them."""

from typing import Annotated

import typer

from rlyard.errors import RlyardError
from rlyard.interrupts import exiting_on_ctrl_c

commands = typer.Typer()

Portable = Annotated[
    bool, typer.Option("--portable", help="For other machines too, as in an image. x86 needs AVX2.")
]


@commands.command("compile", rich_help_panel="Service")
def compile_kernels(portable: Portable = False) -> None:
    """Compile the CPU kernels now. Otherwise the first job on this machine does."""
    with exiting_on_ctrl_c():
        if portable:
            _compile_for_other_machines()
        else:
            _compile_for_this_machine()
    print("The kernels are ready.")


def _compile_for_this_machine() -> None:
    from rlyard_core.accelerators.fused import compiler

    compiler.compile_all()
    if not compiler.is_stored():
        raise typer.Exit(1)


def _compile_for_other_machines() -> None:
    from rlyard_core.accelerators.fused import compiler, processors

    try:
        compiler.store(processors.portable())
    except OSError as error:
        raise RlyardError(f"The kernels cannot be stored: {error}.") from None
