"""The life of a job process: take one order, carry it out, and say how that went."""

import os
import socket
import sys
from contextlib import suppress
from typing import NoReturn

from rlyard_core import ExportError, load_policy
from rlyard_core.errors import fault_of
from rlyard_schemas.errors import Fault, FaultCode
from rlyard_workers.job_process.naming import name_process
from rlyard_workers.job_process.training import train
from rlyard_workers.messages import Assignment, Channel, Ended, ExportOrder


def serve(descriptor: int) -> NoReturn:
    name_process("rlyard-job")
    channel = Channel(socket.socket(fileno=descriptor))
    channel.socket.set_inheritable(False)
    order = channel.receive()
    assert isinstance(order, Assignment | ExportOrder)
    try:
        if order.code:
            os.chdir(order.code)
        ended = train(channel, order) if isinstance(order, Assignment) else _export(order)
    except Exception as error:
        ended = Ended(fault=fault_of(error))
    with suppress(Exception):  # An environment may have closed or replaced it.
        sys.stdout.flush()
    channel.send(ended)
    os._exit(0)  # Threads that an environment has left running must not hold the slot.


def _export(order: ExportOrder) -> Ended:
    try:
        policy = load_policy(order.policy, code=order.code or True)  # Its job was allowed to.
        policy.save_onnx(order.save_to, deterministic=order.deterministic)
    except ExportError as error:
        return Ended(fault=Fault(code=FaultCode.BAD_NETWORK, message=str(error)))
    return Ended(finished=True)
