"""API keys."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, Field

from rlyard_schemas.spec.fields import KEYWORD, Block
from rlyard_schemas.spec.job import Name


class Scope(StrEnum):
    READ = "read"
    WRITE = "write"
    CODE = "code"
    ADMIN = "admin"


class KeyRequest(Block):
    name: Name = Field(description="Who or what the key is for.")
    scopes: list[Annotated[Scope, KEYWORD]] = Field(
        [Scope.READ, Scope.WRITE], min_length=1, description="`admin` includes all the others."
    )
    project: Name | None = Field(None, description="The only project that the key can see.")


class Key(BaseModel):
    id: str
    name: str
    scopes: list[str]
    project: str | None
    created_at: datetime
    revoked_at: datetime | None


class NewKey(Key):
    key: str = Field(description="The secret. It is shown this once, and only its hash is stored.")


class KeyList(BaseModel):
    keys: list[Key]
