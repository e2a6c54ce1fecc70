"""JSON Lines logs on stderr, with no text from any document."""

import json
import logging
import re
from datetime import UTC, datetime

from threatweave.domain.errors import ThreatweaveError, describe, frames

REPEAT_SECONDS = 30
_STANDARD_FIELDS = frozenset(vars(logging.makeLogRecord({}))) | {"message"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        arguments = record.args
        if isinstance(arguments, tuple):
            arguments = tuple(describe(a) if isinstance(a, BaseException) else a for a in arguments)
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": str(record.msg) % arguments if arguments else str(record.msg),
        }
        entry |= {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        if record.exc_info and (error := record.exc_info[1]):
            entry["error"] = describe(error)
            if not isinstance(error, ThreatweaveError):
                entry["stack"] = "\n".join(frames(error))
        return json.dumps(entry, default=str)


class RepeatFilter(logging.Filter):
    """In an outage the Kafka clients repeat each complaint many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._period = 0
        self._seen: set[tuple[str, str]] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith(("aiokafka", "librdkafka")):
            return True
        if (period := int(record.created // REPEAT_SECONDS)) != self._period:
            self._period, self._seen = period, set()
        complaint = (record.name, re.sub(r"\d+", "", record.getMessage()))
        is_new = complaint not in self._seen
        self._seen.add(complaint)
        return is_new


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    handler.addFilter(RepeatFilter())
    # Below WARNING, Faust and aiokafka log whole records and SASL exchanges.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("threatweave").setLevel(level.upper())
    logging.captureWarnings(True)
