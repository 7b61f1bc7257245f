"""Asking a policy for actions, and watching it act."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from rlyard_schemas.spec.fields import Block
from rlyard_schemas.spec.job import Name


class ActRequest(Block):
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
    checkpoint: Name = Field("best", description="`best`, `latest` or a checkpoint's id.")


class Actions(BaseModel):
    actions: Any = Field(description="One for each observation, as the environment takes it.")
    state: Any = Field(description="To send with the next observations. Null unless recurrent.")
    checkpoint_id: str


class Video(BaseModel):
    """One episode of an evaluation, as an MP4."""

    id: str
    step: int
    attempt: int
    size_bytes: int
    created_at: datetime


class VideoList(BaseModel):
    videos: list[Video]
