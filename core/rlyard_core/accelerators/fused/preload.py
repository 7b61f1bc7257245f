"""Imported by the fork server, so that each actor or learner need not load the kernels itself."""

from rlyard_core.accelerators.fused import compiler

if compiler.is_ready():
    compiler.load_all()
