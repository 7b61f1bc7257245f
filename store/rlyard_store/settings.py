"""The server's settings, read from `RLYARD_*` variables."""

import re
from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from rlyard_schemas.home import default_home
from rlyard_schemas.limits import Limits
from rlyard_schemas.spec.validation import describe

_GOOD_KEY = re.compile(r"[!-~]{16,}")


class SetupError(Exception):
    """The service cannot start as it is configured."""


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="RLYARD_", env_ignore_empty=True)

    home: Path = Field(
        default_factory=default_home, description="Holds whatever the three URLs leave unset."
    )
    database_url: str = Field("", description="SQLite or PostgreSQL.")
    broker_url: str = Field("", description="SQLite or Redis.")
    storage_url: str = Field("", description="A folder, or s3://BUCKET/PREFIX.")
    lease_seconds: float = Field(
        30.0, ge=1, le=3600, description="How long a silent worker keeps its jobs."
    )
    bootstrap_key: SecretStr | None = Field(None, description="A first admin key.")

    @model_validator(mode="after")
    def _default_to_home(self) -> Self:
        self.home = self.home.expanduser().absolute()
        self.database_url = self.database_url or f"sqlite:///{self.home / 'rlyard.db'}"
        self.broker_url = self.broker_url or f"sqla+sqlite:///{self.home / 'broker.db'}"
        self.storage_url = self.storage_url or str(self.home / "objects")
        return self


def load_settings(home: Path | None = None) -> Settings:
    try:
        settings = Settings(home=home) if home else Settings()
    except ValidationError as error:
        problems = (f"RLYARD_{str(e['loc'][0]).upper()} {describe(e)}." for e in error.errors())
        raise SetupError(" ".join(problems)) from None
    if settings.bootstrap_key and not _GOOD_KEY.fullmatch(
        settings.bootstrap_key.get_secret_value()
    ):
        raise SetupError(
            "RLYARD_BOOTSTRAP_KEY must be at least 16 ASCII characters, with no spaces. "
            "`openssl rand -hex 32` makes a good one."
        )
    return settings
