"""Asking a policy for actions, and watching it act."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, model_validator

from rlyard_schemas.records.policies import VersionNumber
from rlyard_schemas.spec.fields import Block
from rlyard_schemas.spec.job import Name


class Observations(Block):
    """What every request for actions holds."""

    observations: Any = Field(
        description="A list of observations, each written as its space nests: a Dict as an object, "
        "and a Tuple or an array as a list. One observation alone gives one action alone."
    )
    state: Any = Field(
        None, description="For a recurrent policy: the last answer's `state`. Null starts afresh."
    )
    episode_start: Any = Field(
        None, description="For each observation, whether it begins an episode and clears `state`."
    )
    action_masks: Any = Field(
        None, description="For each observation, a list of which actions are allowed."
    )
    deterministic: bool = Field(True, description="Take the likeliest action instead of sampling.")


class ActRequest(Observations):
    checkpoint: Name = Field("best", description="`best`, `latest` or a checkpoint's id.")


class NamedActRequest(Observations):
    state_version: VersionNumber | None = Field(
        None,
        description="The `version` that gave `state`. If another answers, as after an alias has "
        "moved, it starts afresh rather than read a state that means nothing to it.",
    )

    @model_validator(mode="before")
    @classmethod
    def _names_no_checkpoint(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and "checkpoint" in fields:
            raise ValueError("checkpoint only goes with a job; choose a version as name@3")
        return fields


class _Answered(BaseModel):
    actions: Any = Field(description="One for each observation, as the environment takes it.")
    state: Any = Field(description="To send with the next observations. Null unless recurrent.")


class Actions(_Answered):
    checkpoint_id: str


class NamedActions(_Answered):
    checkpoint_id: str | None = Field(description="Null for a version that was uploaded.")
    name: str
    version: int = Field(description="The one that acted.")


class Video(BaseModel):
    """One episode of an evaluation, as an MP4."""

    id: str
    step: int
    attempt: int
    size_bytes: int
    created_at: datetime


class VideoList(BaseModel):
    videos: list[Video]
