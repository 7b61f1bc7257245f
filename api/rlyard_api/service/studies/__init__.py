"""Studies: what callers can do with them, and how they advance unasked."""

from rlyard_api.service.studies.advancing import advance
from rlyard_api.service.studies.use_cases import Studies

__all__ = ["Studies", "advance"]
