"""The `deliver` section: where each sink is, and how to log in to it."""

from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Self
from uuid import UUID

from pydantic import Field, FilePath, HttpUrl, model_validator

from threatweave.settings.base import Ceiling, Section, TlsFiles


def is_loopback(url: HttpUrl) -> bool:
    with suppress(ValueError):
        return ip_address((url.host or "").strip("[]")).is_loopback
    return url.host == "localhost"


class Destination(Section):
    max_tlp: Ceiling | None = None
    """None is `exports.max_tlp`."""


class Server(Destination):
    url: HttpUrl | None = None
    tls: TlsFiles = TlsFiles()
    allow_plaintext: bool = False
    timeout_seconds: float = Field(default=60, gt=0, le=3600)

    @model_validator(mode="after")
    def _guards_what_it_sends(self) -> Self:
        for name, url in self:
            if not isinstance(url, HttpUrl):
                continue
            if url.username or url.password or url.query:
                raise ValueError(f"{name} may hold no login or query: secrets go in files")
            if url.scheme != "https" and not (is_loopback(url) or self.allow_plaintext):
                raise ValueError(f"{name} must be https, unless allow_plaintext is set")
        return self


class LoginServer(Server):
    username: str | None = None
    password_file: FilePath | None = None
    token_file: FilePath | None = None

    @model_validator(mode="after")
    def _has_one_login(self) -> Self:
        if bool(self.username) != bool(self.password_file) or (self.username and self.token_file):
            raise ValueError("give either username and password_file, or token_file")
        return self


class SearchCluster(LoginServer):
    # Elastic's rules read logs-ti_*. With a second hyphen it would be taken for a data stream.
    index: str = Field(default="logs-ti_threatweave_latest.indicator", pattern=r"^[a-z0-9][\w.-]*$")


class SentinelWorkspace(Server):
    url: HttpUrl = HttpUrl("https://api.ti.sentinel.azure.com")
    login_url: HttpUrl = HttpUrl("https://login.microsoftonline.com")
    scope: str = "https://management.azure.com/.default"
    workspace_id: UUID | None = None
    tenant_id: str | None = Field(default=None, pattern=r"^[\w.-]+$")
    client_id: str | None = None
    client_secret_file: FilePath | None = None


class FeedFolder(Destination):
    folder: Path | None = None


class Destinations(Section):
    port: int | None = Field(default=None, ge=0, le=65535)
    elasticsearch: SearchCluster = SearchCluster()
    opensearch: SearchCluster = SearchCluster()
    taxii: LoginServer = LoginServer()
    misp: FeedFolder = FeedFolder()
    sentinel: SentinelWorkspace = SentinelWorkspace()
    splunk: LoginServer = LoginServer()
