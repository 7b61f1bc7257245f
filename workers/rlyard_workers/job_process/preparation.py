"""What a job process does before it makes any environment."""

import faulthandler
import signal

from rlyard_core.accelerators.fused import compiler
from rlyard_schemas.spec.job import EnvSpec
from rlyard_workers.job_process import fork_server
from rlyard_workers.messages import Channel, Compiling


def prepare(channel: Channel, *, needs_kernels: bool, may_have_children: bool) -> None:
    # Before any child is forked, so that none has to load them.
    if needs_kernels and not compiler.is_ready():
        channel.send(Compiling(is_done=False))
        compiler.compile_all()
        channel.send(Compiling(is_done=True))
    fork_server.shorten_socket_paths()
    if may_have_children:
        fork_server.start_warm()
    faulthandler.register(signal.SIGURG)  # The supervisor asks where a stalled job is.


def may_need_processes(env: EnvSpec, bundle: str | None) -> bool:
    """The user's own environment may turn out to be slow, or to share state between copies."""
    names = (env.id or "", *(wrapper.name for wrapper in env.wrappers))
    has_user_code = bundle or env.entry_point or env.fmu or any(":" in name for name in names)
    return bool(has_user_code or env.isolate is True or env.is_guarded or env.processes > 1)
