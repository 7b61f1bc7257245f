"""API keys, and who a caller is."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, Field

from rlyard_schemas.records.expiry import Expiry
from rlyard_schemas.spec.fields import KEYWORD, Block
from rlyard_schemas.spec.job import Name

PROJECT_HEADER = "Rlyard-Project"
ALL_PROJECTS = "*"


class Scope(StrEnum):
    READ = "read"
    WRITE = "write"
    CODE = "code"
    ADMIN = "admin"
    ACT = "act"  # Only to ask a named policy for actions.


class KeyRequest(Block):
    name: Name = Field(description="Who or what the key is for.")
    scopes: list[Annotated[Scope, KEYWORD]] = Field(
        [Scope.READ, Scope.WRITE],
        min_length=1,
        description="`admin` includes all the others, and `read` includes `act`.",
    )
    project: Name | None = Field(None, description="The only project that the key can see.")
    expires_at: Expiry | None = Field(
        None, description="A time, in UTC unless it says otherwise, or a span such as `30d`."
    )


class Key(BaseModel):
    id: str
    name: str
    scopes: list[str]
    project: str | None
    created_at: datetime
    revoked_at: datetime | None
    expires_at: datetime | None = None


class NewKey(Key):
    key: str = Field(description="The secret. It is shown this once, and only its hash is stored.")


class Access(BaseModel):
    """What a caller may do when it acts in one project."""

    project: str | None = Field(description="Null for all projects at once.")
    scopes: list[str]


class Identity(BaseModel):
    """Who the service takes a caller for. One that has no keys lets anyone do anything."""

    key_id: str | None
    key_name: str | None
    scopes: list[str] = Field(
        description="With those that `admin` includes. `act` is listed only if it was given."
    )
    project: str | None = Field(description="The only project that the caller can see.")
    subject: str | None = Field(None, description="Of a token from the OpenID provider.")
    display_name: str | None = Field(None, description="The name or address that the token gives.")
    expires_at: datetime | None = Field(None, description="Of the key or token.")
    projects: list[Access] = Field([], description=f"What `{PROJECT_HEADER}` can choose from.")


class KeyList(BaseModel):
    keys: list[Key]
