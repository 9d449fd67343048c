"""A service's settings, read from the environment."""

from pathlib import Path
from typing import Annotated, Literal, Self

from platformdirs import user_cache_path
from pydantic import ByteSize, Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from floodprone.compute.cores import machine_cores, machine_memory
from floodprone.errors import InputError
from floodprone.tasks.task import Lane

PREFIX = "FLOODPRONE_"
Seconds = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
Address = Annotated[str, Field(pattern=r"^(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}$")]


class Settings(BaseSettings):
    """docs/services.md says what each one does."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    listen: Address | None = None
    metrics_listen: Address | None = None
    http_listen: Address | None = None
    http_url: Annotated[str, Field(pattern=r"^https?://[\w.:\[\]-]+/?$")] | None = None
    http_rate: Count = 500
    public_maps: Annotated[list[str], NoDecode] = []
    webhooks_file: Path | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    tokens_file: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None

    store: str | None = None
    s3_endpoint: Annotated[str, Field(pattern=r"^https?://[^/]+/?$")] | None = None
    cache: Path = user_cache_path("floodprone")
    cache_limit: ByteSize = ByteSize(10 * 10**9)

    kafka: str | None = None
    kafka_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_ca: Path | None = None
    kafka_cert: Path | None = None
    kafka_key: Path | None = None
    topic_prefix: str = Field(default="floodprone", pattern=r"^[\w.-]+$")
    partitions: Count = 32
    replication: Count | None = None
    session_seconds: Seconds = 10
    max_poll_seconds: Seconds = 300

    lanes: Annotated[list[Lane], NoDecode] = Field(default=["short", "long"], min_length=1)
    workers: Count = Field(default_factory=machine_cores)
    attempts: Count = 3
    retry_seconds: Seconds = 2
    rerun_seconds: Seconds = 900
    lease_seconds: Seconds = 30
    reconcile_seconds: Seconds = 5
    drain_seconds: float = Field(default=25, ge=0)
    idle_seconds: Seconds = 900
    short_task_seconds: Seconds = 3600
    long_task_seconds: Seconds = 72 * 3600
    task_memory: ByteSize = Field(default_factory=lambda: ByteSize(0.9 * machine_memory()))

    retention: bool = True
    cache_days: float = Field(default=7, ge=0)
    keep_days: float | None = Field(default=None, ge=0)
    audit_days: float = Field(default=400, gt=0)
    retention_wait_seconds: Seconds = 3600

    max_upload: ByteSize = ByteSize(5 * 10**9)
    max_open_jobs: Count = 1000
    max_points: Count = 100_000
    max_streams: Count = 200
    stall_seconds: Seconds = 120

    @field_validator("lanes", "public_maps", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return sorted({name.strip() for name in value.split(",")}) if isinstance(value, str) else value

    @field_validator("http_url")
    @classmethod
    def _as_origin(cls, url: str | None) -> str | None:
        return url and url.rstrip("/").lower()

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_client_ca and not self.tls_cert):
            raise ValueError(f"TLS needs both {PREFIX}TLS_CERT and {PREFIX}TLS_KEY.")
        if self.kafka_protocol.startswith("SASL") and not (self.kafka_username and self.kafka_password):
            raise ValueError(f"SASL needs {PREFIX}KAFKA_USERNAME and {PREFIX}KAFKA_PASSWORD.")
        return self


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        # Pydantic's own text would quote every value, the passwords among them.
        faults = [
            f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}" if fault["loc"] else fault["msg"]
            for fault in error.errors()
        ]
        raise InputError("; ".join(faults).removeprefix("Value error, ")) from None
