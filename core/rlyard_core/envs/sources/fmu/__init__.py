"""An FMU, a model in the Functional Mock-up Interface's format, as a Gymnasium environment.

Its modules import FMPy, which is an extra, so nothing imports them until a spec has `env.fmu`.
"""


class FmuError(Exception):
    """The model, or what the spec asks of it, cannot work. The message says why."""


class UnknownVariableError(FmuError, KeyError):
    """A KeyError too, since a reward reads the variables as a mapping."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes.
