"""The server's settings, read from `RLYARD_*` variables."""

import logging
import re
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote, unquote

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from rlyard_schemas.home import default_home
from rlyard_schemas.limits import Limits
from rlyard_schemas.spec.allowed_envs import AllowedEnv
from rlyard_schemas.spec.validation import describe

log = logging.getLogger(__name__)

_GOOD_KEY = re.compile(r"[!-~]{16,}")
_HOST_NAME = re.compile(r"([\w-]+\.)*[\w-]*[a-zA-Z][\w-]*\.?", re.ASCII)


class SetupError(Exception):
    """The service cannot start as it is configured."""


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _place(entry: str) -> str:
    try:
        ip_network(entry, strict=False)
    except ValueError:
        if not _HOST_NAME.fullmatch(entry):
            raise ValueError("must list addresses, networks such as 10.0.0.0/8, or hosts") from None
    return entry


_Trimmed = Annotated[str, AfterValidator(str.strip)]
_Words = Annotated[list[str], NoDecode, BeforeValidator(_split)]
_Envs = Annotated[list[AllowedEnv], NoDecode, BeforeValidator(_split)]
_Places = Annotated[list[Annotated[str, AfterValidator(_place)]], NoDecode, BeforeValidator(_split)]
_Pauses = Annotated[list[Annotated[float, Field(ge=0, le=1e7)]], NoDecode, BeforeValidator(_split)]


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
    oidc_issuer: _Trimmed = Field("", description="The OpenID provider whose tokens are taken.")
    oidc_audience: _Words = Field([], description="A token must be meant for one of these.")
    oidc_groups: str = Field("", description="Rules of the form GROUP=PROJECT:SCOPES.")
    oidc_groups_claim: _Trimmed = Field("groups", description="Where a token lists its groups.")
    oidc_client_id: _Trimmed = Field("", description="Turns the dashboard's sign-in on.")
    oidc_client_secret: SecretStr | None = Field(None, description="Unless the client is public.")
    oidc_scopes: _Words = Field([], description="What the sign-in asks for, if not the usual.")
    metrics_need_key: bool = Field(False, description="Whether /metrics needs the read scope.")
    allowed_envs: _Envs = Field([], description="Installed environments that need no code scope.")
    keep_deleted_days: float = Field(
        0, ge=0, le=3650, description="How long a deleted file stays, for database backups."
    )
    webhook_allow: _Places = Field([], description="Private targets that webhooks may reach.")
    webhook_retry_seconds: _Pauses = Field(
        [1, 5, 30, 120, 600, 1800, 3600, 3 * 3600, 8 * 3600, 24 * 3600],
        description="The pause before each retry of a message.",
    )
    mlflow_tracking_uri: SecretStr | None = Field(None, description="Turns the mirror on.")
    mlflow_experiment: str = Field("rlyard/{project}", description="Where a job's run goes.")
    mlflow_s3_access_key_id: str = Field("", description="For artifacts that go straight to S3.")
    mlflow_s3_secret_access_key: SecretStr = Field(SecretStr(""), description="Its secret.")
    max_grpc_streams: int = Field(
        256, ge=1, le=10_000, description="Open at once at each API process. Each takes a thread."
    )

    @model_validator(mode="after")
    def _default_to_home(self) -> Self:
        self.home = self.home.expanduser().absolute()
        self.database_url = self.database_url or _sqlite_url(self._database_file())
        self.broker_url = self.broker_url or f"sqla+{_sqlite_url(self.home / 'broker.db')}"
        self.storage_url = self.storage_url or str(self.home / "objects")
        return self

    def _database_file(self) -> Path:
        """Release 0.1.0 read the path as a URL, so with `%20` or `?` it made the file elsewhere."""
        file = self.home / "rlyard.db"
        stray = Path(unquote(str(file).partition("?")[0]))
        # A home that has not been used must not take the database of a neighbour with that name.
        was_used = self.storage_url or (self.home / "objects").is_dir()
        if stray == file or file.exists() or not (was_used and stray.is_file()):
            return file
        log.warning(
            "Using %s, where rlyard 0.1.0 put this home's database. To have it in the home, stop "
            "rlyard and move it to %s, with its -wal file if it has one.",
            stray,
            file,
        )
        return stray


def _sqlite_url(file: Path) -> str:
    """SQLAlchemy gives `%` and `?` a meaning, and kombu `;`."""
    return "sqlite:///" + re.sub("[%?;]", lambda found: quote(found[0]), str(file))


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
