"""What the sections of the settings share."""

import ssl
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, FilePath, model_validator

from threatweave.domain.errors import BadInputError, SetupError
from threatweave.domain.tlp import Tlp
from threatweave.ingest.fields import parse_tlp


def _marking(value: object) -> Tlp:
    try:
        return parse_tlp(value)
    except BadInputError as error:
        raise ValueError(str(error)) from None


Ceiling = Annotated[Tlp, BeforeValidator(_marking)]
"""The strictest marking that may go out."""


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


def read_secret(path: Path) -> str:
    """Editors add a last newline, and some a byte order mark: neither is part of the secret."""
    try:
        return path.read_text(encoding="utf-8-sig").strip("\r\n")
    except (OSError, UnicodeError) as error:
        raise SetupError(f"Cannot read the secret in {path}: {type(error).__name__}") from None


class TlsFiles(Section):
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    key_password_file: FilePath | None = None

    def context(self, section: str) -> ssl.SSLContext:
        """Verifies the server's certificate and host name. No setting turns that off."""
        setting = "ca_file"
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                setting = "cert_file, key_file or key_password_file"
                password = read_secret(self.key_password_file) if self.key_password_file else ""
                context.load_cert_chain(self.cert_file, self.key_file, password)
        except OSError as error:
            raise SetupError(f"Cannot use {section}.tls.{setting}: {error}") from None
        return context

    @model_validator(mode="after")
    def _has_both_halves(self) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("cert_file and key_file go together")
        return self
