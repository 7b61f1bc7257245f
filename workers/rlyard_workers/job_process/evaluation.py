"""Playing one policy in one scenario, reported to the supervisor as it goes."""

import time
from contextlib import closing

from rlyard_core.scenarios import play_cell
from rlyard_schemas.evaluations.spec import EvaluationRequest
from rlyard_schemas.records.jobs import JobWarning
from rlyard_workers.job_process.interruption import interruptible
from rlyard_workers.job_process.preparation import may_need_processes, prepare
from rlyard_workers.messages import CellOrder, Channel, Ended, Played

_PULSE_SECONDS = 0.25


def play(channel: Channel, order: CellOrder) -> Ended:
    request, pulse_at = EvaluationRequest.model_validate(order.request), 0.0
    assert request.env

    def on_step() -> None:
        nonlocal pulse_at
        if time.monotonic() >= pulse_at:
            channel.send(Played())
            pulse_at = time.monotonic() + _PULSE_SECONDS

    def on_warning(code: str, message: str) -> None:
        channel.send(Played(warnings=[JobWarning(code=code, message=message)]))

    may_have_children = request.resources.cpus > 1 or may_need_processes(
        request.env, request.bundle
    )
    prepare(channel, needs_kernels=bool(order.policy_file), may_have_children=may_have_children)
    place = order.policy, order.scenario
    cell = play_cell(
        request, *place, order.policy_file, order.code, on_step, on_warning, order.network_code
    )
    with interruptible(), closing(cell):
        for episodes in cell:
            channel.send(Played(episodes=episodes))
        return Ended(finished=True)
    return Ended()
