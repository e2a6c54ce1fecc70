"""How to reach Triton."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, FilePath, field_validator, model_validator


class TritonOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    url: str | None = None
    """The gRPC port, as host:port. Without it the models run in process."""
    tls: bool = False
    ca_file: FilePath | None = None
    certificate_file: FilePath | None = None
    key_file: FilePath | None = None
    token_file: FilePath | None = None
    allow_plaintext_token: bool = False
    timeout_seconds: float = Field(default=60, gt=0)
    requests_in_flight: int = Field(default=4, ge=1, le=64)

    @field_validator("url")
    @classmethod
    def _host_and_port(cls, url: str | None) -> str | None:
        if url is None:
            return None
        address = url.removeprefix("grpc://").removeprefix("http://").removesuffix("/")
        host, _, port = address.rpartition(":")
        if not host or not port.isdigit() or set(host) & set("/@"):
            raise ValueError("give Triton's gRPC port as host:port; for TLS, set triton.tls")
        return address

    @model_validator(mode="after")
    def _safe(self) -> Self:
        if not self.tls and (self.ca_file or self.certificate_file):
            raise ValueError("ca_file and certificate_file need tls")
        if (self.certificate_file is None) != (self.key_file is None):
            raise ValueError("certificate_file and key_file go together")
        if self.token_file and not (self.tls or self.allow_plaintext_token):
            raise ValueError("token_file needs tls, or allow_plaintext_token")
        return self
