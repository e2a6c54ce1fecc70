"""Where each producer keeps the fields of an input message."""

from collections.abc import Iterator, Mapping
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, field_validator

from threatweave.domain.documents import ContentType
from threatweave.domain.errors import BadInputError
from threatweave.domain.tlp import Tlp
from threatweave.ingest.dates import DateOrder
from threatweave.ingest.fields import is_blank, parse_tlp, strictest_tlp

FieldName = Literal[
    "id",
    "kind",
    "content",
    "content_type",
    "url",
    "title",
    "published_at",
    "source",
    "tlp",
    "fetched_at",
    "status_code",
]
Producer = Literal[
    "auto", "native", "text", "scrapy-cluster", "ache", "logstash", "filebeat", "vector"
]

_NATIVE: dict[str, tuple[str, ...]] = {name: (name,) for name in get_args(FieldName)}
_NATIVE["status_code"] += (
    "http_status_code",
    "http_status",
    "status",
    "http.response.status_code",
    "response.status",
)
# A marking in any producer's place counts, whoever seems to have sent the message.
_TLP_PATHS = ("tlp", "fields.tlp", "attrs.tlp")
# Shippers use `kind` and `source` for matters of their own, such as a log file's path.
_SHIPPER = {
    "id": ("id",),
    "content": ("message",),
    "content_type": ("content_type", "fields.content_type"),
    "url": ("url.full", "url.original", "url", "link"),
    "title": ("title",),
    "published_at": ("published_at", "published"),
    "fetched_at": ("@timestamp", "timestamp"),
    "status_code": _NATIVE["status_code"],
}
_SCRAPY_CLUSTER = _NATIVE | {
    "content": ("body",),
    "content_type": ("response_headers.Content-Type",),
    "url": ("response_url", "url"),
    "fetched_at": ("timestamp",),
    "source": ("source", "appid"),
}
_ACHE = _NATIVE | {
    "content_type": ("content_type", "response_headers.Content-Type"),
    "url": ("redirected_url", "url"),
    "fetched_at": ("fetch_time",),
    "source": ("source", "crawler_id"),
}
_PATHS: dict[Producer, dict[str, tuple[str, ...]]] = {
    "scrapy-cluster": _SCRAPY_CLUSTER,
    "ache": _ACHE,
    "logstash": _SHIPPER,
    "filebeat": _SHIPPER,
    "vector": _SHIPPER,
}


class InputProfile(BaseModel):
    """How the messages of one topic are read."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    producer: Producer = "auto"
    """`auto` tells the producers apart by their fields. `text` never looks for JSON."""
    fields: dict[FieldName, str] = {}
    """Dotted paths, which replace the producer's own: `{content = "article.body"}`."""
    base64: bool | None = None
    """Whether the content is base64. By default a crawler's is when it looks so."""
    date_order: DateOrder | None = None
    content_type: ContentType | None = None
    """This and the next two stand in where a message has none."""
    source: str | None = None
    tlp: Tlp | None = None

    @field_validator("tlp", mode="before")
    @classmethod
    def _any_spelling(cls, value: object) -> Tlp | None:
        try:
            return None if value is None else parse_tlp(value)
        except BadInputError as error:
            raise ValueError(str(error)) from None

    def producer_of(self, message: Mapping[str, object]) -> Producer:
        if self.producer != "auto":
            return self.producer
        if "fetch_time" in message:
            return "ache"
        if "content" in message or "content" in self.fields:
            return "native"
        if "body" in message and "response_url" in message:
            return "scrapy-cluster"
        if "message" in message and ("@timestamp" in message or "timestamp" in message):
            return "logstash"
        return "native"

    def pick(self, message: Mapping[str, object], producer: Producer) -> dict[str, object]:
        """The message's fields, under their native names."""
        usual = _PATHS.get(producer, _NATIVE)
        paths = usual | {str(name): (path,) for name, path in self.fields.items()}
        tlp_paths = (*paths.pop("tlp", ()), *_TLP_PATHS)
        markings = [value for path in tlp_paths for value in _all_at(message, path)]
        picked: dict[str, object] = {"tlp": strictest_tlp(markings)}
        for name, choices in paths.items():
            found = [value for path in choices for value in _all_at(message, path)]
            if name == "url" and len(choices) > 1:
                found = [value for value in found if isinstance(value, str)]
            if found:
                picked[name] = next((value for value in found if not is_blank(value)), found[0])
        if "content" not in picked:
            raise BadInputError(f"the message has no {paths['content'][0]} field")
        return picked


def _all_at(value: object, path: str) -> Iterator[object]:
    """Follows a dotted path. Keys may hold dots and differ in case; a number indexes a list.

    The value under the exact key comes first.
    """
    if isinstance(value, list):
        step, _, rest = path.partition(".")
        if step.isdecimal() and int(step) < len(value) and (item := value[int(step)]) is not None:
            yield from _all_at(item, rest) if rest else [item]
    elif isinstance(value, Mapping):
        if value.get(path) is not None:
            yield value[path]
        lowered = path.lower()
        for key, child in value.items():
            name = key.strip().lower()
            if name == lowered and key != path and child is not None:
                yield child
            elif lowered.startswith(name + "."):
                yield from _all_at(child, lowered[len(name) + 1 :])


DEFAULT_PROFILE = InputProfile()
