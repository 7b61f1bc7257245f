"""The names of metrics, and the shapes in which they travel."""

import math
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, Field, PlainSerializer

NonFinite = Literal["NaN", "Infinity", "-Infinity"]


def spell(value: float) -> float | NonFinite:
    """Name a number that strict JSON cannot hold."""
    if math.isfinite(value):
        return value
    if math.isnan(value):
        return "NaN"
    return "Infinity" if value > 0 else "-Infinity"


Reading = Annotated[float, PlainSerializer(spell, when_used="json")]


class Metric(StrEnum):
    EPISODE_RETURN = "train/episode_return"
    EPISODE_LENGTH = "train/episode_length"
    EVAL_RETURN_MEAN = "eval/return_mean"
    EVAL_RETURN_STD = "eval/return_std"
    EVAL_OBJECTIVE = "eval/objective"
    EVAL_STAGE_SCORE = "eval/stage_score"
    EVAL_LENGTH_MEAN = "eval/length_mean"
    EVAL_LOST_EPISODES = "eval/lost_episodes"
    RESTARTS = "env/restarts"
    POLICY_LOSS = "loss/policy"
    VALUE_LOSS = "loss/value"
    ENTROPY_LOSS = "loss/entropy"
    TEMPERATURE_LOSS = "loss/temperature"
    ENTROPY = "policy/entropy"
    KL = "policy/kl"
    CLIP_FRACTION = "policy/clip_fraction"
    TEMPERATURE = "policy/temperature"
    EXPLAINED_VARIANCE = "value/explained_variance"
    Q_MEAN = "value/q_mean"
    Q_TARGET_MEAN = "value/q_target_mean"
    ACTOR_GRADIENT_NORM = "gradient/actor_norm"
    CRITIC_GRADIENT_NORM = "gradient/critic_norm"
    SHARED_GRADIENT_NORM = "gradient/shared_norm"
    LEARNING_RATE = "schedule/learning_rate"
    CRITIC_LEARNING_RATE = "schedule/critic_learning_rate"
    ENTROPY_COEF = "schedule/entropy_coef"
    VALUE_COEF = "schedule/value_coef"
    CLIP_RANGE = "schedule/clip_range"
    STEPS_PER_SECOND = "time/steps_per_second"
    ELAPSED_SECONDS = "time/elapsed_seconds"


# Followed by a key of `env.info_metrics`. Evaluations report them as `eval/info/KEY`.
INFO_PREFIX = "info/"
# Followed by an attribute of `env.curriculum`.
CURRICULUM_PREFIX = "curriculum/"


class Sample(BaseModel):
    """The metrics of one step."""

    step: int
    time: float = Field(description="Seconds since the Unix epoch.")
    values: dict[str, Reading]


class Series(BaseModel):
    """One metric, in columns. An entry is a point, or a bucket of points if there are too many."""

    steps: list[int] = Field([], description="The last step of each bucket.")
    times: list[float] = Field([], description="Seconds since the Unix epoch.")
    values: list[Reading] = Field([], description="The mean of each bucket.")
    min: list[Reading] = []
    max: list[Reading] = []
    last: list[Reading] = Field([], description="The value at the last step of each bucket.")


class Metrics(BaseModel):
    series: dict[str, Series]
    attempt: int
    resumed_from_step: int | None = Field(
        description="Where this attempt began. It has replaced any earlier points past that step."
    )
