"""The text of an e-mail: its headers, its body and its attachments."""

from threatweave.ingest.mail.text import parse_mail

__all__ = ["parse_mail"]
