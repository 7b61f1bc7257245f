"""Named policies: their versions and aliases, and the requests that change them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from rlyard_schemas.evaluations.records import Evidence
from rlyard_schemas.limits import MAX_PAGE_SIZE
from rlyard_schemas.records.jobs import CreatedBy
from rlyard_schemas.records.queries import Parameters, Text
from rlyard_schemas.spec.fields import COUNT, KEYWORD, TEXT, Block, NonNegative
from rlyard_schemas.spec.job import Goal, Name
from rlyard_schemas.spec.references import MAX_VERSION, AliasName


def _not_a_reference(value: Any) -> Any:
    if isinstance(value, str) and not value.strip().isdigit():
        raise ValueError("must be a version's number, such as 3")
    return value


VersionNumber = Annotated[
    int, Field(ge=1, le=MAX_VERSION), COUNT, BeforeValidator(_not_a_reference)
]


class PublishRequest(Block):
    job: Name = Field(description="A job's id.")
    checkpoint: Name = Field("best", description="`best`, `latest` or a checkpoint's id.")


class RollbackRequest(Block):
    expected: Annotated[int, Field(ge=0, le=MAX_VERSION), COUNT] | None = Field(
        None, description="Refuse unless the alias is at this version. 0 means that it is new."
    )
    note: Annotated[str, Field(max_length=1000), TEXT] | None = Field(
        None, description="Why, for the alias's history."
    )


class MoveRequest(RollbackRequest):
    version: VersionNumber = Field(description="Where the alias is to point.")
    evaluation: Name | None = Field(
        None, description="Refuse unless it shows `version` no worse than the one that it replaces."
    )
    metric: Name | None = Field(
        None, description="`return` or `info/KEY`. By default the version's objective, or `return`."
    )
    goal: Annotated[Goal, KEYWORD] | None = Field(
        None, description="Which way is better, for a metric that is neither of those."
    )
    margin: NonNegative = Field(0.0, description="The loss in that metric that is acceptable.")
    force: bool = Field(
        False, description="Allow other spaces, or a version that cannot be served."
    )


class ProjectQuery(Parameters):
    project: Name | None = Field(
        None, description="By default the key's, or the only one that has this name."
    )


class UploadQuery(ProjectQuery):
    bundle: Name | None = Field(
        None, description="For a file: the code that its network or environment needs."
    )


class PolicyFileQuery(ProjectQuery):
    format: Literal["safetensors", "onnx"] = Field(
        "safetensors", description="For `rlyard.load_policy`, or for onnxruntime alone."
    )


class VersionQuery(ProjectQuery):
    page_size: int = Field(50, ge=1, le=MAX_PAGE_SIZE)
    page_token: Text | None = Field(None, description="The last page's `next_page_token`.")


class HistoryQuery(VersionQuery):
    alias: AliasName | None = Field(None, description="By default, all of them.")


class NamedPolicyQuery(Parameters):
    project: Text | None = None
    name: Text | None = Field(None, description="Part of a name, in any case.")
    page_size: int = Field(50, ge=1, le=MAX_PAGE_SIZE)
    page_token: Text | None = Field(None, description="The last page's `next_page_token`.")


class NamedPolicy(BaseModel):
    name: str
    project: str
    latest_version: int
    version_count: int
    aliases: dict[str, int] = Field(description="The version that each points to.")
    created_by: str | None = Field(None, description="Who published its first version.")
    created_at: datetime
    published_at: datetime = Field(description="Of its latest version.")


class NamedPolicyPage(BaseModel):
    policies: list[NamedPolicy]
    next_page_token: str | None


class PolicySpaces(BaseModel):
    """What a caller sends and gets. An alias does not move to other ones unless it is forced."""

    observation: dict[str, Any] = Field(
        description="Its `type`, and `spaces` or `shape`, `dtype`, `low` and `high`. A bound is "
        "one number if all are alike, null if infinite, and a digest if there are very many."
    )
    action: dict[str, Any]
    frame_stack: int = Field(description="How many of the latest observations it takes at once.")
    action_masks: Literal["action_masks", "observation"] | None = Field(
        description="Where a request holds them, if it obeys any."
    )
    state_size: int = Field(description="0 unless it is recurrent.")


class PolicyVersionSummary(BaseModel):
    name: str
    project: str
    version: int
    aliases: list[str] = Field(description="Those that point to it at present.")
    algorithm: str
    env: str
    job_id: str | None = Field(description="Null for an upload. The job may have been deleted.")
    checkpoint_id: str | None
    step: int | None
    bundle: str | None
    sha256: str = Field(description="Of its policy file.")
    size_bytes: int
    servable: bool = Field(description="Whether it has an ONNX file, and so answers `/act`.")
    unservable_reason: str | None
    created_by: CreatedBy = None
    created_at: datetime


class PolicyVersion(PolicyVersionSummary):
    spec: dict[str, Any] = Field(
        description="Its job's `resolved`, or for an upload what the file says of its training."
    )
    spaces: PolicySpaces
    evaluations: list[Evidence] = Field(description="The latest that played it, newest first.")


class PolicyVersionPage(BaseModel):
    versions: list[PolicyVersionSummary]
    next_page_token: str | None


class Alias(BaseModel):
    name: str = Field(description="The policy's.")
    project: str
    alias: str
    version: int
    rollback_version: int | None = Field(description="Where a rollback would take it.")
    reason: str = Field(description="Of its last move.")
    moved_at: datetime


class AliasList(BaseModel):
    aliases: list[Alias]


class AliasMove(BaseModel):
    alias: str
    from_version: int | None = Field(description="Null if this made the alias.")
    to_version: int | None = Field(description="Null if this deleted the alias.")
    reason: str
    evaluation_id: str | None = Field(description="The evaluation that it had to pass.")
    forced: bool = Field(description="Whether `force` overrode a check.")
    rollback: bool
    key_name: str | None = Field(description="Who asked: a key's name, or a token's subject.")
    time: datetime


class AliasHistory(BaseModel):
    moves: list[AliasMove]
    next_page_token: str | None
