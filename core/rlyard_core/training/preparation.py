"""From a spec to a learner."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rlyard_core import machine
from rlyard_core.accelerators.choice import choose_backend, compile_kernels
from rlyard_core.algorithms.learner import Learner, Setup
from rlyard_core.algorithms.on_policy.a2c import A2C
from rlyard_core.algorithms.on_policy.a3c import A3C
from rlyard_core.algorithms.on_policy.ppo import PPO
from rlyard_core.algorithms.sac.learner import SAC
from rlyard_core.algorithms.sac.replay.buffer import transition_bytes
from rlyard_core.arrays import State
from rlyard_core.checks.advice import ambiguous_settings
from rlyard_core.checks.fit import check_fit, examine, has_fillers
from rlyard_core.checks.isolation import on_copies
from rlyard_core.checks.monitor import Finding, warn
from rlyard_core.envs.restarts import Restarts
from rlyard_core.runtime.numerics import training_numerics
from rlyard_core.runtime.seeding import SEED_BITS, VERSION_1_SEED_BITS
from rlyard_core.training.data_parallel import DataParallelLearner
from rlyard_core.training.warm_start import WarmStart, is_fine_tuning
from rlyard_core.user_code import UserCode
from rlyard_schemas.errors import FieldProblem, SpecError
from rlyard_schemas.spec.algorithms import SACSpec
from rlyard_schemas.spec.auto import Choice
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.objective import with_objective_listed
from rlyard_schemas.spec.paths import SettingPath, look_up, split_path
from rlyard_schemas.spec.presets import Settings, overlay
from rlyard_schemas.spec.resolution import with_algorithm
from rlyard_schemas.spec.validation import check_spec

_LEARNERS: dict[str, Callable[[Setup], Learner]] = {"a2c": A2C, "a3c": A3C, "ppo": PPO, "sac": SAC}
_TRIAL_STEPS, _TRIAL_SECONDS = 8, 1.0

# What a checkpoint holds depends on these, or means something else without them.
_BOUND_TO_A_CHECKPOINT = (
    *("algorithm.name", "algorithm.optimizer.name", "algorithm.sde", "algorithm.use_critic"),
    *("algorithm.normalize_returns", "env.normalize_observations", "env.normalize_rewards"),
    *("network.hidden", "network.activation", "network.layer_norm", "network.shared"),
    *("network.recurrent", "network.memory_size", "network.critic_hidden", "resources.learners"),
    "env.float_images",
)


class Preparation(NamedTuple):
    setup: Setup
    findings: list[Finding]  # The warnings so far.
    why_inexact: str | None  # Why no resume can be exact, if none can.
    choice: str | None  # What `algorithm: auto` chose, and why.
    follows_seed: bool  # A used copy plays the same episode for the same seed.


def resumed_spec(resolved: Settings, given: JobSpec) -> JobSpec:
    """A setting that is newer than the checkpoint takes its default, and no preset's value."""
    before = check_spec(resolved).model_dump(mode="json")
    if given.algorithm.name == "auto":
        given = with_algorithm(given, before["algorithm"]["name"])
    if "total_steps" in given.model_fields_set and given.total_steps != before["total_steps"]:
        before["stop"]["patience"] = None  # A new budget replaces it.
    settings = overlay(before, given.as_submitted())
    for path in map(split_path, _BOUND_TO_A_CHECKPOINT):
        if look_up(settings, path) != (value := look_up(before, path)):
            raise _unchangeable(path, value)
    spec = check_spec(settings)
    objective = with_objective_listed(spec).evaluation.objective
    if (objective and objective.model_dump()) != (value := before["evaluation"]["objective"]):
        raise _unchangeable(("evaluation", "objective"), value)  # Its scores would not compare.
    return spec


def _unchangeable(path: SettingPath, value: object) -> SpecError:
    detail = f"is {json.dumps(value)} in the checkpoint, and a resume cannot change it"
    return SpecError(FieldProblem.at(path, detail))


def make_learner(setup: Setup, checkpoint: Path | None) -> Learner:
    compile_kernels()
    build = _LEARNERS[setup.spec.algorithm.name]
    if setup.spec.resources.learners == 1:
        return setup.backend.make(build, setup)
    return DataParallelLearner(build, setup, checkpoint)


def replay_bytes(setup: Setup) -> int:
    """The memory that replay will have taken by the end of the run. It takes none until filled."""
    if not isinstance(algorithm := setup.spec.algorithm, SACSpec):
        return 0
    outruns_steps = setup.has_fillers or setup.spaces.agents  # Not every transition is a step.
    most = algorithm.buffer_size if outruns_steps else setup.spec.total_steps
    return min(algorithm.buffer_size, most) * transition_bytes(setup.spaces)


def prepare(
    given: JobSpec, code: UserCode, saved: State | None = None, warm: WarmStart | None = None
) -> Preparation:
    """Try the environment and resolve the spec."""
    findings = warn("ambiguous_setting", ambiguous_settings(given))
    adapted = warm.adapt(given) if warm else given
    restarts = Restarts(given.env.max_restarts)
    with training_numerics(threads=1):
        spec, trial, advice, choice = examine(adapted, code, restarts, _TRIAL_STEPS, _TRIAL_SECONDS)
    if saved and "restarts" in saved:  # A fault that the trial meets again counts only once.
        restarts.restore(saved["restarts"])
        trial.follows_seed &= saved["follows_seed"]  # The first trial may have been longer.
    if warm and given.algorithm.name == "auto":
        choice = Choice(spec.algorithm.name, "it suits the weights in start_from")
    check_fit(spec, trial.spaces, code)
    findings += warn("env_check", advice)
    for name, message in on_copies(trial, spec):
        findings += warn(name, [message])
    has_images = bool(trial.spaces.observations.images)
    device = machine.choose_device(spec, has_images)
    is_unordered = device == "cuda" and (has_images or spec.network.entry_point)
    doubt = "a GPU may sum convolutions in any order" if is_unordered else trial.why_inexact
    fillers = has_fillers(spec, trial)
    backend = choose_backend(spec, trial.spaces, device, fillers)
    origin = trial.origin if spec.env.normalize_observations else None
    if saved:  # Statistics that carry over keep the origin that they were measured from.
        origin = saved.get("origin")
    elif warm:
        warm.check(trial.spaces)
        origin = warm.origin
    spaces = trial.spaces.measured_from(origin)
    bits, is_warm = _evaluation_seed_bits(saved), is_fine_tuning(saved) if saved else bool(warm)
    setup = Setup(spec, spaces, code, device, backend, bits, restarts, fillers, is_warm)
    said = str(choice) if choice else saved and saved.get("choice")
    return Preparation(setup, findings, doubt, said or None, trial.follows_seed)


def _evaluation_seed_bits(saved: State | None) -> int:
    """A run that has a score keeps its evaluation's episodes, so that its scores compare."""
    if saved is None or not saved["scores"]["best"]:
        return SEED_BITS
    return int(saved.get("evaluation_seed_bits", VERSION_1_SEED_BITS))
