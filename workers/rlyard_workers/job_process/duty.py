"""The life of a job process: take one order, carry it out, and say how that went."""

import os
import socket
import sys
from contextlib import ExitStack, suppress
from typing import NoReturn

from rlyard_core import ExportError, FormatError, load_policy, machine
from rlyard_core.errors import fault_of
from rlyard_schemas.errors import FaultCode
from rlyard_workers.job_process.evaluation import play
from rlyard_workers.job_process.naming import name_process
from rlyard_workers.job_process.training import train
from rlyard_workers.messages import (
    Assignment,
    CellOrder,
    Channel,
    Ended,
    ExportOrder,
    GpuTrial,
    Order,
)


def serve(descriptor: int) -> NoReturn:
    name_process("rlyard-job")
    channel = Channel(socket.socket(fileno=descriptor))
    channel.socket.set_inheritable(False)
    order = channel.receive()
    assert isinstance(order, Order)
    # The outcome is sent before environments are closed, where a crash or a hang cannot undo it.
    with ExitStack() as closers:
        try:
            ended = _carry_out(order, channel, closers)
        except Exception as error:
            ended = Ended(fault=fault_of(error))
        _flush_output()
        channel.send(ended)
    _flush_output()
    os._exit(0)  # Threads that an environment has left running must not hold the slot.


def _carry_out(order: Order, channel: Channel, closers: ExitStack) -> Ended:
    if isinstance(order, GpuTrial):
        if obstacle := machine.why_no_gpus(1):
            return Ended.by(FaultCode.NO_DEVICE, f"{obstacle}.")
        return Ended(finished=True)
    if order.code:
        os.chdir(order.code)
    if isinstance(order, CellOrder):
        return play(channel, order)
    return train(channel, order, closers) if isinstance(order, Assignment) else _export(order)


def _flush_output() -> None:
    with suppress(Exception):  # An environment may have closed or replaced it.
        sys.stdout.flush()


def _export(order: ExportOrder) -> Ended:
    try:
        policy = load_policy(order.policy, code=order.code or True)  # Its job was allowed to.
        for deterministic, path in order.save_to.items():
            policy.save_onnx(path, deterministic=deterministic)
    except FormatError as error:
        return Ended.by(FaultCode.BAD_NETWORK, str(error).replace(str(order.policy), "It"))
    except ExportError as error:
        return Ended.by(FaultCode.EXPORT_FAILED, str(error))
    return Ended(finished=True)
