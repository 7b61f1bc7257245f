"""rlyard's trainers as a plain library, with no service around them."""

from rlyard_core.errors import ExportError, FormatError, TrainingError
from rlyard_core.policies.policy import Policy, load_policy
from rlyard_core.training.observer import Observer
from rlyard_core.training.trainer import Trainer

__all__ = [
    "ExportError",
    "FormatError",
    "Observer",
    "Policy",
    "Trainer",
    "TrainingError",
    "load_policy",
]
