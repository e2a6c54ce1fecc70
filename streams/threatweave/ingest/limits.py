"""The stated limits on input. Past one, a document is refused whole; nothing is cut."""

from threatweave.domain.errors import BadInputError

MAX_MESSAGE_BYTES = 16 * 2**20
"""A Kafka value or a JSON line. It holds a 5 MB report however its JSON is escaped."""
MAX_SKIPPED_BYTES = 16 * MAX_MESSAGE_BYTES
"""Of one JSON line. With no end by then, the rest of its file is not read."""
MAX_FILE_BYTES = 64 * 2**20
"""A file that is one document, and all that a document unpacks to. PDFs are mostly pictures."""
MAX_TEXT_CHARACTERS = 16 * 2**20
MAX_FIELD_CHARACTERS = 8192
"""The id, URL, title and source, which every event repeats."""
MAX_JSON_DEPTH = 128
MAX_HTML_DEPTH = 2048
MAX_HTML_ATTRIBUTES = 2048
MAX_PDF_PAGES = 2000
MAX_ZIP_ENTRIES = 10_000
MAX_XML_DEPTH = 128
MAX_MAIL_PARTS = 1000
MAX_MAIL_DEPTH = 20
MAX_READING_MEMORY_MIB = 1024
MAX_READING_CPU_SECONDS = 60


def refuse_past(limit: int, amount: int, *, what: str, unit: str) -> None:
    if amount > limit:
        raise too_large(limit, what=what, unit=unit)


def too_large(limit: int, *, what: str, unit: str) -> BadInputError:
    return BadInputError(f"{what} is past the limit of {limit:,} {unit}", "too_large")


def refuse_long_text(characters: int) -> None:
    refuse_past(MAX_TEXT_CHARACTERS, characters, what="the text", unit="characters")
