"""Making and reading the records of the evidence topic."""

import re
import time
from typing import TypeVar

import msgspec

from threatweave.domain.clusters import (
    EVIDENCE_VERSION,
    MAX_NAME_LENGTH,
    AnalystLink,
    ClusterEvent,
    Evidence,
    Group,
    PageEvidence,
    Relation,
    name_of,
)
from threatweave.domain.errors import SetupError
from threatweave.domain.events import Enrichment, Mention, stable_id
from threatweave.domain.tlp import DEFAULT_TLP, Tlp

WORDING_REACH = 60

_Record = TypeVar("_Record", bound=Evidence | ClusterEvent)
_DECODER = msgspec.json.Decoder[Evidence](Evidence)


class _Versioned(msgspec.Struct):
    schema_version: int


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def evidence_record(enrichment: Enrichment, *, sent_at: int | None = None) -> tuple[bytes, bytes]:
    """The key and value to publish for a document, with or without groups.

    `sent_at` is the input message's timestamp in milliseconds. A redelivery has the same one,
    so it cannot displace a later crawl.
    """
    now = now_ms()
    record = page_evidence(enrichment, sent_at if sent_at and 0 < sent_at < now else now)
    return record.key.encode(), msgspec.json.encode(record)


def page_evidence(enrichment: Enrichment, observed_at: int) -> PageEvidence:
    event = enrichment.document
    about = event.document
    subject = page_subject(about.source, about.id, about.url)
    former = page_subject(about.source, about.id, None)
    former_subject = msgspec.UNSET if former == subject else former
    first_mentions = {
        f"{found.entity.type}:{found.entity.value}": found.entity.mentions[0]
        for found in enrichment.entities
        if found.entity.mentions
    }
    groups = []
    for identity in event.identities:
        names = sorted({name for name in map(name_of, identity.members) if is_storable(name)})
        if len(names) > 1:
            mentions = [first_mentions[name] for name in names if name in first_mentions]
            score = round(min(identity.score, 1.0), 4)
            groups.append(Group(names, score, _wording(enrichment.text, mentions)))
    if not groups:
        return PageEvidence(subject=subject, observed_at=observed_at, former_subject=former_subject)
    return PageEvidence(
        subject=subject,
        observed_at=observed_at,
        document_id=event.document.id,
        url=event.document.url,
        tlp=event.tlp,
        models=event.models,
        groups=groups,
        former_subject=former_subject,
    )


def page_subject(source: str | None, document_id: str, url: str | None) -> str:
    """Two feeds may number their documents alike. With no source, the URL tells them apart."""
    if source or not url or document_id in (url, stable_id("url", url)):
        return "page/" + stable_id(source, document_id)
    return "page/" + stable_id(source, document_id, url)


def is_storable(name: str) -> bool:
    return len(name) <= MAX_NAME_LENGTH and "\0" not in name


def _wording(text: str, mentions: list[Mention]) -> str:
    """A digest of the letters beside the mentions, on their own lines.

    Mirrors differ in banners, dates, spacing and defanging, so all of those are left out. So are
    the identifiers themselves, or the digest would still betray one that was forgotten.
    """
    mentions = sorted(mentions, key=lambda mention: mention.start)
    words = []
    for index, mention in enumerate(mentions):
        floor = mentions[index - 1].end if index else 0
        ceiling = mentions[index + 1].start if index + 1 < len(mentions) else len(text)
        before = text[max(floor, mention.start - WORDING_REACH) : mention.start]
        after = text[mention.end : min(ceiling, mention.end + WORDING_REACH)]
        words += [before.rpartition("\n")[2], after.partition("\n")[0]]
    return stable_id(re.sub(r"[\W\d_]+", "", "".join(words)).casefold())[:16]


def link_subject(first: str, second: str) -> str:
    return "link/" + stable_id(*sorted((first, second)))


def analyst_link(
    first: str,
    second: str,
    relation: Relation | None,
    *,
    observed_at: int,
    tlp: Tlp = DEFAULT_TLP,
    note: str = "",
) -> AnalystLink:
    """An analyst's word on a pair; with no relation, its withdrawal."""
    subject = link_subject(first, second)
    if relation is None:
        return AnalystLink(subject=subject, observed_at=observed_at)
    pair = (min(first, second), max(first, second))
    return AnalystLink(
        subject=subject, observed_at=observed_at, pair=pair, relation=relation, tlp=tlp, note=note
    )


def split_key(key: bytes) -> tuple[str, int] | None:
    """A record's subject and time; None for a key that is not ours."""
    match = re.fullmatch(rb"([a-z]+/[0-9a-f]{32})/(0|[1-9][0-9]{0,15})", key)
    return (match[1].decode(), int(match[2])) if match else None


def read_evidence(value: bytes) -> Evidence | None:
    """None for bytes that are no record of ours."""
    return read_versioned(value, _DECODER, EVIDENCE_VERSION)


def read_versioned(
    value: bytes, decoder: "msgspec.json.Decoder[_Record]", known_version: int
) -> _Record | None:
    try:
        record = decoder.decode(value)
    except (ValueError, RecursionError):
        record = None
    if record is None or record.schema_version > known_version:
        _refuse_newer(value, known_version)
    return record


def _refuse_newer(value: bytes, known_version: int) -> None:
    """Skipping a later release's record could bring back what it meant to remove."""
    try:
        version = msgspec.json.decode(value, type=_Versioned).schema_version
    except (ValueError, RecursionError):
        return
    if version > known_version:
        raise SetupError(
            f"an identity topic holds a record of format {version}, and this release reads up to"
            f" {known_version}: upgrade Threatweave"
        )
