"""The settings that follow from a job's budget: how it ends, and how often it is measured."""

import math

from rlyard_schemas.spec.algorithms import SACSpec
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.presets import Settings
from rlyard_schemas.spec.schedules import Ramp, SignedRamp
from rlyard_schemas.spec.traits import EnvTraits

EVALUATIONS = 20  # In a run whose length is given.

_METRIC_POINTS = 200
_PATIENCE, _MOST_PATIENCE = 10, 10_000
_ENDLESS_STEPS = 10**9  # For a run that only `stop.seconds` is meant to end.
_RAMP_STEPS = 10**6  # A ramp needs a length to fall over.
_UNKNOWN_EPISODE_STEPS = 400
_SLOW_SECONDS = 1e-3  # Quicker steps are never planned by, since their timing is mostly noise.
_VERY_SLOW_SECONDS = 5e-3
# How far an evaluation may run past `stop.seconds`: this share of it, but at least these seconds.
_OVERTIME_SHARE, _OVERTIME_SECONDS = 0.1, 5.0


def overtime(seconds: float) -> float:
    return max(_OVERTIME_SHARE * seconds, _OVERTIME_SECONDS)


def to_budget(spec: JobSpec, settings: Settings, traits: EnvTraits) -> Settings:
    """With no `total_steps`, the preset's is a cap, and the time or a lack of gain ends the run."""
    changes: Settings = {}
    if length := _given_length(spec, settings):
        changes["total_steps"], interval = length, max(length // EVALUATIONS, 1000)
    else:
        interval = _evaluation_interval(spec, settings, traits)
        length = interval * EVALUATIONS
        if spec.stop.seconds:
            changes["total_steps"] = _ENDLESS_STEPS
        elif spec.evaluation.enabled:
            changes["stop"] = {"patience": _patience(spec, interval)}
    changes["evaluation"] = {"every_steps": interval}
    changes["metrics"] = {"every_steps": min(max(length // _METRIC_POINTS, 100), 10_000)}
    if spec.checkpoints.every_steps:
        changes["checkpoints"] = {"every_seconds": None}
    if warm_up := settings["algorithm"].get("learning_starts"):
        if spec.stop.seconds and traits.step_seconds > _SLOW_SECONDS:
            length = min(length, _rounded_down(spec.stop.seconds / traits.step_seconds))
        changes["algorithm"] = {"learning_starts": min(warm_up, length // 4)}
    return changes


def to_dear_steps(spec: JobSpec, settings: Settings, traits: EnvTraits) -> Settings:
    """Learn more from each step, and play only the episodes that an evaluation has time for."""
    changes: Settings = {}
    has_quick_updates = isinstance(spec.algorithm, SACSpec) and not traits.has_images
    if has_quick_updates and traits.step_seconds > _VERY_SLOW_SECONDS:
        warm_up = min(settings["algorithm"]["learning_starts"], 1000)
        changes["algorithm"] = {"train_every": 1, "gradient_steps": 4, "learning_starts": warm_up}
    if spec.stop.seconds and traits.episode_steps and traits.step_seconds > _SLOW_SECONDS:
        fitting = 0.8 * overtime(spec.stop.seconds) / (traits.episode_steps * traits.step_seconds)
        changes["evaluation"] = {"episodes": min(_rounded_down(fitting), spec.evaluation.episodes)}
    return changes


def _given_length(spec: JobSpec, settings: Settings) -> int | None:
    if "total_steps" in spec.model_fields_set:
        return spec.total_steps
    values = [*dict(spec.algorithm).values(), *(each.schedule for each in spec.env.curriculum)]
    if not any(isinstance(value, Ramp | SignedRamp) for value in values):
        return None
    return int(
        settings["total_steps"] if spec.env.is_atari else min(settings["total_steps"], _RAMP_STEPS)
    )


def _evaluation_interval(spec: JobSpec, settings: Settings, traits: EnvTraits) -> int:
    """Long enough for a gain to show, and for the evaluations to cost a small part of the run."""
    if traits.has_images:
        return int(settings["total_steps"]) // (2 * EVALUATIONS)
    episode = min(traits.episode_steps or _UNKNOWN_EPISODE_STEPS, 2000)
    played = min(spec.evaluation.episodes, 20) * episode
    if isinstance(spec.algorithm, SACSpec):
        return max((5 if spec.stop.seconds else 2) * played, 2000)
    return max((10 if spec.stop.seconds else 5) * played, 20_000)


def _patience(spec: JobSpec, interval: int) -> int:
    """A job that asks for more frequent evaluations is given as many steps to gain in."""
    evaluation = spec.evaluation
    given = evaluation.every_steps if "every_steps" in evaluation.model_fields_set else interval
    return min(max(_PATIENCE * interval // given, _PATIENCE), _MOST_PATIENCE)


def _rounded_down(measured: float) -> int:
    """To a power of two, so that two timings of one environment seldom give different settings."""
    return 1 << math.floor(math.log2(max(measured, 1)))
