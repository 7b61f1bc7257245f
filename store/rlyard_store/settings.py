"""The server's settings, read from `RLYARD_*` variables."""

from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from rlyard_schemas.home import default_home
from rlyard_schemas.spec.validation import describe


class SetupError(Exception):
    """The service cannot start as it is configured."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RLYARD_", env_ignore_empty=True)

    home: Path = Field(
        default_factory=default_home, description="Holds whatever the three URLs leave unset."
    )
    database_url: str = Field("", description="An SQLAlchemy URL.")
    broker_url: str = Field("", description="A Celery broker URL.")
    storage_url: str = Field("", description="The folder that holds checkpoints.")
    lease_seconds: float = Field(
        30.0, ge=1, le=3600, description="How long a silent worker keeps its jobs."
    )

    @model_validator(mode="after")
    def _default_to_home(self) -> Self:
        self.home = self.home.expanduser().absolute()
        self.database_url = self.database_url or f"sqlite:///{self.home / 'rlyard.db'}"
        self.broker_url = self.broker_url or f"sqla+sqlite:///{self.home / 'broker.db'}"
        self.storage_url = self.storage_url or str(self.home / "objects")
        return self


def load_settings(home: Path | None = None) -> Settings:
    try:
        return Settings(home=home) if home else Settings()
    except ValidationError as error:
        problems = (f"RLYARD_{str(e['loc'][0]).upper()} {describe(e)}." for e in error.errors())
        raise SetupError(" ".join(problems)) from None
