"""From a spec to a learner."""

import logging
from collections.abc import Callable
from pathlib import Path

from rlyard_core import machine
from rlyard_core.algorithms.a2c import A2C
from rlyard_core.algorithms.a3c import A3C
from rlyard_core.algorithms.learner import Learner, Setup
from rlyard_core.algorithms.sac import SAC
from rlyard_core.algorithms.team import Team
from rlyard_core.checks.fit import check_fit, examine
from rlyard_core.runtime.numerics import training_numerics
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.job import JobSpec

log = logging.getLogger(__name__)

_LEARNERS: dict[str, Callable[[Setup], Learner]] = {"a2c": A2C, "a3c": A3C, "sac": SAC}


_TRIAL_STEPS, _TRIAL_SECONDS = 8, 1.0


def make_learner(setup: Setup, checkpoint: Path | None) -> Learner:
    build = _LEARNERS[setup.spec.algorithm.name]
    return build(setup) if setup.spec.resources.learners == 1 else Team(build, setup, checkpoint)


def prepare(given: JobSpec, code: UserCode) -> tuple[Setup, str | None]:
    """Try the environment and resolve the spec. Also returns why no resume can be exact, if so."""
    with training_numerics(threads=1):
        spec, trial, advice = examine(given, code, _TRIAL_STEPS, _TRIAL_SECONDS)
    check_fit(spec, trial.spaces, code)
    for warning in advice:
        log.warning("%s", warning)
    has_images = bool(trial.spaces.observations.images)
    device = machine.choose_device(spec, has_images)
    is_unordered = device == "cuda" and (has_images or spec.network.entry_point)
    doubt = "a GPU may sum convolutions in any order" if is_unordered else trial.why_inexact
    return Setup(spec, trial.spaces, code, device), doubt
