"""All that `rlyard check` says of an environment."""

from statistics import fmean

from pydantic import BaseModel

from rlyard_core.accelerators.choice import choose_backend
from rlyard_core.checks.advice import ambiguous_settings
from rlyard_core.checks.fit import check_fit, examine, has_fillers, why_unfit
from rlyard_core.checks.isolation import on_copies
from rlyard_core.envs.restarts import Restarts
from rlyard_core.errors import TrainingError
from rlyard_core.runtime.numerics import training_numerics
from rlyard_core.user_code import UserCode
from rlyard_schemas.errors import Fault
from rlyard_schemas.spec.algorithms import ALGORITHMS
from rlyard_schemas.spec.job import JobSpec

_STEPS, _SECONDS = 5000, 1.5


class Report(BaseModel):
    env: str
    observation_space: str | None = None
    action_space: str | None = None
    agents: int | None = None
    batch: int | None = None
    action_masks: str | None = None
    steps_per_second: float | None = None
    algorithms: list[str] = []
    choice: str | None = None
    unfit: dict[str, str] = {}
    resumes_exactly: bool = False
    why_inexact: str | None = None
    warnings: list[str] = []
    error: Fault | None = None


def check_env(given: JobSpec, code: UserCode) -> Report:
    report = Report(env=given.env.name, warnings=ambiguous_settings(given))
    restarts = Restarts(given.env.max_restarts)
    try:
        with training_numerics(threads=1):
            spec, trial, advice, choice = examine(given, code, restarts, _STEPS, _SECONDS)
        report.warnings += [*advice, *(message for _, message in on_copies(trial, spec))]
        spaces = trial.spaces
        report.observation_space = str(spaces.observations.space)
        report.action_space = str(spaces.actions.space)
        report.agents, report.action_masks = spaces.agents, spaces.masks
        report.batch = spaces.batch
        report.steps_per_second = (spaces.batch or 1) / fmean(trial.seconds)
        report.unfit = {name: why for name in ALGORITHMS if (why := why_unfit(name, spaces))}
        report.algorithms = [name for name in ALGORITHMS if name not in report.unfit]
        report.choice = str(choice) if choice else None
        report.resumes_exactly, report.why_inexact = trial.why_inexact is None, trial.why_inexact
        check_fit(spec, spaces, code)
        choose_backend(spec, spaces, "cpu", has_fillers(spec, trial))
    except TrainingError as error:
        report.error = error.fault
    if restarts.first and not report.error:
        report.warnings.append(f"A job would restart a copy for this: {restarts.first.message}")
    return report
