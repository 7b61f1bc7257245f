"""Whether a job's settings suit its environment, and the settings that follow from it."""

from itertools import chain
from statistics import median
from typing import NamedTuple

import numpy as np
import torch

from rlyard_core.checks.advice import advise, on_unseen_images
from rlyard_core.checks.held_out import try_evaluated_env
from rlyard_core.checks.trial import Trial, try_env
from rlyard_core.envs.restarts import Restarts
from rlyard_core.errors import TrainingError, unsupported
from rlyard_core.machine import may_use_gpu
from rlyard_core.networks.encoders import CustomEncoder, ObservationBatch
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_schemas.errors import FaultCode
from rlyard_schemas.memory import memory_bytes
from rlyard_schemas.spec import costs
from rlyard_schemas.spec.auto import Choice, choose_algorithm
from rlyard_schemas.spec.combinations import conflicts_when_resolved
from rlyard_schemas.spec.copies import are_borrowed, excesses
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.objective import with_objective_listed
from rlyard_schemas.spec.presets import overlay
from rlyard_schemas.spec.resolution import resolve
from rlyard_schemas.spec.traits import TYPICAL, EnvKind, EnvTraits

_BYTES_PER_WEIGHT = 12  # At least: itself, its gradient and an optimiser's average, in float32.

_ON_POLICY = "a2c, a3c or ppo"


class Examination(NamedTuple):
    spec: JobSpec  # Resolved.
    trial: Trial
    warnings: list[str]
    choice: Choice | None  # With `algorithm: auto`.


def examine(
    given: JobSpec, code: UserCode, restarts: Restarts, steps: int, seconds: float
) -> Examination:
    """Try the environment, and again if its kind brings settings that change it."""
    given, name, why_flat = with_objective_listed(given), given.algorithm.name, None
    if "float_images" not in given.env.model_fields_set:  # The trial must already see them.
        why_flat = _why_no_cnn(given)
        gets_cnn = not (why_flat or given.network.entry_point)  # Its inputs stay as they were.
        given = JobSpec.model_validate(
            overlay(given.as_submitted(), {"env": {"float_images": gets_cnn}})
        )
    lacks_gamma = name in ("ppo", "sac") and "gamma" not in given.algorithm.model_fields_set
    trial = try_env(
        given.env, code, restarts, steps, seconds, surveys=name == "auto" or lacks_gamma
    )
    codec, actions = trial.spaces.observations, trial.spaces.actions
    traits = EnvTraits(
        codec.vector_size,
        actions.continuous,
        sum(actions.choices),
        has_images=bool(codec.images),
        step_seconds=median(trial.seconds) / (trial.spaces.batch or 1),
        episode_steps=trial.episode_steps,
        suits_sac=not why_unfit("sac", trial.spaces),
        quantities=codec.measured - codec.float_pixels,
        float_pixels=codec.float_pixels // codec.stack,
        has_gpu=may_use_gpu(given),
        batch=trial.spaces.batch,
        start_seconds=trial.start_seconds,
        waits_to_step=trial.waits_to_step,
        needs_own_process=trial.needs_own_process or trial.shares_state,
        follows_seed=trial.follows_seed,
        repeats=trial.repeats,
    )
    spec = resolve(given, traits)
    choice = choose_algorithm(given, traits) if name == "auto" else None
    frames = [(each.env.frame_skip, each.env.frame_stack) for each in (given, spec)]
    if frames[0] != frames[1] or (trial.shares_state and spec.env.isolate):
        earlier, trial = trial, try_env(spec.env, code, restarts, steps, seconds)
        trial.shares_state |= earlier.shares_state  # Isolated copies no longer show it.
        trial.follows_seed &= earlier.follows_seed
    try_evaluated_env(spec, trial.spaces, code, restarts)
    unseen = on_unseen_images(trial, why_flat) if why_flat else []
    return Examination(spec, trial, [*advise(trial, spec), *unseen], choice)


def _why_no_cnn(given: JobSpec) -> str | None:
    """A job that can train on a flattened float image must not fail for getting a CNN."""
    if given.resources.backend == "fused":
        return "set resources.backend to auto"
    problems = conflicts_when_resolved(resolve(given, TYPICAL[EnvKind.PIXELS]), agents=1)
    return "lower algorithm.batch_size, or raise env.num_envs" if next(problems, None) else None


def has_fillers(spec: JobSpec, trial: Trial) -> bool:
    """Whether training will meet rows that do not count."""
    by_env = trial.spaces.agents or trial.facts.has_fillers
    return bool(by_env or spec.env.max_restarts or are_borrowed(spec))


def why_unfit(algorithm: str, spaces: Spaces) -> str | None:
    actions = spaces.actions
    if algorithm != "sac" or actions.is_index:
        return None
    if actions.choices:
        return (
            f"sac takes Box actions or one Discrete choice, and this environment has "
            f"{actions.space}. Use {_ON_POLICY}."
        )
    if not actions.is_bounded:
        return (
            f"sac needs bounded actions, and this environment has {actions.space}. "
            f"Give the space finite bounds, or use {_ON_POLICY}."
        )
    return None


def check_fit(spec: JobSpec, spaces: Spaces, code: UserCode) -> None:
    if reason := why_unfit(spec.algorithm.name, spaces):
        raise unsupported(reason)
    if spec.algorithm.sde and spaces.actions.choices:
        raise unsupported(
            f"algorithm.sde is for Box actions, not {spaces.actions.space}. Leave it out."
        )
    if (spaces.agents or spaces.batch) and spec.resources.learners > 1:
        kind = "with several agents" if spaces.agents else "that steps its own copies"
        raise unsupported(f"resources.learners must be 1 for an environment {kind}.")
    for name, count in {
        "env.num_envs": spec.env.num_envs,
        "evaluation.copies": spec.evaluation.copies,
    }.items():
        if spaces.batch and count != spaces.batch:
            raise unsupported(
                f"{spec.env.name} steps {spaces.batch:,} copies of its own, and {name} is {count}. "
                "Leave that out, and give the size in env.kwargs."
            )
    problems = chain(
        conflicts_when_resolved(spec, spaces.agents or 1), excesses(spec, bool(spaces.batch))
    )
    if problem := next(problems, None):
        raise unsupported(f"{problem}.")
    _check_memory(spec, spaces)
    if spec.network.entry_point:
        _check_network(spec, spaces, code)


def _check_memory(spec: JobSpec, spaces: Spaces) -> None:
    """Refuse an update that cannot fit. The service's limits do not know an observation's size."""
    codec, steps = spaces.observations, costs.update_steps(spec) * (spaces.agents or 1)
    inputs = 0 if spec.network.entry_point else codec.vector_size
    weights = max(costs.network_weights(n, inputs) for n in (spec.network, spec.network.of_critics))
    size = _BYTES_PER_WEIGHT * weights + steps * codec.empty(1).nbytes
    if size > (available := memory_bytes()):
        raise TrainingError.of(
            FaultCode.OUT_OF_MEMORY,
            f"A network of {weights:,} weights and an update of {steps:,} observations need over "
            f"{size / 1e9:,.1f} GB, and the worker has {available / 1e9:,.1f} GB. Make the network "
            "or the batch smaller.",
        )


@torch.no_grad()
def _check_network(spec: JobSpec, spaces: Spaces, code: UserCode) -> None:
    """A policy is the module built anew and given its `state_dict`, so that must be all of it."""
    codec = spaces.observations
    with torch.random.fork_rng(devices=[]):
        first, second = (CustomEncoder(codec, spec.network, code) for _ in range(2))
        second.load_state_dict(first.state_dict())
        for rows in (1, 3):
            observations = torch.tensor(codec.random(np.random.default_rng(0), rows))
            batch = ObservationBatch.of(observations, codec)
            if not torch.allclose(first(batch), second(batch), atol=1e-6, equal_nan=True):
                raise TrainingError.of(
                    FaultCode.BAD_NETWORK,
                    f"Two copies of {spec.network.entry_point} with one state_dict give different "
                    "features, so a saved policy would not be the trained one. Keep random tensors "
                    "with register_buffer, and draw nothing in forward().",
                )
