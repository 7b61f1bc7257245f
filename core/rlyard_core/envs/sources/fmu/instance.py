"""One running copy of a model. The differences between FMI 2 and FMI 3 end here."""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import chdir, suppress
from ctypes import byref
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import fmpy
import numpy as np
from fmpy import fmi2, fmi3
from fmpy.fmi1 import FMICallException

from rlyard_core.envs.sources.fmu import FmuError
from rlyard_core.envs.sources.fmu.variables import Variable

log = logging.getLogger(__name__)

# What models have logged during the current call. FMPy has one FMI 2 logger for a whole process.
_messages: deque[str] = deque(maxlen=5)
_warnings = count()
_MOST_WARNINGS = 20  # In a process's log. A model may warn at every step.


class Instance:
    def __init__(self, folder: Path, description: Any) -> None:
        self._folder, self._description = folder, description
        self._is_fmi2 = description.fmiMajorVersion == 2
        self._whole = "Integer" if self._is_fmi2 else "Int64"  # How enumerations travel.
        self._never_rewinds = not description.coSimulation.canGetAndSetFMUstate
        self._loaded: Any = None
        self._is_used = False
        self._instantiate()

    def begin(
        self,
        values: Iterable[tuple[Variable, Any]],
        start: float,
        stop: float | None,
        tolerance: float | None,
    ) -> None:
        """Start a simulation afresh, from these values."""
        if self._is_used:
            try:
                self._model.reset()
            except FMICallException as error:  # Some tools leave it out.
                self._abandon_if_fatal(error)
                self.close()
                self._instantiate()
        self._is_used = True
        experiment = {"tolerance": tolerance, "startTime": start, "stopTime": stop}
        if self._is_fmi2:
            self._call(self._model.setupExperiment, **experiment)
        for variable, value in values:
            self.set(variable, value)
        self._call(self._model.enterInitializationMode, **({} if self._is_fmi2 else experiment))
        self._call(self._model.exitInitializationMode)

    def advance(self, time: float, to: float) -> bool:
        """Simulate, and say whether the model has ended the simulation."""
        _messages.clear()
        try:
            answer = self._model.doStep(time, to - time, self._never_rewinds)
        except FMICallException as error:
            if self._is_fmi2 and error.status == fmi2.fmi2Discard:
                with suppress(FMICallException):
                    if self._model.getBooleanStatus(fmi2.fmi2Terminated):
                        return True
            self._abandon_if_fatal(error)
            raise _failure(f"At time {time:g}, {error}") from None
        return not self._is_fmi2 and bool(answer[1])

    def get(self, variable: Variable) -> Any:
        read = self._accessor("get", variable)
        if variable.shape:
            return np.reshape(self._call(read, [variable.reference], variable.size), variable.shape)
        (value,) = self._call(read, [variable.reference])
        return value.decode() if isinstance(value, bytes) else variable.kind(value)

    def set(self, variable: Variable, value: Any) -> None:
        values = value if variable.shape else [value]
        self._call(self._accessor("set", variable), [variable.reference], values)

    def save(self) -> bytes:
        state = self._call(self._model.getFMUState)
        try:
            return bytes(self._call(self._model.serializeFMUState, state))
        finally:
            self._model.freeFMUState(state)

    def restore(self, saved: bytes) -> None:
        state = self._call(self._model.deserializeFMUState, saved)
        try:
            self._call(self._model.setFMUState, state)
        finally:
            self._model.freeFMUState(state)

    def close(self) -> None:
        model, self._loaded = self._loaded, None
        if model is None:
            return
        if self._is_used:
            with suppress(FMICallException):  # It refuses after a failure.
                model.terminate()
        model.freeInstance()

    @property
    def _model(self) -> Any:
        if self._loaded is None:
            raise FmuError("The model has been closed, or has failed beyond repair.")
        return self._loaded

    def _call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        _messages.clear()
        try:
            return function(*arguments, **keywords)
        except FMICallException as error:
            self._abandon_if_fatal(error)
            raise _failure(str(error)) from None

    def _abandon_if_fatal(self, error: FMICallException) -> None:
        """The standard then allows no call, not even to free it, which may corrupt memory."""
        if error.status == fmi2.fmi2Fatal:
            self._loaded = None

    def _accessor(self, verb: str, variable: Variable) -> Any:
        return getattr(self._model, verb + variable.fmi_type.replace("Enumeration", self._whole))

    def _instantiate(self) -> None:
        _messages.clear()
        slave = fmi2.FMU2Slave if self._is_fmi2 else fmi3.FMU3Slave
        logger = {"callbacks": _fmi2_callbacks()} if self._is_fmi2 else {"logMessage": _note}
        try:
            with chdir(Path.cwd()):  # FMPy stays in the binary's folder if it cannot be loaded.
                model = slave(
                    guid=self._description.guid,
                    modelIdentifier=self._description.coSimulation.modelIdentifier,
                    unzipDirectory=str(self._folder),
                )
            model.instantiate(loggingOn=True, **logger)  # Or many keep even errors to themselves.
        except Exception as error:  # FMPy raises nothing narrower.
            raise _failure(f"It does not start: {str(error).rstrip('.')}.") from error
        self._loaded, self._is_used = model, False


def _failure(what: str) -> FmuError:
    return FmuError(f"{what} The model said: {' '.join(_messages)}" if _messages else what)


def _note(*arguments: Any) -> None:
    """The logger of both versions, whose arguments end alike."""
    *_, status, _category, message = arguments
    if status == fmi2.fmi2OK:
        return
    text = (message or b"").decode(errors="replace").strip()
    _messages.append(text)
    if status != fmi2.fmi2Warning or next(_warnings) < _MOST_WARNINGS:
        log.warning("The model said: %s", text)


@cache
def _fmi2_callbacks() -> Any:
    callbacks = fmi2.fmi2CallbackFunctions()
    callbacks.logger = fmi2.fmi2CallbackLoggerTYPE(_note)
    callbacks.allocateMemory = fmi2.fmi2CallbackAllocateMemoryTYPE(fmpy.calloc)
    callbacks.freeMemory = fmi2.fmi2CallbackFreeMemoryTYPE(fmpy.free)
    with suppress(OSError):  # The proxy fills in a message's %s and %g, and is not built for Arm.
        from fmpy.logging import addLoggerProxy

        addLoggerProxy(byref(callbacks))
    return callbacks
