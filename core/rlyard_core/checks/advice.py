"""What a trial shows to be wrong with an environment, short of ending a job."""

from collections.abc import Iterator

import numpy as np

from rlyard_core.arrays import Array
from rlyard_core.checks.trial import Trial
from rlyard_core.envs.flags import found_flag
from rlyard_core.spaces.images import is_float_image, may_be_image
from rlyard_core.spaces.parts import FloatImage, Measures
from rlyard_schemas.metrics import INFO_PREFIX
from rlyard_schemas.spec.ambiguities import ambiguities
from rlyard_schemas.spec.job import EnvSpec, JobSpec

_LARGE = 100
_TELLING_STEPS = 1000  # In fewer, it means nothing that an ending or a reward has not come.
_SMALLEST_PICTURE = 16
_FAINT = 0.01  # Of the range that an image is scaled by.


def ambiguous_settings(given: JobSpec) -> list[str]:
    """Say these before the environment is made, since one may be why it cannot be."""
    return [f"{each}." for each in ambiguities(given.as_submitted())]


def advise(trial: Trial, spec: JobSpec) -> list[str]:
    """`spec` is resolved."""
    found = [*_on_observations(trial, spec.env), *_on_episodes(trial, spec), *_on_wrappers(trial)]
    return list(dict.fromkeys(found))  # A key may be in several of `info_metrics`.


def on_unseen_images(trial: Trial, way_out: str) -> list[str]:
    """For a job whose other settings keep float images from a CNN."""
    codec = trial.spaces.observations
    return [
        f"{part.leaf.name} is read as a flat vector. If it is an image, {way_out} for a CNN."
        for part in codec.parts
        if isinstance(part, Measures)
        and is_float_image(part.leaf.space, part.shape[codec.stack > 1 :])
    ]


def _on_observations(trial: Trial, spec: EnvSpec) -> Iterator[str]:
    numbers = np.concatenate(trial.numbers)
    for part in trial.spaces.observations.parts:
        if not isinstance(part, Measures) or not part.size:
            continue
        name, space, values = part.leaf.name, part.leaf.space, numbers[:, part.columns]
        with np.errstate(over="ignore"):
            low, high = (bound.ravel().astype(np.float32) for bound in (space.low, space.high))
        if (outside := (values < low) | (values > high)).any():
            yield f"{name} held {values[outside][0]:g}, outside the bounds of its space."
        if not spec.normalize_observations:
            yield from _on_raw_values(part, values)
        if not isinstance(part, FloatImage):
            yield from _on_flattening(part, spec)


def _on_raw_values(part: Measures, values: Array) -> Iterator[str]:
    name, scaled = part.leaf.name, values
    if isinstance(part, FloatImage):
        scaled = (values - part.darkest) / part.span
        if 0 < np.ptp(scaled) < _FAINT:
            yield (
                f"{name} ran only from {values.min():g} to {values.max():g}, which is too faint "
                "for its bounds, so set env.normalize_observations."
            )
    if np.abs(scaled).max() > _LARGE:
        yield f"{name} reaches {np.abs(values).max():g}, so set env.normalize_observations."


def _on_flattening(part: Measures, spec: EnvSpec) -> Iterator[str]:
    frame = part.shape[spec.frame_stack > 1 :]
    start = f"{part.leaf.name} is read as a flat vector. If it is an image,"
    if part.leaf.space.dtype.kind != "f":
        if len(frame) >= 3 and sorted(frame)[-2] >= _SMALLEST_PICTURE:
            yield f"{start} make it uint8 or float32 for a CNN."
    elif spec.float_images and may_be_image(frame):
        shape = "(height, width, 1)" if len(frame) == 2 else "(channels, height, width, 1)"
        yield f"{start} give it the shape {shape} for a CNN."


def _on_episodes(trial: Trial, spec: JobSpec) -> Iterator[str]:
    if not trial.repeats:
        yield (
            "The same seed and actions gave another episode, so runs cannot be repeated. Call "
            "super().reset(seed=seed), and draw from self.np_random."
        )
    steps = len(trial.rewards)
    if steps < _TELLING_STEPS:
        return
    if not trial.lengths:
        yield f"No episode ended in {steps:,} steps. If none ever does, set env.max_episode_steps."
    if not np.any(trial.rewards):
        yield f"{steps:,} random steps earned no reward, so there may be nothing to learn from."
    scored = spec.evaluation.objective and spec.evaluation.objective.key
    for name, each in spec.env.named_info_metrics.items():
        if found_flag(each.key) not in trial.names:
            setting = "evaluation.objective" if each.key == scored else "env.info_metrics"
            yield f"{setting} names {each.key}, and no step's info had a number there."
        elif trial.reported[INFO_PREFIX + name] < len(trial.lengths):
            yield (
                f"Only some episodes report {each.key}, and the others are left out of its mean. "
                "For a rate, report False too, or use reduce: sum."
            )


def _on_wrappers(trial: Trial) -> Iterator[str]:
    remedies = {
        "NormalizeObservation": "set env.normalize_observations",
        "NormalizeReward": "set env.normalize_rewards",
        "VecNormalize": "leave normalising to the job. Until then, returns may not be true ones",
    }
    for kind, remedy in remedies.items():
        if kind in trial.facts.wrappers:
            yield (
                f"{kind} keeps statistics that neither evaluation nor the policy will have. "
                f"Remove it, and {remedy}."
            )
    if trial.facts.lacks_autoreset_mode:
        yield (
            'The batch has no metadata["autoreset_mode"]. Unless it gives info["final_obs"], the '
            "step after an ending is taken to be only a reset, and is dropped. Declare its mode."
        )
