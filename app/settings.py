"""Every setting, with its help. Each is an `INKSEEK_*` environment variable."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from models.pictures.limits import MAX_PIXELS
from models.runtimes.base import Device, Precision

Engine = Literal["faiss", "pgvector"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="INKSEEK_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data: Path = Field(
        default_factory=lambda: platformdirs.user_data_path("inkseek", appauthor=False),
        description="The data folder: database, uploads, thumbnails, indexes and tokens.",
    )
    cache: Path = Field(
        default_factory=lambda: platformdirs.user_cache_path("inkseek", appauthor=False),
        description="Where compiled models are kept, for all data folders.",
    )
    database_url: SecretStr | None = Field(
        None, description="A PostgreSQL URL, in place of SQLite."
    )
    engine: Engine = Field("faiss", description="Where vectors are searched.")
    weights: Path | None = Field(None, description="A folder of weights, one subfolder a backbone.")
    face_detector: Path | None = Field(None, description="A local file of the YuNet face detector.")
    device: Device = Field("auto", description="Where models run.")
    precision: Precision = Field("auto", description="The lowest precision that models may use.")

    admin_token: SecretStr | None = Field(None, description="Replaces the generated admin token.")
    read_token: SecretStr | None = Field(None, description="Replaces the generated read token.")
    roots: Annotated[tuple[Path, ...], NoDecode] = Field(
        (), description="Folders under which the API may index, separated as in PATH."
    )
    cors_origins: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="Other sites whose pages may call the API, separated by commas."
    )
    public_hosts: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="Host names that a proxy gives a public server on loopback."
    )

    log_format: Literal["auto", "text", "json"] = Field(
        "auto", description="Of a server or worker; `auto` is JSON unless it is in a terminal."
    )
    scan_seconds: PositiveFloat = Field(300, description="The time between scans of a folder.")
    max_upload_mb: PositiveInt = Field(512, description="The size of one request.")
    max_pixels: PositiveInt = Field(MAX_PIXELS, description="The size of one picture.")
    max_batch: PositiveInt = Field(500, description="Files in one upload.")
    max_searches: PositiveInt = Field(64, description="Searches running or queued.")

    def standalone(self, data: Path) -> "Settings":
        """The same, for a data folder of its own."""
        return self.model_copy(update={"data": data, "database_url": None, "engine": "faiss"})

    @field_validator("roots", "cors_origins", "public_hosts", mode="before")
    @classmethod
    def _split(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        parts = value.split(os.pathsep if info.field_name == "roots" else ",")
        return [part.strip() for part in parts if part.strip()]

    @field_validator("data", "cache", "weights", "face_detector")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()
