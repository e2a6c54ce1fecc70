"""Settings, from THREATWEAVE_* variables over a TOML file. docs/settings.md lists them."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    FilePath,
    HttpUrl,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from threatweave.domain.documents import Kind
from threatweave.domain.errors import SetupError
from threatweave.enrich import EnrichOptions
from threatweave.ingest.limits import MAX_MESSAGE_BYTES
from threatweave.ingest.profiles import InputProfile
from threatweave.settings.base import Ceiling, Section, TlsFiles, read_secret
from threatweave.settings.destinations import Destinations
from threatweave.settings.state_options import ClusterOptions, IndicatorOptions

PREFIX = "THREATWEAVE_"
CONFIG_VARIABLE = f"{PREFIX}CONFIG"
# Kubernetes sets these for a Service named threatweave or threatweave-*.
_SERVICE_LINK = re.compile(r"(?!.*__)(.*_)?(SERVICE_(HOST|PORT.*)|PORT(_\d+_[A-Z_]+)?)")

KafkaName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")]
Seconds = Annotated[float, Field(gt=0, le=3600)]


class KafkaTls(TlsFiles):
    enabled: bool = False

    @property
    def active(self) -> bool:
        return self.enabled or bool(self.ca_file or self.cert_file)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if "enabled" in self.model_fields_set and self.active and not self.enabled:
            raise ValueError("enabled is false, yet a certificate is named")
        return self


class KafkaSasl(Section):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
    username: str | None = None
    password: SecretStr | None = None
    password_file: FilePath | None = None
    token_file: FilePath | None = None
    token_url: HttpUrl | None = None
    scope: str | None = None
    allow_plaintext: bool = False

    def secret(self) -> str:
        if self.password_file:
            return read_secret(self.password_file)
        return self.password.get_secret_value() if self.password else ""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        token_sources = bool(self.token_file) + bool(self.token_url)
        if token_sources != (self.mechanism == "OAUTHBEARER"):
            raise ValueError("OAUTHBEARER, and only it, takes one of token_file and token_url")
        has_login = self.username and bool(self.password) != bool(self.password_file)
        if not (self.token_file or has_login):
            raise ValueError("give username, and one of password and password_file")
        if self.token_url and self.token_url.scheme != "https" and not self.allow_plaintext:
            raise ValueError("token_url must be https, unless allow_plaintext is set")
        return self


class KafkaSettings(Section):
    brokers: str = "127.0.0.1:9092"
    group: KafkaName = "threatweave"
    tls: KafkaTls = KafkaTls()
    sasl: KafkaSasl | None = None
    # An input of the largest size, with room for its key and headers.
    max_message_bytes: int = Field(default=MAX_MESSAGE_BYTES + 2**16, ge=2**14, le=10**9)
    compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "lz4"
    session_seconds: float = Field(default=30, ge=1, le=1800)
    create_topics: bool = True
    partitions: int = Field(default=6, ge=1)
    replication: int | None = Field(default=None, ge=1)

    @field_validator("brokers", mode="before")
    @classmethod
    def _is_address_list(cls, value: object) -> str:
        parts = value if isinstance(value, list) else str(value).split(",")
        addresses = [str(part).strip() for part in parts]
        address = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})")
        matches = [address.fullmatch(text) for text in addresses]
        if not matches or not all(match and int(match[1]) < 2**16 for match in matches):
            raise ValueError("give host:port, or several with commas between them")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _guards_the_password(self) -> Self:
        if self.sasl and not (self.tls.active or self.sasl.allow_plaintext):
            raise ValueError(
                "SASL would run unencrypted: set kafka.tls.enabled, or kafka.sasl.allow_plaintext"
            )
        return self


class TopicNames(Section):
    reports: KafkaName = "threat.reports.raw"
    pages: KafkaName = "threat.pages.raw"
    entities: KafkaName = "threat.entities"
    documents: KafkaName = "threat.documents"
    dead_letters: KafkaName = "threat.dead-letters"
    replays: KafkaName = "threat.dead-letters.replays"
    evidence: KafkaName = "threat.identity.evidence"
    clusters: KafkaName = "threat.identity.clusters"
    indicator_evidence: KafkaName = "threat.indicators.evidence"
    indicators: KafkaName = "threat.indicators"
    ecs: KafkaName = "threat.ecs"
    stix: KafkaName = "threat.stix"

    @property
    def inputs(self) -> dict[str, Kind]:
        """Each raw topic, and the kind that it gives by default."""
        return {self.reports: "report", self.pages: "page"}

    @model_validator(mode="after")
    def _are_distinct(self) -> Self:
        names = list(self.model_dump().values())
        if len(set(names)) < len(names):
            raise ValueError("each topic needs a name of its own")
        return self


class InputProfiles(Section):
    reports: InputProfile = InputProfile()
    pages: InputProfile = InputProfile()

    def for_kind(self, kind: Kind) -> InputProfile:
        return self.reports if kind == "report" else self.pages


class Exports(Section):
    ecs: bool = False
    stix: bool = False
    max_tlp: Ceiling = "amber+strict"

    @property
    def enabled(self) -> list[str]:
        """The formats that the worker publishes, each on the topic of its name."""
        return [name for name in ("ecs", "stix") if getattr(self, name)]


class WorkerSettings(Section):
    state_dir: Path = Path("threatweave-state")
    batch_size: int = Field(default=256, ge=1, le=10_000)
    batch_bytes: int = Field(default=2**17, ge=1)
    processes: int | None = Field(default=None, ge=1, le=256)
    batches_in_flight: int | None = Field(default=None, ge=1, le=1024)
    backlog_bytes: int = Field(default=2**23, ge=1)
    parse_seconds: Seconds = 60
    enrich_seconds: Seconds = 600
    parse_memory_mb: int = Field(default=2048, ge=256)
    drain_seconds: Seconds = 20
    dead_letter_share: float = Field(default=0.5, gt=0, le=1)
    dead_letter_window: int = Field(default=200, ge=1)


class Http(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=9464, ge=0, le=65535)


class Log(Section):
    level: Literal["debug", "info", "warning", "error"] = "info"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
    )

    kafka: KafkaSettings = KafkaSettings()
    topics: TopicNames = TopicNames()
    input: InputProfiles = InputProfiles()
    enrich: EnrichOptions = EnrichOptions()
    clusters: ClusterOptions = ClusterOptions.model_validate({})
    indicators: IndicatorOptions = IndicatorOptions()
    exports: Exports = Exports()
    deliver: Destinations = Destinations()
    worker: WorkerSettings = WorkerSettings()
    http: Http = Http()
    log: Log = Log()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(path: Path | None = None) -> Settings:
    """Reads `path`, else the file in THREATWEAVE_CONFIG, if any. Variables win over the file."""
    _refuse_unknown_variables()
    if path is None and (named := os.environ.get(CONFIG_VARIABLE)):
        path = Path(named)
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot read the settings in {path}: {error}") from None
    if unknown := values.keys() - Settings.model_fields.keys():
        raise SetupError(f"Wrong settings: {path} has the unknown section {min(unknown)}")
    try:
        return Settings(**values)
    except SettingsError as error:
        raise SetupError(f"Wrong settings: {error}") from None
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, item['loc']))}: {item['msg'].removeprefix('Value error, ')}"
            for item in error.errors()
        )
        raise SetupError(f"Wrong settings: {'; '.join(problems)}") from None


def _refuse_unknown_variables() -> None:
    """pydantic ignores a variable whose section it does not know, so a typo would go unseen."""
    for variable in os.environ:
        name = variable.upper().removeprefix(PREFIX)
        if name == variable.upper() or variable == CONFIG_VARIABLE:
            continue
        known = name.partition("__")[0].lower() in Settings.model_fields
        if not (known or name.startswith("TEST_") or _SERVICE_LINK.fullmatch(name)):
            raise SetupError(
                f"Wrong settings: {variable} is unknown. Two underscores follow a section, "
                f"as in {PREFIX}KAFKA__BROKERS"
            )
